import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path):
    def printed(name):
        words = [sys.executable, EXAMPLES / name]
        done = subprocess.run(words, capture_output=True, text=True, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return printed


@pytest.fixture
def with_demo(demo, tmp_path):
    return shutil.copytree(demo.folder / "jaxctx-demo", tmp_path / "jaxctx-demo")


def numbers(pattern, text):
    return [float(number) for number in re.search(pattern, text).groups()]


def test_rescoring_coco_results_gains_and_keeps_the_rows(run, with_demo, tmp_path):
    assert numbers(r"Gain (\S+),", run("rescore_coco.py"))[0] > 10
    paths = tmp_path / "rescored.json", with_demo / "boxes" / "test_detections.json"
    new, old = ([row | {"score": 0} for row in json.loads(path.read_text())] for path in paths)
    assert new == old


def test_classifying_sets_finds_the_fraud(run):
    printed = run("classify_sets.py")
    amount, hour = numbers(r"payment: (\d+), at hour (\d+)", printed)
    assert numbers(r"accuracy +(\S+)%", printed)[0] > 90
    assert amount > 60
    assert hour <= 6


def test_a_model_inside_jit_uses_context(run, with_demo):
    monitor, sail = numbers(r"monitor: 0.60 -> (\S+)\nsail: 0.60 -> (\S+)", run("inside_jit.py"))
    assert monitor > 2 * sail


def test_a_custom_energy_term_helps_and_its_samples_obey_the_condition(run):
    printed = run("custom_energy_term.py")
    alone, together = numbers(r"right: (\d+)% alone, (\d+)% in context", printed)
    assert together > alone + 5
    buildings = re.findall(r"a plausible building: (.*)", printed)
    assert [floors.split()[3] for floors in buildings] == ["office"] * 3
