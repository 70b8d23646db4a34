import gc

import jax.extend
import numpy as np
import pytest

from jaxctx import compiling


def executables():
    gc.collect()
    return len(jax.extend.backend.get_backend().live_executables())


@pytest.mark.parametrize("count", [1, 3])
def test_old_compilations_are_freed(count, monkeypatch, compilations):
    monkeypatch.setattr(compiling, "_MOST_COMPILATIONS", 6)
    monkeypatch.setattr(compiling, "_held", {})
    steps = [compiling.bounded_jit(lambda x, k=k: k + x) for k in range(count)]
    before = executables()
    for size in range(1, 15):
        step, zeros = steps[size % count], np.zeros(size, np.float32)
        step(zeros)
        with compilations() as seen:
            assert np.asarray(step(zeros)).tolist() == [size % count] * size
        assert executables() - before <= 6
        assert not seen or count == 1  # a step that holds most of them loses its newest too
