"""Running our command and the rivals as whole processes, and timing them."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

RIVALS = Path(__file__).parent / "rivals"
sys.path.append(str(RIVALS))

RACE_COLUMNS = ["Command", "Rival", "Cold", "Warm", "Times as fast, warm", "Peak GB"]


class Run(NamedTuple):
    seconds: float
    peak_gb: float
    output: str


def data_folder() -> Path:
    if "JAXCTX_DATA" not in os.environ:
        sys.exit("Set JAXCTX_DATA to the folder of real data: see docs/performance.md.")
    return Path(os.environ["JAXCTX_DATA"])


def run(*words: object, env: dict[str, str] | None = None, code: int = 0) -> Run:
    """Run Python with these arguments, and insist on the exit code."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, words)],
            stdout=output,
            stderr=errors,
            env=os.environ | (env or {}),
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if os.waitstatus_to_exitcode(status) != code:
            sys.exit(f"{' '.join(map(str, words))} failed:\n{errors.read()}")
        return Run(seconds, usage.ru_maxrss / 2**20, output.read())


def jaxctx(*words: object, cache: Path, code: int = 0) -> Run:
    """Run our command. It is cold if `cache` is new, and warm if this command has filled it."""
    return run("-m", "jaxctx", *words, env={"JAX_COMPILATION_CACHE_DIR": str(cache)}, code=code)


def rival(script: str, *words: object) -> dict[str, float]:
    """The figures that a rival prints, by name."""
    printed = run(RIVALS / script, *words).output
    return {name: float(value) for name, value in re.findall(r"(\w+) ([-+]?[\d.]+)", printed)}


def race(title: str, theirs, commands: dict[str, list], folder: Path, laps: int = 5) -> list[list]:
    """A row for each command. `theirs()` runs the rival, and gives its seconds for each of them.

    The times are medians. The two sides take turns, since a machine's speed drifts.
    """

    def ours() -> list[Run]:
        return [jaxctx(*words, cache=folder / name) for name, words in commands.items()]

    cold = ours()
    times = [[*theirs(), *(run.seconds for run in ours())] for _ in range(laps)]
    medians = list(map(statistics.median, zip(*times, strict=True)))
    columns = commands, medians[: len(cold)], cold, medians[len(cold) :]
    return [
        [f"{title}: {name}", rival, first.seconds, warm, rival / warm, first.peak_gb]
        for name, rival, first, warm in zip(*columns, strict=True)
    ]


def print_table(title: str, columns: list[str], rows: list[list[object]]) -> None:
    """Print Markdown, as the docs hold it."""
    print(f"\n### {title}")
    for row in [columns, ["---"] * len(columns), *rows]:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)


def run_sections(*sections) -> None:
    """Run the functions that the command line names, or else all of them."""
    by_name = {section.__name__: section for section in sections}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"There is no section {unknown.pop()}. Choose from: {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
