"""From the lessons of one class to a detector that groups regions."""

from __future__ import annotations

from collections.abc import Container, Sequence

import numpy as np

from ..errors import InputError
from ..parallel import Progress, serial_blas
from . import joint, paper
from .apprentice import Detector, JointSearch, PaperSearch
from .areas import learn_areas
from .classifiers import some
from .detection import part_pixels
from .hierarchy import ObjectClass
from .lessons import Specimen
from .material import TaughtPlane, lay_sheets, region_targets
from .structure import Structure
from .suggesting import region_settings_for
from .whole_images import learn_setting


def learn(definition: ObjectClass, planes: tuple[TaughtPlane, ...], progress: Progress) -> Detector:
    """Learn all levels of a class from regions. Its lessons must not be `lacking`."""
    specimens = [each for plane in planes for each in plane.specimens if not each.rejected]
    settings = region_settings_for(definition, planes, planes[0].image)
    with serial_blas():
        sheets = lay_sheets(definition, settings, planes, progress)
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
        areas = learn_areas(definition, sheets, targets)
        setting = None if definition.method == "paper" else learn_setting(sheets)
    return Detector(
        definition,
        settings,
        planes[0].image.channels,
        search,
        areas,
        *learn_structures(definition, specimens, areas),
        setting,
    )


def learn_structures(
    definition: ObjectClass, specimens: Sequence[Specimen], areas: Container[str]
) -> tuple[dict[str, Structure], Structure]:
    """Learn how the `areas` that were taught lie in each part, and the parts in the object."""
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
