"""Rescore COCO results. Run `jaxctx demo` first, or put in the paths of your own files."""

from pathlib import Path

import jaxctx

folder = Path("jaxctx-demo/boxes")

# Fit on labelled images that the detector was not trained on.
found = jaxctx.read_detections(folder / "train_detections.json")
truth = jaxctx.read_truth(folder / "train_truth.json")
model = jaxctx.fit(jaxctx.load_spec("boxes"), found, truth)

# The output has the rows and fields of the input, with new scores.
new = jaxctx.read_detections(folder / "test_detections.json")
better = jaxctx.predict(model, new)
jaxctx.write_detections(better, "rescored.json")

print(jaxctx.evaluate(better, jaxctx.read_truth(folder / "test_truth.json"), against=new))
