"""Reading, scoring and writing boxes at the usual size, at ten times that, and past each limit.

Each case is a process of its own, which is stopped if it passes the caps on memory or time.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import threading
import time
from pathlib import Path

import harness

MOST_GB, MOST_SECONDS = 4, 300
FORMATS = {"coco": "d.json", "voc": "d", "yolo": "d", "csv": "d.csv"}
FORMATS |= {"parquet": "d.parquet", "jsonl": "d.jsonl"}


def generate(folder, format, images, boxes=100, objects=5, classes=20, spread=400):
    import dataclasses

    import numpy as np

    import jaxctx

    rng = np.random.default_rng(0)
    low = rng.uniform(0, spread, (images, objects, 2))
    corners = np.concatenate([low, low + rng.uniform(40, 90, low.shape)], -1).round(1)
    label = np.arange(images * objects).reshape(images, objects) % classes
    near = np.arange(boxes) % objects
    found = jaxctx.Detections(
        image_ids=tuple(map(str, range(images))),
        classes=tuple(map(str, range(classes))),
        class_ids=tuple(range(classes)),
        image=np.repeat(np.arange(images), boxes),
        label=label[:, near].ravel(),
        boxes=(corners[:, near].reshape(-1, 4) + rng.normal(0, 5, (images * boxes, 4))).round(1),
        score=rng.random(images * boxes).round(6),
        image_sizes=np.full((images, 2), spread + 100.0),
    )
    jaxctx.write_detections(found, folder / FORMATS[format], format)
    truth = found.take((np.arange(images)[:, None] * boxes + np.arange(objects)).ravel())
    truth = dataclasses.replace(truth, boxes=corners.reshape(-1, 4))
    truth = truth.in_coordinates("normalised" if format == "yolo" else "pixels")
    jaxctx.write_detections(truth, folder / "truth.parquet")


def generate_rows(folder, row, count):
    """Rows that the containers would refuse to hold."""
    generate(folder, "jsonl", 1)
    text = '{{"image_id": {}, "class": {}, "bbox": {}, "score": 0.5}}\n'
    (folder / "d.jsonl").write_text("".join(text.format(*row(i)) for i in range(count)))


def work(folder, format, score):
    import jaxctx
    from jaxctx.formats.streaming import transform_detections

    source = folder / FORMATS[format]
    transform_detections(source, folder / f"out{source.suffix}", lambda found: found)
    if score:
        jaxctx.read_detections(source).evaluate(jaxctx.read_truth(folder / "truth.parquet"))


def capped(folder, format, score):
    import jaxctx

    def watch(began=time.monotonic()):  # noqa: B008
        while time.monotonic() - began < MOST_SECONDS:
            if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > MOST_GB * 2**20:
                break
            time.sleep(0.05)
        print("past the cap on memory or time", file=sys.stderr, flush=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    try:
        work(Path(folder), format, score == "True")
    except jaxctx.InputError as error:
        print(str(error).replace(folder, ""))
        sys.exit(2)


def measure(format, make, code=0, score=True):
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so this process must stay small.
        maker = multiprocessing.get_context("fork").Process(target=make, args=[Path(folder)])
        maker.start()
        maker.join()
        return harness.run(__file__, folder, format, score, code=code)


def growth(title, format, score=True, **sizes):
    small, large = (
        measure(format, lambda folder, size=size: generate(folder, format, **size), score=score)
        for size in ({key: pair[i] for key, pair in sizes.items()} for i in (0, 1))
    )
    return [title, small.seconds, large.seconds, small.peak_gb, large.peak_gb]


def main():
    rows = [growth(f"{name}, 250k boxes", name, images=(2_500, 25_000)) for name in FORMATS]
    rows += [
        growth("1,203 classes", "coco", images=(2_500, 25_000), classes=(1_203, 12_030)),
        growth("3,000 boxes an image", "coco", images=(20, 20), boxes=(3_000, 30_000)),
        *(
            growth(f"{name} streamed, 2M boxes", name, False, images=(20_000, 200_000))
            for name in ("parquet", "jsonl")
        ),
    ]
    columns = ["Case", "Seconds", "At ten times", "GB", "At ten times"]
    harness.print_table("Growth", columns, rows)

    box, deep = [0, 0, 9, 9], "[" * 100_000 + "]" * 100_000
    cases = {
        "Boxes an image": lambda folder: generate_rows(folder, lambda i: (0, 0, box), 300_000),
        "Classes": lambda folder: generate_rows(folder, lambda i: (i // 100, i, box), 200_000),
        "Nesting": lambda folder: generate_rows(folder, lambda i: (0, 0, deep), 1),
        "Overlaps": lambda folder: generate(folder, "jsonl", 1, 30_000, 30_000, 1, 10),
    }
    runs = {name: measure("jsonl", make, code=2) for name, make in cases.items()}
    rows = [[name, run.seconds, run.peak_gb, run.output.strip()] for name, run in runs.items()]
    harness.print_table("Refusals", ["Limit", "Seconds", "GB", "Message"], rows)


if __name__ == "__main__":
    capped(*sys.argv[1:]) if sys.argv[1:] else main()
