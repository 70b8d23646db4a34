"""What the verbs ask of every kind of spec and model."""

import abc
from typing import Any

import equinox as eqx
from jaxtyping import PRNGKeyArray

from jaxctx.parts import Part
from jaxctx.progress import Progress
from jaxctx.tables import Table


class AbstractSpec(Part):
    """Declares a model."""

    @abc.abstractmethod
    def fit(self, data: Any, truth: Any, *, key: PRNGKeyArray, progress: Progress) -> Any:
        """The fitted `AbstractModel`. A kind of spec may take further keyword options."""


class AbstractModel(eqx.Module):
    """A spec and the arrays that were fitted for it."""

    spec: eqx.AbstractVar[AbstractSpec]

    @abc.abstractmethod
    def predict(self, data: Any, *, progress: Progress) -> Any:
        """Predictions, which have a method `evaluate(truth, **options)`."""

    @abc.abstractmethod
    def explain(self, data: Any) -> Any:
        """The predictions, split into parts that add up to them."""

    @abc.abstractmethod
    def describe(self) -> list[Table]:
        """What the model was fitted on, and what to expect of it."""
