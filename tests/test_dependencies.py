"""The package declares just what it imports, each with a lower bound."""

import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = [
    requirement
    for extra, requirements in PROJECT["optional-dependencies"].items()
    if extra not in ("dev", "qt")
    for requirement in requirements
]
REQUIREMENTS = PROJECT["dependencies"] + EXTRAS
DISTRIBUTIONS = {"PIL": "pillow", "skimage": "scikit-image", "sklearn": "scikit-learn"}


def imported_modules():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_what_is_imported_is_what_is_declared():
    packages = {module.partition(".")[0] for module in imported_modules()} - sys.stdlib_module_names
    imported = {DISTRIBUTIONS.get(name, name.replace("_", "-")) for name in packages}
    assert imported == {re.match(r"[\w-]+", each)[0] for each in REQUIREMENTS}


def test_every_dependency_has_a_lower_bound():
    assert [each for each in REQUIREMENTS if ">=" not in each] == []
