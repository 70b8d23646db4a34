import re
import shlex
import shutil

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from jaxctx.cli.demo import only_our_files


def summary(demo, name):
    return [float(cell) for cell in re.search(rf"{name} +(\S+) +(\S+)", demo.stdout).groups()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_says_that_the_data_are_synthetic_and_warns_of_nothing(demo):
    assert "synthetic" in demo.stdout.splitlines()[0]
    assert "warn" not in (demo.stdout + demo.stderr).lower()


def test_context_helps_boxes_and_regions(demo):
    for name in "boxes: COCO AP", "regions: accuracy":
        before, after = summary(demo, name)
        assert after > before + 5


def test_pycocotools_reads_the_files_and_gives_the_printed_scores(demo):
    folder = demo.folder / "jaxctx-demo" / "boxes"
    truth, scores = COCO(folder / "test_truth.json"), []
    for name in "test_detections.json", "rescored.json":
        scorer = COCOeval(truth, truth.loadRes(str(folder / name)), "bbox")
        scorer.evaluate()
        scorer.accumulate()
        scorer.summarize()
        scores.append(100 * scorer.stats[0])
    assert summary(demo, "boxes: COCO AP") == pytest.approx(scores, abs=0.06)


def test_a_printed_command_can_be_copied(demo, command):
    (line,) = re.findall(r"\$ jaxctx (boxes evaluate .*)", demo.stdout)
    assert command(*shlex.split(line), cwd=demo.folder).stdout in demo.stdout


@pytest.mark.parametrize("name", ["boxes.html", "boxes/model.jaxctx", "regions/images/mine.png"])
@pytest.mark.parametrize("after_a_demo", [False, True])
def test_it_touches_nothing_if_a_file_is_not_its_own(demo, command, tmp_path, name, after_a_demo):
    if after_a_demo:
        shutil.copytree(demo.folder / "jaxctx-demo", tmp_path, dirs_exist_ok=True)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    assert name in command("demo", "-o", tmp_path, code=2).stderr
    assert contents(tmp_path) == before


def test_it_may_run_again_over_its_own_files_and_beside_others(demo, tmp_path):
    shutil.copytree(demo.folder / "jaxctx-demo", tmp_path, dirs_exist_ok=True)
    (tmp_path / "boxes" / "notes.txt").write_text("mine")
    with pytest.raises(KeyboardInterrupt), only_our_files(tmp_path):
        (tmp_path / "boxes.html").write_text("from a demo that was stopped")
        raise KeyboardInterrupt
    with only_our_files(tmp_path):
        assert (tmp_path / "boxes" / "notes.txt").read_text() == "mine"
