"""One small data set, written by hand in every format."""

import json

import numpy as np
import polars as pl
import pytest

import jaxctx


class Scene:
    """Rows are (image, class, x1, y1, x2, y2, score), with continuous corners."""

    width, height = 640, 512

    def __init__(self, folder, seed=0, images=30, names=("cat", "dog", "traffic light")):
        rng = np.random.default_rng(seed)
        self.folder, self.names, self.images = folder, names, range(1, images + 1)
        self.objects, self.found = [], []
        for image in self.images:
            for left in (20, 220, 420):
                x, y, w, h = np.add(rng.integers(0, 60, 4), [left, 200, 60, 80]).tolist()
                box, label = np.array([x, y, x + w, y + h]), int(rng.integers(len(names)))
                self.objects.append((image, label, *box.tolist(), 1))
                for spread, score in (4, rng.uniform(0.3, 1)), (18, rng.uniform(0, 0.6)):
                    near = box + rng.integers(-2 * spread, 2 * spread, 4) / 2
                    self.found.append((image, label, *near.tolist(), round(float(score), 6)))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    def ap(self, found=None, truth=None):
        """The AP of these files, or of the clean ones."""
        found = jaxctx.read_detections(
            found or self.write("clean/results.json", self.coco_results())
        )
        truth = jaxctx.read_truth(truth or self.write("clean/truth.json", self.coco_truth()))
        return pytest.approx(found.evaluate(truth, metric="voc").ap)

    def coco_rows(self, rows, ids):
        return [
            {"image_id": i, "category_id": ids[c], "bbox": [x, y, x2 - x, y2 - y], "score": score}
            for i, c, x, y, x2, y2, score in rows
        ]

    def coco_results(self, ids=range(1, 10_000)):
        return self.coco_rows(self.found, ids)

    def coco_truth(self, ids=range(1, 10_000)):
        size = {"width": self.width, "height": self.height}
        rows = self.coco_rows(self.objects, ids)
        return {
            "images": [{"id": i, "file_name": f"{i:06}.jpg", **size} for i in self.images],
            "categories": [{"id": ids[c], "name": name} for c, name in enumerate(self.names)],
            "annotations": [
                {"id": n} | {k: row[k] for k in list(row)[:3]} for n, row in enumerate(rows)
            ],
        }

    def voc_truth(self, folder="Annotations"):
        for image in self.images:
            objects = "".join(
                f"<object><name>{self.names[c]}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}"
                f"</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
                for i, c, x, y, x2, y2, _ in self.objects
                if i == image
            )
            size = f"<size><width>{self.width}</width><height>{self.height}</height></size>"
            self.write(f"{folder}/{image:06}.xml", f"<annotation>{size}\n{objects}</annotation>")
        return self.folder / folder

    def voc_results(self, folder="results", prefix="comp4_det_test_"):
        for label, name in enumerate(self.names):
            lines = [
                f"{i:06} {score} {x + 1:.3f} {y + 1:.3f} {x2:.3f} {y2:.3f}\n"
                for i, c, x, y, x2, y2, score in self.found
                if c == label
            ]
            self.write(f"{folder}/{prefix}{name}.txt", "".join(lines))
        return self.folder / folder

    def yolo(self, folder, rows, scores):
        lines = {}
        for i, c, x, y, x2, y2, score in rows:
            box = np.array([(x + x2) / 2, (y + y2) / 2, x2 - x, y2 - y]) / (
                [self.width, self.height] * 2
            )
            words = [c, *box.tolist(), *([score] if scores else [])]
            lines.setdefault(i, []).append(" ".join(map(str, words)) + "\n")
        for image, text in lines.items():
            self.write(f"{folder}/{image:06}.txt", "".join(text))
        self.write(f"{folder}/classes.txt", "\n".join(self.names))
        return self.folder / folder

    def frame(self, rows):
        named = [(f"{i:06}.jpg", self.names[c], *rest) for i, c, *rest in rows]
        columns = ["image", "label", "xmin", "ymin", "xmax", "ymax", "score"]
        return pl.DataFrame(named, columns, orient="row")

    def table(self, name, frame):
        path = self.folder / name
        match path.suffix:
            case ".parquet":
                frame.write_parquet(path)
            case ".jsonl":
                frame.write_ndjson(path)
            case suffix:
                frame.write_csv(path, separator="\t" if suffix == ".tsv" else ",")
        return path

    def labelme(self):
        for image in self.images:
            shapes = [
                {"label": self.names[c], "points": [[x2, y], [x, y2]], "shape_type": "rectangle"}
                for i, c, x, y, x2, y2, _ in self.objects
                if i == image
            ]
            size = {"imageWidth": self.width, "imageHeight": self.height}
            self.write(f"labelme/{image:06}.json", {"shapes": shapes, **size})
        return self.folder / "labelme"

    def truth_as(self, format):
        return {
            "coco": lambda: self.write("truth.json", self.coco_truth()),
            "voc": self.voc_truth,
            "yolo": lambda: self.yolo("labels", self.objects, scores=False),
            "labelme": self.labelme,
        }.get(
            format, lambda: self.table(f"truth.{format}", self.frame(self.objects).drop("score"))
        )()

    def found_as(self, format):
        return {
            "coco": lambda: self.write("results.json", self.coco_results()),
            "voc": self.voc_results,
            "yolo": lambda: self.yolo("predictions", self.found, scores=True),
        }.get(format, lambda: self.table(f"found.{format}", self.frame(self.found)))()


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


@pytest.fixture(scope="session")
def make_scene(tmp_path_factory):
    return lambda **options: Scene(tmp_path_factory.mktemp("scene"), **options)
