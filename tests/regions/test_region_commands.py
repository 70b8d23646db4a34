import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import jaxctx
from jaxctx.regions.synthetic import landscapes

TRUTH = "--masks", "masks", "--classes", "classes.txt"
INPUT = "--images", "images", "--segments", "segments"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, command, quick):
    root, (scenes, truth) = tmp_path_factory.mktemp("regions"), landscapes(60)
    (root / "images").mkdir()
    for name in scenes.ids:
        Image.fromarray(scenes.image(name)).save(root / f"images/{name}.png")
    jaxctx.write_masks(truth, root / "masks")
    jaxctx.save_spec(quick("ri-ebm"), root / "spec.toml")
    lists = {"classes": truth.classes, "fit": scenes.ids[:40], "test": scenes.ids[40:]}
    for name, lines in lists.items():
        (root / f"{name}.txt").write_text("\n".join(lines))
    command("regions", "segments", *TRUTH, "-o", "segments", cwd=root)
    options = "--only", "fit.txt", "--spec", "spec.toml", "--groups", r"_(\d{3})\d$"
    fitted = command(
        "regions", "fit", "--images", "images", *TRUTH, *options, "-o", "model", cwd=root
    )
    assert "On held-out images" in fitted.stdout
    return root


def test_label_and_evaluate(command, folder):
    def score(output, *options):
        command(
            "regions",
            "label",
            "model",
            *INPUT,
            "--only",
            "test.txt",
            *options,
            "-o",
            output,
            cwd=folder,
        )
        words = "--predictions", output, "--only", "test.txt", "--json"
        return json.loads(command("regions", "evaluate", *TRUTH, *words, cwd=folder).stdout)

    before, after = score("before", "--no-context"), score("after", "--table", "labels.csv")
    assert after["region_accuracy"] > before["region_accuracy"] + 3
    table = pl.read_csv(folder / "labels.csv")
    assert len(table) == after["regions"] and table["confidence"].is_between(0, 1).all()
    name, segment, label, _ = table.row(5)
    with Image.open(folder / f"after/{name}.png") as written:
        inside = np.asarray(Image.open(folder / f"segments/{name}.png")) == segment
        assert written.mode == "P"
        assert set(np.asarray(written)[inside]) == {
            (folder / "classes.txt").read_text().split().index(label)
        }


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "There is no map of segments in bad for 'scene_0_0059'"),
        (lambda path: Image.new("L", (9, 7)).save(path), "scene_0_0059.png: it is 9 x 7, but"),
    ],
)
def test_a_fault_in_the_last_image_leaves_no_output(command, folder, spoil, message):
    shutil.copytree(folder / "segments", folder / "bad", dirs_exist_ok=True)
    spoil(folder / "bad/scene_0_0059.png")
    words = "--images", "images", "--segments", "bad", "--table", "none.csv", "-o", "none"
    assert message in command("regions", "label", "model", *words, cwd=folder, code=2).stderr
    assert not list(folder.glob("none*")) and not list(folder.glob(".jaxctx*"))


def test_no_input_is_overwritten(command, folder):
    refused = command("regions", "label", "model", *INPUT, "-o", "segments", cwd=folder, code=2)
    assert "would overwrite the input segments" in refused.stderr


def test_images_and_maps_drawn_before_exif_rotation_get_the_same_labels(folder, tmp_path):
    exif, name = Image.Exif(), "scene_0_0050.png"
    exif[0x0112] = 6
    for kind, options in {"images": {"exif": exif}, "segments": {}}.items():
        (tmp_path / kind).mkdir()
        stored = Image.open(folder / kind / name).transpose(Image.Transpose.ROTATE_90)
        stored.save(tmp_path / kind / name, **options)
    model = jaxctx.load(folder / "model")
    plain, turned = (
        jaxctx.predict(model, jaxctx.read_scenes(root / "images", root / "segments", only=[name]))
        for root in (folder, tmp_path)
    )
    np.testing.assert_array_equal(
        turned.masks().mask(name[:-4]), np.rot90(plain.masks().mask(name[:-4]))
    )
