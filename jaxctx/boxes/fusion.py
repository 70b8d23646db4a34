"""Merging the boxes that show one object, from one detector or several, before rescoring."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import equinox as eqx
import jax
import msgspec
import numpy as np
from jaxtyping import Float, Int

from jaxctx.boxes.calibration import Calibration
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.linear import sigmoid
from jaxctx.boxes.overlaps import Overlaps, find_overlaps, starts_of_runs
from jaxctx.boxes.strips import fingerprints
from jaxctx.parts import Part

SILENT = -10.0  # the log-odds of a source that has no box in a cluster


class FusionSpec(Part):
    iou: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.65  # boxes of a class this alike are one
    always: bool = False  # merge the boxes of a lone source too


class Clusters(NamedTuple):
    """All sources' boxes, by cluster. A cluster's first box is its leader: the likeliest."""

    image: Int[np.ndarray, "box"]
    label: Int[np.ndarray, "box"]
    boxes: Float[np.ndarray, "box 4"]
    source: Int[np.ndarray, "box"]
    logit: Float[np.ndarray, "box"]
    cluster: Int[np.ndarray, "box"]
    iou: Float[np.ndarray, "box"]  # with the leader

    @property
    def leaders(self) -> Int[np.ndarray, "cluster"]:
        return np.flatnonzero(starts_of_runs(self.cluster))

    def traits(self) -> Float[np.ndarray, "box 3"]:
        """What decides, by source, how far a box's corners are trusted."""
        return np.column_stack([np.ones(len(self.iou)), self.logit.clip(-8, 8) / 4, self.iou - 1])


class Fusion(eqx.Module):
    spec: FusionSpec = eqx.field(static=True)
    calibrations: tuple[Calibration, ...]
    shifts: Float[np.ndarray, "source 4"]  # a source's usual error, in box widths and heights
    trust: Float[np.ndarray, "source 3"]  # weighs `Clusters.traits`
    blend: Float[np.ndarray, "class column"]  # weighs `votes`

    def __call__(
        self, sources: Sequence[Detections], place: Int[np.ndarray, "class"]
    ) -> Detections:
        """One box a cluster. The sources share their lists, and `place` is our class numbers.

        In `.sources` are each source's log-odds, then its share of the corners, then its IoU with
        the merged box, then the cluster's size and scatter.
        """
        clusters = self.cluster(sources, place)
        leaders, cluster, count = clusters.leaders, clusters.cluster, len(sources)
        weight = np.exp((self.trust[clusters.source] * clusters.traits()).sum(1))
        weight /= np.bincount(cluster, weight)[cluster]
        merged = np.column_stack([np.bincount(cluster, weight * x) for x in clusters.boxes.T])
        agreement = _iou(clusters.boxes, merged[cluster])

        cell = cluster * count + clusters.source
        strongest = np.unique(cell, return_index=True)[1]
        logits, agrees = np.full(len(leaders) * count, SILENT), np.zeros(len(leaders) * count)
        logits[cell[strongest]] = clusters.logit[strongest].clip(SILENT + 1)
        agrees[cell[strongest]] = agreement[strongest]
        by_source = logits, np.bincount(cell, weight, len(logits)), agrees
        size, scatter = np.bincount(cluster), np.bincount(cluster, weight * (1 - agreement))
        columns = np.column_stack([*(x.reshape(-1, count) for x in by_source), size, scatter])

        label = clusters.label[leaders]
        searched = [found.searched for found in sources if found.searched is not None]
        return dataclasses.replace(
            sources[0],
            image=clusters.image[leaders],
            label=label,
            boxes=merged,
            score=sigmoid((self.blend[place[label]] * votes(columns[:, :count])).sum(1)),
            sources=columns,
            searched=np.any(searched, 0) if len(searched) == count else None,
            origin_row=None,
        )

    def contributions(
        self, fused: Detections
    ) -> tuple[Float[np.ndarray, "box source"], Float[np.ndarray, "box source"]]:
        """The chance that each source gave a merged box, and its share of the corners."""
        assert fused.sources is not None
        logits, shares, _ = np.split(fused.sources, [len(self.trust), 2 * len(self.trust)], axis=1)
        return sigmoid(logits) * (logits > SILENT), shares

    def cluster(self, sources: Sequence[Detections], place: Int[np.ndarray, "class"]) -> Clusters:
        pieces = []
        for i, found in enumerate(sources):
            label = place[found.label]
            sides = np.tile(found.boxes[:, 2:] - found.boxes[:, :2], 2)
            logit = jax.device_get(self.calibrations[i])(found.score, label)
            boxes, source = found.boxes + self.shifts[i] * sides, np.full(len(found), i)
            pieces.append(
                (found.image, found.label, boxes, source, logit, fingerprints(found, label))
            )
        image, label, boxes, source, logit, tie = map(np.concatenate, zip(*pieces, strict=True))
        cell = image.astype(np.int64) * len(place) + label
        order = np.lexsort((tie, -logit, cell))
        ranked = boxes[order], cell[order]
        pairs = find_overlaps(*ranked, *ranked, least=self.spec.iou)
        pairs = pairs.take(pairs.object < pairs.box)
        leader, iou = _follow_leaders(pairs, len(order))
        grouped = np.argsort(leader, kind="stable")
        rows, cluster = order[grouped], np.cumsum(starts_of_runs(leader[grouped])) - 1
        return Clusters(
            image[rows], label[rows], boxes[rows], source[rows], logit[rows], cluster, iou[grouped]
        )


def votes(logits: Float[np.ndarray, "cluster source"]) -> Float[np.ndarray, "cluster column"]:
    """What a cluster's first score is a weighted sum of."""
    spoke = logits > SILENT
    return np.column_stack([np.ones(len(logits)), logits.max(1), spoke, spoke * (logits + 4)])


def _follow_leaders(
    pairs: Overlaps, boxes: int
) -> tuple[Int[np.ndarray, "box"], Float[np.ndarray, "box"]]:
    """Greedy suppression in a few rounds. `pairs` join each box to likelier ones that it matches.

    A box leads if it matches no likelier leader. Otherwise it joins the one that it matches best.
    """
    leads, open_pairs = np.ones(boxes, bool), pairs
    while len(open_pairs.box):
        waiting = np.bincount(open_pairs.box, minlength=boxes) > 0
        leads[open_pairs.box[~waiting[open_pairs.object]]] = False
        open_pairs = open_pairs.take(leads[open_pairs.box] & leads[open_pairs.object])
    pairs = pairs.take(leads[pairs.object])
    pairs = pairs.take(np.lexsort((-pairs.iou, pairs.box)))
    pairs = pairs.take(starts_of_runs(pairs.box))
    leader, iou = np.arange(boxes), np.ones(boxes)
    leader[pairs.box], iou[pairs.box] = pairs.object, pairs.iou
    return leader, iou


def _iou(a: Float[np.ndarray, "box 4"], b: Float[np.ndarray, "box 4"]) -> Float[np.ndarray, "box"]:
    own = np.arange(len(a))
    pairs = find_overlaps(a, own, b, own)
    return np.bincount(pairs.box, pairs.iou, len(a))
