import json
from collections import Counter
from pathlib import Path

import equinox as eqx
import numpy as np
import pytest
import safetensors.numpy

import jaxctx
from jaxctx import InputError
from jaxctx.parts import Part, nameable
from jaxctx.verbs.model_files import _name_of

STORED = Path(__file__).parent / "stored"
CASES = json.loads((STORED / "format_1.json").read_text())


def stored_detections(sources):
    return [
        jaxctx.Detections(
            **{
                k: tuple(v) if k in ("image_ids", "classes") else np.array(v)
                for k, v in fields.items()
            }
        )
        for fields in sources
    ]


@pytest.mark.parametrize("name", ["boxes", "fused-scene", "cinbis"])
def test_a_stored_box_model_gives_the_scores_that_it_gave(name):
    model = jaxctx.load(STORED / f"format_1_{name}.jaxctx")
    result = jaxctx.predict(
        model, stored_detections(CASES["sources"])[: len(model.fitted_on.scores)]
    )
    assert model.forecast.uses_context
    np.testing.assert_allclose(result.score, CASES[name], atol=1e-4)


def test_a_stored_set_classifier_gives_the_margins_that_it_gave():
    model = jaxctx.load(STORED / "format_1_sets.jaxctx")
    margins = jaxctx.predict(model, jaxctx.Sets.from_arrays(CASES["items"])).margins
    np.testing.assert_allclose(margins, CASES["sets"], atol=1e-4)


def test_a_stored_spec_is_still_the_spec_of_its_model():
    spec = jaxctx.load_spec(STORED / "format_1_boxes.toml")
    assert spec == jaxctx.load(STORED / "format_1_boxes.jaxctx").spec


@pytest.mark.parametrize("family", [eqx.Module, Part])
def test_no_two_stored_classes_share_a_name(family):
    assert jaxctx.BoxesSpec and jaxctx.RegionsSpec and jaxctx.SetsSpec  # imports them all
    names = Counter(map(_name_of, set(nameable(family, ()))))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b[:-1] + bytes([b[-1] ^ 1]),
        lambda b: b"",
        lambda b: b"\x80\x04K\x01.",
    ],
)
def test_a_damaged_file_is_refused_as_such(damage, tmp_path):
    (tmp_path / "model").write_bytes(damage((STORED / "format_1_sets.jaxctx").read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        jaxctx.load(tmp_path / "model")


def test_a_newer_format_is_refused_as_such(tmp_path):
    safetensors.numpy.save_file({}, tmp_path / "model", {"jaxctx": json.dumps({"format": 2})})
    with pytest.raises(InputError, match="format 2 is newer"):
        jaxctx.load(tmp_path / "model")
