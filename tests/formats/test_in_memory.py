import dataclasses

import numpy as np
import pandas as pd
import polars as pl
import pytest

import jaxctx
from jaxctx import InputError


def per_image(scene, rows, make):
    table = np.array(rows)
    parts = {i: table[table[:, 0] == i] for i in scene.images}
    return {i: make(t[:, 2:6], t[:, 1].astype(int), t[:, 6]) for i, t in parts.items()}


def arrays(boxes, labels, scores):
    return {"boxes": boxes, "labels": labels, "scores": scores, "masks": "kept"}


def jax_arrays(*columns):
    import jax.numpy as jnp

    return arrays(*map(jnp.asarray, columns))


def torch_tensors(*columns):
    torch = pytest.importorskip("torch")
    boxes, labels, scores = map(torch.tensor, columns)
    return arrays(boxes.float().requires_grad_(), labels, scores.float())


def pipeline(boxes, labels, scores):
    corners = [dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)) for box in boxes]
    rows = zip(corners, labels, scores, strict=True)
    return [{"box": box, "label": int(label), "score": score} for box, label, score in rows]


def supervision(boxes, labels, scores):
    import supervision as sv

    return sv.Detections(xyxy=boxes, class_id=labels, confidence=scores, tracker_id=labels + 5)


def ultralytics(boxes, labels, scores):
    results = pytest.importorskip("ultralytics.engine.results")
    table = pytest.importorskip("torch").tensor(np.column_stack([boxes, scores, labels]))
    return results.Results(np.zeros((512, 640, 3), np.uint8), "x.jpg", {}, boxes=table)


@pytest.mark.filterwarnings("ignore:::supervision")
@pytest.mark.parametrize(
    "make", [arrays, jax_arrays, torch_tensors, pipeline, supervision, ultralytics]
)
def test_results_go_in_and_come_back_in_their_own_kind(scene, make):
    scene.found = [row for row in scene.found if row[0] != 2]
    data = per_image(scene, scene.found, make)
    found = jaxctx.as_detections(data, classes=scene.names)
    truth = jaxctx.as_truth(per_image(scene, scene.objects, arrays), classes=scene.names)
    assert found.evaluate(truth, metric="voc").ap == scene.ap()
    back = jaxctx.as_given(dataclasses.replace(found, score=1 - found.score))
    assert type(back[1]) is type(data[1])
    if isinstance(data[1], dict):
        assert (type(back[1]["scores"]), back[1]["masks"]) == (type(data[1]["scores"]), "kept")
    np.testing.assert_allclose(jaxctx.as_detections(back).score, 1 - found.score, atol=1e-6)
    assert (jaxctx.as_detections(back).boxes == found.boxes).all()
    assert (jaxctx.as_detections(data).score == found.score).all()
    assert type(jaxctx.as_given(jaxctx.as_detections(data[1]))) is type(data[1])
    assert len(jaxctx.as_given(jaxctx.as_detections(list(data.values())))) == 30


@pytest.mark.filterwarnings("ignore:::supervision")
def test_supervision_gives_class_names_and_may_be_empty():
    one = supervision(np.array([[0.0, 0, 9, 9]]), np.array([4]), np.array([0.5]))
    one["class_name"] = np.array(["cat"])
    found = jaxctx.as_detections([one.empty(), one])
    assert (found.classes, found.class_ids, found.image.tolist()) == (("cat",), (4,), [1])


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_data_frames(scene, kind):
    frame = kind(scene.frame(scene.found).to_dict(as_series=False) | {"note": [None, "a"] * 90})
    found = jaxctx.as_detections(frame)
    truth = jaxctx.as_truth(kind(scene.frame(scene.objects).to_dict(as_series=False)))
    assert found.evaluate(truth, metric="voc").ap == scene.ap()
    back = jaxctx.as_given(dataclasses.replace(found, score=-found.score))
    assert (type(back), list(back.columns)) == (kind, list(frame.columns))
    assert back["score"].to_list() == (-frame["score"]).to_list()
    numbered = jaxctx.as_detections(kind(scene.coco_results()))
    assert (
        numbered.evaluate(jaxctx.read_truth(scene.truth_as("coco")), metric="voc").ap == scene.ap()
    )


def test_other_boxes_come_back_as_dicts_or_a_frame(scene):
    found = jaxctx.as_detections(per_image(scene, scene.found, arrays), classes=scene.names)
    fewer = found.take(found.score > 0.5)
    with pytest.raises(InputError, match="as_dicts"):
        jaxctx.as_given(fewer)
    for again in map(jaxctx.as_detections, (jaxctx.as_dicts(fewer), jaxctx.as_frame(fewer))):
        assert (again.boxes == fewer.boxes).all()
        assert [again.class_ids[i] for i in again.label] == fewer.label.tolist()


def test_layouts_and_faults():
    result = {"boxes": [[4, 4, 2, 2]], "labels": ["a"], "scores": [1]}
    assert jaxctx.as_detections(result, layout="cxcywh").boxes.tolist() == [[3, 3, 5, 5]]
    for change, message in [
        ({"scores": [1, 2]}, "1 boxes, and needs as many scores"),
        ({"scores": [np.nan]}, r"score\[0\]` is nan"),
        ({"boxes": [[1, 2, 3]]}, r"need \(n, 4\)"),
    ]:
        with pytest.raises(InputError, match=message):
            jaxctx.as_detections(result | change)
