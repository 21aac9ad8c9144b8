"""Imports flow one way, and only the plugin knows napari."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import napari_texture_annotate

PACKAGE = Path(napari_texture_annotate.__file__).parent
LAYERS = [
    "errors",
    "atomic",
    "folders",
    "parallel",
    "images",
    "features",
    "classify",
    "objects",
    "search",
    "project",
    "samples",
]
LAYERS += ["exchange", "plugin", "cli"]
WINDOWS = {"napari", "magicgui", "qtpy", "superqt", "vispy", "PyQt6", "PySide6"}


def imports_of(path, *, for_typing=True):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    statements = ast.parse(path.read_text(encoding="utf-8")).body
    if not for_typing:
        statements = [s for s in statements if not ast.unparse(s).startswith("if TYPE_CHECKING")]
    for node in ast.walk(ast.Module(statements, [])):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_before_it(layer):
    files = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    imported = [name for path in files for name in imports_of(path)]
    assert imported
    ours = {name[1] for name in imported if name[0] == PACKAGE.name and len(name) > 1}
    assert not ours.intersection(LAYERS[LAYERS.index(layer) + 1 :])
    assert layer == "plugin" or not WINDOWS & {name[0] for name in imported}


@pytest.mark.parametrize("layer", ["objects", "project"])
def test_no_modules_import_each_other_not_even_inside_functions(layer):
    files = PACKAGE.glob(f"{layer}/**/*.py")
    paths = {path.relative_to(PACKAGE.parent).with_suffix("").parts: path for path in files}
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for name in imports_of(path, for_typing=False):
            graph[module] |= {tuple(name), tuple(name[:-1])} & paths.keys()
    assert any(graph.values())
    assert len(list(TopologicalSorter(graph).static_order())) == len(paths)


def test_using_a_project_loads_neither_napari_nor_qt_nor_torch():
    script = f"""
import sys, numpy
from napari_texture_annotate import Model, Project
project = Project()
project.add_image(numpy.eye(40), name="a")
project.add_label("x")
project.add_example("a", "x", point=(0, 0))
project.propagate().labels("a").max()
print(sorted({WINDOWS | {"torch"}}.intersection(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
