"""Merging the boxes that show one object, from one detector or several, before rescoring."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import equinox as eqx
import jax
import msgspec
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxctx.boxes.calibration import Calibration
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.linear import sigmoid
from jaxctx.boxes.overlaps import Overlaps, find_overlaps, starts_of_runs
from jaxctx.boxes.strips import fingerprints
from jaxctx.parts import Part

SILENT = -10.0  # the log-odds of a source that has no box in a cluster


class FusionSpec(Part):
    iou: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.55  # boxes of a class this alike are one
    reach: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.5  # and this alike, share their corners
    always: bool = False  # merge the boxes of a lone source too


class Clusters(NamedTuple):
    """Each cluster's leader, and then the boxes near it. A box is a member of one cluster."""

    image: Int[np.ndarray, "box"]
    label: Int[np.ndarray, "box"]
    boxes: Float[np.ndarray, "box 4"]
    source: Int[np.ndarray, "box"]
    logit: Float[np.ndarray, "box"]
    cluster: Int[np.ndarray, "box"]
    iou: Float[np.ndarray, "box"]  # with the leader
    member: Bool[np.ndarray, "box"]  # if not, it only has a say in the corners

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

        In `.sources` are each source's log-odds, then its share of the corners, then its support
        for the merged box; then the cluster's size and scatter, and how stronger boxes cover it.
        """
        clusters = self.cluster(sources, place)
        leaders, cluster, count = clusters.leaders, clusters.cluster, len(sources)
        weight = np.exp((self.trust[clusters.source] * clusters.traits()).sum(1))
        weight /= np.bincount(cluster, weight)[cluster]
        merged = np.column_stack([np.bincount(cluster, weight * x) for x in clusters.boxes.T])
        agreement = _iou(clusters.boxes, merged[cluster])
        cell, cells = cluster * count + clusters.source, len(leaders) * count

        def greatest(values: Float[np.ndarray, "row"], least: float) -> Float[np.ndarray, "cell"]:
            result = np.full(cells, least)
            np.maximum.at(result, cell, values)
            return result

        by_source = (
            greatest(np.where(clusters.member, clusters.logit.clip(SILENT + 1), SILENT), SILENT),
            np.bincount(cell, weight, cells),
            greatest(sigmoid(clusters.logit) * agreement**2, 0.0),
        )
        size = np.bincount(cluster, clusters.member)
        scatter = np.bincount(cluster, weight * (1 - agreement))
        stronger = clusters.logit > clusters.logit[leaders][cluster]
        shadow = (
            greatest(stronger * sigmoid(clusters.logit) * agreement, 0.0).reshape(-1, count).max(1)
        )
        columns = np.column_stack(
            [*(x.reshape(-1, count) for x in by_source), size, scatter, shadow]
        )

        label = clusters.label[leaders]
        searched = [found.searched for found in sources if found.searched is not None]
        return dataclasses.replace(
            sources[0],
            image=clusters.image[leaders],
            label=label,
            boxes=merged,
            score=sigmoid((self.blend[place[label]] * votes(columns, count)).sum(1)),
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
        pairs = find_overlaps(*ranked, *ranked, least=min(self.spec.iou, self.spec.reach))
        alike = (pairs.object < pairs.box) & (pairs.iou >= self.spec.iou)
        leader = _follow_leaders(pairs.take(alike), len(order))
        leaders = np.flatnonzero(leader == np.arange(len(order)))
        near = pairs.take((leader[pairs.box] == pairs.box) & (pairs.object != pairs.box))
        head, own = np.append(leaders, near.box), np.append(leaders, near.object)
        grouped = np.argsort(head, kind="stable")
        rows = order[own[grouped]]
        return Clusters(
            image[rows],
            label[rows],
            boxes[rows],
            source[rows],
            logit[rows],
            np.cumsum(starts_of_runs(head[grouped])) - 1,
            np.append(np.ones(len(leaders)), near.iou)[grouped],
            (leader[own] == head)[grouped],
        )


def votes(
    columns: Float[np.ndarray, "cluster any"], sources: int
) -> Float[np.ndarray, "cluster column"]:
    """What a cluster's first score is a weighted sum of."""
    logits, shadow = columns[:, :sources], columns[:, -1]
    spoke = logits > SILENT
    return np.column_stack(
        [np.ones(len(logits)), logits.max(1), shadow, shadow > 0, spoke, spoke * (logits + 4)]
    )


def _follow_leaders(pairs: Overlaps, boxes: int) -> Int[np.ndarray, "box"]:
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
    leader = np.arange(boxes)
    leader[pairs.box] = pairs.object
    return leader


def _iou(a: Float[np.ndarray, "box 4"], b: Float[np.ndarray, "box 4"]) -> Float[np.ndarray, "box"]:
    own = np.arange(len(a))
    pairs = find_overlaps(a, own, b, own)
    return np.bincount(pairs.box, pairs.iou, len(a))
