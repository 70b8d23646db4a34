import dataclasses

import numpy as np
import polars as pl
import pytest

import jaxctx
from jaxctx import InputError
from jaxctx.boxes.image_facts import with_image_features
from jaxctx.formats.streaming import transform_detections


def run(source, target, **options):
    """Scores that depend on the whole image. Gives the output, and the size of each batch."""
    sizes = []

    def change(found):
        sizes.append(len(found))
        extra = 0 if found.image_features is None else found.image_features[found.image, 0]
        count = np.bincount(found.image)[found.image]
        return dataclasses.replace(found, score=found.score + count + extra)

    transform_detections(source, target, change, **options)
    return pl.read_parquet(
        target
    ).rows() if target.suffix == ".parquet" else target.read_text(), sizes


@pytest.mark.parametrize("source", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("target", ["parquet", "jsonl", "csv"])
@pytest.mark.parametrize("grouped", [True, False])
def test_batches_give_what_the_whole_file_gives(scene, source, target, grouped):
    scene.found = scene.found[::-1] if grouped else [*scene.found[1:], scene.found[0]]
    frame = scene.frame(scene.found).with_columns(note=pl.lit('two\n"lines"'))
    paths = scene.table(f"in.{source}", frame), scene.folder / f"out.{target}"
    (streamed, sizes), (whole, _) = run(*paths, batch_bytes=1000), run(*paths)
    assert streamed == whole
    assert sum(sizes) == 180
    assert (max(sizes) < 30) == (grouped and (source, target) != ("jsonl", "csv"))


def test_images_are_chosen_and_described_once(scene):
    def choose(found):
        return with_image_features(found.only([29, 3, 4, 99]), range(40), np.arange(40.0)[:, None])

    paths = scene.found_as("jsonl"), scene.folder / "out.jsonl"
    streamed, sizes = run(*paths, choose_images=choose, batch_bytes=1000)
    assert streamed == run(*paths, choose_images=choose)[0]
    assert len(sizes) > 1
    assert np.floor(jaxctx.read_detections(paths[1]).score[::6]).tolist() == [9, 10, 35]


def test_a_late_fault_is_named_by_its_row_and_leaves_no_output(scene):
    scene.found[170] = (*scene.found[170][:6], float("nan"))
    with pytest.raises(InputError, match="row 172"):
        run(scene.found_as("csv"), scene.folder / "out.csv", batch_bytes=1000)
    assert [file.name for file in scene.folder.iterdir()] == ["found.csv"]
