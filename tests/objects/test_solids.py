"""Objects in three dimensions."""

from dataclasses import replace

import balls
import numpy as np
import pytest
from balls import BALLS, SHAPE, VOXEL, at, ball, numbered, overlaps, stained
from scipy import ndimage
from tampering import Stored

from napari_texture_annotate import InputError, Model, Project, exchange
from napari_texture_annotate.images.pixel_set import PixelSet
from napari_texture_annotate.objects import blocks
from napari_texture_annotate.objects.apprentice import CoreDetector, looks_along_z
from napari_texture_annotate.objects.detection import Match
from napari_texture_annotate.objects.lessons import PlaneTag
from napari_texture_annotate.objects.linking import drawn_over, linked
from napari_texture_annotate.objects.necks import distances, separated
from napari_texture_annotate.objects.pixels import intersection, shared_area, union
from napari_texture_annotate.objects.voxels import VoxelSet
from napari_texture_annotate.parallel import silent

TRUTH = numbered()
FIRST, SECOND, LOWER, UPPER, LARGE, SMALL, CUT = (
    tuple(np.divide(centre, VOXEL).round().astype(int).tolist()) for centre, _ in BALLS
)


@pytest.fixture(scope="module")
def painted():
    hollow, speck = ball(BALLS[4][0], 2.5), ball((36, 42, 30), 1)
    return balls.painted((TRUTH > 0) & ~hollow | speck).state


@pytest.fixture
def project(painted):
    return Project.of_state(painted)


def blank(truth=TRUTH, **options):
    project = Project()
    project.add_image(stained(truth > 0), "v", axes="ZYX", pixel_size=VOXEL)
    project.define_object("ball", **options)
    return project


def test_each_ball_is_one_object_without_holes_or_specks(project):
    found = project.detect("v", "ball")
    assert len(found) == len(BALLS)
    assert overlaps(found, TRUTH).min() > 0.93
    large = at(found, LARGE)
    assert np.array_equal(large.mask, TRUTH == 5)
    assert (large.plane, large.planes, large.box) == (20, range(16, 25), (14, 74, 43, 103))


def test_a_plane_shows_the_objects_that_cross_it(project):
    found = project.detect("v", "ball", 18)
    assert [each.plane for each in found] == [18, 18]
    large = at(found, LARGE)
    assert np.array_equal(large.pixels.within(np.s_[0:96, 0:128]), TRUTH[18] == 5)
    assert large.at(20).pixels.area == (TRUTH[20] == 5).sum()
    assert large.at(3) is None


def test_limits_count_voxels_and_the_first_plane_is_a_border(project):
    project.edit_object("ball", exclude_border=True, max_pixels=(TRUTH == 5).sum() - 1)
    found = project.detect("v", "ball")
    assert len(found) == 5
    assert not any(each.mask[CUT] or each.mask[LARGE] for each in found)


@pytest.mark.parametrize("downsample", [2, 1.5])
def test_a_coarser_working_scale_gives_the_same_balls(project, downsample):
    project.configure(downsample=downsample)
    found = project.detect("v", "ball")
    assert len(found) == len(BALLS)
    assert overlaps(found, TRUTH).min() > 0.8


def test_a_region_cuts_objects_and_is_their_border(project):
    project.set_region("v", np.broadcast_to(np.arange(128) >= 78, SHAPE[1:]))
    assert np.array_equal(
        at(project.detect("v", "ball"), (20, 28, 95)).mask[..., 78:], TRUTH[..., 78:] == 5
    )
    project.edit_object("ball", exclude_border=True)
    assert [each.mask[SMALL] for each in project.detect("v", "ball")] == [True]


def test_a_cell_goes_on_in_planes_that_miss_its_nucleus(tmp_path):
    nuclei = numbered([(centre, radius / 2) for centre, radius in BALLS]) > 0
    project = Project()
    pixels = stained((TRUTH > 0) / 2 + nuclei / 2)
    project.add_image(pixels, "v", axes="ZYX", pixel_size=VOXEL)
    project.define_object("cell", ["cytoplasm", "nucleus"])
    for number in 1, 4, 5:
        own = number == TRUTH
        project.add_object("v", "cell", {"cytoplasm": own & ~nuclei, "nucleus": own & nuclei})
    found = project.detect("v", "cell")
    assert np.array_equal(at(found, LARGE).parts["nucleus"], nuclei & (TRUTH == 5))
    project.propagate().save_model(tmp_path / "m.texmodel")
    applied = Model.load(tmp_path / "m.texmodel").apply(project.images["v"])
    for own in found, applied.detect("v", "cell"):
        assert overlaps(own, TRUTH).min() > 0.8
    lower = at(found, LOWER).parts["nucleus"]
    assert (lower & nuclei).sum() > 0.6 * max(lower.sum(), (nuclei & (TRUTH == 3)).sum())


def test_a_planar_class_counts_cross_sections(project):
    project.edit_object("ball", planar=True)
    found = project.detect("v", "ball", 20)
    assert [each.voxels for each in found] == [None]
    with pytest.raises(InputError, match="planar"):
        project.add_object("v", "ball", mask=TRUTH == 5)


@pytest.mark.parametrize("axes", ["TZYX", "ZTYX"])
def test_time_is_no_spatial_axis(axes, tmp_path):
    frames = np.stack([TRUTH > 0, TRUTH == 5], axis=axes.index("T"))
    project = Project()
    project.add_image(np.uint8(frames) * 99, "v", axes=axes, pixel_size=VOXEL)
    project.add_label("dye")
    project.finish("v", frames.astype(np.uint8))
    project.define_object("ball", label="dye")
    found = project.detect("v", "ball")
    assert len(found) == len(BALLS) + 1
    assert np.array_equal(np.sum([each.mask for each in found], axis=0), frames)
    project.reject(at(found, (1, *LARGE) if axes == "TZYX" else (LARGE[0], 1, *LARGE[1:])))
    project.save(tmp_path / "p.texproj")
    assert len(Project.open(tmp_path / "p.texproj").detect("v", "ball")) == len(BALLS)
    with pytest.raises(InputError, match="time points"):
        project.add_object("v", "ball", mask=frames)


def test_frames_and_unrelated_pages_are_never_joined():
    mask = np.broadcast_to(ball((0, 10, 10), 5, (1, 40, 40)), (3, 40, 40))
    for axes in "TYX", "ZYX":
        project = Project()
        project.add_image(np.random.default_rng(0).random(mask.shape), "v", axes=axes)
        project.add_label("dye")
        project.finish("v", mask.astype(np.uint8))
        project.define_object("ball", label="dye")
        assert [each.plane for each in project.detect("v", "ball")] == [0, 1, 2]


def test_edits_reach_all_planes_and_are_saved_and_undone(project, tmp_path):
    found = project.detect("v", "ball")
    project.reject(at(found, CUT))
    project.merge_objects([at(found, FIRST), at(found, LOWER)])
    project.split_object(at(found, LARGE), [(0, 88.5), (90, 88.5)])
    project.split_object(at(found, SMALL), [(8.4, 68, 70), (8.4, 68, 120)])
    project.add_object("v", "ball", mask=np.ones((4, 9, 9)), origin=(22, 70, 60))
    project.save(tmp_path / "p.texproj")
    now = Project.open(tmp_path / "p.texproj").detect("v", "ball")
    assert len(now) == len(BALLS) - 1 - 1 + 1 + 1 + 1
    assert at(now, FIRST) is at(now, LOWER)
    assert np.array_equal(at(now, (20, 28, 80)).mask, (TRUTH == 5) & (np.arange(128) <= 88))
    assert at(now, (7, 68, 92)).planes.stop == at(now, (10, 68, 92)).planes.start
    assert at(now, (23, 72, 62)).voxels.area == 4 * 81
    for _ in range(5):
        project.undo()
    assert [each.box for each in project.detect("v", "ball")] == [each.box for each in found]


def test_a_flat_mask_changes_one_cross_section(project):
    smaller, wanted = ball(BALLS[4][0], 5)[20], TRUTH == 5
    wanted[20] = smaller
    project.redraw_object(at(project.detect("v", "ball", 20), LARGE), mask=smaller)
    assert np.array_equal(at(project.detect("v", "ball"), LARGE).mask, wanted)
    project.undo()
    project.add_object("v", "ball", mask=smaller, plane=20)
    found = project.detect("v", "ball")
    assert len(found) == len(BALLS)
    assert np.array_equal(at(found, LARGE).mask, wanted)
    project.reject(at(found, LARGE))
    assert len(project.detect("v", "ball")) == len(BALLS) - 1


def test_a_finished_volume_is_locked_and_unlocked_as_one(project):
    project.add_object("v", "ball", mask=TRUTH[20] == 5, plane=20)
    before = {each.mask.tobytes() for each in project.detect("v", "ball")}
    project.finish_objects("v", 3)
    project.finish("v", np.uint8(ball((33, 38, 36), 5)))
    assert {each.mask.tobytes() for each in project.detect("v", "ball")} == before
    project.mark_complete("v", "ball", False, plane=9)
    assert len(project.detect("v", "ball")) == len(BALLS) + 1


def test_classes_sort_solids_by_their_volume(project):
    found = project.detect("v", "ball")
    project.define_object("large", among="ball")
    project.set_class(at(found, FIRST), "large")
    project.set_class(at(found, SMALL), "ball")
    large = project.detect("v", "large")
    assert len(large) == 5
    assert "above all in size" in at(large, LARGE).why
    assert project.propagate().find("large >= 5 and not large > 5") == ["v"]


def test_two_taught_classes_count_each_ball_once():
    project = blank()
    project.define_object("small")
    for kind, number in ("ball", 5), ("ball", 1), ("small", 6):
        project.add_object("v", kind, mask=number == TRUTH)
    found = [each for kind in ("ball", "small") for each in project.detect("v", kind)]
    assert len(found) == len(BALLS)
    assert np.sum([each.mask for each in found], axis=0).max() == 1


def test_pieces_of_a_mask_are_objects_also_where_z_comes_last():
    project, mask = Project(), np.moveaxis(TRUTH >= 5, 0, -1)
    project.add_image(np.uint8(mask), "v", axes="YXZ", pixel_size=VOXEL)
    project.define_object("ball")
    project.add_objects("v", "ball", mask)
    project.mark_complete("v", "ball")
    assert len(project.specimens) == 3
    assert np.array_equal(np.sum([d.mask for d in project.detect("v", "ball")], axis=0), mask)
    project.remove_specimens(project.state.objects.on(PlaneTag("v", 18, "ball")))
    assert len(project.specimens) == 2
    project.edit_object("ball", planar=True)
    assert len(project.specimens) == sum((n == TRUTH).any(axis=(1, 2)).sum() for n in (6, 7))


@pytest.mark.parametrize(
    ("place", "junk"),
    [
        (("stack",), None),
        (("stack", 1), 10**6),
        (("stack", 2), 0),
        (("solid", "ball", "origin", 0), 27),
        (("solid", "ball", "origin", 1), 9000),
        (("solid", "ball", "mask", "shape"), [9, 29]),
    ],
)
def test_a_damaged_object_is_refused(place, junk, tmp_path):
    project = blank()
    project.add_object("v", "ball", mask=TRUTH == 5)
    project.save(path := tmp_path / "p.texproj")
    stored = Stored(path)
    stored.at(("value", "objects", "specimens", 0, *place[:-1]))[place[-1]] = junk
    with pytest.raises(InputError, match=place[0]):
        Project.open(stored.write(path))


def test_a_painted_label_spreads_to_objects_in_a_model(tmp_path):
    project = Project()
    project.add_image(stained(TRUTH > 0), "v", axes="ZYX", pixel_size=VOXEL)
    side_view = np.arange(96)[:, None] == 24
    for label, mask in ("dye", TRUTH > 0), ("ground", TRUTH == 0):
        project.add_label(label)
        project.add_example("v", label, mask=mask & side_view)
    project.define_object("ball", label="dye")
    project.propagate().save_model(tmp_path / "m.texmodel")
    model = Model.load(tmp_path / "m.texmodel")
    result = model.apply(stained(TRUTH[::-1] > 0, 1), name="w", axes="ZYX", pixel_size=VOXEL)
    found = result.detect("w", "ball")
    assert len(found) == len(BALLS)
    assert overlaps(found, TRUTH[::-1]).min() > 0.8


def test_masks_in_three_dimensions_teach_the_rest():
    project = blank()
    for number in 1, 4, 5, 6:
        project.add_object("v", "ball", mask=number == TRUTH)
    found = project.detect("v", "ball")
    assert sorted(each.taught for each in found) == [False] * 3 + [True] * 4
    assert overlaps(found, TRUTH).min() > 0.75


@pytest.fixture(scope="module")
def outlined():
    project = blank(source="cores")
    for plane, number in (6, 1), (6, 2), (8, 6), (20, 5), (17, 5):
        project.add_object("v", "ball", mask=TRUTH[plane] == number, plane=plane)
    return project.state


def test_only_a_solid_class_that_is_taught_in_volumes_alone_looks_along_z(outlined):
    project = Project.of_state(outlined)
    assert looks_along_z(project.finder().detector("ball"))
    project.edit_object("ball", planar=True)
    assert not looks_along_z(project.finder().detector("ball"))
    project = Project.of_state(outlined)
    project.add_image(stained(TRUTH > 0, 1)[6], "flat", pixel_size=VOXEL[1:])
    assert looks_along_z(project.finder().detector("ball"))
    assert overlaps(project.detect("flat", "ball"), TRUTH[6]).min() > 0.75
    project.add_object("flat", "ball", mask=TRUTH[6] == 1)
    assert not looks_along_z(project.finder().detector("ball"))


def test_a_model_that_looks_along_z_also_finds_objects_in_a_flat_image(outlined, tmp_path):
    Project.of_state(outlined).propagate().model.save(path := tmp_path / "balls.texmodel")
    model, pixels = Model.load(path), stained(TRUTH > 0, 1)
    assert looks_along_z(model.objects.detectors["ball"])
    volume = model.apply(pixels, name="w", axes="ZYX", pixel_size=VOXEL).detect("w", "ball")
    assert len(volume) == len(BALLS)
    assert overlaps(volume, TRUTH).min() > 0.75
    flat = model.apply(pixels[6], name="w", pixel_size=VOXEL[1:]).detect("w", "ball")
    assert len(flat) == len(np.unique(TRUTH[6])) - 1
    assert overlaps(flat, TRUTH[6]).min() > 0.75
    stored = Stored(path)
    stored.at(("value", "objects"))["flat_detectors"] = {}
    with pytest.raises(InputError, match="flat_detectors"):
        Model.load(stored.write(path))


def test_empty_planes_of_a_complete_volume_do_not_make_it_a_set_of_whole_images():
    truth = TRUTH * np.isin(TRUTH, (1, 2, 3, 6))
    project = blank(truth)
    exchange.import_objects(project, {"v": truth})
    project.add_image(stained(TRUTH > 0, 1), "w", axes="ZYX", pixel_size=VOXEL)
    assert isinstance(project.finder().detector("ball"), CoreDetector)
    assert len(project.detect("w", "ball")) == len(BALLS)


def test_outlines_on_a_few_planes_teach_whole_objects():
    project = blank()
    for plane, number in (6, 1), (6, 2), (8, 6), (20, 5), (17, 5):
        project.add_object("v", "ball", mask=TRUTH[plane] == number, plane=plane)
    found = project.detect("v", "ball")
    assert sorted(each.taught for each in found) == [False] * 3 + [True] * 4
    assert overlaps(found, TRUTH).min() > 0.75


def test_planes_that_are_cut_wrongly_or_missed_are_outvoted():
    truth = numbered(BALLS[:5])
    seen = truth.copy()
    seen[7][seen[7] == 2] = 1
    seen[19, :, 90:][seen[19, :, 90:] == 5] = 9
    seen[22] = 0
    seen[25, 60:80, 90:110] = 8
    sections = {
        z: [Match({"a": PixelSet.crop(plane == n)}, 1, {}) for n in np.unique(plane)[1:]]
        for z, plane in enumerate(seen)
    }
    whole = tuple(slice(0, side) for side in SHAPE)
    masks = [each.pixels.within(whole) for each in linked(sections, (3, 1, 1), len(seen))]
    assert len(masks) == 5
    for number in range(1, 6):
        assert (
            max((mask & (truth == number)).sum() for mask in masks) > 0.9 * (truth == number).sum()
        )


@pytest.mark.parametrize("seed", range(5))
def test_any_cross_sections_are_linked_and_outlines_stay_as_drawn(seed):
    noise = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(20, 50, 50)), (0.6, 3, 3)
    )
    mask, whole = noise > noise.std() / 2, np.s_[0:20, 0:50, 0:50]
    sections = {
        z: [Match({"a": PixelSet.crop(numbers == n + 1)}, 1, {}, taught=True) for n in range(count)]
        for z, (numbers, count) in enumerate(map(ndimage.label, mask))
    }
    solids = linked(sections, (3, 1, 1), len(mask))
    drawn = drawn_over([replace(each, taught=False) for each in solids], {9: sections[9]})
    shown = np.any([each.pixels.within(whole) for each in drawn if each.taught], axis=0)
    assert np.array_equal(shown[9], mask[9])


def test_balls_that_lie_slantwise_on_each_other_are_parted_and_a_sheet_is_none():
    truth = numbered([((10, 20, 20), 6), ((19.5, 24, 23), 6), ((30, 20, 48), 6)])
    seen = truth > 0
    seen[5:7, 50:90, 70:120] = True
    sections = {
        z: [Match({"a": PixelSet.crop(numbers == n + 1)}, 1, {}) for n in range(count)]
        for z, (numbers, count) in enumerate(map(ndimage.label, seen))
    }
    sizes = [each.pixels.area for each in linked(sections, (3, 1, 1), len(seen))]
    assert sizes == pytest.approx(np.bincount(truth.ravel())[1:], rel=0.05)


def test_blocks_leave_no_seam(monkeypatch):
    random, shape = np.random.default_rng(0), (40, 110, 110)
    centres = random.random((40, 3)) * np.multiply(shape, VOXEL)
    mask = np.any([ball(at, 4, shape) & ~ball(at, 1.5, shape) for at in centres], axis=0)
    mask[:, :12], mask[20:23, 3:9] = False, True  # a rod through all blocks, past any margin
    mask[8:32, 40:, 40:] = False
    mask |= ball((30, 37, 37), 15, shape) & ~ball((30, 37, 37), 12, shape)  # hollow, and wider
    for name, value in {"CORE": 25, "UNCUT": 25, "FIRST_MARGIN": 12, "MAX_WINDOW": 2**19}.items():
        monkeypatch.setattr(blocks, name, value)
    whole = tuple(slice(0, side) for side in shape)
    packed = blocks.PackedMask(whole, lambda z, window: mask[z][window], silent)
    found = blocks.solids_of(packed, (3, 1, 1), silent)
    wanted = separated(mask, (3, 1, 1))
    assert sorted(each.within(whole).tobytes() for each in found) == sorted(
        (wanted == number).tobytes() for number in range(1, wanted.max() + 1)
    )


@pytest.mark.parametrize("spacing", [(1, 1), (3, 1, 1), (0.4, 1.5, 1)])
def test_distances_are_those_of_scipy(spacing):
    noise = np.random.default_rng(0).normal(size=(17, 30, 41)[-len(spacing) :])
    for mask in noise > -2, ndimage.gaussian_filter(noise, 2) > 0:
        wanted = ndimage.distance_transform_edt(mask, spacing)
        np.testing.assert_allclose(distances(mask.T, spacing[::-1]).T, wanted, rtol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_voxel_sets_are_sets_at_any_steps(seed):
    random, whole = np.random.default_rng(seed), np.s_[0:12, 0:40, 0:40]
    one, other = (
        VoxelSet.crop(random.random((5, 7, 6)) < 0.5, random.integers(0, 4, 3), int(step))
        for step in random.integers(1, 4, 2)
    )
    a, b = one.within(whole), other.within(whole)
    assert (one.area, shared_area(one, other)) == (a.sum(), (a & b).sum())
    assert np.array_equal(union([one, other]).within(whole), a | b)
    assert np.array_equal(intersection(one, other).within(whole), a & b)
    assert np.array_equal(one.without(other)[0].within(whole), a & ~b)
    assert np.array_equal(
        VoxelSet.stacked({z: one.section(z) for z in one.levels}).within(whole), a
    )
