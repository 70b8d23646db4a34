import dataclasses
import io

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve

import jaxctx
from jaxctx.report import box_charts, plots
from jaxctx.report.box_review import BoxReview, BoxVerdict

STRIPES = np.repeat(np.arange(1, 21), 3)[None].repeat(9, 0)


def test_influence_is_the_weighted_mean_vote_less_the_usual(made_up_boxes):
    explanation, _ = made_up_boxes(classes=4)
    found, pairs = explanation.before, []
    for box, others in enumerate(explanation.neighbours):
        for other, vote in zip(others, explanation.votes[box], strict=True):
            weight = found.score[box] * found.score[other]
            pairs.append((found.label[box], found.label[other], weight, vote))
    row, column, weight, vote = np.transpose(pairs)
    grid = box_charts.influence(BoxReview(explanation))
    for i, j in np.ndindex(4, 4):
        usual = np.average(vote[row == i], weights=weight[row == i])
        cell = (row == i) & (column == j)
        mean = np.average([*vote[cell], usual], weights=[*weight[cell], 1])
        assert grid.values[i][j] == pytest.approx(mean - usual, abs=1e-3)


def test_a_planted_influence_is_the_strongest_and_points_the_right_way(made_up_boxes):
    explanation, _ = made_up_boxes()
    label = explanation.before.label
    planted = (label[:, None] == 1) & (label[explanation.neighbours] == 0)
    explanation = dataclasses.replace(explanation, votes=explanation.votes + 3 * planted)
    strongest = box_charts.strongest_pairs(box_charts.influence(BoxReview(explanation)))
    assert strongest.names[0] == "desk → monitor"


def test_curves_agree_with_scikit_learn(made_up_boxes):
    explanation, truth = made_up_boxes(200)
    verdict = BoxVerdict(BoxReview(explanation), truth, "voc")
    for when, score in verdict.scores.items():
        true = verdict.outcomes[when] == 1
        share, mean = calibration_curve(true, score, n_bins=10)
        ours = box_charts.calibration(verdict).lines[when]
        np.testing.assert_allclose(ours, np.column_stack([mean, share]), atol=2e-3)

        precision, recall, _ = precision_recall_curve(true, score)
        recall *= true.sum() / len(truth)  # some objects have no box
        line = box_charts.precision_recalls(verdict)[0].lines[when]
        assert line[-1][0] == pytest.approx(recall.max(), abs=1e-3)
        for x, y in line:
            assert y == pytest.approx(precision[recall >= x - 6e-4].max(), abs=1e-3)


def test_signed_scores_get_no_calibration_line(made_up_boxes):
    explanation, truth = made_up_boxes()
    signed = dataclasses.replace(explanation.before, score=explanation.base)
    verdict = BoxVerdict(BoxReview(dataclasses.replace(explanation, before=signed)), truth, None)
    assert list(box_charts.calibration(verdict).lines) == ["after"]


def test_the_figure_of_gains_has_the_gains_of_evaluate(made_up_boxes):
    explanation, truth = made_up_boxes()
    result = jaxctx.evaluate(explanation.after, truth, against=explanation.before).to_dict()
    axes = plots.box_gains(explanation, truth).axes[0]
    bars = zip(axes.get_yticklabels(), axes.patches, strict=True)
    expected = {name: row["gain"] for name, row in result["classes"].items()}
    assert {tick.get_text(): bar.get_width() for tick, bar in bars} == pytest.approx(
        expected, abs=1e-3
    )


def test_the_confusion_figure_has_the_truth_down_its_side(made_up_regions):
    explanation = made_up_regions(STRIPES)
    counts = np.zeros((3, 3))
    for image in explanation.images:
        for true, label in zip(image.truth, image.after, strict=True):
            counts[true, label] += 1
    axes = plots.confusion(explanation).axes[0]
    assert axes.get_ylabel() == "truth"
    np.testing.assert_array_equal(axes.images[0].get_array(), counts)


@pytest.mark.filterwarnings("error")
def test_every_figure_draws_whatever_the_names(made_up_boxes, made_up_regions, hostile):
    boxes, truth = made_up_boxes(names=hostile)
    regions = made_up_regions(STRIPES, hostile)
    for figure in (
        plots.feature_use(boxes),
        plots.influence(boxes),
        plots.box_gains(boxes, truth),
        plots.precision_recall(boxes, truth, hostile[3]),
        plots.calibration(boxes, truth),
        plots.cooccurrence(regions),
        plots.relation(regions, "above"),
        plots.confusion(regions, before=True),
        plots.region_gains(regions),
    ):
        figure.savefig(io.BytesIO(), format="png", dpi=30)


def test_a_figure_that_cannot_be_made_says_why(made_up_boxes, made_up_regions):
    regions = made_up_regions(STRIPES, judged=False)
    with pytest.raises(jaxctx.InputError, match="needs truth"):
        plots.confusion(regions)
    with pytest.raises(jaxctx.InputError, match="'above'"):
        plots.relation(regions, "under")
    with pytest.raises(jaxctx.InputError, match="'desk'"):
        plots.precision_recall(*made_up_boxes(), "unicorn")
