"""The society's members: Picard and Minka's six, modern ones, and those of other packages."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from ...errors import unknown

if TYPE_CHECKING:
    from .base import TextureModel

ENTRY_POINT = "napari_texture_annotate.models"

PIXEL = "pixel"
"""The name of the pixel model, which is switched on and off like the texture models."""
PAPER = ("HIST-D", "HIST-EE", "HIST-I", "EV", "MSAR", "TSW")
MODERN = (
    *("colour", "relative colour", "shapes", "streaks", "local blend", "region colour"),
    *("region contrast", "region shapes", "region patterns", "colour grain", "patchiness"),
    *("direction", "region blend", "near context", "wide context", PIXEL),
)
PRESETS = {"paper": PAPER, "default": (*PAPER, *MODERN), "deep": (*PAPER, *MODERN, "DINOv2")}


@functools.cache
def available_models() -> Mapping[str, TextureModel]:
    """Return all models by name. Only this loads them, which takes numba."""
    from . import autoregressive, deep, eigenvectors, histograms, invariants, modern, wavelets
    from .base import PIXEL_MODEL
    from .sound import MODELS as SOUND

    ours = (
        *(histograms.HIST_D, histograms.HIST_EE, invariants.HIST_I, eigenvectors.EV),
        *(autoregressive.MSAR, wavelets.TSW, *modern.MODELS, PIXEL_MODEL, deep.DINO),
    )
    theirs = (entry.load() for entry in sorted(entry_points(group=ENTRY_POINT)))
    return {model.name: model for model in (*ours, *SOUND, *theirs)}


def model_named(name: str) -> TextureModel:
    if name not in available_models():
        raise unknown("texture model", name, available_models())
    return available_models()[name]


def model_names(models: str | Sequence[str]) -> tuple[str, ...]:
    """Expand presets and check names. The order is fixed, so it cannot affect a result."""
    asked = [models] if isinstance(models, str) else models
    names = {name for each in asked for name in PRESETS.get(each, (each,))}
    ours = [name for name in PRESETS["deep"] if name in names]
    return (*ours, *(model_named(name).name for name in sorted(names.difference(ours))))


def sitting_out(names: Sequence[str], channels: int) -> dict[str, str]:
    """Say which models do not apply to images with so many channels, and why."""
    return {
        model.name: f"it needs {model.min_channels} channels or more"
        for model in map(model_named, names)
        if channels < model.min_channels
    }
