"""The manual's examples run, its links lead somewhere, and its model can be plugged in."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer

from napari_texture_annotate.cli import app
from napari_texture_annotate.features.models import PRESETS, model_named

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    pattern = rf"(?<!<!-- not run -->\n)```{language}\n(.*?)```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_index_leads_to_every_page():
    index = ROOT / "docs" / "index.md"
    linked = {index.parent / file for file in re.findall(r"\]\(([^)#]*)", index.read_text("utf-8"))}
    assert set(ROOT.glob("docs/**/*.md")) - linked == {index}


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=name_of)
def test_commands_have_the_options_that_are_shown(page):
    commands = typer.main.get_command(app).commands
    for name, rest in re.findall(r"texture-annotate (\w+)(.*)", "".join(blocks(page, "sh"))):
        known = {option for each in commands[name].params for option in each.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= known


def test_the_table_of_models_has_todays_weights():
    text = (ROOT / "docs" / "method.md").read_text(encoding="utf-8")
    listed = {}
    for names, weights in re.findall(r"^\| ([^|]+) \|.*\| ([\d., ]+) \|$", text, re.MULTILINE):
        listed.update(zip(names.split(", "), map(float, weights.split(", ")), strict=True))
    assert listed == {name: model_named(name).weight for name in PRESETS["deep"] if name != "pixel"}


def test_another_package_can_add_the_documented_model(tmp_path):
    page = ROOT / "docs" / "python" / "extending.md"
    (tmp_path / "ruggedness.py").write_text(blocks(page, "python")[-1])
    [(group, entries)] = tomllib.loads(blocks(page, "toml")[0])["project"]["entry-points"].items()
    (metadata := tmp_path / "ruggedness-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: ruggedness\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\nruggedness = {entries['ruggedness']}\n")
    script = """
from textures import labels_of, strip, taught
project = taught(models=["ruggedness"], spread="everything")
assert (labels_of(project) == strip()[1]).mean() > 0.6
project.configure(models=["default", "ruggedness"])
assert project.propagate().why("b", (9, 9)).terms["ruggedness"]
"""
    paths = os.pathsep.join([str(tmp_path), str(ROOT / "tests")])
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": paths}, check=True
    )
