"""Features that let one set of trees serve every class: what is usual for a class or a pair."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from jaxctx.arrays import AnyArray
from jaxctx.boxes.features import AbstractFeatures, Columns, Training
from jaxctx.boxes.views import TINY, View, overlap
from jaxctx.reducing import total

_SLOTS = 128  # classes past this many, the rarest, share one row of each pair table
_ARRANGEMENTS = 6
_DOUBT = 3.0  # how many sightings it takes for a table entry to count as much as its prior


class ClassShape(AbstractFeatures, tag="class-shape"):
    """The class's usual shape and size, and how far the box is from them."""

    def learn(self, training: Training) -> PyTree:
        label, hits = training.view.box.label, training.weight * training.target
        shapes = _shapes(training.view).values()
        count = np.bincount(label, hits, training.classes)
        usual = [_mean_and_variance(label, x, hits, training.classes) for x in shapes]
        return {"usual": np.array(usual, np.float32), "count": np.float32(np.log1p(count))}

    def __call__(self, view: View, learned: PyTree) -> Columns:
        label = view.box.label
        columns = {"objects of class": learned["count"][label]}
        for (name, x), (mean, variance) in zip(
            _shapes(view).items(), learned["usual"], strict=True
        ):
            columns[f"usual {name}"] = mean[label]
            columns[f"unusual {name}"] = (x - mean[label]) / jnp.sqrt(variance[label])
        return columns


class ClassPair(AbstractFeatures, tag="class-pair"):
    """What a neighbour of that class, lying that way, has meant for boxes of this class.

    With `summed`, the totals over the neighbours, for a context that has one item.
    """

    summed: bool = False

    def learn(self, training: Training) -> PyTree:
        view, weight = training.view, training.weight
        box, others = view.box, view.others
        slots = min(training.classes, _SLOTS)
        mass = np.bincount(box.label, weight * box.chance, training.classes)
        slot = np.argsort(np.argsort(-mass, kind="stable")).clip(max=slots - 1).astype(np.int32)
        pair, arrangement, apart = _pairs(view, slot, slots)

        surprise = weight * (training.target - box.chance) * others.chance
        spread = weight * box.chance * (1 - box.chance) * others.chance
        pull, curvature = (
            _totals(pair * _ARRANGEMENTS + arrangement, x, slots**2 * _ARRANGEMENTS).reshape(
                slots**2, -1
            )
            for x in (surprise, spread)
        )
        # What holds for any two classes, the trees learn better without a table.
        for alike in np.eye(slots, dtype=bool).ravel() == np.array([[True], [False]]):
            common = pull[alike].sum(0) / (curvature[alike].sum(0) + 1)
            pull[alike] -= common * curvature[alike]

        sure = weight * training.target * others.chance * (others.chance > 0.2) * apart
        seen = np.nonzero(sure)
        together = _totals(pair[seen], sure[seen], slots**2).reshape(slots, slots)
        foreign = together * (1 - np.eye(slots))
        by_chance = np.outer(foreign.sum(1), foreign.sum(0)) / (foreign.sum() + TINY)
        company = np.log((foreign + _DOUBT) / (by_chance + _DOUBT)) * (1 - np.eye(slots))
        layouts = [
            _mean_and_variance(pair[seen], x[seen], sure[seen], slots**2) for x in _layout(view)
        ]
        return {
            "slot": slot,
            "effect": np.float32(pull / (curvature + _DOUBT)).ravel(),
            "company": np.float32(company),
            "layouts": np.array(layouts, np.float32),
        }

    def __call__(self, view: View, learned: PyTree) -> Columns:
        pair, arrangement, apart = _pairs(view, learned["slot"], len(learned["company"]))
        fit = 0
        for x, (mean, variance) in zip(_layout(view), learned["layouts"], strict=True):
            likelihood = (x - mean[pair]) ** 2 / variance[pair] + jnp.log(variance)[pair]
            fit += x**2 / 3 - likelihood / 2
        columns = {
            "effect of pair": learned["effect"][pair * _ARRANGEMENTS + arrangement],
            "classes go together": learned["company"].ravel()[pair],
            "layout is usual": jnp.clip(fit, -3, 3) * apart,
        }
        if self.summed:
            return {f"{name}, summed": total(x * view.others.chance) for name, x in columns.items()}
        return columns


def _shapes(view: View) -> Columns:
    xp, box = view.box.x1.__array_namespace__(), view.box
    extent = view.crowd["right"] * view.crowd["bottom"] + TINY
    return {"aspect": xp.log(box.width / box.height), "size": xp.log(box.area / extent)}


def _layout(view: View) -> list[Float[AnyArray, "neighbour box"]]:
    """Relative size and height in the image, scaled to be about 1 and to have short tails."""
    xp, box, others = view.box.x1.__array_namespace__(), view.box, view.others
    both = box.height + others.height
    rises = (others.y - box.y) / both, (others.y2 - box.y2) / both
    return [2.5 * (others.height - box.height) / both, *(4 * r / (1 + xp.abs(r)) for r in rises)]


def _pairs(view: View, slot: Int[AnyArray, "class"], slots: int) -> tuple[AnyArray, Array, Array]:
    """Each pair's row in the tables, how the two lie, and whether they are two objects."""
    xp, box, others = view.box.x1.__array_namespace__(), view.box, view.others
    iou, inside, holds = overlap(box, others)
    arrangement = xp.where(iou > 0.05, 3 + (others.y > box.y), 5)
    for kind, test in enumerate((holds > 0.7, inside > 0.7, iou > 0.5)):
        arrangement = xp.where(test, kind, arrangement)
    return slot[box.label] * slots + slot[others.label], arrangement, iou < 0.6


def _totals(cell: np.ndarray, values: np.ndarray, cells: int) -> Float[np.ndarray, "cell"]:
    return np.bincount(cell.ravel(), values.ravel(), cells).astype(float)


def _mean_and_variance(
    cell: Int[np.ndarray, "row"],
    values: Float[np.ndarray, "row"],
    weight: Float[np.ndarray, "row"],
    cells: int,
) -> Float[np.ndarray, "2 cell"]:
    """Of each cell, drawn toward those of all cells together."""
    count, *sums = (_totals(cell, weight * values**power, cells) for power in (0, 1, 2))
    mean, square = ((s + _DOUBT * s.sum() / (count.sum() + TINY)) / (count + _DOUBT) for s in sums)
    return np.array([mean, (square - mean**2).clip(0) + 0.02])
