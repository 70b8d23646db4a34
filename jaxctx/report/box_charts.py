"""What a rescorer did to a whole data set."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float, Int

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.explanation import BoxExplanation
from jaxctx.boxes.matching import IGNORED, TRUE
from jaxctx.boxes.thresholds import IOU
from jaxctx.report.box_review import BoxReview, BoxVerdict
from jaxctx.report.charts import (
    MOST_CLASSES,
    Bars,
    Curves,
    Grid,
    class_name,
    cut_note,
    largest,
    rounded,
    short,
)

_MOST_FEATURES, _MOST_PAIRS, _BINS, _LEAST_IN_A_BIN = 40, 8, 10, 5
_RECALLS = np.linspace(0, 1, 101)[1:]


def feature_use(explanation: BoxExplanation) -> list[Bars]:
    """One chart for each context."""
    charts = []
    for context, use in explanation.feature_use.items():
        shares, names = np.array([*use.values()]), [*use]
        kept = largest(shares, _MOST_FEATURES)
        note = "Each feature's share of the tests in the trees."
        charts.append(
            Bars(
                f"Feature use: {short(context)}",
                note + cut_note(len(kept), len(names), "most used"),
                [short(names[i]) for i in kept],
                rounded(100 * shares[kept]),
                [f"{share:.1%}" for share in shares[kept]],
            )
        )
    return charts


def influence(review: BoxReview) -> Grid:
    """Most boxes are hopeless, so a pair counts by the chance that both are true.

    One more pair with the usual vote is added to each cell, which quiets those that are rare.
    """
    label, classes = review.before.label, review.before.classes
    mass = np.bincount(label, review.chance + 1e-9, len(classes))
    kept = np.sort(largest(mass, MOST_CLASSES))
    side = len(kept) + 1  # the last place takes all other classes
    place = np.full(len(classes), len(kept))
    place[kept] = np.arange(len(kept))
    total, count = np.zeros((2, side * side))
    for other, vote in zip(
        review.explanation.neighbours.T, review.explanation.votes.T, strict=True
    ):
        cell = place[label] * side + place[label[other]]
        weight = review.chance * review.chance[other] * (other >= 0)
        total += np.bincount(cell, weight * vote, len(total))
        count += np.bincount(cell, weight, len(count))
    total, count = total.reshape(side, side), count.reshape(side, side)
    usual = total.sum(1, keepdims=True) / (count.sum(1, keepdims=True) + 1e-9)
    rows = np.flatnonzero(np.isin(kept, label[review.explanation.rescored]))
    return Grid(
        "Influence of class on class",
        "How far a neighbour's vote lies above the usual one for that class of box, in log-odds."
        + cut_note(len(kept), np.count_nonzero(mass), "commonest classes"),
        "neighbour",
        "box",
        [class_name(classes[i]) for i in kept],
        [class_name(classes[i]) for i in kept[rows]],
        rounded(((total - usual * count) / (count + 1))[rows, :-1]),
    )


def strongest_pairs(grid: Grid) -> Bars:
    values = np.ravel(grid.values)
    cells = [*largest(values, _MOST_PAIRS), *largest(-values, _MOST_PAIRS)[::-1]]
    pairs = (divmod(cell, len(grid.columns)) for cell in cells)
    return Bars(
        "Strongest influences",
        "A neighbour's class, the class that it votes on, and how far from the usual, in log-odds.",
        [f"{grid.columns[column]} → {grid.rows[row]}" for row, column in pairs],
        rounded(values[cells]),
        [f"{value:+.2f}" for value in values[cells]],
    )


def gains(verdict: BoxVerdict) -> Bars:
    names = [*verdict.results[0].per_class]
    before, after = (np.array([*result.per_class.values()]) for result in verdict.results)
    gain = after - before
    kept = np.argsort(-np.abs(gain), kind="stable")[:MOST_CLASSES]
    kept = kept[np.argsort(-gain[kept], kind="stable")]
    return Bars(
        "Gain per class",
        f"In points of {verdict.matcher.metric.title}."
        + cut_note(len(kept), len(names), "classes that changed most"),
        [class_name(names[i]) for i in kept],
        rounded(gain[kept]),
        [f"{before[i]:.1f} → {after[i]:.1f}   {gain[i]:+.1f}" for i in kept],
    )


def precision_recall(verdict: BoxVerdict, labels: Sequence[int], name: str) -> Curves:
    """For the boxes of these classes together."""
    objects, lines = verdict.matcher.objects()[labels].sum(), {}
    for when, outcomes in verdict.outcomes.items():
        ranking, ranked_labels = verdict.rankings[when]
        ranked = outcomes[ranking[np.isin(ranked_labels, labels)]]
        places = np.flatnonzero(ranked[ranked != IGNORED] == TRUE) + 1
        hits = np.arange(1, len(places) + 1)
        envelope = np.maximum.accumulate((hits / places)[::-1])[::-1]
        points = np.column_stack([hits / objects, envelope])
        steps = np.searchsorted(points[:, 0], _RECALLS).clip(max=len(points) - 1)
        lines[when] = rounded(points[np.union1d(0, steps)]) if len(points) else []
    note = f"At IoU {IOU}, over {objects:,.0f} objects."
    return Curves(f"Precision and recall: {class_name(name)}", note, "recall", "precision", lines)


def precision_recalls(verdict: BoxVerdict) -> list[Curves]:
    """For all classes together, and then for each of the commonest."""
    scored, names = verdict.matcher.scored_classes, verdict.truth.classes
    common = sorted(
        largest(verdict.matcher.objects() * scored, MOST_CLASSES), key=names.__getitem__
    )
    together = precision_recall(verdict, np.flatnonzero(scored).tolist(), "all classes")
    return [together, *(precision_recall(verdict, [i], names[i]) for i in common)]


def calibration(verdict: BoxVerdict) -> Curves:
    """Scores that are not between 0 and 1 claim no probability, and get no line."""
    lines = {}
    for when, scores in verdict.scores.items():
        outcomes = verdict.matcher.outcomes(scores)
        judged = (outcomes != IGNORED).mean(0) * verdict.review.explanation.rescored
        score, true = scores[judged > 0], (outcomes == TRUE).mean(0)[judged > 0]
        if ((score >= 0) & (score <= 1)).all():
            lines[when] = _reliability(score, true, judged[judged > 0])
    thresholds = verdict.matcher.metric.thresholds
    span = f"{thresholds[0]}" + (f" to {thresholds[-1]}" if len(thresholds) > 1 else "")
    note = f"How often a box is true at IoU {span}. On the diagonal, a score is a probability."
    return Curves("Calibration", note, "score", "share true", lines, diagonal=True)


def source_scores(verdict: BoxVerdict, sources: Mapping[str, Detections]) -> Bars:
    scores = [result.ap for result in (*map(verdict.evaluate, sources.values()), *verdict.results)]
    return Bars(
        "The sources, alone and fused",
        f"{verdict.matcher.metric.title}. A source alone is scored on the classes it looks for.",
        [*map(short, sources), "merged", "merged and rescored"],
        rounded(np.array(scores)),
        [f"{score:.1f}" for score in scores],
    )


def source_parts(review: BoxReview, names: Sequence[str]) -> list[Bars]:
    """Averages over the merged boxes, each of which counts by its chance."""
    chances, shares = review.explanation.source_chances, review.explanation.source_shares
    assert chances is not None and shares is not None
    saw = chances > 0
    parts = {
        "Found by each source": saw,
        "Found by that source alone": saw & (saw.sum(1, keepdims=True) == 1),
        "Share of the corners": shares,
    }
    charts, note = [], "Over the merged boxes. Likely ones weigh most."
    for title, part in parts.items():
        mean = np.average(part, 0, review.chance + 1e-9)
        labels = [f"{value:.0%}" for value in mean]
        charts.append(Bars(title, note, [*map(short, names)], rounded(100 * mean), labels))
    return charts


def _reliability(
    score: Float[np.ndarray, "box"],
    true: Float[np.ndarray, "box"],
    judged: Float[np.ndarray, "box"],
) -> list[list[float]]:
    bins: Int[np.ndarray, "box"] = (score * _BINS).astype(int).clip(max=_BINS - 1)
    count, *sums = (np.bincount(bins, x, _BINS) for x in (judged, score * judged, true))
    full = count >= _LEAST_IN_A_BIN
    return rounded(np.column_stack(sums)[full] / count[full, None])
