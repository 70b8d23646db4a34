"""`jaxctx demo`: the real commands, on synthetic data."""

import concurrent.futures
import contextlib
import hashlib
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import jaxctx
from jaxctx.cli.console import show
from jaxctx.errors import InputError, some_of
from jaxctx.output import whole_file
from jaxctx.tables import Table

# A word that starts with @ is a path in the demo's folder.
_BOX_COMMANDS = (
    "boxes fit --truth @boxes/train_truth.json --detections @boxes/train_detections.json"
    " -o @boxes/model.jaxctx",
    "boxes rescore @boxes/model.jaxctx --detections @boxes/test_detections.json"
    " -o @boxes/rescored.json",
    "boxes evaluate --truth @boxes/test_truth.json --detections @boxes/rescored.json"
    " --against @boxes/test_detections.json",
    "boxes explain @boxes/model.jaxctx --detections @boxes/test_detections.json"
    " --truth @boxes/test_truth.json --images @boxes/images -o @boxes.html",
)
_TRUTH = "--masks @regions/masks --classes @regions/classes.txt"
_TEST = "--images @regions/images --segments @regions/segments --only @regions/test.txt"
_REGION_COMMANDS = (
    f"regions fit --images @regions/images {_TRUTH} --only @regions/train.txt"
    " -o @regions/model.jaxctx",
    f"regions segments {_TRUTH} -o @regions/segments",
    f"regions label @regions/model.jaxctx {_TEST} --no-context -o @regions/before",
    f"regions label @regions/model.jaxctx {_TEST} -o @regions/after",
    f"regions evaluate {_TRUTH} --predictions @regions/after --only @regions/test.txt",
    f"regions explain @regions/model.jaxctx {_TEST} {_TRUTH} -o @regions.html",
)
_FOLDER = Path("jaxctx-demo")
_RECORD = ".jaxctx-demo-files"


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to fill.")] = _FOLDER,
) -> None:
    """Try everything on synthetic data, with no download."""
    from jaxctx.cli.demo_data import write_boxes, write_regions

    with only_our_files(output), concurrent.futures.ThreadPoolExecutor(1) as pool:
        print("The data are synthetic: made-up scenes, and a made-up noisy detector.", flush=True)
        write_boxes(output / "boxes")
        write_regions(output / "regions")
        # Most of the time goes into compiling, so the two halves run side by side.
        regions = pool.submit(list, (_run(line, output, later=True) for line in _REGION_COMMANDS))
        for line in _BOX_COMMANDS:
            _run(line, output)
        print(*regions.result(), sep="")
    show(_summary(output))
    print(f"To see why, open {output / 'boxes.html'} and {output / 'regions.html'}.")


def _run(line: str, folder: Path, later: bool = False) -> str:
    """Print a command and run it. With `later`, return what would have been printed."""
    words = [str(folder / word[1:]) if word[0] == "@" else word for word in line.split()]
    heading = f"\n$ {shlex.join(['jaxctx', *words])}\n"
    if not later:
        print(heading, end="", flush=True)
    done = subprocess.run(
        [sys.executable, "-P", "-m", "jaxctx", *words],
        stdout=subprocess.PIPE if later else None,
        stderr=subprocess.STDOUT if later else None,
        text=True,
        env=os.environ | {"JAX_PLATFORMS": "cpu"},  # two processes cannot share every accelerator
    )
    printed = heading + done.stdout if later else ""
    if done.returncode:
        print(printed, end="", file=sys.stderr)
        raise typer.Exit(done.returncode)
    return printed


def _summary(folder: Path) -> Table:
    boxes, regions = folder / "boxes", folder / "regions"
    truth = jaxctx.read_truth(boxes / "test_truth.json")
    found = (jaxctx.read_detections(boxes / f"{n}.json") for n in ("test_detections", "rescored"))
    labels = [jaxctx.read_masks(regions / n, regions / "classes.txt") for n in ("before", "after")]
    masks = jaxctx.read_masks(regions / "masks", regions / "classes.txt", only=labels[0].ids)
    scores = {
        "boxes: COCO AP": [jaxctx.evaluate(own, truth).ap for own in found],
        "regions: accuracy": [jaxctx.evaluate(own, masks).region_accuracy for own in labels],
    }
    rows = [(name, f"{before:.1f}", f"{after:.1f}") for name, (before, after) in scores.items()]
    note = "These scenes are made so that context matters. Gains on real data are smaller."
    return Table("On the synthetic test images", ("", "before", "after"), rows, note)


@contextlib.contextmanager
def only_our_files(folder: Path) -> Iterator[None]:
    """Refuse to touch a file unless an earlier demo left it just so, and record what is left."""
    record = folder / _RECORD
    earlier = record.read_text("utf-8").splitlines() if record.exists() else []
    if foreign := [name for name, mark in _marks(folder).items() if mark not in earlier]:
        raise InputError(
            f"{folder} holds files that the demo did not write, where its own would go: "
            f"{some_of(foreign)}. Choose another folder with -o."
        )
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with whole_file(record) as scratch:
            scratch.write_text("\n".join(_marks(folder).values()), "utf-8")


def _marks(folder: Path) -> dict[str, str]:
    """The digest of each file at or in a path that the commands name."""
    words = " ".join(_BOX_COMMANDS + _REGION_COMMANDS).split()
    named = {folder / word[1:] for word in words if word[0] == "@"}
    files = sorted(file for path in named for file in (path, *path.glob("[!.]*")) if file.is_file())
    marks = {}
    for file in files:
        with file.open("rb") as opened:
            marks[str(file.relative_to(folder))] = hashlib.file_digest(opened, "sha256").hexdigest()
    return marks
