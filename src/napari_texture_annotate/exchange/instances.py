"""Objects that another program found: taught to a project, or only measured."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..features.depth import is_volume, volume_of
from ..images import Image
from ..objects.detection import Detection, Match
from ..objects.hierarchy import ObjectClass, Part
from ..objects.lessons import Specimen
from ..objects.pixels import union
from ..objects.voxels import VoxelSet
from ..parallel import Progress, parallel_map, silent
from ..project.project import Project
from ..project.state import State
from .counts import COUNT_KEYS, GROUP_COLUMNS, count_keys, group_counts
from .objects import KEY_COLUMNS, object_keys
from .reading.instances import Instance, Instances, Sources, instance_sources, read_instances
from .summaries import GROUP_COUNTS
from .tables import COUNTS, OBJECTS, Row

if TYPE_CHECKING:
    import pandas as pd

UNNAMED = "object"
"""The class of objects that neither their file nor the user gives one."""
NUCLEUS, CYTOPLASM = "nucleus", "cytoplasm"


@dataclass(frozen=True)
class ObjectSet:
    """Objects as `read_objects` gives them, each with its class."""

    by_image: Mapping[str, Instances]
    kinds: tuple[str, ...]
    unmatched: tuple[str, ...]
    """The files that are named after no image."""

    def __iter__(self) -> Iterator[tuple[str, int, Instance]]:
        """Yield each object with its image and plane."""
        for image, planes in self.by_image.items():
            for plane, instances in planes.items():
                yield from ((image, plane, each) for each in instances)

    @property
    def summary(self) -> str:
        read = (
            f"Read {sum(1 for _ in self):,} object(s) of {', '.join(self.kinds)} "
            f"on {len(self.by_image):,} image(s)."
        )
        others = f" {len(self.unmatched):,} file(s) match no image." * bool(self.unmatched)
        return read + others

    def definition(self, kind: str) -> ObjectClass:
        """Return a class for some of them. QuPath's cells have a nucleus and a cytoplasm."""
        own = [each for *_, each in self if each.kind == kind]
        cells = own and all(each.nucleus and _cytoplasm(each) for each in own)
        parts = (CYTOPLASM, NUCLEUS) if cells else (kind,)
        return ObjectClass(kind, tuple(map(Part, parts)))


def read_objects(
    state: State, sources: Sources, kind: str | None = None, progress: Progress = silent
) -> ObjectSet:
    """Read instance masks or QuPath GeoJSON for some of a project's images.

    The objects are of the class `kind`; or else of the one that their file gives, of the project's
    only class, or of a class called "object".
    """
    if not state.images:
        raise InputError("Add the images before their objects.")
    paired, unmatched = instance_sources(state.images, sources)
    classes = state.objects.classes
    usual = kind or (next(iter(classes)) if len(classes) == 1 else UNNAMED)

    def read(name: str) -> Instances:
        image = state.image(name)
        solid = state.objects.is_solid(image, usual) if usual in classes else is_volume(image)
        return {
            plane: [each._replace(kind=kind or each.kind or usual) for each in instances]
            for plane, instances in read_instances(image, paired[name], solid=solid).items()
        }

    found = parallel_map(read, list(paired), progress, "Reading objects")
    kinds = {each.kind or usual: None for own in found for some in own.values() for each in some}
    by_image = dict(zip(paired, found, strict=True))
    return ObjectSet(by_image, tuple(kinds) or (usual,), tuple(map(str, unmatched)))


def import_objects(
    project: Project,
    sources: Sources | ObjectSet,
    kind: str | None = None,
    *,
    complete: bool = True,
    progress: Progress = silent,
) -> ObjectSet:
    """Teach a project the objects that `read_objects` reads: all in one undo step, or none.

    `complete` says that their planes hold no other objects of those classes, so that exactly these
    are counted there, and the rest is learned from as background.
    """
    state = project.state
    found = (
        sources if isinstance(sources, ObjectSet) else read_objects(state, sources, kind, progress)
    )
    with project.step():
        for name in (name for name in found.kinds if name not in state.objects.classes):
            project.define_object(name, found.definition(name).parts)
        lessons = project.state.objects
        specimens = []
        for image, plane, each in found:
            name, source = str(each.kind), state.image(image)
            areas, chosen = _areas(lessons.classes[name], each), bool(lessons.among(name))
            whole = Specimen.of(source, plane, name, areas, chosen=chosen)
            specimens += [whole] if lessons.is_solid(source, name) else whole.sections
        project.add_specimens(specimens)
        for (image, planes), name in product(found.by_image.items(), found.kinds * complete):
            for index in [None] if len(planes) == state.image(image).planes else planes:
                project.mark_complete(image, name, plane=index)
    return found


def measure_objects(
    state: State, *sets: ObjectSet, progress: Progress = silent
) -> dict[str, pd.DataFrame]:
    """Return the tables of objects and of counts, by their files' names. Nothing is learned.

    `object` is each one's value in its mask, or its place in its GeoJSON file.
    """
    import pandas as pd

    from ..objects.measuring.rows import columns, measure

    if twice := [k for k, n in Counter(k for each in sets for k in each.kinds).items() if n > 1]:
        raise InputError(f"Two sets of objects are of the class {twice[0]!r}: name each its own.")
    classes = {kind: each.definition(kind) for each in sets for kind in each.kinds}
    kinds: dict[tuple[str, int], dict[str, None]] = defaultdict(dict)
    instances: dict[tuple[str, int], list[tuple[int, Instance]]] = defaultdict(list)
    solid = {name for s in sets for name, _, each in s if isinstance(each.pixels, VoxelSet)}
    for name, each in product(state.images, sets):
        for plane, own in each.by_image.get(name, {}).items():
            first = volume_of(state.image(name), plane)[0] if name in solid else plane
            kinds[name, first] |= dict.fromkeys(each.kinds)
            instances[name, first] += [(plane, instance) for instance in own]

    def rows_of(place: tuple[str, int]) -> tuple[list[Row], list[Row]]:
        name, own = place[0], instances[place]
        image, numbers = state.image(name), [each.number for _, each in own]
        found = [_detection(classes[str(each.kind)], each, image, plane) for plane, each in own]
        rows = measure(found, list(kinds[place]), numbers=numbers, region=state.regions.get(name))
        counts = Counter(each.kind for each in found)
        keys = count_keys(state, *place, solid=name in solid)
        return (
            [
                object_keys(state, n, d) | row
                for n, d, row in zip(numbers, found, rows, strict=True)
            ],
            [keys | {"class": kind, "count": counts[kind]} for kind in kinds[place]],
        )

    parts = parallel_map(rows_of, list(instances), progress, "Measuring objects")
    objects, counts = ([row for part in parts for row in part[at]] for at in (0, 1))
    measured = columns(list(classes.values()), (state.image(n) for n, _ in kinds), labels=False)
    judged = [c for c in measured if c in ("score", "taught") or c.endswith(":membership")]
    return {
        OBJECTS: pd.DataFrame(objects, columns=[*KEY_COLUMNS, *measured]).drop(columns=judged),
        COUNTS: pd.DataFrame(counts, columns=[*COUNT_KEYS, "class", "count"]),
        GROUP_COUNTS: pd.DataFrame(group_counts(counts), columns=GROUP_COLUMNS),
    }


def _detection(definition: ObjectClass, instance: Instance, image: Image, plane: int) -> Detection:
    match = Match(_areas(definition, instance), math.nan, {})
    if isinstance(match.pixels, VoxelSet):
        plane = volume_of(image, plane)[match.pixels.widest]
    return Detection.placed(match, definition, image, plane)


def _areas(definition: ObjectClass, instance: Instance) -> dict[str, Any]:
    """Divide an object among the perceptual areas of its class."""
    if len(definition.areas) == 1:
        return {definition.areas[0]: instance.pixels}
    other, *more = (area for area in definition.areas if area != NUCLEUS)
    if more or not instance.nucleus:
        raise InputError(
            f"A {definition.name!r} is made of {', '.join(definition.areas)}, which this file "
            "does not outline: import its objects into a class of one part."
        )
    areas = {other: _cytoplasm(instance), NUCLEUS: instance.nucleus}
    return {name: pixels for name, pixels in areas.items() if pixels}


def _cytoplasm(cell: Instance) -> Any:
    rest = cell.pixels.without(cell.nucleus) if cell.nucleus else [cell.pixels]
    return union(rest) if rest else None
