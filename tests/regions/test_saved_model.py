"""A model file of format 1, fitted on `landscapes(20)`, must keep giving the same results."""

import json
from pathlib import Path

import numpy as np

import jaxctx
from jaxctx.regions.synthetic import landscapes

HERE = Path(__file__).parent


def test_a_saved_model_gives_the_same_labels():
    scenes, truth = landscapes(3, seed=1)
    model = jaxctx.load(HERE / "format_1.jaxctx")
    found = jaxctx.predict(model, jaxctx.Scenes(scenes.images, truth.given_regions())).images
    expected = json.loads((HERE / "format_1.json").read_text())
    assert list(found) == list(expected)
    for name, image in found.items():
        assert image.labels.tolist() == expected[name]["labels"]
        np.testing.assert_allclose(image.confidence, expected[name]["confidence"], atol=0.02)
