"""What each box should score, and which boxes are worth learning from."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxctx.boxes.matching import IGNORED, TRUE, Matcher

_SPREAD = np.array([-2, -1, -0.4, 0, 0.4, 1, 2])  # about a logistic distribution's septiles


class Targets(NamedTuple):
    value: Float[np.ndarray, "box"]
    weight: Float[np.ndarray, "box"]  # 0 where the truth cannot say


class Sample(NamedTuple):
    rows: Int[np.ndarray, "drawn"]
    weight: Float[np.ndarray, "drawn"]  # undoes the draw


def targets(matcher: Matcher, softness: float = 0) -> Targets:
    """The share of the metric's IoU thresholds that a box passes. A lone one is blurred."""
    thresholds = np.array(matcher.metric.thresholds)
    if softness and len(thresholds) == 1:
        thresholds = thresholds + softness * _SPREAD
    outcomes = matcher.outcomes(matcher.found.score, thresholds.tolist())
    judged = (outcomes != IGNORED).sum(0)
    return Targets((outcomes == TRUE).sum(0) / judged.clip(1), judged / len(outcomes))


def draw_boxes(
    rows: Int[np.ndarray, "row"], wanted: Targets, chance: Float[np.ndarray, "box"], most: int
) -> Sample:
    """At most `most` of `rows`: the hits, and the misses that look likeliest to be hits.

    Most boxes are hopeless, and a few of those can stand for the rest.
    """
    rows = rows[wanted.weight[rows] > 0]
    hit = wanted.value[rows] > 0
    share = np.empty(len(rows))
    share[hit] = _shares(np.ones(hit.sum()), max(most // 2, most - (~hit).sum()))
    share[~hit] = _shares(np.sqrt(chance[rows[~hit]]) + 1e-3, most - share[hit].sum())
    drawn = np.flatnonzero(np.diff(np.floor(np.cumsum(share) + 0.5), prepend=0))[:most]
    return Sample(rows[drawn], wanted.weight[rows[drawn]] / share[drawn])


def _shares(appeal: Float[np.ndarray, "row"], total: float) -> Float[np.ndarray, "row"]:
    """Chances in proportion to `appeal`, capped at 1, that add up to `total`."""
    if total >= len(appeal):
        return np.ones(len(appeal))
    falling = np.sort(appeal)[::-1].astype(float)
    scale = (total - np.arange(len(appeal))) / np.cumsum(falling[::-1])[::-1]
    return np.minimum(appeal * scale[np.argmax(scale * falling <= 1)], 1)
