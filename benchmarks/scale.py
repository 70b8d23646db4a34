"""Time and memory on synthetic data from small to very large. Name sections to run only those."""

import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import polars as pl

import jaxctx
from jaxctx.boxes.synthetic import synthetic_scenes

FIT = """
import sys, time, jaxctx
from jaxctx.boxes.synthetic import synthetic_scenes
data = synthetic_scenes(*map(int, sys.argv[1:]))
began = time.perf_counter()
model = jaxctx.fit(jaxctx.load_spec("boxes"), *data)
fitted = time.perf_counter()
jaxctx.predict(model, data[0])
print(fitted - began, time.perf_counter() - fitted, model.forecast.gain)
"""


def fitting():
    """Through the API, cold."""
    rows = []
    for size in (5000, 20, 100), (50_000, 20, 100), (5000, 1203, 100), (20, 20, 10_000):
        run = harness.run("-c", FIT, *size)
        rows.append([*(f"{n:,}" for n in size), *map(float, run.output.split()), run.peak_gb])
    columns = ["Images", "Classes", "Boxes an image", "Fit, s", "Predict, s", "Forecast", "Peak GB"]
    harness.print_table("Fitting at scale", columns, rows)


def streaming():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # A child's peak memory counts its parent's, so the large tables are made in another.
        subprocess.run(
            [sys.executable, "-c", "import scale, sys; scale.write_tables(sys.argv[1])", scratch],
            check=True,
            cwd=Path(__file__).parent,
        )
        for table in sorted(
            folder.glob("boxes*"), key=lambda path: (path.suffix, path.stat().st_size)
        ):
            words = "boxes", "rescore", folder / "model", "--detections", table
            run = harness.jaxctx(
                *words, "-o", folder / f"out{table.suffix}", cache=folder / "cache"
            )
            boxes = int(table.stem.removeprefix("boxes"))
            rows.append(
                [
                    table.suffix[1:],
                    f"{boxes:,}",
                    run.seconds,
                    f"{boxes / run.seconds:,.0f}",
                    run.peak_gb,
                ]
            )
    harness.print_table(
        "Rescoring a stream", ["Format", "Boxes", "Seconds", "Boxes a second", "Peak GB"], rows
    )


def write_tables(folder):
    model = jaxctx.fit(jaxctx.load_spec("boxes"), *synthetic_scenes(2000, 20, 100))
    jaxctx.save(model, Path(folder, "model"))
    found = synthetic_scenes(20_000, 20, 100, seed=1)[0]
    corners = dict(zip(("x1", "y1", "x2", "y2"), found.boxes.T.round(2), strict=True))
    label = pl.Series(found.classes).gather(found.label)
    part = pl.LazyFrame({"image_id": found.image, "label": label, "score": found.score, **corners})
    for copies in 1, 10:
        table = pl.concat(part.with_columns(pl.col("image_id") + 20_000 * i) for i in range(copies))
        table.sink_parquet(Path(folder, f"boxes{copies * len(found)}.parquet"))
        table.sink_ndjson(Path(folder, f"boxes{copies * len(found)}.jsonl"))


if __name__ == "__main__":
    harness.run_sections(fitting, streaming)
