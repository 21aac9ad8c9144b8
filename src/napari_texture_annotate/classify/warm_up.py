"""Compiling the kernels ahead of the first click. numba keeps them on disk from then on."""

from __future__ import annotations

import numpy as np

from ..features.grid import Plane
from ..features.models import model_names
from ..features.settings import Settings
from ..features.store import FeatureStore
from ..images import open_image
from ..images.pixel_set import PixelSet
from ..parallel import Progress, serial_blas, silent
from .classifier import Classifier
from .predictor import Predictor
from .shades import cell_means
from .survey import survey
from .training_set import gather

ACTIVITY = "Compiling, which is slow only the first time"
STEPS = 4


@serial_blas()
def warm_up(progress: Progress = silent) -> None:
    """Label a tiny image from start to end."""
    progress(ACTIVITY, 0, STEPS)
    pixels = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    plane, index = Plane(open_image(pixels, axes="YXC"), 0, (96, 96)), FeatureStore()
    society = survey(
        index,
        [plane],
        Settings(model_names("default")),
        None,
        lambda *_: progress(ACTIVITY, 1, STEPS),
    ).society
    progress(ACTIVITY, 2, STEPS)
    examples = {(plane.tile_at(0, 0), (1, False)): [PixelSet(np.ones((96, 96), bool))]}
    evidence = gather(index, society, examples, {}, silent)
    assert evidence
    predictor = Predictor(
        index, Classifier.learn(society, evidence, (), "similar", np.arange(0))[0]
    )
    progress(ACTIVITY, 3, STEPS)
    predictor.labels(plane, np.arange(96), np.arange(96))
    cell_means(np.zeros((8, 8), np.uint16), np.zeros((2, 2), np.float32))
    predictor.scores(plane.tile_at(0, 0), np.arange(96), np.arange(96))
    progress(ACTIVITY, STEPS, STEPS)
