import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if "JAXCTX_DATA" not in os.environ:
        pytest.skip("JAXCTX_DATA does not name the folder of real data")
    return Path(os.environ["JAXCTX_DATA"])


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    """Run `jaxctx` in a process of its own, and check its exit code."""
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path_factory.mktemp("compiled"))}

    def run(*arguments, code=0, cwd=None):
        words = [sys.executable, "-m", "jaxctx", *map(str, arguments)]
        done = subprocess.run(
            words, capture_output=True, text=True, cwd=cwd, env=os.environ | cache
        )
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
