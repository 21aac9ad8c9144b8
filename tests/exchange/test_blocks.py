"""Large images go block by block: once each, on any worker, and on from where a kill left off."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from yards import BRICK, teach, yard

from napari_texture_annotate import Project, exchange
from napari_texture_annotate.exchange import Outputs, apply_model, blocks, raster
from napari_texture_annotate.exchange.blocks import Blocks
from napari_texture_annotate.exchange.ledger import content_digest

ZARR = Outputs(("ome-zarr",), confidence=True)


def digests(folder):
    return {path.name: content_digest(path) for path in folder.glob("[!.]*")}


def kept(folder):
    return sorted(folder.glob(".texture-annotate/blocks/*/*.npz"))


@pytest.fixture
def stack(tmp_path):
    planes = np.stack([yard(seed) for seed in range(blocks.RUN + 12)])
    metadata = {"axes": "ZYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    tifffile.imwrite(path := tmp_path / "stack.ome.tif", planes, ome=True, metadata=metadata)
    return path


@pytest.fixture
def labelled(monkeypatch):
    """Small tiles, kept on disk, and a count of how often each is labelled."""
    counts, label = Counter(), Blocks._label
    monkeypatch.setattr(raster, "TILE", 48)
    monkeypatch.setattr(blocks, "MOST_IN_MEMORY", 0)
    monkeypatch.setattr(Blocks, "_label", lambda self, at: counts.update([at]) or label(self, at))
    return counts


def test_every_file_and_table_comes_of_one_pass(project, labelled, out):
    region = np.ones((128, 192), bool)
    region[100:, 50:] = False
    project.set_region("image", region)
    result = project.propagate()

    exchange.export(result, out, Outputs(("ome-tiff", "png"), scores=True), report=True)

    assert list(labelled.values()) == [1] * 12
    written = tifffile.imread(out / "image.labels.ome.tif")
    np.testing.assert_array_equal(written, result.labels("image"))
    scores = tifffile.imread(out / "image.scores-Gefäß _b_x__b_.ome.tif")
    np.testing.assert_array_equal(scores, result.scores("image", BRICK))
    for name, table in ("areas", exchange.area_table), ("doubts", exchange.doubt_table):
        expected = table(result).select_dtypes("number")
        found = pd.read_csv(out / f"{name}.csv")[expected.columns]
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert not kept(out)


def test_any_window_of_the_blocks_is_that_of_the_result(project, labelled, tmp_path):
    result = project.propagate()
    confidence = result.confidence("image")
    staged = Blocks(result, "image", {"confidence": confidence}, tmp_path).array("confidence")
    for window in np.s_[5:120:7, 47:49], np.s_[::50, ::3], np.s_[127, 96]:
        np.testing.assert_array_equal(staged[window], confidence[window])


@pytest.mark.parametrize("axes", ["TZYX", "ZTYX"])
def test_a_tiles_planes_go_in_order_and_each_once(model, labelled, axes, monkeypatch):
    lengths = {"T": 2, "Z": blocks.RUN + 2, "Y": 50, "X": 40}
    result = model.apply(np.zeros([lengths[axis] for axis in axes], np.uint8), axes=axes)
    image = result.state.image("image")

    whole_planes = blocks.split(result, "image", 8)
    monkeypatch.setattr(blocks, "TILES_AT_ONCE", 0)
    split = blocks.split(result, "image", 8)

    assert [len(block) for block in whole_planes] == [2 * blocks.RUN, 4] * 2
    assert all(block == sorted(block) for block in whole_planes)
    assert sorted(tile for block in split for tile in block) == raster.plane_tiles(image)
    for block in split:
        places = [raster.plane_position(image, tile.plane) for tile in block]
        assert len({(at["T"], tile.row) for at, tile in zip(places, block, strict=True)}) == 1
        assert (np.diff([at["Z"] for at in places]) == 1).all()


def test_a_slide_is_cut_into_squares_of_bounded_size(model):
    result = model.apply(np.broadcast_to(np.uint8(9), (16384, 16384)), axes="YX")
    for parts, side in (1, 8), (16, 4), (1000, 1):
        split = blocks.split(result, "image", parts)
        assert len(split) == (16 // side) ** 2
        assert all((np.ptp(block, axis=0) == (0, side - 1, side - 1)).all() for block in split)


@pytest.mark.parametrize("since", ["nothing", "damage", "another input"])
def test_an_interrupted_image_goes_on_from_its_blocks(
    model, inputs, labelled, out, since, monkeypatch
):
    def interrupt(*_):
        if len(kept(out)) >= 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        apply_model(model, [inputs / "a.tif"], out, progress=interrupt)
    done = kept(out)
    if since == "damage":
        done.pop().write_bytes(b"PK")
    elif since == "another input":
        (inputs / "b.tif").replace(inputs / "a.tif")
        done = []
    labelled.clear()
    monkeypatch.setattr(blocks, "MOST_IN_MEMORY", 2**30)  # As after a cluster's run.

    apply_model(model, [inputs / "a.tif"], out)

    assert len(labelled) == 12 - len(done)
    written = tifffile.imread(out / "a.labels.ome.tif")
    np.testing.assert_array_equal(written, model.labels(inputs / "a.tif"))
    assert not kept(out)


def test_a_cluster_shares_a_volume_and_a_slide_and_resumes(cluster, stack, tmp_path, out):
    project = Project()
    result = teach(project, project.add_image(stack).name, plane=20).propagate()
    assert result.labelling.plane(stack.name).volumetric
    model = result.model
    tifffile.imwrite(slide := tmp_path / "slide.tif", np.tile(yard(), (4, 11)))
    address, inputs = cluster.scheduler_address, [stack, slide]

    def interrupt(activity, done, total):
        if activity.startswith("Labelling blocks") and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        apply_model(model, inputs, out, ZARR, scheduler=address, progress=interrupt)
    early = {path: path.stat().st_mtime_ns for path in kept(out)}
    assert early
    assert not list(out.glob("*.zarr"))
    seen, blocks_run = {}, set()

    def watch(activity, done, total):
        if activity.startswith("Labelling blocks"):
            seen.update({path: path.stat().st_mtime_ns for path in early})
            blocks_run.add(activity.rpartition(" of ")[2])

    outcome = apply_model(model, inputs, out, ZARR, scheduler=address, progress=watch)

    assert (len(outcome.written), outcome.failed, seen, kept(out)) == (2, {}, early, [])
    assert "4" in blocks_run  # Two for each worker.
    apply_model(model, inputs, tmp_path / "threads", ZARR)
    assert digests(out) == digests(tmp_path / "threads")
    store = zarr.open(out / "stack.labels.ome.zarr")
    np.testing.assert_array_equal(store["labels/labels/0"][30:34], model.labels(stack)[30:34])
    [scale] = store.attrs["ome"]["multiscales"][0]["datasets"][0]["coordinateTransformations"]
    assert scale["scale"] == [2, 0.5, 0.5]
