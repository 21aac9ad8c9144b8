"""The files that can be made of one image's result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..atomic import draft_folder, move_over
from ..errors import InputError, unknown
from ..images import PlaneArray
from ..parallel import Progress, silent
from ..project.overlaps import settle
from .blocks import LABELS, Blocks
from .filenames import distinct_names
from .legend import result_legend
from .measuring import table_rows
from .objects import object_labels, part_labels, part_legend
from .raster import Raster
from .sound import intervals, write_audacity
from .tables import OBJECTS, Row

if TYPE_CHECKING:
    from ..project.result import Result
    from ..project.state import State

FORMATS = {"ome-tiff": ".ome.tif", "ome-zarr": ".ome.zarr", "png": ".png", "geojson": ".geojson"}
"""Each format's file ending."""
_EXTRAS = ("masks", "confidence", "examples", "scores")
_BY_SUFFIX = {Path(f"a{end}").suffix: name for name, end in FORMATS.items()} | {".tiff": "ome-tiff"}


def _writer(path: Path) -> Callable[[Path, Raster, Progress], None]:
    if path.suffix.lower() not in _BY_SUFFIX:
        raise unknown("kind of label file", path.suffix, FORMATS.values())
    # Each writer's libraries load only if it is used.
    name = _BY_SUFFIX[path.suffix.lower()].replace("-", "_")
    return getattr(import_module(f".{name}", __package__), f"write_{name}")


def write_raster(path: str | PathLike, raster: Raster, progress: Progress = silent) -> list[Path]:
    """Write in the format that the path ends in, and return the paths: a stack's PNGs are many.

    What is at the path is replaced, once the new file is whole.
    """
    path = Path(path)
    write = _writer(path)
    if path.is_dir() and not (path / "zarr.json").exists():
        raise InputError(f"{path} is a folder of other files: choose another name.")
    if raster.image.path and path.resolve() == raster.image.path.resolve():
        raise InputError(f"{path} is the image itself: choose another name.")
    with draft_folder(path) as scratch:
        write(scratch / path.name, raster, progress)
        written = sorted(scratch.iterdir())
        return [move_over(file, path.parent / file.name) for file in written]


def label_raster(result: Result, name: str) -> Raster:
    """The strongest label of each pixel of an image, and 0 for none or the background."""
    state = result.state
    return Raster(result.labels(name), state.image(name), tuple(result_legend(state, name)))


def mask_raster(result: Result, name: str, label: str) -> Raster:
    """One label's value on all its own pixels, overlaps included."""
    image, entry = result.state.image(name), result.state.label(label)
    mask, value = result.mask(name, label), np.uint16(entry.value)
    values = PlaneArray(image, np.uint16, lambda plane, *window: mask.plane(plane, window) * value)
    return Raster(values, image, (entry,))


def confidence_raster(result: Result, name: str) -> Raster:
    """The chance that each pixel's label is right."""
    return Raster(result.confidence(name), result.state.image(name))


def score_raster(result: Result, name: str, label: str) -> Raster:
    """One label's probability at each pixel."""
    return Raster(result.scores(name, label), result.state.image(name))


def part_raster(result: Result, name: str) -> Raster:
    """The part of an object that each pixel belongs to."""
    legend = tuple(part_legend(result.objects))
    return Raster(part_labels(result.objects, name), result.state.image(name), legend)


def example_raster(state: State, name: str, *, negative: bool = False) -> Raster:
    """The pixels that the user marked, less what later examples hide."""
    image = state.image(name)
    own = settle(tuple(each for each in state.examples if each.image == name), state.labels)
    examples = [each for each in own.on_top if each.negative == negative]

    def paint(plane: int, rows: slice, columns: slice) -> NDArray:
        ys, xs = (np.arange(axis.start, axis.stop, axis.step) for axis in (rows, columns))
        canvas = np.zeros((len(ys), len(xs)), np.uint16)
        for example in examples:
            if example.plane == plane and example.pixels.meets((rows, columns)):
                part, mask = example.pixels.locate(ys, xs)
                canvas[part][mask] = example.value
        return canvas

    return Raster(PlaneArray(image, np.uint16, paint), image, tuple(state.labels.values()))


@dataclass(frozen=True)
class Outputs:
    """Which files to make of each image, besides its labels in each of the `formats`."""

    formats: tuple[str, ...] = ("ome-tiff",)
    masks: bool = False
    """One file a label."""
    confidence: bool = False
    examples: bool = False
    """The user's own marks, for the images that have some."""
    scores: bool = False
    """Each label's probability, one file a label."""

    def __post_init__(self) -> None:
        if not self.formats:
            raise InputError("Choose at least one format.")
        for name in self.formats:
            if name not in FORMATS:
                raise unknown("format", name, FORMATS)

    @property
    def kinds(self) -> frozenset[str]:
        """Such as "masks png": one entry for each kind of file."""
        extras = [kind for kind in _EXTRAS if getattr(self, kind)]
        return frozenset(f"{kind} {name}" for kind in ("labels", *extras) for name in self.formats)

    def blocks(self, result: Result, name: str, folder: Path, *, shared: bool = False) -> Blocks:
        """Return all that these outputs need of the classifier, to be computed in one pass."""
        if "png" in self.formats:
            from .png import check_size

            check_size(result.state.image(name))  # Before hours of work, not after.
        extras = {kind: raster.values for kind, raster in self._extras(result, name)}
        return Blocks(result, name, extras, folder, shared=shared)

    def write(self, blocks: Blocks, folder: Path, progress: Progress) -> dict[str, list[Row]]:
        """Fill an empty folder with files such as "labels.ome.tif", and return `table_rows`."""
        result, name = blocks.result, blocks.image.name
        if result.state.labels:
            blocks.fill(progress)
        if result.state.image(name).sound:
            write_audacity(folder / "labels.txt", intervals(result, name, progress))
        for kind, raster in self._rasters(blocks):
            # PNG and GeoJSON need a legend, which probabilities and numbered objects lack.
            formats = [f for f in self.formats if raster.legend or f.startswith("ome")]
            for each in dict.fromkeys(formats or ["ome-tiff"]):
                if (kind, each) != ("parts", "geojson"):  # Tracing would join parts that touch.
                    path = folder / (kind + FORMATS[each])
                    _writer(path)(path, raster, progress)
        tables = table_rows(result, name, progress, blocks=blocks)
        if "geojson" in self.formats and OBJECTS in tables:
            from .detections import write_objects, write_parts

            write_objects(folder / "objects.geojson", result.objects, name, tables[OBJECTS])
            write_parts(folder / "parts.geojson", result.objects, name, tables[OBJECTS])
        return tables

    def _extras(self, result: Result, name: str) -> Iterator[tuple[str, Raster]]:
        labels = result.state.labels
        for label, safe in zip(labels.values(), distinct_names(labels), strict=True):
            if self.masks and not label.background:
                yield f"mask-{safe}", mask_raster(result, name, label.name)
            if self.scores:
                yield f"scores-{safe}", score_raster(result, name, label.name)
        if self.confidence and labels:
            yield "confidence", confidence_raster(result, name)

    def _rasters(self, blocks: Blocks) -> Iterator[tuple[str, Raster]]:
        result, state, name = blocks.result, blocks.result.state, blocks.image.name
        if (finder := result.objects).kinds:
            yield "objects", Raster(object_labels(finder, name), state.image(name))
            yield "parts", part_raster(result, name)
        if not state.labels:
            return
        for kind, raster in (LABELS, label_raster(result, name)), *self._extras(result, name):
            yield kind, replace(raster, values=blocks.array(kind))
        if self.examples:
            for negative in {each.negative for each in state.examples if each.image == name}:
                kind = "negatives" if negative else "examples"
                yield kind, example_raster(state, name, negative=negative)
