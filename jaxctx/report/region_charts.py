"""What a labeller knows of classes, and how it did on a whole data set."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Real

from jaxctx.regions.explanation import RegionsExplanation
from jaxctx.report.charts import MOST_CLASSES, Bars, Grid, cut_note, largest, rounded, short

_MOST_RELATIONS = 40


def cooccurrence(explanation: RegionsExplanation) -> Grid:
    note = "The share of the fitted images that hold a region of each."
    return _grid(explanation, explanation.cooccurrence, "Co-occurrence", note, "with", "class")


def relation(explanation: RegionsExplanation, name: str) -> Grid:
    note = "For the row's class in this relation to the column's. A higher value is more usual."
    table = explanation.relations[name]
    return _grid(explanation, table, f"Relation: {short(name)}", note, "other region", "region")


def relations(explanation: RegionsExplanation) -> list[Grid]:
    return [relation(explanation, name) for name in [*explanation.relations][:_MOST_RELATIONS]]


def confusion(explanation: RegionsExplanation, before: bool = False) -> Grid:
    title = f"Confusion {'by appearance alone' if before else 'with context'}"
    note = "Counts of regions. Those on the diagonal are right."
    return _grid(explanation, explanation.confusion(before), title, note, "label", "truth")


def gains(explanation: RegionsExplanation) -> Bars:
    old, new = explanation.confusion(before=True), explanation.confusion()
    count = new.sum(1)
    before, after = (100 * counts.diagonal() / count.clip(1) for counts in (old, new))
    kept, gain = largest(count, MOST_CLASSES), after - before
    kept = kept[np.argsort(-gain[kept], kind="stable")]
    return Bars(
        "Gain per class",
        "The percentage of regions that are right."
        + cut_note(len(kept), np.count_nonzero(count), "commonest classes"),
        _names(explanation, kept.tolist()),
        rounded(gain[kept]),
        [f"{before[i]:.0f} → {after[i]:.0f}   {gain[i]:+.1f}" for i in kept],
    )


def _grid(
    explanation: RegionsExplanation,
    table: Real[np.ndarray, "label label"],
    title: str,
    note: str,
    x: str,
    y: str,
) -> Grid:
    kept = np.sort(largest(explanation.cooccurrence.sum(1) + 1, MOST_CLASSES))
    names = _names(explanation, kept.tolist())
    note += cut_note(len(kept), len(table), "commonest classes")
    return Grid(title, note, x, y, names, names, rounded(np.asarray(table)[np.ix_(kept, kept)]))


def _names(explanation: RegionsExplanation, labels: Sequence[int]) -> list[str]:
    return [short(explanation.classes[i]) for i in labels]
