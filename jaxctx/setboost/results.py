"""What the set classifier gives back."""

import dataclasses
from typing import final

import numpy as np
from jaxtyping import Float, Shaped
from numpy.typing import ArrayLike

from jaxctx.errors import InputError
from jaxctx.tables import Table


@final
@dataclasses.dataclass(frozen=True)
class SetScores:
    accuracy: float
    log_loss: float

    def __str__(self) -> str:
        rows = [("accuracy", f"{self.accuracy:.2%}"), ("log loss", f"{self.log_loss:.4f}")]
        return str(Table("", rows=rows))


@final
@dataclasses.dataclass(frozen=True, eq=False)
class SetPredictions:
    """`margins` has a column a class or, with two classes, one column for the second."""

    classes: Shaped[np.ndarray, "class"]
    margins: Float[np.ndarray, "set output"]
    probabilities: Float[np.ndarray, "set class"]

    @property
    def labels(self) -> Shaped[np.ndarray, "set"]:
        return self.classes[self.probabilities.argmax(1)]

    def evaluate(self, truth: ArrayLike) -> SetScores:
        labels = np.asarray(truth)
        if labels.shape != (len(self.margins),):
            raise InputError(f"There are {len(self.margins)} sets and {labels.shape} labels.")
        chance = (self.probabilities * (labels[:, None] == self.classes)).sum(1)
        loss = -np.log(chance.clip(1e-15)).mean()
        return SetScores(float((self.labels == labels).mean()), float(loss))


@final
@dataclasses.dataclass(frozen=True, eq=False)
class SetExplanation:
    """`base`, a set's `summary` vote and its items' `votes` add up to its margin."""

    base: Float[np.ndarray, "output"]
    summary: Float[np.ndarray, "set output"]
    votes: tuple[Float[np.ndarray, "item output"], ...]  # for each kind, by row of its `Sets`
