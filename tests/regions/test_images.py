import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from jaxctx import InputError
from jaxctx.formats.images import find_images, image_size, read_image

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
GREY = PIXELS[..., 0]


@pytest.mark.parametrize("suffix", [".png", ".PNG", ".bmp", ".webp", ".tif"])
def test_lossless_formats_give_the_same_pixels(tmp_path, suffix):
    Image.fromarray(PIXELS).save(tmp_path / f"a{suffix}", lossless=True)
    np.testing.assert_array_equal(read_image(find_images(tmp_path)["a"]), PIXELS)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (GREY, np.dstack([GREY] * 3)),
        (GREY.astype(np.uint16) * 257, np.dstack([GREY] * 3)),
        (np.dstack([PIXELS, GREY]), PIXELS),
    ],
)
def test_grey_16_bits_and_alpha(tmp_path, suffix, stored, expected):
    Image.fromarray(stored).save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}"), expected)


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".tif", ".webp"])
def test_exif_rotation_is_applied(tmp_path, suffix):
    upright = np.zeros((32, 48, 3), np.uint8)
    upright[:16, :16] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    path = tmp_path / f"a{suffix}"
    Image.fromarray(np.rot90(upright)).save(path, exif=exif, lossless=True)
    np.testing.assert_allclose(read_image(path), upright, atol=12)
    assert image_size(path) == (48, 32)


def test_stray_files_are_skipped(tmp_path):
    for name in ["b.jpeg", "a.JPG", ".DS_Store", "Thumbs.db", "._a.JPG", "classes.txt"]:
        (tmp_path / name).touch()
    assert list(find_images(tmp_path)) == ["a", "b"]


def test_two_files_with_one_id_are_both_named(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "0001.jpg").touch()
    with pytest.raises(InputError, match=r"a/0001\.jpg and .*b/0001\.jpg"):
        find_images(tmp_path)


def test_a_cut_off_file_is_named(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(PIXELS).save(path)
    path.write_bytes(path.read_bytes()[:90])
    with pytest.raises(InputError, match=r"a\.png: cut off"):
        read_image(path)


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    path = tmp_path / "a.png"
    Image.fromarray(PIXELS).save(path)
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match="limit of 80,000,000 pixels"):
        read_image(path)
