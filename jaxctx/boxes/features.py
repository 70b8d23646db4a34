"""What a set's items say about a box. A spec lists these, and users may add their own."""

import abc
import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree

from jaxctx.arrays import AnyArray
from jaxctx.boxes.truth import Truth
from jaxctx.boxes.views import TINY, Boxes, View, overlap
from jaxctx.parts import Part

Columns = dict[str, Float[AnyArray, "*neighbour box"]]


@dataclasses.dataclass(frozen=True)
class Training:
    """What a feature may learn from, in NumPy. Images that it must not see have weight 0."""

    view: View
    target: Float[np.ndarray, "box"]
    weight: Float[np.ndarray, "box"]
    truth: Truth
    images: Bool[np.ndarray, "image"]
    classes: int  # the length of any table by class: padded, with room for unknown classes


class AbstractFeatures(Part):
    """Named columns, each `[box]` or `[neighbour, box]`."""

    @abc.abstractmethod
    def __call__(self, view: View, learned: PyTree) -> Columns: ...

    def learn(self, training: Training) -> PyTree:
        """Arrays for `__call__`. A box is never described by what was learned from its image."""
        return ()

    def needs(self) -> frozenset[str]:
        """Which of `Detections.image_features` and `.image_sizes` must be given."""
        return frozenset()


class Score(AbstractFeatures, tag="score"):
    """The calibrated score, and what fusion knows of the box."""

    def __call__(self, view: View, learned: PyTree) -> Columns:
        sources = {f"source column {i + 1}": column for i, column in enumerate(view.sources)}
        return {"score": view.box.logit, **sources}


class Shape(AbstractFeatures, tag="shape"):
    """Size and position. The image is taken to end where its boxes do."""

    def __call__(self, view: View, learned: PyTree) -> Columns:
        box = view.box
        right, bottom = view.crowd["right"] + TINY, view.crowd["bottom"] + TINY
        return {
            "width": jnp.log(box.width),
            "height": jnp.log(box.height),
            "aspect": jnp.log(box.width / box.height),
            "share of width": box.width / right,
            "share of height": box.height / bottom,
            "share of area": jnp.log(box.area / (right * bottom)),
            "off centre": abs(box.x / right - 0.5),
            "y": box.y / bottom,
            "gap to side": jnp.minimum(box.x1, right - box.x2) / right,
            "gap to top": box.y1 / bottom,
            "gap to bottom": 1 - box.y2 / bottom,
        }


class Rank(AbstractFeatures, tag="rank"):
    """How the box stands among all the boxes of its image."""

    def __call__(self, view: View, learned: PyTree) -> Columns:
        crowd, chance = view.crowd, view.box.chance + TINY
        return {
            "rank": jnp.log1p(crowd["rank"]),
            "rank in class": jnp.log1p(crowd["class_rank"]),
            "others of class": crowd["class_mass"],
            "best of class": crowd["class_top"],
            "lead in class": jnp.log(chance / (crowd["class_top"] + 1e-4)),
            "lead in image": jnp.log(chance / (crowd["top"] + TINY)),
            "raw score": view.box.score,
            "best in image": crowd["top"],
            "weakest in image": crowd["floor"],
        }


class Rivals(AbstractFeatures, tag="rivals"):
    """Maxima and sums over the neighbours, which single votes cannot express."""

    def __call__(self, view: View, learned: PyTree) -> Columns:
        def meet(so_far: tuple, other: Boxes) -> tuple[tuple, None]:
            maxima, *sums = _rivalry(view.box, other)
            larger = jax.tree.map(jnp.maximum, so_far[0], maxima)
            return (larger, *jax.tree.map(jnp.add, list(so_far[1:]), sums)), None

        shapes = _rivalry.eval_shape(view.box, view.box)
        nothing = jax.tree.map(lambda shape: jnp.zeros(shape.shape), shapes)
        (maxima, sums, tugs), _ = jax.lax.scan(meet, nothing, view.others)
        columns = maxima | {name: jnp.log1p(value) for name, value in sums.items()}
        # How far the box is from the weighted mean of its neighbours, in its own widths.
        for name, (weight, *outward) in tugs.items():
            columns[f"distance from {name}"] = sum(map(abs, outward)) / (weight + 0.05)
            columns[f"smaller than {name}"] = sum(outward) / (weight + 0.05)
        return columns


class Pair(AbstractFeatures, tag="pair"):
    """Where a neighbour lies, and how it scores, as seen from the box."""

    def __call__(self, view: View, learned: PyTree) -> Columns:
        box, others = view.box, view.others
        iou, inside, holds = overlap(box, others)
        return {
            "neighbour's score": others.logit,
            "score difference": others.logit - box.logit,
            "same class": box.label == others.label,
            "IoU": iou,
            "IoU, signed by same class": jnp.where(box.label == others.label, iou, -iou),
            "inside": inside,
            "holds": holds,
            "x distance": abs(others.x - box.x) / box.width,
            "y offset": (others.y - box.y) / box.height,
            "top offset": (others.y1 - box.y1) / box.height,
            "bottom offset": (others.y2 - box.y2) / box.height,
            "relative height": jnp.log(others.height / box.height),
            "relative width": jnp.log(others.width / box.width),
        }


class CinbisPair(AbstractFeatures, tag="cinbis-pair"):
    """Table 1 of the SetBoost paper."""

    def learn(self, training: Training) -> dict[str, np.ndarray]:
        return {"classes": np.arange(len(training.truth.classes), dtype=np.int32)}

    def __call__(self, view: View, learned: PyTree) -> Columns:
        box, others = view.box, view.others
        rise = (others.y - box.y) / box.height
        by_class = others.score * (others.label == learned["classes"][:, None, None])
        return {
            "score of class": by_class,
            "relative y": rise,
            "relative y (absolute)": abs(rise),
            "relative height": others.height / box.height,
            "relative width": others.width / box.width,
            "distance": jnp.hypot(others.x - box.x, others.y - box.y) / box.height,
            "overlap": overlap(box, others).iou,
            "score ratio": others.score / box.score,
            "score difference": others.score - box.score,
        }


@jax.jit
def _rivalry(box: Boxes, other: Boxes) -> tuple[Columns, Columns, dict[str, list[Array]]]:
    """What one neighbour adds to the maxima, the sums and the mean boxes of `Rivals`."""
    iou, inside, holds = overlap(box, other)
    chance, own = other.chance, box.chance + TINY
    same = (box.label == other.label) & (chance > 0)
    stronger = same & (other.logit > box.logit)
    kin, foreign = chance * same, chance * ~same
    above, below = chance * stronger, kin * ~stronger
    like_sized = jnp.minimum(box.height / other.height, other.height / box.height) ** 3
    maxima = {
        "kin at IoU 0.3": kin * (iou > 0.3),
        "kin at IoU 0.5": kin * (iou > 0.5),
        "kin around": kin * (inside > 0.7),
        "kin within": kin * (holds > 0.7),
        "kin apart": kin * (jnp.maximum(inside, holds) < 0.3),
        "other class": foreign,
        "other class at IoU 0.3": foreign * (iou > 0.3),
        "other class at IoU 0.6": foreign * (iou > 0.6),
        "other class around": foreign * (inside > 0.7),
        "other class within": foreign * (holds > 0.7),
        "other class at IoU 0.9": foreign * (iou > 0.9),
        "IoU with other class": iou * (foreign > 0),
        "IoU with stronger kin": iou * stronger,
        "inside stronger kin": inside * stronger,
        "holds stronger kin": holds * stronger,
        "overlapped by stronger kin": iou * above,
        "covered by stronger kin": inside * above,
        "covers stronger kin": holds * above,
        "IoU with weaker kin": iou * (below > 0),
    }
    sums = {
        "kin overlapping": kin * iou / own,
        "any in the same place": jnp.sqrt(chance / own + 1e-30) * iou**8,
        "kin count overlapping": same * iou**2,
        "any overlapping": chance * iou**2 / own,
        "other class overlapping": foreign * iou,
        "weaker kin overlapping": below * iou / own,
        "weaker kin around": below * inside**2 / own,
        "weaker kin within": below * holds**2 / own,
        "kin of like size": kin * like_sized * (iou < 0.2),
    }
    outward = [
        (box.x1 - other.x1) / box.width,
        (other.x2 - box.x2) / box.width,
        (box.y1 - other.y1) / box.height,
        (other.y2 - box.y2) / box.height,
    ]
    weights = {"kin": kin * iou / own, "all": jnp.sqrt(chance / own + 1e-30) * iou**2}
    tugs = {name: [w, *(w * side for side in outward)] for name, w in weights.items()}
    return maxima, sums, tugs
