"""Classes that compete, and the edits that finish a count."""

from dataclasses import replace

import numpy as np
import pytest
from cells import disc
from scipy import ndimage
from skimage import data, filters

from napari_texture_annotate import InputError, Model, Project
from napari_texture_annotate.images.pixel_set import PixelSet
from napari_texture_annotate.objects.lessons import Specimen

SHAPE = (120, 240)
CENTRES = [(y, x) for y in (30, 90) for x in (30, 90, 150, 210)]


def at(detections, point):
    (found,) = (each for each in detections if each.mask[point])
    return found


@pytest.fixture(scope="module")
def painted():
    """Eight discs of a painted label, of which the lower four are brighter."""
    discs = [disc(centre, 14, SHAPE) for centre in CENTRES]
    image = 30 + np.tensordot([120] * 4 + [200] * 4, discs, 1)
    image = image + np.random.default_rng(0).normal(0, 3, SHAPE)
    project = Project()
    project.add_image(image.astype(np.uint8), name="a")
    for label, mask in ("dye", np.any(discs, axis=0)), ("ground", ~np.any(discs, axis=0)):
        project.add_label(label)
        project.add_example("a", label, mask=mask)
    project.define_object("nucleus", label="dye")
    return project.state


@pytest.fixture
def project(painted):
    return Project.of_state(painted)


def test_each_coin_has_one_class():
    image = data.coins()
    edges = filters.sobel(image) > 0.07
    coins = ndimage.binary_opening(ndimage.binary_fill_holes(edges), iterations=6)
    numbers = ndimage.label(coins)[0]
    areas = np.bincount(numbers.ravel())
    ranked = [n for n in np.argsort(areas) if 900 < areas[n] < 4000]
    project = Project()
    project.add_image(image, name="a")
    for kind, chosen in ("small", ranked[:5]), ("large", ranked[-5:]):
        project.define_object(kind)
        project.add_objects("a", kind, np.isin(numbers, chosen))
    assert len(project.specimens) == 10
    small, large = (project.detect("a", kind) for kind in ("small", "large"))
    assert len(small) + len(large) == 24
    assert np.sum([each.mask for each in small + large], axis=0).max() == 1
    assert np.mean([d.pixels.area for d in small]) < 0.75 * np.mean([d.pixels.area for d in large])
    assert "above all in size" in small[-1].why


def test_a_click_on_each_class_sorts_the_rest_also_in_a_model(project, tmp_path):
    found = project.detect("a", "nucleus")
    project.define_object("bright", among="nucleus")
    project.set_class(at(found, (90, 30)), "bright")
    project.set_class(at(found, (30, 30)), "nucleus")
    project.rename_class("nucleus", "dim")
    project.save(tmp_path / "p.texproj")
    project.propagate().save_model(tmp_path / "m.texmodel")
    applied = Model.load(tmp_path / "m.texmodel").apply(project.images["a"])
    for finder in project, Project.open(tmp_path / "p.texproj"), applied:
        assert [each.box[0] > 60 for each in finder.detect("a", "bright")] == [True] * 4
        assert [each.box[0] > 60 for each in finder.detect("a", "dim")] == [False] * 4
    assert "above all in intensity" in project.detect("a", "bright")[-1].why
    with pytest.raises(InputError, match="remove it first"):
        project.remove_object("dim")
    project.remove_object("bright")
    assert [each.taught for each in project.detect("a", "dim")] == [True] * 2 + [False] * 6


def test_texture_alone_tells_classes_apart():
    """Fine and coarse speckle have the same mean and spread."""
    noise = np.random.default_rng(0).normal(size=SHAPE)
    coarse = ndimage.gaussian_filter(noise, 1.5)
    speckle = np.where(np.arange(120)[:, None] < 60, noise, coarse / coarse.std())
    project = Project()
    project.add_image(np.uint8(120 + 20 * speckle), name="a")
    project.define_object("fine")
    project.add_objects("a", "fine", np.any([disc(at, 14, SHAPE) for at in CENTRES], axis=0))
    project.mark_complete("a", "fine")
    found = project.detect("a", "fine")
    project.define_object("coarse", among="fine")
    project.set_class(at(found, (90, 30)), "coarse")
    project.set_class(at(found, (30, 30)), "fine")
    coarse_ones = project.detect("a", "coarse")
    assert [each.box[0] > 60 for each in coarse_ones] == [True] * 4
    assert "above all in grain" in at(coarse_ones, (90, 90)).why


def test_an_object_that_was_corrected_earlier_is_sorted_too(project):
    project.redraw_object(
        at(project.detect("a", "nucleus"), (90, 90)), mask=disc((90, 90), 13, SHAPE)
    )
    found = project.detect("a", "nucleus")
    project.finish_objects("a")
    project.define_object("bright", among="nucleus")
    project.set_class(at(found, (90, 30)), "bright")
    assert len(project.detect("a", "bright")) == 1
    project.set_class(at(found, (30, 30)), "nucleus")
    assert [each.box[0] > 60 for each in project.detect("a", "bright")] == [True] * 4
    project.set_class(at(project.detect("a", "bright"), (90, 90)), "nucleus")
    project.split_object(at(project.detect("a", "nucleus"), (90, 90)), [(60, 90), (120, 90)])
    assert at(project.detect("a", "nucleus"), (90, 85)).taught


def test_ready_made_examples_are_checked_and_added_in_one_step(project):
    image, square = project.images["a"], np.ones((4, 4), bool)
    made = [
        Specimen.of(image, 0, "nucleus", {"nucleus": PixelSet(square, (58, x))}) for x in (0, 9)
    ]
    for bad, words in [
        ({"areas": {"nucleus": PixelSet(square, (9000, 0))}}, "outside"),
        ({"areas": {"rim": PixelSet(square)}}, "rim"),
        ({"plane": 1}, "planes"),
    ]:
        with pytest.raises(InputError, match=words):
            project.add_specimens([made[0], replace(made[1], **bad)])
    project.add_specimens(made)
    assert len(project.detect("a", "nucleus")) == 10
    project.undo()
    assert not project.specimens


def test_edits_are_kept_through_saving_and_can_be_undone(project, tmp_path):
    found = project.detect("a", "nucleus")
    project.reject(at(found, (30, 30)))
    project.split_object(at(found, (30, 90)), [(0, 90), (60, 90)])
    project.merge_objects([at(found, (90, 30)), at(found, (90, 90))])
    project.redraw_object(at(found, (30, 150)), mask=disc((30, 150), 6, SHAPE))
    project.add_objects("a", "nucleus", disc((60, 60), 5, SHAPE) | disc((60, 180), 5, SHAPE))
    project.save(tmp_path / "p.texproj")
    now = Project.open(tmp_path / "p.texproj").detect("a", "nucleus")
    assert len(now) == 8 - 1 + 1 - 1 + 2
    assert not any(each.mask[30, 30] for each in now)
    left, right = at(now, (30, 85)), at(now, (30, 95))
    assert left is not right
    assert ((left.mask | right.mask) == disc((30, 90), 14, SHAPE)).all()
    assert at(now, (90, 30)) is at(now, (90, 90))
    assert (at(now, (30, 150)).mask == disc((30, 150), 6, SHAPE)).all()
    for _ in range(5):
        project.undo()
    assert [each.box for each in project.detect("a", "nucleus")] == [each.box for each in found]


def test_a_finished_image_changes_only_by_edits(project):
    project.finish_objects("a")
    project.add_example("a", "dye", mask=disc((60, 120), 12, SHAPE))
    found = project.detect("a", "nucleus")
    assert [each.taught for each in found] == [True] * 8
    project.split_object(found[0], [(30, 0), (30, 60)])
    project.merge_objects(project.detect("a", "nucleus")[-3:])
    assert len(project.detect("a", "nucleus")) == 7


def test_bad_edits_are_refused_and_change_nothing(project):
    first, state = at(project.detect("a", "nucleus"), (30, 30)), project.state
    for line in [(0, 30), (30, 30)], [(0, 100), (50, 100)]:
        with pytest.raises(InputError, match="right across"):
            project.split_object(first, line)
    with pytest.raises(InputError, match="two or more points"):
        project.split_object(first, [(1, np.nan), (2, 3)])
    with pytest.raises(InputError, match="at least two"):
        project.merge_objects([first, first])
    with pytest.raises(InputError, match="no pixel"):
        project.redraw_object(first, mask=np.zeros(SHAPE, bool))
    assert project.state is state
