"""The container for a detector's output."""

import copy
import dataclasses
from typing import TYPE_CHECKING, Any, final

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxctx.boxes.rows import AbstractRows, along, refuse_non_finite
from jaxctx.boxes.truth import Truth

if TYPE_CHECKING:
    from jaxctx.boxes.scoring import Evaluation


@final
@dataclasses.dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Detections(AbstractRows):
    """One row a box, in the order in which they were read.

    `searched` marks the classes that the detector looked for, where its format says so (VOC has a
    result file for each); the others are left out of mean AP. `origin` is what a writer needs to
    give back the fields that were read, and `origin_row` is each box's row there: set it to `None`
    for boxes that are new.
    """

    score: Float[np.ndarray, "box"] = along("box")
    image_features: Float[np.ndarray, "image feature"] | None = along("image", np.nan, default=None)
    searched: Bool[np.ndarray, "class"] | None = along("class", False, default=None)
    sources: Float[np.ndarray, "box column"] | None = along("box", default=None)  # from fusion
    origin: Any = None
    origin_row: Int[np.ndarray, "box"] | None = along("box", default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_non_finite("score", self.score)

    def with_scores(self, score: Float[np.ndarray, "box"]) -> "Detections":
        """As `dataclasses.replace`, without checking the other fields again."""
        refuse_non_finite("score", score)
        changed = copy.copy(self)
        object.__setattr__(changed, "score", score.reshape(len(self)))
        return changed

    def evaluate(self, truth: Truth, **options: Any) -> "Evaluation":
        """Average precision. The options are those of `jaxctx.boxes.scoring.evaluate`."""
        from jaxctx.boxes.scoring import evaluate

        return evaluate(self, truth, **options)
