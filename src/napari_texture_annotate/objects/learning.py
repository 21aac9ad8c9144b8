"""From the lessons of one class to its detector."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from itertools import compress

import numpy as np
from cachetools import LRUCache, cached
from cachetools.keys import hashkey
from numpy.typing import NDArray

from ..errors import InputError
from ..parallel import Progress, serial_blas
from . import joint, paper
from .apprentice import Detector, JointSearch, PaperSearch
from .classifiers import Custom, some
from .detecting import area_features
from .detection import part_pixels
from .features import SHAPE, PaperFeatures
from .hierarchy import ObjectClass
from .lessons import Specimen
from .material import Sheet, TaughtPlane, lay_sheets, region_targets
from .neighbours import FuzzyNeighbours
from .regions import groups_of
from .structure import Structure
from .suggesting import optics_for
from .whole_images import learn_setting

LENIENCE = {"paper": 1.5, "default": 2.5}
"""By default other levels turn most things down, so the area level need only stop the foreign."""


@cached(
    LRUCache(32),
    key=lambda definition, planes, progress: hashkey(definition, planes),
    # No waiting for another thread's answer: that thread may be waiting for this one's core.
    lock=threading.Lock(),
)
def learn(definition: ObjectClass, planes: tuple[TaughtPlane, ...], progress: Progress) -> Detector:
    """Learn all levels of a class. Its lessons must not be `lacking`."""
    specimens = [each for plane in planes for each in plane.specimens if not each.rejected]
    optics = optics_for(definition, planes, planes[0].image)
    with serial_blas():
        sheets = lay_sheets(definition, optics, planes, progress)
        if not any(sheet.right.any() and (sheet.targets > 0).any() for sheet in sheets):
            raise InputError(
                f"The examples of {definition.name!r} hold no valid pixel at the size of its "
                "regions: choose smaller regions, or teach another."
            )
        targets = region_targets(sheets)
        search: JointSearch | PaperSearch
        if definition.method == "paper":
            search = paper.learn(definition, sheets, np.hstack(targets))
        else:
            search = joint.learn(definition, sheets, targets, progress)
        areas = _learn_areas(definition, sheets, targets)
        setting = None if definition.method == "paper" else learn_setting(sheets)
    return Detector(
        definition,
        optics,
        planes[0].image.channels,
        search,
        areas,
        *_learn_structures(definition, specimens, list(areas)),
        setting,
    )


def _learn_areas(
    definition: ObjectClass, sheets: list[Sheet], targets: list[NDArray]
) -> dict[str, FuzzyNeighbours | Custom]:
    taught: list[dict[str, NDArray]] = []
    background = []
    for sheet, known in zip(sheets, targets, strict=True):
        if sheet.right.any():
            owners, count = sheet.owners, len(sheet.specimens)
            measured = area_features(definition, sheet.field, owners, sheet.areas, count)
            taught += compress(measured, sheet.right)
        background.append(_background_areas(definition, sheet, known))
    classifiers: dict[str, FuzzyNeighbours | Custom] = {}
    for area in definition.areas:
        positives = np.array([each[area] for each in taught if area in each])
        others = [row for each in taught for name, row in each.items() if name != area]
        negatives = np.vstack([*background, *others])
        if len(positives):
            # The patches' own shapes are of our making, and must not be what tells them apart.
            patches = np.arange(len(negatives) - len(others))
            negatives[patches, SHAPE] = positives[patches % len(positives), SHAPE]
        if len(positives) and (name := definition.classifiers.get("area")):
            classifiers[area] = Custom.binary(name, positives, negatives)
        elif len(positives):
            allowed, lenience = paper.tolerances_in(sheets), LENIENCE[definition.method]
            classifiers[area] = FuzzyNeighbours.fit(positives, negatives, allowed, lenience)
        elif definition.part_of(area).required:
            raise InputError(f"Every {area!r} is too small for the regions: choose smaller ones.")
    return classifiers


def _background_areas(definition: ObjectClass, sheet: Sheet, targets: NDArray) -> NDArray:
    """Return the features of patches of background, which are about as large as objects."""
    regions = sheet.field.regions
    rows, columns = (regions.centre // 48).astype(int).T
    patches = groups_of(regions.connect((rows * 1000 + columns + 1) * (targets == 0)))
    patches = patches[np.argsort(-(patches @ regions.area), kind="stable")[:20]]
    measure = PaperFeatures(sheet.field, regions)
    return measure(patches, place=definition.place, oriented=bool(definition.oriented))


def _learn_structures(
    definition: ObjectClass, specimens: Sequence[Specimen], areas: list[str]
) -> tuple[dict[str, Structure], Structure]:
    examples = [specimens[n].areas for n in some(np.arange(len(specimens)), 100)]
    oriented, custom = definition.oriented, definition.classifiers
    parts = {}
    for part in definition.parts:
        names = [area for area in part.areas if area in areas]
        graphs = [[each.get(area) for area in names] for each in examples]
        parts[part.name] = Structure.fit(names, graphs, oriented, custom.get("part"))
    names = [part.name for part in definition.parts]
    graphs = [[part_pixels(definition, each, name) for name in names] for each in examples]
    return parts, Structure.fit(names, graphs, oriented, custom.get("object"))
