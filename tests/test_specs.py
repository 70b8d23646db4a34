import json
import subprocess
import sys

import pytest

import jaxctx
from jaxctx import InputError
from jaxctx.verbs.spec_files import builtin_specs


@pytest.mark.parametrize("name", builtin_specs())
def test_a_built_in_spec_converts_both_ways(name, tmp_path):
    spec = jaxctx.load_spec(name)
    jaxctx.save_spec(spec, tmp_path / "spec.toml")
    assert {jaxctx.load_spec(tmp_path / "spec.toml")} == {spec}


def test_the_variants_of_boxes_differ_from_it_only_as_they_say():
    boxes, merge, scene = map(jaxctx.load_spec, ("boxes", "boxes-merge", "boxes-scene"))
    assert merge.replace(fusion=boxes.fusion) == boxes
    assert scene.replace(voters=boxes.voters) == boxes
    assert scene.voters[0].replace(contexts=boxes.voters[0].contexts) == boxes.voters[0]


def test_a_spec_as_windows_saves_it_is_the_same(tmp_path):
    (tmp_path / "spec.toml").write_text(builtin_specs()["boxes"], "utf-8-sig", newline="\r\n")
    assert jaxctx.load_spec(tmp_path / "spec.toml") == jaxctx.load_spec("boxes")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rate =", "rat =", r"voters.boosting.*unknown key 'rat'. Allowed: .*'rate'"),
        ("\nfolds = ", "\nfolds = -", r"`folds` cannot be -\d+. Expected `int` >= 2"),
        (
            '"logistic"',
            '"os.system"',
            "unknown kind 'os.system'. Allowed: 'exponential', 'logistic'",
        ),
        ("items = ", "items = 10", "Raise that too"),
        ('kind = "boxes"', "", "`kind` is missing"),
        ('kind = "boxes"', 'format = 2\nkind = "boxes"', "newer"),
        ("[[voters]]", "[[voters]", r"line \d+"),
    ],
)
def test_a_wrong_spec_is_refused_with_the_key_and_what_is_allowed(old, new, cause, tmp_path):
    (tmp_path / "spec.toml").write_text(builtin_specs()["boxes"].replace(old, new))
    with pytest.raises(InputError, match=cause):
        jaxctx.load_spec(tmp_path / "spec.toml")


def test_python_values_are_checked_as_files_are(tmp_path):
    with pytest.raises(InputError, match="`depth` cannot be 99"):
        jaxctx.Trees(depth=99)
    with pytest.raises(InputError, match="`loss` takes AbstractLoss"):
        jaxctx.Boosting(loss="logistic")

    class Untagged(jaxctx.Logistic):
        pass

    with pytest.raises(InputError, match="Untagged needs a tag"):
        jaxctx.save_spec(jaxctx.SetsSpec(boosting=jaxctx.Boosting(Untagged())), tmp_path / "spec")


def test_the_command_lists_and_prints_specs(command):
    assert all(name in command("specs").stdout for name in ["boxes-scene", "ri-ebm"])
    assert command("specs", "boxes").stdout == builtin_specs()["boxes"]
    assert "'boxes'" in command("specs", "box", code=2).stderr


def test_the_command_starts_without_jax_or_numpy():
    script = "import json, sys, jaxctx.cli.app; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert not {"jax", "numpy"} & set(loaded)


def test_every_export_can_be_imported():
    assert all(getattr(jaxctx, name) for name in jaxctx.__all__)
