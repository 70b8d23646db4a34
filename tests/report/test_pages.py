import dataclasses

import numpy as np
import pytest
from PIL import Image

import jaxctx


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


def changed(explanation, **fields):
    """With these fields of the detections replaced, before and after."""
    both = {w: dataclasses.replace(getattr(explanation, w), **fields) for w in ("before", "after")}
    return dataclasses.replace(explanation, **both)


def chosen_box(case):
    return case["boxes"][str(case["items"][case["chosen"]]["box"])]


def test_the_parts_on_a_fitted_models_page_add_up_to_the_scores_of_rescore(demo, data_of):
    folder = demo.folder / "jaxctx-demo"
    scores = jaxctx.read_detections(folder / "boxes" / "rescored.json").score
    cases = data_of(folder / "boxes.html")["lists"][0]["cases"]
    assert len(cases) == 24
    for item in (item for case in cases for item in case["items"]):
        parts = [vote for _, vote in item["own"]] + [vote["vote"] for vote in item["votes"]]
        logit = item["base"] + sum(parts) + item["rest"]
        assert 1 / (1 + np.exp(-logit)) == pytest.approx(scores[item["box"]], abs=2e-3)


def test_the_largest_changes_come_first_one_an_image(made_up_boxes, data_of, page):
    explanation, _ = made_up_boxes()
    jaxctx.write_box_page(explanation, page)
    (changes,) = data_of(page)["lists"]
    peaks = np.abs(explanation.after.score - explanation.before.score).reshape(30, 16).max(1)
    shown = [abs(box["after"] - box["before"]) for box in map(chosen_box, changes["cases"])]
    assert shown == pytest.approx(sorted(peaks)[::-1][:24], abs=1e-3)


def test_an_object_dropped_from_the_truth_leads_the_likely_mistakes(made_up_boxes, data_of, page):
    explanation, truth = made_up_boxes()
    explanation.after.score[48] = 1  # the first box of the fourth image, which is on its anchor
    kept = np.arange(len(truth)) != np.argmax(truth.image == 3)
    for known, leads in (truth, False), (truth.take(kept), True):
        jaxctx.write_box_page(explanation, page, truth=known)
        case = data_of(page)["lists"][1]["cases"][0]
        assert (case["items"][case["chosen"]]["box"] == 48) == leads


def test_boxes_lie_alike_in_pixels_normalised_and_on_thumbnails(made_up_boxes, data_of, page):
    explanation, truth = made_up_boxes(2)
    for name, size in zip(truth.image_ids, truth.image_sizes.astype(int), strict=True):
        Image.new("RGB", tuple(size // 4)).save(page.with_name(f"{name}.png"))
    shares = explanation.before.in_coordinates("normalised").boxes
    for variant, options in (
        (explanation, {}),
        (changed(explanation, boxes=shares, coordinates="normalised"), {}),
        (changed(explanation, image_sizes=None), {"truth": truth, "images": page.parent}),
    ):
        jaxctx.write_box_page(variant, page, **options)
        case = data_of(page)["lists"][0]["cases"][0]
        assert (case["picture"] is not None) == bool(options)
        for row, box in case["boxes"].items():
            assert box["corners"] == pytest.approx(shares[int(row)], abs=1e-4)


@pytest.mark.parametrize(("name", "cause"), [("1.png", "outside"), ("other.png", "are not those")])
def test_images_that_do_not_fit_are_refused(made_up_boxes, page, name, cause):
    Image.new("RGB", (32, 24)).save(page.with_name(name))
    explanation = changed(made_up_boxes(1)[0], image_sizes=None)
    with pytest.raises(jaxctx.InputError, match=cause):
        jaxctx.write_box_page(explanation, page, images=page.parent)
    assert not page.exists()


def test_a_crowded_page_of_noise_stays_under_10_mb(made_up_boxes, data_of, page):
    explanation, truth = made_up_boxes(80, 1203, 300)
    noise = np.random.default_rng(0).integers(2, size=(640, 640, 3), dtype=np.uint8) * 255
    for name in truth.image_ids:
        Image.fromarray(noise).save(page.with_name(f"{name}.bmp"))
    jaxctx.write_box_page(explanation, page, truth=truth, images=page.parent)
    assert 3e6 < page.stat().st_size < 10e6
    assert all(own["cases"] for own in data_of(page)["lists"])


def test_a_page_of_many_regions_and_classes_stays_under_10_mb(made_up_regions, data_of, page):
    numbered = np.arange(1, 2001).reshape(40, 50).repeat(3, 0).repeat(3, 1)
    explanation = made_up_regions(numbered, [f"class {i}" for i in range(2000)], images=12)
    jaxctx.write_region_page(explanation, page)
    assert page.stat().st_size < 10e6
    assert len(data_of(page)["lists"][0]["cases"][0]["items"]) == 2000


@pytest.mark.parametrize(
    "numbered", [np.zeros((4, 4), int), np.ones((1, 1), int), np.eye(900, 1, dtype=int)]
)
def test_images_with_no_region_or_a_tiny_one(made_up_regions, data_of, page, numbered):
    jaxctx.write_region_page(made_up_regions(numbered), page)
    assert len(data_of(page)["lists"][0]["cases"]) == 3 * numbered.any()
