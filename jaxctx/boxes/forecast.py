"""What a fitted rescorer is expected to gain, measured on the images that it held back."""

from collections.abc import Sequence

import equinox as eqx
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxctx.boxes.combining import MARGINS
from jaxctx.boxes.matching import Matcher
from jaxctx.boxes.metrics import metric_named
from jaxctx.boxes.scorer import Scorer
from jaxctx.boxes.scoring import gain_interval
from jaxctx.boxes.thresholds import matching_threshold, operating_point
from jaxctx.tables import Table

_CUT_OFFS = ("old", "same precision", "same recall")


class Forecast(eqx.Module):
    """AP is in points, and NaN for a class with nothing to find. `before` is the best source's."""

    metric: str = eqx.field(static=True)
    images: int = eqx.field(static=True)
    best_source: int = eqx.field(static=True)
    uses_context: bool = eqx.field(static=True)
    interval: tuple[float, float] | None = eqx.field(static=True)
    objects: Float[np.ndarray, "class"]
    before: Float[np.ndarray, "class"]
    after: Float[np.ndarray, "class"]
    cut_offs: Float[np.ndarray, "cut_off 3"]  # threshold, precision and recall for `_CUT_OFFS`

    @property
    def gain(self) -> float:
        return mean_ap(self.after) - mean_ap(self.before)

    def tables(self, classes: Sequence[str]) -> list[Table]:
        def row(name: str, objects: float, before: float, after: float) -> list[str]:
            return [
                name,
                f"{objects:,.0f}",
                f"{before:.2f}",
                f"{after:.2f}",
                f"{after - before:+.2f}",
            ]

        scored = np.flatnonzero(~np.isnan(self.after)).tolist()
        rows = [row(classes[i], self.objects[i], self.before[i], self.after[i]) for i in scored]
        rows += [row("mean", self.objects[scored].sum(), mean_ap(self.before), mean_ap(self.after))]
        title = f"{metric_named(self.metric).title}, on {self.images:,} held-back images"
        tables = [Table(title, ["class", "objects", "before", "after", "gain"], rows, self._note())]
        if len(self.cut_offs):
            rows = [
                [name, f"{threshold:.4g}", f"{precision:.1%}", f"{recall:.1%}"]
                for name, (threshold, precision, recall) in zip(
                    _CUT_OFFS, self.cut_offs, strict=True
                )
            ]
            tables += [
                Table("Thresholds, at IoU 0.5", ["", "threshold", "precision", "recall"], rows)
            ]
        return tables

    def _note(self) -> str:
        lines = [f"Expected gain {self.gain:+.2f}"]
        lines[0] += (
            ", 95% interval {:+.2f} to {:+.2f}.".format(*self.interval) if self.interval else "."
        )
        if not self.uses_context:
            lines += ["Context did not clearly help on those images, so it changes no ranking."]
        thresholds = metric_named(self.metric).thresholds
        overlap = f"of {thresholds[0]} or more"
        if len(thresholds) > 1:
            overlap = f"above a threshold drawn evenly from {thresholds[0]} to {thresholds[-1]}"
        lines += [
            "A new score is the probability that the box is the first to find an object of its "
            f"class, with an IoU {overlap}."
        ]
        return "\n".join(lines)


def forecast(
    sources: Sequence[Matcher],
    result: Matcher,
    score: Float[np.ndarray, "box"],
    group: Int[np.ndarray, "image"],
    held: Bool[np.ndarray, "image"],
    scorer: Scorer,
    threshold: float | None,
) -> Forecast:
    if not held.all():
        score = score[held[result.found.image]]
        sources, result = [_within(source, held) for source in sources], _within(result, held)
    after = 100 * result.average_precision(score)
    # A source that lacks a class scores 0 on it.
    befores = [100 * np.nan_to_num(m.average_precision(m.found.score)) + 0 * after for m in sources]
    best = int(np.argmax([mean_ap(before) for before in befores]))
    old, old_score = sources[best], sources[best].found.score
    points = []
    if threshold is not None:
        points = [operating_point(old, old_score, threshold)] + [
            matching_threshold(result, old_score, score, threshold, keep, old)
            for keep in ("precision", "recall")
        ]
    comparable = result.scored_classes.any() and (old.scored_classes == result.scored_classes).all()
    gain = mean_ap(after) - mean_ap(befores[best])
    assert scorer.blend is not None
    return Forecast(
        result.metric.name,
        int(held.sum()),
        best,
        bool(scorer.blend[MARGINS].any()),
        gain_interval(gain, result, score, old, group[held]) if comparable else None,
        result.objects(),
        befores[best],
        after,
        np.array([(p.threshold, p.precision, p.recall) for p in points]).reshape(-1, 3),
    )


def mean_ap(by_class: Float[np.ndarray, "class"]) -> float:
    scored = ~np.isnan(by_class)
    return float(by_class[scored].sum() / max(scored.sum(), 1))


def _within(matcher: Matcher, images: Bool[np.ndarray, "image"]) -> Matcher:
    found, truth = matcher.found.take_images(images), matcher.truth.take_images(images)
    return Matcher(found, truth, matcher.metric.name)
