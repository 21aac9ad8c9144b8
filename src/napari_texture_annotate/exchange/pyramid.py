"""Streaming the levels of a pyramid, while computing each pixel only once."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import zarr

from ..parallel import Progress
from .raster import TILE, Raster, RasterTile, tile_windows


def pyramid_levels(
    raster: Raster, folder: Path, progress: Progress
) -> Iterator[Iterator[RasterTile]]:
    """Give the tiles of each level in turn. Each level must be used up before the next.

    As a level passes by, the next one collects, compressed, in a temporary place in `folder`.
    """
    tiles = raster.tiles(progress)
    with TemporaryDirectory(dir=folder, prefix=".levels-") as scratch:
        for level, size in enumerate(raster.level_sizes[1:]):
            halved = zarr.create_array(
                Path(scratch, str(level)),
                shape=(raster.image.planes, *size),
                chunks=(1, TILE // 2, TILE // 2),
                dtype=raster.dtype,
            )
            yield _halving(tiles, halved)
            tiles = _stored(halved)
        yield tiles


def _halving(tiles: Iterator[RasterTile], halved: zarr.Array) -> Iterator[RasterTile]:
    for tile in tiles:
        rows, columns = (slice(axis.start // 2, -(-axis.stop // 2)) for axis in tile.window)
        halved[tile.plane, rows, columns] = tile.values[::2, ::2]
        yield tile


def _stored(level: zarr.Array) -> Iterator[RasterTile]:
    planes, height, width = level.shape
    for plane, window in product(range(planes), tile_windows(height, width)):
        yield RasterTile(plane, window, level[plane, *window])  # type: ignore[arg-type]
