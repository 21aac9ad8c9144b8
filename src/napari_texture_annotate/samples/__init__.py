"""Small collections to try things on: from images that scikit-image bundles, or simulated."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from skimage import data

if TYPE_CHECKING:
    from ..project.project import Project

TEXTURES = ("brick", "grass", "gravel")

# Points (y, x) of the first tissue field, each taken for a dab of the brush.
_DEMO_EXAMPLES = {
    "gland": [(90, 110), (150, 410), (300, 70), (359, 303), (228, 186)],
    "stroma": [(275, 230), (200, 490), (410, 205), (312, 385), (481, 186)],
    "lumen": [(340, 18), (150, 352), (470, 14)],
}
_DEMO_COLOURS = {"gland": "#009e73", "stroma": "#cc79a7", "lumen": "#f0e442"}
_DAB_RADIUS = 7


def tissue() -> dict[str, NDArray[np.uint8]]:
    """Return six RGB fields of colonic glands, of mixed sizes, cut from one stained section."""
    section = data.immunohistochemistry()
    fields = [
        section,
        np.rot90(section[192:, :384]),
        section[:320, 192:][::-1],
        np.rot90(section[:384, :320], 2),
        np.rot90(section[160:, 192:], 3),
        section[224:][:, ::-1],
    ]
    return {f"field {number}": np.array(field) for number, field in enumerate(fields, 1)}


def mosaic(seed: int = 0, side: int = 512) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return a grey patchwork of `TEXTURES`, and its true labels, which count from 1."""
    random = np.random.default_rng(seed)
    centres = random.uniform(0.1, 0.9, (6, 2)) * side
    ys, xs = np.ogrid[:side, :side]
    nearest = np.argmin([(ys - y) ** 2 + (xs - x) ** 2 for y, x in centres], axis=0)
    truth = nearest % len(TEXTURES)
    reach = [(0, side)] * 2
    top, left = random.integers(512, size=2)
    textures = [
        np.pad(getattr(data, name)(), reach, "reflect")[top : top + side, left : left + side]
        for name in TEXTURES
    ]
    return np.choose(truth, textures), (truth + 1).astype(np.uint8)


def demo_project() -> Project:
    """Return the tissue fields, with a few dabs of gland, stroma and lumen on the first."""
    from ..project.project import Project

    project = Project()
    for name, field in tissue().items():
        project.add_image(field, name)
    ys, xs = np.ogrid[-_DAB_RADIUS : _DAB_RADIUS + 1, -_DAB_RADIUS : _DAB_RADIUS + 1]
    dab = np.hypot(ys, xs) <= _DAB_RADIUS + 0.5
    for label, points in _DEMO_EXAMPLES.items():
        project.add_label(label, colour=_DEMO_COLOURS[label])
        for y, x in points:
            corner = y - _DAB_RADIUS, x - _DAB_RADIUS
            project.add_example("field 1", label, mask=dab, origin=corner)
    project.mark_saved()  # Closing the untouched demo loses nothing.
    return project


def tissue_layers() -> list[tuple[Any, ...]]:
    """The entry in napari's File > Open Sample menu."""
    return _as_layers(tissue())


def mosaic_layers() -> list[tuple[Any, ...]]:
    """The entry in napari's File > Open Sample menu."""
    return _as_layers({f"mosaic {seed + 1}": mosaic(seed)[0] for seed in range(4)})


def _as_layers(images: dict[str, NDArray]) -> list[tuple[Any, ...]]:
    return [
        (pixels, {"name": name, "visible": number == 0}, "image")
        for number, (name, pixels) in enumerate(images.items())
    ]
