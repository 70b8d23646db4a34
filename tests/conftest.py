import contextlib
import os
import subprocess
import sys
import tempfile
import types
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """All workers and commands of a run share one new cache of compiled code."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        cache = tempfile.TemporaryDirectory(prefix="jaxctx-tests-")
        config.add_cleanup(cache.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = cache.name
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # processes share a GPU


@pytest.fixture(scope="session")
def real_data():
    if "JAXCTX_DATA" not in os.environ:
        pytest.skip("JAXCTX_DATA does not name the folder of real data")
    return Path(os.environ["JAXCTX_DATA"])


@pytest.fixture(scope="session")
def command():
    """Run `jaxctx` in a process of its own, and check its exit code."""

    def run(*arguments, code=0, cwd=None, env=None):
        words = [sys.executable, "-m", "jaxctx", *map(str, arguments)]
        done = subprocess.run(
            words, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {})
        )
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def compilations(monkeypatch):
    """`with compilations() as seen` lists what is compiled in the block."""
    import jax

    # What earlier tests compiled must not decide when this one starts afresh.
    monkeypatch.setattr("jaxctx.compiling._MOST_COMPILATIONS", 1000)

    @contextlib.contextmanager
    def watch():
        seen = []

        def listen(event, seconds, **details):
            if event.endswith("backend_compile_duration"):
                seen.append(details["fun_name"])

        jax.monitoring.register_event_duration_secs_listener(listen)
        try:
            yield seen
        finally:
            jax.monitoring.unregister_event_duration_listener(listen)

    return watch


@pytest.fixture(scope="session")
def demo(command, tmp_path_factory):
    """A run of `jaxctx demo`: what it printed, and the `folder` that holds its `jaxctx-demo`."""
    folder = tmp_path_factory.mktemp("demo")
    done = command("demo", cwd=folder)
    return types.SimpleNamespace(folder=folder, stdout=done.stdout, stderr=done.stderr)
