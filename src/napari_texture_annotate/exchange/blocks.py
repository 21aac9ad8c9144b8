"""Labelling an image once, block by block, for all the files and tables that are made of it.

Files want their pixels plane by plane and one file after the other, which would compute the
features of a large image again for each. So each tile is labelled once, in the order that suits
the features, and is put by. In a folder, that is also how a cluster's workers share an image, and
how a killed run goes on.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, product
from pathlib import Path
from typing import TYPE_CHECKING

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from ..atomic import atomic
from ..features.store import TILES_AT_ONCE
from ..features.windows import runs_of
from ..images import PlaneArray
from ..images.identity import digest
from ..parallel import Progress, silent, stream
from . import raster
from .doubts import Doubt, doubt_of, judged_tiles
from .raster import PlaneTile, plane_position, plane_tiles

if TYPE_CHECKING:
    from ..project.result import Result

LABELS = "labels"
MOST_IN_MEMORY = 64 << 20
"""In bytes. The tiles of a larger image are put by in a folder."""
RUN = 32
"""This many planes of a stack share the work on their features."""
SQUARE, WIDEST_SQUARE = 4, 16
"""Neighbouring tiles share work too, so they go in squares: of working tiles, and of an image's."""
LARGEST_BLOCK = 64 << 20
"""In working pixels."""
_COUNTS, _DOUBT = "counts", "doubt"


def split(result: Result, name: str, parts: int = 1) -> list[list[PlaneTile]]:
    """Halve an image until it has so many `parts`, if it can, and until none is too large.

    The work along each cut is done twice, so frames are parted first, then runs of planes, and
    last the longer side. The tiles of a block come in the order in which to label them.
    """
    image = result.state.image(name)
    zoom, tiles = result.working_scale.zoom(image), plane_tiles(image)
    positions = (plane_position(image, plane) for plane in range(image.planes))
    runs = [(at.get("T", 0), at.get("Z", 0) // RUN) for at in positions]
    places = np.array([(*runs[tile.plane], tile.row, tile.column) for tile in tiles])
    if "Z" in image.axes and len(result.labelling.plane(name).tiles()) <= TILES_AT_ONCE:
        places[:, 2:] = 0  # The features of so few tiles are kept together, so planes stay whole.
    most = LARGEST_BLOCK * len(tiles) / math.prod((*image.shape, *zoom))

    def halved(own: NDArray, parts: int) -> list[NDArray]:
        low, spans = places[own].min(axis=0), np.ptp(places[own], axis=0)
        if not spans.any() or (parts <= 1 and len(own) <= most):
            return [own]
        axis = 0 if spans[0] else 1 if spans[1] else 2 + spans[2:].argmax()
        first = places[own, axis] <= low[axis] + spans[axis] // 2
        return [part for half in (first, ~first) for part in halved(own[half], -(-parts // 2))]

    def in_squares(own: NDArray) -> list[PlaneTile]:
        side = min(math.ceil(SQUARE / min(zoom)), WIDEST_SQUARE)
        frame, run, row, column = (places[own] - places[own].min(axis=0)).T
        return [
            tiles[at]
            for at in own[np.lexsort((column, row, column // side, row // side, run, frame))]
        ]

    return [in_squares(own) for own in halved(np.arange(len(tiles)), parts)]


class Blocks:
    """An image's labels, and some `extras` such as its confidence, each computed once.

    Tiles are kept in memory, or in the `folder` if the image is large or `shared`, or if an
    earlier run has left some there.
    """

    def __init__(
        self,
        result: Result,
        name: str,
        extras: Mapping[str, PlaneArray],
        folder: Path,
        *,
        shared: bool = False,
    ) -> None:
        self.result, self.image = result, result.state.image(name)
        self._arrays = {LABELS: result.labels(name, background=True), **extras}
        self._kinds = digest(*self._arrays)[:8]  # A run with other extras takes no tile for done.
        self._values = [label.value for label in result.state.labels.values()]
        self._judged = set(judged_tiles(self.image)) if result.labelling.classifier else set()
        size = sum(array.size * array.dtype.itemsize for array in self._arrays.values())
        self._folder = folder if shared or size > MOST_IN_MEMORY or folder.is_dir() else None
        self._held: dict[PlaneTile, dict[str, NDArray]] = {}

    def fill(self, progress: Progress = silent, block: Sequence[PlaneTile] | None = None) -> None:
        """Label the tiles that are not there yet, of one block or of the whole image."""
        tiles = block or list(chain(*split(self.result, self.image.name)))
        missing = [tile for tile in tiles if not self._has(tile)]
        # A lone tile is done here, which leaves the cores to its own inner work.
        labelled = (stream if missing[1:] else map)(self._label, missing)
        for done, (tile, found) in enumerate(zip(missing, labelled, strict=True), 1):
            self._keep(tile, found)  # On this thread, so that nothing is written after a cancel.
            progress(f"Labelling {self.image.name}", len(tiles) - len(missing) + done, len(tiles))

    def array(self, kind: str) -> PlaneArray:
        """Return one of the `extras`, or the `LABELS` with 0 for the background."""
        dtype = self._arrays[kind].dtype

        def window(plane: int, rows: slice, columns: slice) -> NDArray:
            ys, xs = (np.arange(axis.start, axis.stop, axis.step) for axis in (rows, columns))
            out, side = np.empty((len(ys), len(xs)), dtype), raster.TILE
            for (row, down), (column, across) in product(runs_of(ys, side), runs_of(xs, side)):
                values = self._read(PlaneTile(plane, row, column), kind)
                inside = _within(ys[down], rows.step), _within(xs[across], columns.step)
                out[down, across] = values[inside]
            return out

        return PlaneArray(self.image, dtype, window)

    def areas(self) -> dict[int, Counter[int]]:
        """Return `Result.areas` for each plane."""
        areas: dict[int, Counter[int]] = defaultdict(Counter)
        for tile in plane_tiles(self.image):
            counts = self._read(tile, _COUNTS).tolist()
            areas[tile.plane].update(dict(zip([0, *self._values], counts, strict=True)))
        return areas

    def doubts(self) -> dict[PlaneTile, Doubt]:
        return {tile: Doubt(*self._read(tile, _DOUBT).tolist()) for tile in self._judged}

    def _label(self, tile: PlaneTile) -> dict[str, NDArray]:
        name, window = self.image.name, tile.window(self.image)
        found = {kind: array.plane(tile.plane, window) for kind, array in self._arrays.items()}
        counts = [np.count_nonzero(found[LABELS] == value) for value in self._values]
        valid = np.count_nonzero(self.result.valid(name).plane(tile.plane, window))
        found[_COUNTS] = np.array([valid - sum(counts), *counts], np.int64)
        for value in self.result.state.background:
            found[LABELS] = found[LABELS] * (found[LABELS] != value)
        if tile in self._judged:
            found[_DOUBT] = np.array(doubt_of(self.result, name, tile), float)
        return dict(_compressed(found)) if self._folder else found

    def _keep(self, tile: PlaneTile, found: dict[str, NDArray]) -> None:
        if not self._folder:
            self._held[tile] = found
            return
        self._path(tile).unlink(missing_ok=True)
        with atomic(self._path(tile), durable=False) as file:
            np.savez(file, allow_pickle=False, **found)

    def _has(self, tile: PlaneTile) -> bool:
        return self._path(tile).is_file() if self._folder else tile in self._held

    def _read(self, tile: PlaneTile, kind: str) -> NDArray:
        if self._has(tile):
            with suppress(Exception):  # A power cut may have damaged it, which can trip any parser.
                return self._load(tile, kind)
        self._keep(tile, self._label(tile))
        return self._load(tile, kind)

    def _load(self, tile: PlaneTile, kind: str) -> NDArray:
        if not self._folder:
            return self._held[tile][kind]
        out = self._empty(tile, kind)
        with self._path(tile).open("rb") as file, np.load(file) as stored:
            if len(imagecodecs.zstd_decode(stored[kind], out=out.data.cast("B"))) < out.nbytes:
                raise EOFError(self._path(tile))
        return out

    def _empty(self, tile: PlaneTile, kind: str) -> NDArray:
        if kind in self._arrays:
            shape = [axis.stop - axis.start for axis in tile.window(self.image)]
            return np.empty(shape, self._arrays[kind].dtype)
        return np.empty(len(self._values) + 1, np.int64) if kind == _COUNTS else np.empty(3)

    def _path(self, tile: PlaneTile) -> Path:
        assert self._folder
        return self._folder / "{}-{}-{}-{}.npz".format(self._kinds, *tile)


def _compressed(arrays: Mapping[str, NDArray]) -> Iterator[tuple[str, NDArray]]:
    for kind, array in arrays.items():
        yield kind, np.frombuffer(imagecodecs.zstd_encode(array.tobytes(), level=1), np.uint8)


def _within(coordinates: Sequence[int] | NDArray, step: int) -> slice:
    """Return evenly spaced coordinates of one tile as a slice of it."""
    return slice(coordinates[0] % raster.TILE, coordinates[-1] % raster.TILE + 1, step)
