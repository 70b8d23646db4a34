"""The charts of the pages as matplotlib figures, for notebooks and papers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, LinearSegmentedColormap
from matplotlib.figure import Figure

from jaxctx.boxes.explanation import BoxExplanation
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError, some_of
from jaxctx.regions.explanation import RegionsExplanation
from jaxctx.report import box_charts, region_charts
from jaxctx.report.box_review import BoxReview, BoxVerdict
from jaxctx.report.charts import Bars, Curves, Grid

_FOR, _AGAINST, _OLD = "#2563eb", "#ea580c", "#8b93a1"
_SHADES = LinearSegmentedColormap.from_list("votes", [_AGAINST, "white", _FOR], 255)
_INCHES_A_ROW, _INCHES_A_LETTER = 0.2, 0.1


def feature_use(explanation: BoxExplanation) -> Figure:
    """How often the trees test each feature, for each context."""
    return _bars(*box_charts.feature_use(explanation))


def influence(explanation: BoxExplanation) -> Figure:
    """How a neighbour of each class votes on a box of each class, against the usual vote."""
    return _grid(box_charts.influence(BoxReview(explanation)))


def box_gains(explanation: BoxExplanation, truth: Truth, metric: str | None = None) -> Figure:
    """Each class's gain in AP."""
    return _bars(box_charts.gains(BoxVerdict(BoxReview(explanation), truth, metric)))


def precision_recall(
    explanation: BoxExplanation, truth: Truth, name: str | None = None, metric: str | None = None
) -> Figure:
    """For the class called `name`, or for all together."""
    verdict = BoxVerdict(BoxReview(explanation), truth, metric)
    scored = {
        c: i for i, c in enumerate(verdict.truth.classes) if verdict.matcher.scored_classes[i]
    }
    if name is not None and name not in scored:
        raise InputError(f"The truth has no objects called {name!r}. It has {some_of(scored)}.")
    labels = [*scored.values()] if name is None else [scored[name]]
    return _curves(box_charts.precision_recall(verdict, labels, name or "all classes"))


def calibration(explanation: BoxExplanation, truth: Truth, metric: str | None = None) -> Figure:
    """How often boxes with each score are true."""
    return _curves(box_charts.calibration(BoxVerdict(BoxReview(explanation), truth, metric)))


def cooccurrence(explanation: RegionsExplanation) -> Figure:
    """How often two classes shared one of the fitted images."""
    return _grid(region_charts.cooccurrence(explanation))


def relation(explanation: RegionsExplanation, name: str) -> Figure:
    """The table that `explanation.relations` holds under `name`."""
    if name not in explanation.relations:
        known = some_of(explanation.relations, 99)
        raise InputError(f"No relation is called {name!r}. There are {known}.")
    return _grid(region_charts.relation(explanation, name))


def confusion(explanation: RegionsExplanation, before: bool = False) -> Figure:
    """Regions by true class and label, with context or `before` it."""
    return _grid(region_charts.confusion(_judged(explanation), before))


def region_gains(explanation: RegionsExplanation) -> Figure:
    """Each class's gain in region accuracy."""
    return _bars(region_charts.gains(_judged(explanation)))


def _judged(explanation: RegionsExplanation) -> RegionsExplanation:
    if not explanation.confusion().any():
        raise InputError("This plot needs truth. Pass `truth` to `explain`.")
    return explanation


def _bars(*charts: Bars) -> Figure:
    heights = [1 + _INCHES_A_ROW * len(chart.names) for chart in charts]
    width = 7 + _margin([name for chart in charts for name in chart.names])
    figure = Figure((width, max(sum(heights), 1)), layout="constrained")
    slots = figure.add_gridspec(len(charts) or 1, height_ratios=heights or None)
    for place, chart in enumerate(charts):
        axes = figure.add_subplot(slots[place])
        rows = range(len(chart.names))
        axes.barh(rows, chart.values, color=[_AGAINST if v < 0 else _FOR for v in chart.values])
        axes.set_yticks(rows, chart.names, parse_math=False)
        axes.secondary_yaxis("right").set_yticks(rows, chart.labels)
        axes.set(ylim=(len(rows) - 0.4, -0.6))
        _dress(axes, chart.title, chart.note, "")
    return figure


def _curves(chart: Curves) -> Figure:
    figure = Figure((5, 4.5), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1.01))
    if chart.diagonal:
        axes.plot([0, 1], [0, 1], ":", color=_OLD)
    for when, points in chart.lines.items():
        colour, marker = _FOR if when == "after" else _OLD, "o" if chart.diagonal else ""
        axes.plot(*np.reshape(points, (-1, 2)).T, color=colour, marker=marker, label=when)
    axes.legend(frameon=False)
    _dress(axes, chart.title, chart.x, chart.y)
    return figure


def _grid(chart: Grid) -> Figure:
    values = np.reshape(chart.values, (len(chart.rows), len(chart.columns)))
    width = 3.5 + _INCHES_A_ROW * len(chart.columns) + _margin(chart.rows)
    height = 2.5 + _INCHES_A_ROW * len(chart.rows) + _margin(chart.columns)
    figure = Figure((width, height), layout="compressed")
    axes, reach = figure.add_subplot(), np.abs(values).max(initial=1e-9)
    roots = (lambda x: np.sign(x) * np.sqrt(np.abs(x))), (lambda x: x * np.abs(x))
    shading = axes.imshow(values, _SHADES, FuncNorm(roots, -reach, reach))  # so small values show
    figure.colorbar(shading, shrink=0.6).ax.set_ylim(values.min(initial=0), reach)
    axes.set_xticks(range(len(chart.columns)), chart.columns, rotation=90, parse_math=False)
    axes.set_yticks(range(len(chart.rows)), chart.rows, parse_math=False)
    _dress(axes, chart.title, chart.x, chart.y)
    return figure


def _margin(names: list[str]) -> float:
    return _INCHES_A_LETTER * max(map(len, names), default=0)


def _dress(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(title, loc="left", parse_math=False)
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
