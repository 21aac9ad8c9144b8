"""All that differs when the images are sounds."""

from __future__ import annotations

from dataclasses import replace

from ..images import Image
from .models import PRESETS
from .settings import Settings

SOUND_MODELS = ("sound grain", "sound rhythm", "sound spectrum", "sound timbre")
BANDS = 32
"""The working height of a sound, so that one patch spans all its frequencies."""
DECIBELS = 100.0
"""What a scaled value of 1 stands for. It is fixed, since models need real decibels."""


def foreign_models(image: Image) -> tuple[str, ...]:
    """Return the models that are made for pictures if this is a sound, and the other way round."""
    return PRESETS["deep"] if image.sound else SOUND_MODELS


def suited(settings: Settings, image: Image) -> Settings:
    """Return settings without the models of the other medium. If none is left, the usual ones."""
    kept = tuple(name for name in settings.models if name not in foreign_models(image))
    models = kept or (SOUND_MODELS if image.sound else PRESETS["default"])
    return settings if models == settings.models else replace(settings, models=models)
