"""Time and memory of the region commands up to and past their limits.

python benchmarks/regions_limits.py
"""

import tempfile
from pathlib import Path

import harness
import numpy as np
import polars as pl
from PIL import Image


def write(folder, images, side, cells, classes):
    """Square images cut into `cells` x `cells` segments of random classes, with scores."""
    random, names = np.random.default_rng(0), [f"class {k}" for k in range(classes)]
    place = np.arange(side) * cells // side
    segments, tables = (place[:, None] * cells + place).astype(np.uint16), []
    colours = random.integers(0, 256, (classes, 3), np.uint8)
    for image in range(images):
        labels = random.integers(0, classes, cells**2, np.uint16)
        arrays = {
            "images": colours[labels][segments],
            "masks": labels[segments],
            "segments": segments + 1,
        }
        for kind, array in arrays.items():
            (folder / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(folder / kind / f"{image}.png", compress_level=1)
        scores = random.normal(size=(cells**2, classes)) + 3 * (
            labels[:, None] == np.arange(classes)
        )
        tables.append(
            pl.DataFrame(scores, names).with_columns(
                image_id=image, segment=np.arange(cells**2) + 1
            )
        )
    pl.concat(tables).write_parquet(folder / "scores.parquet")
    (folder / "classes.txt").write_text("\n".join(names))


def main():
    cases = {  # images, side, cells a side, classes, whether scores are given, exit code
        "40 images of 25 segments": (40, 160, 5, 8, False, 0),
        "400 images of 25 segments": (400, 160, 5, 8, False, 0),
        "2 images of 49 megapixels and 2,916 segments": (2, 7000, 54, 8, False, 0),
        "1,203 classes, from scores": (20, 160, 10, 1203, True, 0),
        "Refused: 3,025 segments": (2, 160, 55, 8, False, 2),
        "Refused: 81 megapixels": (1, 9000, 2, 8, False, 2),
    }
    rows = []
    for name, (*sizes, scores, code) in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            write(root, *sizes)
            source = (
                ("--region-scores", root / "scores.parquet")
                if scores
                else ("--images", root / "images")
            )
            data = *source, "--segments", root / "segments"
            truth = "--masks", root / "masks", "--classes", root / "classes.txt"
            steps = [
                ("fit", *data, *truth, "-o", root / "model"),
                ("label", root / "model", *data, "-o", root / "labels"),
            ]
            for words in steps[: 1 if code else 2]:
                run = harness.jaxctx("regions", *words, cache=root / "cache", code=code)
                rows.append([name, words[0], run.seconds, run.peak_gb])
    harness.print_table("`regions`, cold", ["Input", "Step", "Seconds", "Peak GB"], rows)


if __name__ == "__main__":
    main()
