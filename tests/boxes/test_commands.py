import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jaxctx
from jaxctx.cli.demo_data import write_boxes

TRAIN = "--truth", "train_truth.json", "--detections", "train_detections.json"
FIT = "boxes", "fit", *TRAIN, "--spec", "quick.toml"
ON_CPU = {"JAX_PLATFORMS": "cpu"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, quick_spec, command):
    """COCO files of two sets of images, a model fitted on the first, and the second rescored."""
    folder = tmp_path_factory.mktemp("commands")
    write_boxes(folder)
    jaxctx.save_spec(quick_spec, folder / "quick.toml")
    command(*FIT, "-o", "model", cwd=folder, env=ON_CPU)
    command(*rescoring("model", "better.json"), cwd=folder, env=ON_CPU)
    return folder


def rescoring(model, output, detections="test_detections.json"):
    return "boxes", "rescore", model, "--detections", detections, "-o", output


def rows_of(path):
    return json.loads(path.read_text())


def scores_of(path):
    return np.array([row["score"] for row in rows_of(path)])


def test_rescoring_changes_only_the_scores_and_gains(folder, command):
    before, after = rows_of(folder / "test_detections.json"), rows_of(folder / "better.json")
    assert [row | {"score": 0} for row in after] == [row | {"score": 0} for row in before]
    words = "boxes evaluate --truth test_truth.json --detections better.json --json"
    words += " --against test_detections.json"
    assert json.loads(command(*words.split(), cwd=folder).stdout)["gain"] > 10
    assert "Expected gain +" in command("inspect", "model", cwd=folder).stdout


def test_a_second_fit_traces_nothing_and_gives_the_same_bytes(folder, command):
    done = command(*FIT, "-o", "again", cwd=folder, env=ON_CPU | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "equinox" in done.stderr
    assert "jaxopt" not in done.stderr  # which only tracing a round imports
    assert (folder / "again").read_bytes() == (folder / "model").read_bytes()


def test_rescoring_the_fitted_detections_says_so(folder, command):
    done = command(*rescoring("model", "again.json", "train_detections.json"), cwd=folder)
    assert "fitted on these very detections for about 240" in done.stderr


def test_a_class_that_keeps_its_scores_is_named(folder, command):
    truth = jaxctx.read_truth(folder / "test_truth.json")
    names = dict(zip(truth.class_ids, truth.classes, strict=True))
    rows = rows_of(folder / "test_detections.json")
    rows = [row | {"category_id": names[row["category_id"]]} for row in rows]
    rows[0]["category_id"] = "misspelt"
    (folder / "typo.json").write_text(json.dumps(rows))
    said = command(*rescoring("model", "typo_out.json", "typo.json"), cwd=folder).stderr
    assert "1 are of classes that the model does not rescore ('misspelt')" in said
    assert scores_of(folder / "typo_out.json")[0] == rows[0]["score"]


def test_folds_and_thresholds_are_reported(folder, command):
    more = "--folds 2 --out-of-fold unseen.json --threshold 0.5 -o folded"
    printed = command(*FIT, *more.split(), cwd=folder).stdout
    assert "in 2 folds" in printed
    assert "same precision" in printed
    assert (scores_of(folder / "unseen.json") != scores_of(folder / "train_detections.json")).all()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((*FIT, "-o", "train_truth.json"), "train_truth.json"),
        ((*FIT, "-o", "new", "--spec", "sets"), "not for boxes"),
        ((*FIT, "-o", "new", "--spec", "boxes-scene"), "--image-features"),
        ((*FIT, "-o", "new", "--out-of-fold", "x.json"), "needs --folds"),
        (rescoring("model", "model"), "model"),
        (rescoring("train_detections.json", "new"), "not a jaxctx model"),
        (rescoring("model", "new", "absent.json"), "absent.json"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(folder, command, words, cause):
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    assert cause in command(*words, cwd=folder, code=2).stderr
    assert {path: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before


def assert_alike(scores, expected):
    """Rounding can tip a near tie between two splits, and from there on the trees differ."""
    assert abs(scores - expected).mean() < 0.01


def test_several_devices_agree_with_one(folder, command):
    env, expected = ON_CPU | {"JAX_NUM_CPU_DEVICES": "3"}, scores_of(folder / "better.json")
    command(*rescoring("model", "sharded.json"), cwd=folder, env=env)
    np.testing.assert_allclose(scores_of(folder / "sharded.json"), expected, atol=1e-5)
    command(*FIT, "-o", "sharded", cwd=folder, env=env)
    command(*rescoring("sharded", "refitted.json"), cwd=folder, env=env)
    assert_alike(scores_of(folder / "refitted.json"), expected)


def test_two_processes_agree_with_one(folder, command):
    def on_both(words, ids):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"

        def run(i):
            (folder / f"share{i}.txt").write_text("\n".join(map(str, ids[i::2])))
            place = "--coordinator", address, "--processes", 2, "--process", i
            command(*place, *words(i), "--only", f"share{i}.txt", cwd=folder, env=ON_CPU)

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(run, range(2)))

    on_both(lambda i: (*FIT, "-o", "pooled"), range(1, 241))
    on_both(lambda i: rescoring("pooled", f"part{i}.json"), range(241, 361))
    expected = rows_of(folder / "better.json")
    for i in range(2):
        own = [row["score"] for row in expected if (row["image_id"] - 1) % 2 == i]
        assert_alike(scores_of(folder / f"part{i}.json"), own)
    assert jaxctx.load(folder / "pooled").fitted_on.images == 240
