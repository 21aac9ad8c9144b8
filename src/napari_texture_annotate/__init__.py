"""Mark a few examples, and a society of texture models labels the whole collection."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import InputError
    from .features.models.base import TextureModel
    from .objects.classifiers import register_classifier
    from .objects.hierarchy import Part, Segmentation
    from .project.model import Model
    from .project.project import Project
    from .project.result import Result

__all__ = [
    "InputError",
    "Model",
    "Part",
    "Project",
    "Result",
    "Segmentation",
    "TextureModel",
    "register_classifier",
]

_HOMES = {
    "InputError": ".errors",
    "Model": ".project.model",
    "Part": ".objects.hierarchy",
    "Segmentation": ".objects.hierarchy",
    "register_classifier": ".objects.classifiers",
    "Project": ".project.project",
    "Result": ".project.result",
    "TextureModel": ".features.models.base",
}


def __getattr__(name: str) -> Any:
    # On first use, so that `texture-annotate --help` and napari's start do not wait for numba.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
