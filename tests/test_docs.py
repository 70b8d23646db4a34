import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
import typer.main

import jaxctx
from jaxctx.cli.app import app
from jaxctx.contracts import AbstractSpec
from jaxctx.parts import Part, nameable

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def demo_commands(page):
    return [block for block in blocks(page, "sh") if "jaxctx-demo/" in block]


@pytest.fixture
def run(demo, tmp_path):
    shutil.copytree(demo.folder / "jaxctx-demo", tmp_path / "jaxctx-demo")
    path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}

    def in_demo(*words):
        done = subprocess.run(
            words, cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr

    return in_demo


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_a_pages_python_runs(page, run):
    run(sys.executable, "-c", "\n".join(blocks(page, "python")))


@pytest.mark.parametrize("page", list(filter(demo_commands, PAGES)), ids=lambda p: p.name)
def test_a_pages_commands_run(page, run):
    for block in demo_commands(page):
        run("sh", "-ec", block)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        linked = (page.parent / target).resolve() if target else page
        assert linked.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", PAGES[linked], re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]


def test_the_reference_names_every_export_and_option():
    reference, top = PAGES[ROOT / "docs/reference.md"], typer.main.get_command(app)
    assert [name for name in jaxctx.__all__ if f"`{name}" not in reference] == []
    groups = [getattr(own, "commands", {"": own}).values() for own in top.commands.values()]
    options = [
        p for group in [[top], *groups] for own in group for p in own.params if p.opts[0][0] == "-"
    ]
    assert [
        p.opts for p in options if not any(f"`{o}`" in reference for o in p.opts + p.secondary_opts)
    ] == []


def test_every_spec_key_is_documented():
    assert {jaxctx.BoxesSpec, jaxctx.RegionsSpec, jaxctx.SetsSpec} <= set(
        nameable(AbstractSpec, ())
    )
    keys = {field.name for part in nameable(Part, ()) for field in msgspec.structs.fields(part)}
    assert [key for key in keys if f"`{key}" not in "".join(PAGES.values())] == []
