"""Learning how far to trust each source's scores and corners."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy.optimize
from jaxtyping import Float

from jaxctx.boxes.calibration import calibrate
from jaxctx.boxes.fusion import Clusters, Fusion, FusionSpec, votes
from jaxctx.boxes.linear import fit_linear, sigmoid
from jaxctx.boxes.matching import Matcher
from jaxctx.boxes.overlaps import starts_of_runs
from jaxctx.boxes.targets import draw_boxes, targets

_USUAL_TRUST = np.array([0.0, 3.0, 0.0])  # about in proportion to a box's chance
_ENOUGH = 30_000


def fit_fusion(spec: FusionSpec, matchers: Sequence[Matcher], classes: int) -> Fusion:
    sources, truth = [matcher.found for matcher in matchers], matchers[0].truth
    place, count = np.arange(len(truth.classes)), len(sources)
    calibrations = tuple(
        calibrate(m.found.score, m.found.label, *targets(m), classes) for m in matchers
    )
    likeliest = np.eye(4 + 2 * count)[1]  # a cluster scores as its likeliest box
    fusion = Fusion(
        spec,
        calibrations,
        np.array([_usual_error(matcher) for matcher in matchers]),
        np.tile(_USUAL_TRUST, (count, 1)),
        np.tile(likeliest, (classes, 1)),
    )

    def matched() -> Matcher:
        return Matcher(fusion(sources, place), truth, matchers[0].metric.name)

    fusion = dataclasses.replace(
        fusion, trust=_trust(fusion.cluster(sources, place), matched(), count)
    )
    matcher = matched()
    fused, wanted = matcher.found, targets(matcher)
    assert fused.sources is not None
    rows, weight = draw_boxes(np.arange(len(fused)), wanted, fused.score, _ENOUGH)
    columns, target = votes(fused.sources[rows], count).T, wanted.value[rows]
    shared = likeliest + fit_linear(columns, target, weight, 10.0, offset=likeliest @ columns)[0]
    # A source may be better on some classes than on others, or lack them.
    own = fit_linear(
        columns,
        target,
        weight,
        30.0,
        offset=shared @ columns,
        group=fused.label[rows],
        groups=classes,
    )
    return dataclasses.replace(fusion, blend=shared + own)


def _usual_error(matcher: Matcher) -> Float[np.ndarray, "4"]:
    found = matcher.found
    hit = matcher.outcomes(found.score, [0.5])[0] > 0
    boxes, objects = found.boxes[hit], matcher.truth.boxes[matcher.best_object[hit]]
    errors = (objects - boxes) / np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    return np.median(errors, 0) * len(errors) / (len(errors) + 100)


def _trust(clusters: Clusters, merged: Matcher, sources: int) -> Float[np.ndarray, "source 3"]:
    """The weights under which merged corners come closest to the objects that they found."""
    found_one = (merged.best_iou >= 0.5) & (np.bincount(clusters.cluster) > 1)
    rows = np.flatnonzero(found_one[clusters.cluster])
    source, traits = clusters.source[rows], clusters.traits()[rows]
    cluster = np.cumsum(starts_of_runs(clusters.cluster[rows])) - 1
    objects = merged.truth.boxes[merged.best_object[clusters.cluster[rows]]]
    errors = ((clusters.boxes[rows] - objects) / np.tile(objects[:, 2:] - objects[:, :2], 2)).T
    importance = sigmoid(clusters.logit[clusters.leaders[found_one]])
    if not len(rows):
        return np.tile(_USUAL_TRUST, (sources, 1))

    def cost(flat: Float[np.ndarray, "parameter"]) -> tuple[float, np.ndarray]:
        weight = np.exp(((flat.reshape(sources, -1) + _USUAL_TRUST)[source] * traits).sum(1))
        weight /= np.bincount(cluster, weight)[cluster]
        error = np.array([np.bincount(cluster, weight * side) for side in errors])
        size = np.hypot(error, 0.02)  # the absolute error, rounded off at 0
        pull = weight * (
            (importance * error / size)[:, cluster] * (errors - error[:, cluster])
        ).sum(0)
        slope = np.array([np.bincount(source, pull * trait, sources) for trait in traits.T]).T
        return (importance * size).sum() + 0.05 * flat @ flat, slope.ravel() + 0.1 * flat

    start = np.zeros(sources * len(_USUAL_TRUST))
    best = scipy.optimize.minimize(cost, start, jac=True, bounds=scipy.optimize.Bounds(-10, 10))
    return best.x.reshape(sources, -1) + _USUAL_TRUST
