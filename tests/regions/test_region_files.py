"""Masks, segments and tables as users' tools write them."""

import base64
import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pycocotools.mask
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from jaxctx import InputError, Masks, read_masks, read_scenes, write_masks
from jaxctx.formats.class_lists import read_classes
from jaxctx.formats.run_lengths import RunLengths, paint, runs_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

MASK = np.array([[0, 0, 1, 1, 2], [0, 255, 1, 2, 2], [0, 0, 0, 2, 2]], np.uint8)
EXPECTED = np.where(MASK == 255, -1, MASK.astype(int))
NAMES = ["open sky", "forêt", "水"]
COLOURS = np.array([(0, 0, 128), (0, 200, 0), (9, 8, 7)], np.uint8)
RGB = np.where(MASK[..., None] == 255, 0, COLOURS[MASK % 255]).astype(np.uint8)
TABLE = "open sky 0 0 128\nforêt 0 200 0\n水 9 8 7\n"
SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=40)


def put(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray | Image.Image):
        (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(
            path, **options
        )
    else:
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def paletted(values, palette):
    image = Image.fromarray(values)
    image.putpalette(np.resize(palette, (256, 3)).astype(np.uint8).tobytes())
    return image


def rle(mask):
    encoded = pycocotools.mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def mask_of(folder, content, classes, name="a.png"):
    put(folder / "masks" / name, content)
    return read_masks(folder / "masks", put(folder / "classes.txt", classes)).mask("a")


@pytest.mark.parametrize(
    ("content", "classes"),
    [
        (MASK, "\n".join(NAMES)),
        (MASK.astype(np.uint16), "\n".join(NAMES)),
        (np.dstack([MASK] * 3), "\n".join(NAMES)),
        (paletted(MASK, COLOURS[::-1]), TABLE),
        (RGB, TABLE),
        (np.dstack([RGB, MASK]), TABLE),
        (
            np.where(MASK == 255, 0, MASK * 100 + 55).astype(np.uint8),
            "a 55 55 55\nb 155 155 155\nc 255 255 255",
        ),
    ],
    ids=["grey", "16-bit", "grey as RGB", "palette", "colour", "RGBA", "grey by table"],
)
def test_mask_images(tmp_path, content, classes):
    for stray in [".DS_Store", "Thumbs.db", "notes.json"]:
        put(tmp_path / "masks" / stray, "{}")
    np.testing.assert_array_equal(mask_of(tmp_path, content, classes), EXPECTED)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n\r\n"),
        "name,r,g,b\nopen sky,0,0,128\nforêt,0,200,0\n水,9,8,7\nVoid,0,0,0",
        'My classes\n"B","G","R","Name","Note"\n128.0,0,0,open sky,x\n0,200,0,forêt,\n7,8,9,水,',
        '"open sky";0;0;128;\nforêt;0;200;0;\n水;9;8;7;',
        "0 0 128\topen sky\n0 200 0\tforêt\n9 8 7\t\t水",
        "# label:color_rgb:parts:actions\nopen sky:0,0,128::\nforêt:0,200,0::\n水:9,8,7::",
        "open sky #000080\nforêt, #00C800\n水\t#090807",
    ],
)
def test_colour_tables(tmp_path, text):
    classes = read_classes(put(tmp_path / "classes.txt", text))
    assert (classes.names, np.array(classes.colours).tolist()) == (NAMES, COLOURS.tolist())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffopen sky \r\nforêt\r\n水\r\n\r\n",
        "1: forêt\n0: open sky\n2: 水",
        "Pixel Value, Class\n0, open sky\n1, forêt\n2, 水",
        "__ignore__\nopen sky\nforêt\n水",
    ],
)
def test_class_lists(tmp_path, text):
    assert read_classes(put(tmp_path / "classes.txt", text)).names == NAMES


@pytest.mark.parametrize(
    ("content", "classes", "name", "message"),
    [
        (MASK, "a\nb", "a.png", r"a\.png: the value 2 at x=4, y=0 is no class"),
        (MASK, "a\nb\nc", "a.jpg", r"a\.jpg: JPEG"),
        (RGB, "a\nb\nc", "a.png", r"a\.png: this is a colour mask"),
        (RGB, "a 0 0 128\nb 0 200 0", "a.png", r"a\.png: the colour 9 8 7 at x=4, y=0"),
        (RGB, "a 0 0 128\nb", "a.png", r"classes\.txt, line 2"),
        (RGB, "a 0 0 128\nb 0 0 128", "a.png", "two classes have the colour"),
        (MASK, "a\nb\na", "a.png", r"classes\.txt: The classes 'a' are listed twice"),
        (MASK, "1 a\n2 b\n3 c", "a.png", "must run from 0"),
        (MASK, "\n".join(map(str, range(2001))), "a.png", "limits are 1 and 2,000"),
    ],
)
def test_bad_masks_are_refused_by_name(tmp_path, content, classes, name, message):
    with pytest.raises(InputError, match=message):
        mask_of(tmp_path, content, classes, name)


@given(st.sampled_from([1, 3, 255, 256, 1203]), st.data())
def test_written_masks_read_back(classes, data):
    mask = data.draw(arrays(np.int16, SHAPES, elements=st.integers(-1, classes - 1)))
    names = [f"class {k}" for k in range(classes)]
    with tempfile.TemporaryDirectory() as folder:
        write_masks(Masks(names, {"a.b": mask}), folder)
        np.testing.assert_array_equal(read_masks(folder, names).mask("a.b"), mask)


def test_an_id_cannot_lead_out_of_the_folder(tmp_path):
    with pytest.raises(InputError, match="cannot be the name of a file"):
        write_masks(Masks(NAMES, {"a": MASK, "../x": MASK}), tmp_path / "out")
    assert not list(tmp_path.iterdir())


@given(arrays(bool, SHAPES))
def test_run_lengths_agree_with_pycocotools(mask):
    runs = runs_of(RunLengths(mask.shape, rle(mask)["counts"]), mask.shape)
    np.testing.assert_array_equal(paint([runs], [1], mask.shape, 0), mask)


def coco(annotations):
    return {
        "images": [{"id": 7, "file_name": "val/a.jpg", "height": 20, "width": 30}],
        "categories": [{"id": 10, "name": "cat"}, {"id": 3, "name": "rug"}],
        "annotations": [
            {"image_id": 7, "category_id": c, "segmentation": s} for c, s in annotations
        ],
    }


def test_coco_polygons_and_run_lengths_with_the_smaller_on_top(tmp_path):
    triangle, rug = [[2.0, 3, 15.5, 4, 9, 14]], np.zeros((20, 30), bool)
    rug[8:, :25] = True
    corner = {"size": [20, 30], "counts": [598, 2]}
    path = put(tmp_path / "coco.json", coco([(10, triangle), (3, rle(rug)), (10, corner)]))
    cat = pycocotools.mask.decode(pycocotools.mask.frPyObjects(triangle, 20, 30))[..., 0]
    segments = np.where(cat, 1, 2 * rug)
    segments[18:, 29] = 3
    np.testing.assert_array_equal(read_scenes(segments=path).segments["a"], segments)
    assert read_masks(path).classes == ("rug", "cat")
    np.testing.assert_array_equal(read_masks(path).mask("a"), np.array([-1, 1, 0, 1])[segments])
    with_background = read_masks(path, ["background", "cat", "rug"]).mask("a")
    np.testing.assert_array_equal(with_background, np.array([0, 1, 2, 1])[segments])
    results = put(tmp_path / "results.json", [{"image_id": 7, "segmentation": rle(rug)}])
    np.testing.assert_array_equal(read_scenes(segments=results).segments["7"], rug)


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ((3, []), "no `segmentation`"),
        ((4, [[0, 0, 5, 5, 0, 5]]), "category 4"),
        ((3, [[0, 0, 1e9, 5, 0, 5]]), "in or near its image"),
        ((3, {"size": [20, 30], "counts": [5, 5]}), "do not fill its 30 x 20"),
        ((3, {"size": [30, 20], "counts": [600]}), r"\(30, 20\), and its image's \(20, 30\)"),
    ],
)
def test_bad_coco_masks_are_refused_by_name(tmp_path, annotation, message):
    with pytest.raises(InputError, match=rf"coco\.json.*{message}"):
        read_masks(put(tmp_path / "coco.json", coco([annotation]))).mask("a")


def labelme():
    png = io.BytesIO()
    Image.fromarray(np.eye(2, dtype=np.uint8)).save(png, "PNG")
    shapes = [
        {"label": "rug", "points": [[0, 0], [9, 0], [9, 3], [0, 3]], "shape_type": "polygon"},
        {"label": "cat", "points": [[4, 5], [2, 2]], "shape_type": "rectangle"},
        {"label": "cat", "points": [[9, 9], [9, 0]], "shape_type": "line"},
        {"label": "cat", "points": [[7, 7], [8, 7]], "shape_type": "circle"},
        {
            "label": "rug",
            "points": [[0, 8], [1, 9]],
            "shape_type": "mask",
            "mask": base64.b64encode(png.getvalue()).decode(),
        },
    ]
    return {"shapes": shapes, "imageHeight": 10, "imageWidth": 12, "imageData": None}


def test_labelme_shapes_with_the_later_on_top(tmp_path):
    put(tmp_path / "a.json", labelme())
    put(tmp_path / "a.png", RGB)
    segments = np.zeros((10, 12), int)
    segments[:4, :10], segments[2:6, 2:5], segments[6:9, 7], segments[7, 6:9] = 1, 2, 4, 4
    segments[[8, 9], [0, 1]] = 5
    np.testing.assert_array_equal(read_scenes(segments=tmp_path).segments["a"], segments)
    np.testing.assert_array_equal(
        read_masks(tmp_path, ["cat", "rug"]).mask("a"), np.array([-1, 1, 0, 0, 0, 1])[segments]
    )
    with pytest.raises(InputError, match=r"a\.json: the labels 'rug' are not in --classes"):
        read_masks(tmp_path, ["cat"]).mask("a")


@pytest.mark.parametrize("form", ["run lengths", "lists", "SA-1B", "PNG folder"])
def test_overlapping_masks_from_sam(tmp_path, form):
    masks = [MASK == 1, MASK < 3, MASK == 2]
    listed = [{"segmentation": m.tolist() if form == "lists" else rle(m), "area": 1} for m in masks]
    if form == "PNG folder":
        put(tmp_path / "a/metadata.csv", "id,area")
        for k, mask in enumerate(masks):
            put(tmp_path / f"a/{k}.png", mask * np.uint8(255))
    else:
        put(
            tmp_path / "a.json", {"image": {}, "annotations": listed} if form == "SA-1B" else listed
        )
    expected = np.array([2, 1, 3, 0])[EXPECTED]
    np.testing.assert_array_equal(read_scenes(segments=tmp_path).segments["a"], expected)


def test_sam_may_find_nothing_or_hide_a_mask(tmp_path):
    put(tmp_path / "sam/a.json", [])
    put(tmp_path / "sam/b.json", [{"segmentation": rle(MASK == 1)}] * 2)
    for name in "ab":
        put(tmp_path / f"images/{name}.png", RGB)
    table = put(tmp_path / "s.csv", "image,segment,x\nb,1,0.1\nb,2,0.5")
    scenes = read_scenes(tmp_path / "images", tmp_path / "sam", features=table)
    np.testing.assert_array_equal(scenes.segments["a"], 0 * MASK)
    assert scenes.table.for_segments("b", scenes.own_segments("b"), [0]).tolist() == [[0.5]]


def test_too_many_segments_are_refused(tmp_path):
    put(tmp_path / "a.png", np.arange(3002, dtype=np.uint16).reshape(2, -1))
    with pytest.raises(
        InputError, match=r"a\.png: 3,001 segments are more than the limit of 3,000"
    ):
        read_scenes(segments=tmp_path).own_segments("a")


SCORES = "image_id,segment,open sky,forêt,水\n1,2,0.5,0.25,0.25\n1,1,0,1,0\n2,1,1,0,0\n"


def scores_of(folder, table):
    put(folder / "segments/001.png", MASK % 255)
    scenes = read_scenes(segments=folder / "segments", scores=table)
    columns = scenes.table.for_columns(NAMES, "the classes")
    return scenes.table.for_segments("001", scenes.own_segments("001"), columns).tolist()


@pytest.mark.parametrize(
    "text",
    [
        SCORES,
        "\ufeffMy scores\r\n"
        + SCORES.replace(",", ";").replace(".", ",").replace("\n", "\r\n\r\n"),
        SCORES.upper().replace(",", "\t"),
        ",Segment ID,File,水,forêt,open sky\n0,1.0,001.jpg,0,1,0\n1,2.0,001.jpg,.25,.25,.5",
    ],
)
def test_score_tables(tmp_path, text):
    assert scores_of(tmp_path, put(tmp_path / "s.csv", text)) == [[0, 1, 0], [0.5, 0.25, 0.25]]


def test_score_tables_as_parquet_and_json_lines(tmp_path):
    frame = pl.read_csv(SCORES.encode())
    frame.write_parquet(tmp_path / "s.parquet")
    frame.write_ndjson(tmp_path / "s.jsonl")
    for name in ("s.parquet", "s.jsonl"):
        assert scores_of(tmp_path, tmp_path / name) == [[0, 1, 0], [0.5, 0.25, 0.25]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1,2,0.5", "1,3,0.5", "image '001'.*Missing: '2'. Extra: '3'"),
        ("1,2,0.5", "1,0,0.5", "Number the segments from 1"),
        ("1,2,0.5", "1,1,0.5", "row 3.*no earlier row"),
        ("水", "sea", "Missing: '水'. Extra: 'sea'"),
        ("0.5", "nan", "row 2: column 'open sky'"),
        ("\n1,", "\nb", "row 2"),
    ],
)
def test_bad_score_tables_are_refused_by_name(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"s\.csv.*{message}"):
        scores_of(tmp_path, put(tmp_path / "s.csv", SCORES.replace(old, new)))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_map_drawn_before_exif_rotation_is_aligned(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    put(tmp_path / "a.png", np.dstack([MASK] * 3), exif=exif)
    scenes = read_scenes(tmp_path)
    upright = scenes.image("a")[..., 0]
    np.testing.assert_array_equal(
        scenes.turn_to_fit("a", MASK.shape, upright.shape).apply(MASK), upright
    )


@settings(max_examples=300)
@given(st.data())
def test_fuzzed_files_are_read_or_refused(data):
    samples = {
        "coco.json": json.dumps(coco([(3, rle(np.eye(20, 30))), (10, [[2, 3, 15, 4, 9, 14]])])),
        "shapes/a.json": json.dumps(labelme()),
        "sam/a.json": json.dumps(
            [{"segmentation": rle(MASK == 1)}, {"segmentation": (MASK > 1).tolist()}]
        ),
        "classes.txt": TABLE,
    }
    name = data.draw(st.sampled_from(list(samples)))
    text = samples[name]
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(text)))
        new = data.draw(st.text('0123456789-e.,"[]:o #\n', max_size=3))
        text = text[:at] + new + text[at + data.draw(st.integers(0, 3)) :]
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(InputError):
        path = put(Path(folder, name), text)
        if name == "classes.txt":
            assert all(max(colour) < 256 for colour in read_classes(path).coding)
        else:
            scenes = read_scenes(segments=path if name == "coco.json" else path.parent)
            assert len(scenes.own_segments(scenes.ids[0])) <= 5


def test_the_voc_segmentation_sample(real_data):
    root = real_data / "samples/voc_segmentation"
    masks = read_masks(root / "SegmentationClass", [str(k) for k in range(21)])
    scenes = read_scenes(root / "JPEGImages", root / "SegmentationObject")
    assert np.unique(masks.mask("000032")).tolist() == [-1, 0, 1, 15]  # aeroplanes and people
    assert scenes.own_segments("000032").numbers.tolist() == [1, 2, 3, 4]
    for name in scenes.ids:
        assert scenes.image(name).shape[:2] == masks.mask(name).shape
        assert (
            (scenes.own_segments(name).class_counts(masks.mask(name), 21) > 0).sum(1) == 1
        ).all()


def test_the_colour_masks_of_msrc_match_its_indexed_ones(real_data, tmp_path):
    root = real_data / "samples/msrc_colour_masks"
    table = "building 128 0 0\ngrass 0 128 0\ntree 128 128 0\ncow 0 0 128\nsheep 0 128 128\n"
    table += "sky 128 128 128\nvoid 64 0 0\ncar 64 0 128\nroad 128 64 128"
    colour = read_masks(root, put(tmp_path / "classes.txt", table))
    indexed = read_masks(real_data / "msrc/masks", real_data / "msrc/classes.txt")
    assert colour.ids == read_scenes(root).ids == ["1_1_s", "2_5_s", "7_3_s"]
    for name in colour.ids:
        found, expected = (np.array([*m.classes, "void"])[m.mask(name)] for m in (colour, indexed))
        np.testing.assert_array_equal(found, expected)


def test_a_roboflow_export_of_boxes_is_refused_as_masks(real_data):
    masks = read_masks(real_data / "samples/roboflow_coco/_annotations.coco.json")
    with pytest.raises(InputError, match="Export masks, not just boxes"):
        masks.mask(masks.ids[0])
