"""The fitted box rescorer."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.forecast import Forecast
from jaxctx.boxes.fusion import Fusion
from jaxctx.boxes.linear import sigmoid
from jaxctx.boxes.provenance import Provenance, admit, as_sources, in_fitted_coordinates, scenes_of
from jaxctx.boxes.scorer import Scorer
from jaxctx.boxes.strips import Packing, Strip
from jaxctx.boxes.views import Scenes
from jaxctx.contracts import AbstractModel
from jaxctx.devices import each
from jaxctx.errors import InputError, some_of
from jaxctx.progress import Progress
from jaxctx.tables import Table

if TYPE_CHECKING:
    from jaxctx.boxes.explanation import BoxExplanation
    from jaxctx.boxes.spec import BoxesSpec


class Rescorer(AbstractModel):
    spec: "BoxesSpec" = eqx.field(static=True)
    scorer: Scorer
    fusion: Fusion | None
    fitted_on: Provenance
    forecast: Forecast

    @property
    def classes(self) -> tuple[str, ...]:
        return self.fitted_on.classes

    def __call__(
        self,
        boxes: Float[Array, "box 4"],
        labels: Int[Array, "box"],
        scores: Float[Array, "box"],
        present: Bool[Array, "box"] | None = None,
        *,
        image_features: Float[Array, "feature"] | None = None,
        image_size: Float[Array, "2"] | None = None,
    ) -> Float[Array, "box"]:
        """New scores for one padded image, as a pure function to `jit`, `vmap` or `grad`.

        `labels` index `self.classes`. Rows that are not `present` come back as they were.
        """
        given = {"image_features": image_features, "image_sizes": image_size}
        if missing := [name for name in self.spec.needs() if given[name] is None]:
            raise InputError(f"This model needs {some_of(missing)}.")
        if self.fusion is not None:
            raise InputError("A model that fuses makes new boxes, so it runs through `predict`.")
        present = jnp.ones(len(scores), bool) if present is None else present
        known = (labels >= 0) & (labels < len(self.classes))
        labels = jnp.where(known, labels, len(self.classes))
        scenes = Scenes(
            jnp.zeros((1, 0)) if image_features is None else image_features[None],
            jnp.ones((1, 2)) if image_size is None else image_size[None],
        )
        first, count = np.zeros(1, np.int32), np.full(1, len(scores), np.int32)
        nothing = jnp.zeros((0, len(scores)))
        strip = Strip(boxes.T, labels, scores, nothing, present, first, count, first, scenes)
        changed = present & jnp.asarray(self.fitted_on.rescored)[labels]
        with jax.enable_x64(False):
            logits = self.scorer(jax.tree.map(_single, strip))
        return jnp.where(changed, jax.nn.sigmoid(logits), scores)

    def predict(
        self, data: Detections | Sequence[Detections], *, progress: Progress, largest_frame: int = 0
    ) -> Detections:
        """With `largest_frame`, every image of up to so many boxes reuses one compilation."""
        found, packing, scenes = prepare(self, data, largest_frame)
        if not len(found):
            return found
        logits = each(Scorer.__call__, self.scorer, packing.strips(scenes))
        new = sigmoid(packing.unpack(_counted(logits, len(packing.rows), progress)).astype(float))
        return found.with_scores(np.where(self.fitted_on.rescored[packing.label], new, found.score))

    def explain(self, data: Detections | Sequence[Detections]) -> "BoxExplanation":
        from jaxctx.boxes.explanation import explain_boxes

        return explain_boxes(self, data)

    def describe(self) -> list[Table]:
        facts = self.fitted_on
        kept = [name for name, ours in zip(self.classes, facts.rescored, strict=False) if not ours]
        rows = [
            ("images", f"{facts.images:,}"),
            ("boxes", f"{facts.boxes:,}, in {facts.coordinates} coordinates"),
            ("classes", f"{len(self.classes):,}: {some_of(self.classes)}"),
            *([("keep their scores", some_of(kept))] if kept else []),
            *[
                (f"scores of source {i + 1}", f"{scores[0]:.4g} to {scores[-1]:.4g}")
                for i, scores in enumerate(facts.scores)
            ],
        ]
        if len(facts.scores) > 1:
            rows += [("best alone", f"source {self.forecast.best_source + 1} (`before`, below)")]
        if facts.feature_width:
            rows += [("image features", f"{facts.feature_width:,} an image")]
        return [Table("Fitted on", rows=rows), *self.forecast.tables(self.classes)]


def prepare(
    model: Rescorer, data: Detections | Sequence[Detections], least_rows: int = 0
) -> tuple[Detections, Packing, Scenes]:
    """The checked and, if need be, fused detections, packed for the scorer."""
    fitted_on = model.fitted_on
    sources, place = admit(as_sources(data), fitted_on)
    coordinates = sources[0].coordinates
    ours = [in_fitted_coordinates(found, fitted_on) for found in sources]
    scenes = scenes_of(ours, model.spec.needs())
    if any(map(len, ours)) and scenes.features.shape[1] != fitted_on.feature_width:
        raise InputError(
            f"The model was fitted on {fitted_on.feature_width} features an image, and "
            f"these have {scenes.features.shape[1]}. Use the same kind of features."
        )
    if model.fusion is None:
        return sources[0], Packing(ours[0], place[ours[0].label], least_rows), scenes
    fused = model.fusion(ours, place)
    packing = Packing(fused, place[fused.label], least_rows)
    return fused.in_coordinates(coordinates), packing, scenes


def _single(array: Array) -> Array:
    return jnp.asarray(array, jax.dtypes.canonicalize_dtype(array.dtype))


def _counted(results: Iterator[Any], total: int, progress: Progress) -> Iterator[Any]:
    for done, result in enumerate(results, 1):
        progress("Rescoring", done, total)
        yield result
