"""The objects in view, and their measurements, as a worker gives them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....exchange import objects
from ....features.depth import volume_of
from ....parallel import Progress
from ....project.finding import ObjectFinder
from ....project.state import State
from ...session import Session
from ..crop import Crop
from ..lazy_levels import View, compute

if TYPE_CHECKING:
    import pandas as pd

LONGEST = 4096
"""A longer plane's objects are drawn at a coarser step. Exports have every pixel."""


class Crops(NamedTuple):
    """What must be drawn if the objects are flat, and if they are solid. None if it cannot be."""

    flat: Crop | None
    solid: Crop | None

    @classmethod
    def in_view(cls, session: Session) -> Crops:
        flat, solid = (Crop.in_view(session, math.inf, reach) for reach in (None, 0))
        if solid and not set(solid.planes) <= set(volume_of(solid.image, session.plane)):
            solid = flat if session.flat else None  # It runs along time.
        return cls(_coarsened(flat) if session.flat else None, _coarsened(solid))


@dataclass(frozen=True, eq=False)
class Answer:
    state: State
    crop: Crop
    solid: bool
    numbered: objects.Numbered
    """All objects of the plane or, if they are `solid`, of its volume."""
    objects: NDArray
    parts: NDArray


def search(finder: ObjectFinder, crops: Crops, plane: int, progress: Progress) -> Answer | None:
    name = next(crop.image.name for crop in crops if crop)
    solid = objects.has_solids(finder, name)
    if not (crop := crops.solid if solid else crops.flat):
        return None
    numbered = objects.numbered_volume(finder, name, plane, progress)
    axes = *crop.ranges, *(range(axis.start, axis.stop, crop.step) for axis in crop.window)
    # Each element is the first pixel of its box, but is drawn over all of it.
    view = View((1,) * len(axes), tuple(slice(a.start, a[-1] + 1, a.step) for a in axes))
    whole, parts = (
        compute(labels(finder, name), crop.image, view).reshape(crop.layer_shape)
        for labels in (objects.object_labels, objects.part_labels)
    )
    whole = whole.astype(np.min_scalar_type(len(numbered)))
    return Answer(finder.state, crop, solid, numbered, whole, parts)


def measure(finder: ObjectFinder, answer: Answer, progress: Progress) -> pd.DataFrame:
    """Return the features of the layers: a row for each object, whose number is its `index`."""
    import pandas as pd

    from ....objects.measuring import rows

    region = finder.state.regions.get(answer.crop.image.name)
    found = [each for _, each in answer.numbered]
    table = pd.DataFrame(rows.measure(found, finder.kinds, region=region, progress=progress))
    table.insert(0, "index", [number for number, _ in answer.numbered])
    return table.dropna(axis="columns", how="all").round(3)


def _coarsened(crop: Crop | None) -> Crop | None:
    if crop is None or not crop.flat:
        # A small volume is the same crop from whichever side it is seen.
        return crop and replace(crop, flat=True)
    return replace(crop, step=math.ceil(max(crop.image.sizes[0]) / LONGEST))
