"""Fitting a labeller. Context is learned on beliefs from classifiers that did not see the image."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from jaxctx.energy.counted_terms import Cooccurrence
from jaxctx.energy.graph import Example
from jaxctx.energy.icm import icm_all
from jaxctx.energy.learned_terms import Belief
from jaxctx.energy.model import EnergyModel
from jaxctx.errors import InputError
from jaxctx.groups import Groups, deal_folds, number_groups
from jaxctx.progress import Progress
from jaxctx.regions.calibration import ConfidenceCurve
from jaxctx.regions.evidence import Appearance, Evidence
from jaxctx.regions.geometry import Geometry
from jaxctx.regions.labeller import Labeller
from jaxctx.regions.masks import Masks
from jaxctx.regions.observer import Observer, source_of
from jaxctx.regions.record import FitRecord, Kind
from jaxctx.regions.scenes import Scenes
from jaxctx.regions.segments import shares_of
from jaxctx.regions.threads import in_threads

if TYPE_CHECKING:
    from jaxctx.regions.spec import RegionsSpec

_STRENGTHS = (0.0, 0.25, 0.5, 1.0)
# These bound the time and memory of learning the energy, whose cost is square in a graph's size.
_MOST_NODES_A_GRAPH = 256
_MOST_NODES_A_FOLD = 12_000


class _Image(NamedTuple):
    id: str
    geometry: Geometry
    blocks: list[Float[np.ndarray, "segment _"]]
    counts: Int[np.ndarray, "segment label"]


def fit(
    spec: "RegionsSpec",
    data: Scenes,
    truth: Masks,
    key: PRNGKeyArray,
    progress: Progress,
    groups: Groups | None,
    auto_segments: bool,
) -> Labeller:
    random = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    observer = _observer(spec, data, truth, auto_segments).prepared(data, random)
    images = _observe(observer, data, truth, progress)
    kind: Kind = "auto" if auto_segments else "given" if data.segments is None else "own"
    group = number_groups([image.id for image in images], groups)
    if len(set(group)) < 2:
        raise InputError(
            f"Only {len(images)} image(s) in {len(set(group))} group(s) have a labelled segment, "
            "and fitting holds some out. Give at least 2: cut a large image into tiles, or, if "
            f"the regions are under {spec.least_area} pixels, lower `least_area` in the spec."
        )
    sizes = [len(image.geometry) for image in images]
    fold = deal_folds(group, min(spec.folds, group.max() + 1))
    counts = np.vstack([image.counts for image in images])
    _refuse_black_and_white(counts, truth)
    pixels = np.repeat([np.prod(image.geometry.shape) for image in images], sizes)
    targets = _targets(counts / pixels[:, None], by_area=kind != "given")

    progress("Fitting the appearance", 0, 1)
    blocks = [np.vstack(block) for block in zip(*(image.blocks for image in images), strict=True)]
    one_unit = {
        "images": [d.one_unit for d in spec.descriptors],
        "features": [False],
        "scores": None,
    }
    geometries, folds = [image.geometry for image in images], np.repeat(fold, sizes)
    appearance, evidence = Appearance.fit(
        spec, blocks, one_unit[observer.source], geometries, targets, folds, random
    )
    progress("Fitting the appearance", 1, 1)

    examples, rows = _examples(spec, evidence, targets, fold, random)
    learned = spec.learner.learn(spec.terms, examples, spec.solver, progress)
    trials = {
        strength: _solve(spec, [_weakened(model, strength) for model in learned.held_out], examples)
        for strength in (_STRENGTHS if spec.fall_back else (1.0,))
    }
    labels = {strength: trial[0] for strength, trial in trials.items()}
    strength = _best_strength(labels, targets[rows], np.repeat(group, sizes)[rows])

    beliefs = np.vstack([image.beliefs for image in evidence])
    stages = {"appearance": beliefs[rows].argmax(1), "context": labels[strength]}
    if observer.source == "scores":
        stages = {
            "your scores": blocks[0][rows].argmax(1),
            "calibration": stages["appearance"],
            "context": labels[strength],
        }
    judged = counts[rows].any(1)
    right = labels[strength] == counts[rows].argmax(1)
    return Labeller(
        spec=spec,
        classes=tuple(truth.classes),
        colours=np.array(truth.colours, np.uint8),
        observer=observer,
        appearance=appearance,
        energy=_weakened(learned.model, strength),
        confidence=ConfidenceCurve.fit(trials[strength][1][judged], right[judged]),
        record=FitRecord.of(
            kind,
            sizes,
            counts,
            rows,
            stages,
            strength,
            Cooccurrence().table([e for f in examples for e in f]),
        ),
    )


def _observer(spec: "RegionsSpec", data: Scenes, truth: Masks, auto_segments: bool) -> Observer:
    source, table = source_of(data), data.table
    if auto_segments and data.segments is not None:
        raise InputError("Give segments of your own, or ask for automatic ones, but not both.")
    if source == "images" and not spec.descriptors:
        raise InputError("The spec has no `descriptors`. Add one, or pass scores or features.")
    return Observer(
        source,
        columns=()
        if table is None
        else tuple(truth.classes)
        if source == "scores"
        else table.names(),
        descriptors=spec.descriptors if source == "images" else (),
        segmenter=spec.segmenter if auto_segments else None,
        upright=spec.upright,
        longest_side=spec.longest_side,
        least_area=spec.least_area,
    )


def _observe(observer: Observer, data: Scenes, truth: Masks, progress: Progress) -> list[_Image]:
    """The images that have a labelled segment, without their maps of pixels."""
    images, ids = [], data.ids
    for done, seen in enumerate(in_threads(observer.on(data, truth), ids), 1):
        progress("Describing segments", done, len(ids))
        if seen.counts is not None and seen.counts.any():
            images.append(_Image(seen.id, seen.geometry, seen.blocks, seen.counts))
    return images


def _targets(
    areas: Float[np.ndarray, "segment label"], by_area: bool
) -> Float[np.ndarray, "segment label"]:
    """Each segment's shares of the classes, times how much it counts."""
    weight = np.sqrt(areas.sum(1, keepdims=True)) if by_area else np.ones((len(areas), 1))
    return (shares_of(areas) * weight / weight[weight > 0].mean()).astype(np.float32)


def _examples(
    spec: "RegionsSpec",
    evidence: Sequence[Evidence],
    targets: Float[np.ndarray, "segment label"],
    fold: Int[np.ndarray, "image"],
    random: np.random.Generator,
) -> tuple[list[list[Example]], Int[np.ndarray, "node"]]:
    """The graphs of each fold, and the rows of `targets` for their nodes, in the same order."""
    first = np.cumsum([0, *(len(image.geometry) for image in evidence)])
    examples, rows = [], []
    for k in range(fold.max() + 1):
        tiles = [
            (image, members)
            for image in np.flatnonzero(fold == k).tolist()
            for members in evidence[image].geometry.tiles(_MOST_NODES_A_GRAPH)
            if targets[first[image] + members].any()
        ]
        tiles = [tiles[i] for i in random.permutation(len(tiles))]
        tiles = tiles[: np.searchsorted(np.cumsum([len(m) for _, m in tiles]), _MOST_NODES_A_FOLD)]
        graphs = in_threads(lambda tile: evidence[tile[0]].of_only(tile[1]).graph(spec), tiles)
        own = [first[image] + members for image, members in tiles]
        examples.append([Example(g, targets[r]) for g, r in zip(graphs, own, strict=True)])
        rows += own
    return examples, np.concatenate(rows)


def _weakened(model: EnergyModel, strength: float) -> EnergyModel:
    """At strength 0, only the segments' own beliefs count."""
    alone = np.array([isinstance(term, Belief) for term in model.terms], np.float32)
    return model.weighted(strength * np.asarray(model.weights) + (1 - strength) * alone)


def _solve(
    spec: "RegionsSpec", models: Sequence[EnergyModel], folds: Sequence[Sequence[Example]]
) -> tuple[Int[np.ndarray, "node"], Float[np.ndarray, "node"]]:
    """The labels and confidences of all nodes, each fold by its own model."""
    solved = [
        solution
        for model, fold in zip(models, folds, strict=True)
        for solution in icm_all(model, [example.graph for example in fold], spec.solver)
    ]
    return np.concatenate([s.labels for s in solved]), np.concatenate(
        [s.confidence for s in solved]
    )


def _best_strength(
    labels: dict[float, Int[np.ndarray, "node"]],
    targets: Float[np.ndarray, "node label"],
    group: Int[np.ndarray, "node"],
) -> float:
    """The strength that gains most, among those whose gain is above its standard error."""
    hits = {
        s: np.bincount(group, targets[np.arange(len(targets)), own]) for s, own in labels.items()
    }
    weakest = min(hits)
    gains = {s: own - hits[weakest] for s, own in hits.items()}
    clear = [s for s, gain in gains.items() if gain.sum() > np.linalg.norm(gain) + 1e-6]
    return max(clear, key=lambda s: (gains[s].sum(), s), default=weakest)


def _refuse_black_and_white(counts: Int[np.ndarray, "segment label"], truth: Masks) -> None:
    if len(truth.classes) == 2 and not counts[:, 1].any():
        raise InputError(
            f"No segment has the class {truth.classes[1]!r}. If the masks mark it with 255, which "
            f"stands for void, give the classes their colours: `{truth.classes[0]} 0 0 0` and "
            f"`{truth.classes[1]} 255 255 255`."
        )
