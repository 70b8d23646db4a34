import numpy as np
import pytest
from PIL import Image

import jaxctx
from jaxctx.boxes.gist import gist
from jaxctx.boxes.synthetic import synthetic_scenes
from jaxctx.cli.box_inputs import BoxInputs
from jaxctx.cli.scenes import with_gist


def noise(seed, height=50, width=70):
    return np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("no_arg", {}),
        ("nblocks2", {"blocks": 2}),
        ("nblocks4", {"blocks": 4}),
        ("ops_4_4_4", {"orientations": (4, 4, 4)}),
        ("ops_8_8_8", {"orientations": (8, 8, 8)}),
    ],
)
def test_agrees_with_the_lear_program_to_its_last_digit(real_data, name, options):
    folder = real_data / "samples" / "gist"
    ours = gist(np.asarray(Image.open(folder / "scene.ppm")), **options)
    np.testing.assert_allclose(ours, np.loadtxt(folder / f"scene.{name}.result"), atol=6e-5)


def test_stripes_excite_their_own_scale_direction_and_part_of_the_image():
    image = np.full((64, 64, 3), 128, np.uint8)
    image[:16, 48:, 1] = 128 + 100 * np.sin(2 * np.pi * 0.3 * np.arange(16))[:, None]
    values = jaxctx.gist_features([image]).reshape(3, 20, 4, 4)
    green, finest_upright, right, top = 1, 4, 3, 0
    assert np.unravel_index(values.argmax(), values.shape) == (green, finest_upright, right, top)


def test_a_vector_depends_on_its_own_image_alone(tmp_path):
    images = [noise(seed, 20 + seed) for seed in range(70)]
    Image.fromarray(images[-1]).save(tmp_path / "last.png")
    steps = []
    together = jaxctx.gist_features(images, progress=lambda _, *step: steps.append(step))
    np.testing.assert_array_equal(together[-1:], jaxctx.gist_features([tmp_path / "last.png"]))
    assert steps == [(64, 70), (70, 70)]
    assert jaxctx.gist_features([]).shape == (0, 960)


@pytest.mark.parametrize("images", ["photos", [noise(0) / 255], [noise(0)[..., 0]], ["none.png"]])
def test_what_is_not_an_image_is_refused(images):
    with pytest.raises(jaxctx.InputError):
        jaxctx.gist_features(images)


def test_each_source_gets_its_own_images_vectors_and_nan_where_there_is_no_file(tmp_path):
    found, _ = synthetic_scenes(3)
    for name in 1, 3:
        Image.fromarray(noise(name)).save(tmp_path / f"{name}.png")
    sources = [found, found.take_images(np.array([2, 0]))]
    first, second = with_gist(sources, BoxInputs(detections=[], images=tmp_path))
    expected = jaxctx.gist_features([noise(1), noise(3)])
    np.testing.assert_array_equal(first.image_features[[0, 2]], expected)
    np.testing.assert_array_equal(second.image_features, expected[::-1])
    assert np.isnan(first.image_features[1]).all()
