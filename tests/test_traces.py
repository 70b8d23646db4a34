import functools
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxctx
from jaxctx import traces
from jaxctx.setboost.ensemble import Ensemble
from jaxctx.setboost.items import Items

TRACED = []


def scaled(trees, ensemble, values):
    TRACED.append(values.shape)
    return {"items": Items(values * trees.depth, values * ensemble.learners[0].count)}


def as_new_process(depth=3, count=2, values=(1.0, 2.0), dtype=np.float32):
    """The results from a `jit` that has seen nothing, and whether the step was traced."""
    TRACED.clear()
    step = functools.partial(jax.jit, static_argnums=0)(traces.kept(scaled))
    ensemble = Ensemble((jaxctx.Trees(count=count),), ())
    items = step(jaxctx.Trees(depth=depth), ensemble, np.array(values, dtype))["items"]
    return items.features.tolist(), items.weights.tolist(), bool(TRACED)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(traces, "_folder", tmp_path / "traces")
    return tmp_path / "traces"


def test_the_library_keeps_no_trace():
    assert as_new_process() == as_new_process() == ([3, 6], [2, 4], True)


def test_a_trace_serves_only_the_same_statics_shapes_and_types(folder):
    assert as_new_process() == ([3, 6], [2, 4], True)
    assert as_new_process(values=(5, 7)) == ([15, 21], [10, 14], False)
    assert as_new_process(depth=4) == ([4, 8], [2, 4], True)
    assert as_new_process(count=5) == ([3, 6], [5, 10], True)
    assert as_new_process(values=(1,)) == ([3], [2], True)
    assert as_new_process(dtype=np.int32) == ([3, 6], [2, 4], True)


@pytest.mark.parametrize("length", [0, 100])
def test_a_trace_that_was_cut_off_is_made_again(folder, length):
    as_new_process()
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes()[:length])
    assert as_new_process() == ([3, 6], [2, 4], True)
    assert as_new_process() == ([3, 6], [2, 4], False)


def test_turning_off_the_compilation_cache_turns_off_the_traces(folder):
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        as_new_process()
    finally:
        jax.config.update("jax_enable_compilation_cache", True)
    assert not folder.exists()


def test_a_folder_that_cannot_be_made_costs_only_time(folder):
    folder.touch()
    assert as_new_process() == as_new_process() == ([3, 6], [2, 4], True)


def test_a_change_to_any_source_file_outdates_the_traces(tmp_path):
    shutil.copytree(Path(jaxctx.__file__).parent, tmp_path / "jaxctx")
    words = [sys.executable, "-c", "from jaxctx import traces; print(traces._circumstances())"]
    before = subprocess.check_output(words, cwd=tmp_path)
    assert subprocess.check_output(words, cwd=tmp_path) == before
    with (tmp_path / "jaxctx/boxes/features.py").open("a") as source:
        source.write("\n")
    assert subprocess.check_output(words, cwd=tmp_path) != before
