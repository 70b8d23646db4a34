"""`boxes evaluate --metric coco`, as a whole process, against pycocotools' own time."""

import contextlib
import io
import json
import statistics
import time

import harness
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def pycocotools(truth, results):
    """Its AP, and its seconds from reading the files to the summary, without its imports."""
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        known = COCO(str(truth))
        judge = COCOeval(known, known.loadRes(str(results)), "bbox")
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    return 100 * judge.stats[0], time.perf_counter() - began


def main():
    folder, rows = harness.data_folder() / "voc2007/coco", []
    for half in "even", "odd":
        truth, results = folder / f"truth_{half}.json", folder / f"detr_{half}.json"
        words = ["boxes", "evaluate", "--truth", truth, "--detections", results, "--json"]
        runs = [harness.run("-m", "jaxctx", *words, "--metric", "coco") for _ in range(3)]
        ap, seconds = json.loads(runs[0].output)["ap"], statistics.median(r.seconds for r in runs)
        their_ap, their_seconds = pycocotools(truth, results)
        times = [seconds, their_seconds, their_seconds / seconds]
        rows.append([results.name, f"{ap:.4f}", f"{their_ap:.4f}", *times])
    columns = ["File", "Our AP", "Their AP", "Our seconds", "Their seconds", "Times as fast"]
    harness.print_table("COCO AP against pycocotools", columns, rows)


if __name__ == "__main__":
    main()
