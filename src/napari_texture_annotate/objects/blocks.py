"""The objects of a mask that is too large to hold, a block at a time and without seams.

Each block is cut into objects with a margin around it, and keeps what lies in its core. Pieces
that two blocks both see at their shared face are then joined, so an object may be of any length.
"""

from __future__ import annotations

import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet

from ..errors import InputError
from ..features.grid import Box, Grid, grown, length, relative
from ..parallel import Progress, parallel_map, stream
from .growing import overlap
from .necks import distances, holes, separated
from .pixels import frame, union
from .voxels import VoxelSet

CORE, UNCUT = 192, 256
"""The longest side of a block, and the longest axis that is left whole."""
FIRST_MARGIN, MAX_WINDOW = 32, 2**25
"""The margin doubles until it is as wide as the objects that it cuts off are thick, or until its
window would have over so many voxels."""
MAX_BOX = 2**29
_SHEET, _SHEET_MARGIN = 1024, 256


class PackedMask:
    """A volume's mask, which is computed once and kept compressed."""

    def __init__(
        self, box: Box, compute: Callable[[int, Box], NDArray[np.bool_]], progress: Progress
    ) -> None:
        """`compute` is given a z, and a window of rows and columns that lies in `box`."""
        self.box, self.shape = box, tuple(map(length, box))
        self._grid = Grid(self.shape, (1, 1, 1), (1, 1, 1), (1, _SHEET, _SHEET))

        def pack(position: tuple[int, ...]) -> bytes:
            core = zip(self._grid.core(position), box, strict=True)
            planes, *window = (slice(a.start + b.start, a.stop + b.start) for a, b in core)
            return zlib.compress(
                np.packbits(compute(planes.start, tuple(window)), axis=1).tobytes(), 1
            )

        # Along Z first, since neighbouring planes may share their work.
        positions = sorted(self._grid.tile_positions(self._grid.whole), key=lambda at: at[::-1])
        packed = parallel_map(pack, positions, progress, "Reading the label")
        self._sheets = dict(zip(positions, packed, strict=True))

    def read(self, window: Box) -> NDArray[np.bool_]:
        """Return a window, which counts from the corner of `box`."""
        mask = np.empty([length(axis) for axis in window], bool)
        for position in self._grid.tile_positions(window):
            sheet = self._grid.core(position)
            shared = overlap(sheet, window)
            _, rows, columns = relative(shared, sheet)
            packed = np.frombuffer(zlib.decompress(self._sheets[position]), np.uint8)
            bits = np.unpackbits(packed.reshape(length(sheet[1]), -1)[rows], axis=1)
            mask[relative(shared, window)] = bits[:, columns]
        return mask

    def enclosed(self, progress: Progress) -> PackedMask:
        """Return the `holes` of this mask, which counts from the same corner."""

        def compute(z: int, window: Box) -> NDArray[np.bool_]:
            core = relative((slice(z, z + 1), *window), self.box)
            around = core[0], *grown(core[1:], _SHEET_MARGIN, self.shape[1:])
            return holes(self.read(around))[relative(core, around)][0]

        return PackedMask(self.box, compute, progress)


class _Block(NamedTuple):
    pieces: dict[int, VoxelSet]
    """By number: what each object has of the core."""
    faces: dict[tuple[int, int], NDArray]
    """By axis and place: the numbers in the two layers that meet there."""


def solids_of(mask: PackedMask, spacing: Sequence[float], progress: Progress) -> list[VoxelSet]:
    """Return the objects of a mask, as `separated` gives them. `spacing` is (z, y, x) in pixels."""
    sides = tuple(
        size if size <= UNCUT else math.ceil(size / math.ceil(size / CORE)) for size in mask.shape
    )
    grid = Grid(mask.shape, tuple(spacing), (1, 1, 1), sides)
    positions = list(grid.tile_positions(grid.whole))
    same = DisjointSet()
    pieces: dict[tuple[int, int], VoxelSet] = {}
    waiting: dict[tuple[int, ...], tuple[int, NDArray]] = {}
    enclosed = mask.enclosed(progress)
    blocks = stream(lambda position: _block(mask, enclosed, grid, grid.core(position)), positions)
    for index, (position, block) in enumerate(zip(positions, blocks, strict=True)):
        pieces |= {(index, number): piece for number, piece in block.pieces.items()}
        for (axis, at), face in block.faces.items():
            key = axis, *position[:axis], at, *position[axis + 1 :]
            if key not in waiting:
                waiting[key] = index, face
                continue
            other, theirs = waiting.pop(key)
            for one, two in _agreeing(face, theirs):
                same.add((index, one))
                same.add((other, two))
                same.merge((index, one), (other, two))
        progress("Finding objects", index + 1, len(positions))
    objects = defaultdict(list)
    for key in list(pieces):
        same.add(key)
        objects[same[key]].append(pieces.pop(key))
    return [_joined(objects.pop(key)) for key in list(objects)]


def _block(mask: PackedMask, enclosed: PackedMask, grid: Grid, core: Box) -> _Block:
    near, margin = grown(core, 1, grid.shape), FIRST_MARGIN
    if not (mask.read(near).any() or enclosed.read(near).any()):
        return _Block({}, _faces(np.zeros([length(a) for a in near], np.uint8), core, near))
    while True:
        window, wider = _window(grid, core, margin), _window(grid, core, 2 * margin)
        seen, hollow = mask.read(window), enclosed.read(window)
        clumps = ndimage.label(seen | hollow, np.ones((3, 3, 3)))[0]
        boxes, inner = ndimage.find_objects(clumps), relative(near, window)
        present = {
            number: grown(box, 2, seen.shape)
            for number, box in enumerate(boxes, 1)
            if (clumps[overlap(box, inner)] == number).any()
        }
        cut_off = (
            2 * distances(clumps[box] == number, grid.spacing).max()
            for number, box in present.items()
            if _is_cut_off(box, window, grid.shape)
        )
        if math.prod(map(length, wider)) > MAX_WINDOW or not any(n > margin for n in cut_off):
            break
        margin *= 2
    numbers, count = np.zeros([length(axis) for axis in near], np.int32), 0
    for number, box in present.items():
        clump = clumps[box] == number
        own = separated(seen[box] & clump, grid.spacing, hollow[box] & clump)
        shared = overlap(box, inner)
        part = own[relative(shared, box)]
        np.copyto(numbers[relative(shared, inner)], part + count, where=part > 0)
        count += int(own.max())
    own, pieces = numbers[relative(core, near)], {}
    for number, box in enumerate(ndimage.find_objects(own), 1):
        if box:
            corner = (sum(axis.start for axis in a) for a in zip(box, core, mask.box, strict=True))
            pieces[number] = VoxelSet(own[box] == number, tuple(corner))
    return _Block(pieces, _faces(numbers, core, near))


def _window(grid: Grid, core: Box, margin: int) -> Box:
    reaches = (math.ceil(margin / max(side, 1)) for side in grid.spacing)
    sides = zip(core, reaches, grid.shape, strict=True)
    return tuple(grown((axis,), reach, (size,))[0] for axis, reach, size in sides)


def _is_cut_off(box: Box, window: Box, shape: tuple[int, ...]) -> bool:
    return any(
        (own.start == 0 < outer.start) or (own.stop == length(outer) and outer.stop < size)
        for own, outer, size in zip(box, window, shape, strict=True)
    )


def _faces(numbers: NDArray, core: Box, near: Box) -> dict[tuple[int, int], NDArray]:
    ends = ("start", (0, 1)), ("stop", (-2, -1))
    return {
        (axis, getattr(core[axis], end)): numbers.take(layers, axis)
        for axis, (end, layers) in product(range(3), ends)
        if getattr(core[axis], end) != getattr(near[axis], end)
    }


def _agreeing(one: NDArray, other: NDArray) -> list[list[int]]:
    """Return the pairs of numbers that share most of the smaller one's voxels in a face."""
    both = (one > 0) & (other > 0)
    pairs, shared = np.unique([one[both], other[both]], axis=1, return_counts=True)
    sizes = (np.bincount(f.ravel())[n] for f, n in zip((one, other), pairs, strict=True))
    return pairs[:, 2 * shared > np.minimum(*sizes)].T.tolist()


def _joined(pieces: list[VoxelSet]) -> VoxelSet:
    if math.prod(map(length, frame(pieces))) > MAX_BOX:
        raise InputError(
            f"An object's box has over {MAX_BOX:,} voxels, which is the limit. If the label is no "
            "background, set a region or raise `downsample`."
        )
    return union(pieces)
