"""The page that shows why the scores of boxes changed."""

from collections.abc import Callable, Mapping

import numpy as np
from jaxtyping import UInt8

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.explanation import BoxExplanation
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError
from jaxctx.report import box_charts
from jaxctx.report.box_cases import box_case
from jaxctx.report.box_review import BoxReview, BoxVerdict
from jaxctx.report.page import MOST_CASES, CaseList, Section, Tile, render

Pictures = Callable[[int], UInt8[np.ndarray, "height width 3"] | None]
"""The pixels of an image, if there are any, by its place in the explanation's `image_ids`."""

_NOTABLE = 0.1


def box_page(
    explanation: BoxExplanation,
    truth: Truth | None,
    metric: str | None,
    pictures: Pictures,
    sources: Mapping[str, Detections],
) -> str:
    review = BoxReview(explanation)
    verdict = None if truth is None else BoxVerdict(review, truth, metric)
    count = 1 if explanation.source_shares is None else explanation.source_shares.shape[1]
    if sources and len(sources) != count:
        raise InputError(f"`sources` has {len(sources)} detectors, and the model takes {count}.")
    names = [*sources] or [f"source {i + 1}" for i in range(count)]

    def listed(title: str, note: str, rows: np.ndarray) -> CaseList:
        images = zip(rows.tolist(), explanation.before.image[rows], strict=True)
        cases = (box_case(review, verdict, row, pictures(image), names) for row, image in images)
        return CaseList(title, note, cases)

    note = "The boxes that context moved furthest. In brackets: how far."
    lists = [listed("Largest changes", note, review.largest_changes(MOST_CASES))]
    sections = []
    if verdict:
        note = (
            "Confident boxes where the truth has nothing of their class. It may have missed them."
        )
        lists.append(listed("Likely annotation mistakes", note, verdict.unannotated(MOST_CASES)))
        note = "True boxes that context marked down, and false ones that it marked up."
        lists.append(listed("Made worse", note, verdict.made_worse(MOST_CASES)))
        curves = box_charts.precision_recalls(verdict)
        cards = [box_charts.gains(verdict)], curves, [box_charts.calibration(verdict)]
        sections.append(Section("Did it help?", cards))
    if count > 1:
        scores = [box_charts.source_scores(verdict, sources)] if verdict and sources else []
        charts = scores + box_charts.source_parts(review, names)
        sections.append(Section("What each source gave", [[chart] for chart in charts]))
    influence = box_charts.influence(review)
    use, strongest = box_charts.feature_use(explanation), box_charts.strongest_pairs(influence)
    sections.append(Section("What the model goes by", [use, [strongest], [influence]]))
    return render("boxes", _tiles(review, verdict), lists, sections)


def _tiles(review: BoxReview, verdict: BoxVerdict | None) -> list[Tile]:
    found, note = review.after, f"by {_NOTABLE} or more, from context"
    merged = review.explanation.source_shares is not None
    tiles = [
        Tile(
            "Merged boxes" if merged else "Boxes",
            f"{len(found):,}",
            f"in {len(found.image_ids):,} images",
        ),
        Tile("Raised", f"{(review.change >= _NOTABLE).sum():,}", note),
        Tile("Lowered", f"{(review.change <= -_NOTABLE).sum():,}", note),
    ]
    if verdict is None:
        return tiles
    before, after = (result.ap for result in verdict.results)
    interval = verdict.interval()
    sure = "95% interval {:+.1f} to {:+.1f}".format(*interval) if interval else ""
    return [
        Tile("Mean AP", f"{before:.1f} → {after:.1f}", verdict.matcher.metric.title),
        Tile("Gain over merging alone" if merged else "Gain", f"{after - before:+.1f}", sure),
        *tiles,
    ]
