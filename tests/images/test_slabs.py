"""Planes that are compressed together are decoded once, and side views are read as one box."""

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr

from napari_texture_annotate.images import open_image

VOLUME = np.random.default_rng(0).integers(256, size=(10, 20, 30), dtype=np.uint8)


def test_a_chunk_is_computed_once_for_all_its_planes():
    chunks = []
    lazy = da.from_array(VOLUME, (4, -1, -1))
    lazy = lazy.map_blocks(lambda part: chunks.append(len(part)) or part, meta=VOLUME[:0, :0, :0])
    image = open_image(lazy, axes="ZYX")
    planes = [image.read(plane, slice(None), slice(None)).values[0] for plane in range(10)]
    np.testing.assert_array_equal(planes, VOLUME)
    assert chunks == [4, 4, 2]


@pytest.mark.parametrize("name", ["a.zarr", "a.tif", "tiled.tif"])
@pytest.mark.parametrize("box", [np.s_[0:10:1, 7:8:1, 0:30:1], np.s_[1:9:3, 2:19:4, 29:30:1]])
def test_a_box_through_planes_equals_that_of_the_array(tmp_path, name, box):
    if name.endswith("zarr"):
        zarr.create_array(tmp_path / name, data=VOLUME, chunks=(4, 8, 8))
    else:
        tifffile.imwrite(tmp_path / name, VOLUME, tile=(16, 16) if "tiled" in name else None)
    np.testing.assert_array_equal(open_image(tmp_path / name).block(0, box)[0], VOLUME[box])
