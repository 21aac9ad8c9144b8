"""Scoring found objects against true ones: F1, and the error of the count."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..errors import InputError
from ..features.depth import volume_of
from ..images import Image
from ..objects.pixels import Extent, mostly_in
from ..objects.sifting import Nearby, on_border
from ..objects.voxels import VoxelSet
from ..parallel import Progress, parallel_map, silent
from ..project.finding import ObjectFinder
from .reading.instances import Instance, Instances, Sources, instance_sources, read_instances
from .scores import Scorecard
from .tables import Row

ALL = "(all)"
_COUNTS = ["true", "found", "matched"]


@dataclass(frozen=True, eq=False)
class ObjectScores(Scorecard):
    """A found object matches a true one if their intersection over union is above a half."""

    counts: pd.DataFrame
    """The `true`, `found` and `matched` objects of each `class` in each `image`."""

    @property
    def by_image(self) -> pd.DataFrame:
        """`counts` with precision, recall, F1 and the count's signed error, as a share of truth."""
        table = self.counts
        error = (table["found"] - table["true"]) / table["true"].where(table["true"] > 0)
        return _rated(table).assign(count_error=error)

    @property
    def by_class(self) -> pd.DataFrame:
        """The same, pooled over the images. `count_error` is the mean size of theirs."""
        table = self.by_image
        errors = table["count_error"].abs().groupby(table["class"], sort=False).mean()
        return _rated(table.groupby("class", sort=False)[_COUNTS].sum()).assign(count_error=errors)

    @property
    def f1(self) -> float:
        """Over all scored objects."""
        return float(_rated(self.counts[_COUNTS].sum().to_frame().T)["f1"].iloc[0])

    @property
    def count_error(self) -> float:
        """The mean size of the count's relative error, over the images that have objects."""
        return float(self.by_image["count_error"].abs().mean())

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {"image_scores.csv": self.by_image, "object_scores.csv": self.by_class.reset_index()}

    @property
    def headline(self) -> str:
        return f"F1 {self.f1:.3f} and a count error of {self.count_error:.1%}"


def score_objects(
    finder: ObjectFinder, truth: Sources, kind: str | None = None, progress: Progress = silent
) -> ObjectScores:
    """Compare the objects of one class, or of all, with instance masks or QuPath's shapes.

    If the truth gives every object one of the project's classes, each class is scored apart.
    """
    state = finder.state
    if kind is not None and (advice := state.objects.lacking(kind)):
        raise InputError(advice)
    if not finder.kinds:
        raise InputError("There are no objects to score yet: teach at least one.")
    sources, unmatched = instance_sources(state.images, truth)
    finder.learn_all(progress)
    solid = {
        n: all(finder.is_solid(n, k) for k in ([kind] if kind else finder.kinds)) for n in sources
    }
    true = {n: read_instances(state.image(n), each, solid=solid[n]) for n, each in sources.items()}
    named = {each.kind for planes in true.values() for own in planes.values() for each in own}
    if not named:
        raise InputError("The truth holds no objects.")
    apart = named <= set(finder.kinds)
    pools: dict[str, tuple[str, ...]] = {ALL: finder.kinds}
    if kind is not None or apart or len(finder.kinds) == 1:
        pools = {each: (each,) for each in ([kind] if kind else finder.kinds)}

    def count(name: str) -> list[Row]:
        rows = []
        for title, kinds in pools.items():
            row: Row = {"image": name, "class": title} | dict.fromkeys(_COUNTS, 0)
            for plane, instances, whole in _places(state.image(name), true[name], solid[name]):
                own = [each for each in instances if not apart or each.kind in kinds]
                wanted = _findable(finder, name, kinds, own)
                seen = (d for k in kinds for d in finder.detect(name, k, plane, whole_volume=whole))
                found = [each.extent if whole else each.pixels for each in seen]
                numbers = len(wanted), len(found), _matched(wanted, found)
                row |= {column: row[column] + n for column, n in zip(_COUNTS, numbers, strict=True)}
            rows.append(row)
        return rows

    parts = parallel_map(count, list(true), progress, "Scoring")
    marked = {each.image for each in state.examples} | {s.image for s in state.objects.specimens}
    return ObjectScores(
        pd.DataFrame([row for part in parts for row in part]),
        images=tuple(true),
        unmatched=tuple(map(str, unmatched)),
        taught=tuple(name for name in true if name in marked),
    )


def _places(
    image: Image, true: Instances, solid: bool
) -> Iterator[tuple[int, list[Instance], bool]]:
    """Yield each plane or volume that has truth, with that, and whether it is a volume.

    Truth that is only outlines on some planes is compared with the cross-sections there.
    """
    for plane, instances in true.items():
        stack = volume_of(image, plane)
        spans = any(isinstance(each.pixels, VoxelSet) for each in true.get(stack[0], ())[:1])
        empty = solid and not instances and all(true.get(each) == [] for each in stack)
        if not (spans or empty) or plane == stack[0]:
            yield plane, instances, spans or empty


def _findable(
    finder: ObjectFinder, name: str, kinds: Sequence[str], instances: Sequence[Instance]
) -> list[Any]:
    """Leave out the true objects that the user chose not to count, by region or border."""
    state, sets = finder.state, [each.pixels for each in instances]
    region = state.regions.get(name)
    sets = [each for each in sets if mostly_in(each, region)]
    lessons = state.objects
    if all(any(lessons.classes[k].exclude_border for k in (n, lessons.root(n))) for n in kinds):
        sets = [each for each in sets if not on_border(each, state.image(name), region)]
    return sets


def _matched(true: Sequence[Extent], found: Sequence[Extent]) -> int:
    nearby, taken = Nearby(true), set()
    for pixels in found:
        for index, shared in nearby.sharing(pixels).items():
            if index not in taken and 3 * shared > pixels.area + true[index].area:
                taken.add(index)
                break
    return len(taken)


def _rated(table: pd.DataFrame) -> pd.DataFrame:
    true, found, matched = (table[column] for column in _COUNTS)
    return table.assign(
        precision=matched / found, recall=matched / true, f1=2 * matched / (true + found)
    )
