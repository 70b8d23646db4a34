"""The set classifier as a scikit-learn estimator. It needs the `sklearn` extra."""

from collections.abc import Iterable
from typing import Self

import jax
import numpy as np
from jaxtyping import Float, Shaped
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from jaxctx.setboost.classifier import SetsSpec
from jaxctx.setboost.results import SetPredictions
from jaxctx.setboost.sets import Sets
from jaxctx.verbs.spec_files import load_spec
from jaxctx.verbs.use import fit, predict


class SetBoostClassifier(ClassifierMixin, BaseEstimator):
    """`X` holds one `[item, feature]` array a set. In a plain table, each row is a set of one.

    `spec` is a `SetsSpec`, by default `sets`. The next four override its keys of the same name.
    With `weighted`, each item's last number is its weight.
    """

    def __init__(
        self,
        spec: SetsSpec | None = None,
        *,
        rounds: int | None = None,
        rate: float | None = None,
        depth: int | None = None,
        softness: float | None = None,
        weighted: bool = False,
        random_state: int = 0,
    ) -> None:
        self.spec, self.weighted, self.random_state = spec, weighted, random_state
        self.rounds, self.rate, self.depth, self.softness = rounds, rate, depth, softness

    def fit(self, X: Iterable[ArrayLike], y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        spec = self.spec or load_spec("sets")
        spec = spec.replace(
            boosting=spec.boosting.replace(**self._given("rounds", "rate")),
            learner=spec.learner.replace(**self._given("depth", "softness")),
        )
        key = jax.random.key(self.random_state)
        self.model_ = fit(spec, self._sets(X), y, key=key, groups=groups)
        self.classes_ = np.array(self.model_.classes)
        return self

    def predict(self, X: Iterable[ArrayLike]) -> Shaped[np.ndarray, "set"]:
        return self._predictions(X).labels

    def predict_proba(self, X: Iterable[ArrayLike]) -> Float[np.ndarray, "set class"]:
        return self._predictions(X).probabilities

    def decision_function(self, X: Iterable[ArrayLike]) -> Float[np.ndarray, "set *class"]:
        margins = self._predictions(X).margins
        return margins[:, 0] if len(self.classes_) == 2 else margins

    def _given(self, *names: str) -> dict[str, float]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _predictions(self, X: Iterable[ArrayLike]) -> SetPredictions:
        check_is_fitted(self)
        return predict(self.model_, self._sets(X))

    def _sets(self, X: Iterable[ArrayLike]) -> Sets:
        sets = Sets.from_arrays(np.asarray(X) if hasattr(X, "columns") else X)
        return (
            Sets(sets.features[:, :-1], sets.features[:, -1], sets.ends) if self.weighted else sets
        )
