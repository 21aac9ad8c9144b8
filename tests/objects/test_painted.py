"""Objects from a painted label, and the limits of any class."""

import numpy as np
import pytest
from cells import disc, taught_project

from napari_texture_annotate import InputError, Model, Project
from napari_texture_annotate.features.grid import Plane
from napari_texture_annotate.images import open_image
from napari_texture_annotate.objects import painted
from napari_texture_annotate.objects.painted import painted_objects, separated
from napari_texture_annotate.parallel import silent

SHAPE = (160, 240)
DISCS = [((40, 40), 16), ((40, 69), 16), ((110, 50), 22), ((100, 130), 10), ((5, 180), 16)]


def nuclei():
    truth = np.any([disc(at, radius, SHAPE) for at, radius in DISCS], axis=0)
    shown = truth & ~disc((112, 55), 5, SHAPE) | disc((140, 200), 2, SHAPE)
    noise = np.random.default_rng(0).normal(0, 4, SHAPE)
    return (40 + 150 * shown + noise).astype(np.uint8), shown


@pytest.fixture
def project():
    image, shown = nuclei()
    project = Project()
    project.add_image(image, name="a")
    project.add_image(image[::-1].copy(), name="b")
    for label, mask in ("bright", shown), ("ground", ~shown):
        project.add_label(label)
        project.add_example("a", label, mask=mask)
    project.define_object("nucleus", label="bright")
    return project


def areas(detections):
    return sorted(each.pixels.area for each in detections)


def test_touching_ones_are_split_holes_filled_and_specks_dropped(project):
    found = project.detect("b", "nucleus")
    assert len(found) == len(DISCS)
    for at, radius in DISCS:
        true = disc(at, radius, SHAPE)[::-1]
        assert max((each.mask & true).sum() / (each.mask | true).sum() for each in found) > 0.88
    assert "label 'bright'" in found[0].why


def test_a_ring_is_one_object_and_a_ring_of_objects_is_not():
    assert (separated(disc((80, 80), 40) & ~disc((80, 80), 28)) == disc((80, 80), 40)).all()
    turns = np.arange(8) * np.pi / 4
    ring = np.any([disc((80 + 40 * np.sin(t), 80 + 40 * np.cos(t)), 17) for t in turns], axis=0)
    numbers = separated(ring)
    assert (numbers.max(), numbers[80, 80]) == (8, 0)


def test_limits_are_followed_without_another_search(project, monkeypatch):
    every = areas(project.detect("a", "nucleus"))
    monkeypatch.setattr(painted, "painted_objects", None)
    project.edit_object("nucleus", min_pixels=400, max_pixels=1000)
    assert areas(project.detect("a", "nucleus")) == every[1:-1]
    project.edit_object("nucleus", exclude_border=True)
    assert all(each.box[0] > 0 for each in project.detect("a", "nucleus"))
    assert len(project.detect("a", "nucleus")) == 2
    project.undo()
    project.edit_object("nucleus", min_pixels=0, max_pixels=None)
    assert areas(project.detect("a", "nucleus")) == [disc((9, 9), 2).sum(), *every]


def test_the_edge_of_a_region_is_a_border(project):
    region = np.zeros(SHAPE, bool)
    region[10:, :130] = True
    project.set_region("a", region)
    assert len(project.detect("a", "nucleus")) == 4
    project.edit_object("nucleus", exclude_border=True)
    assert len(project.detect("a", "nucleus")) == 3


def test_projects_and_models_keep_the_label_and_the_limits(project, tmp_path):
    project.edit_object("nucleus", min_pixels=400, exclude_border=True)
    project.edit_label("bright", name="DAPI")
    wanted = areas(project.detect("b", "nucleus"))
    assert len(wanted) == 3
    project.save(tmp_path / "p.texproj")
    assert areas(Project.open(tmp_path / "p.texproj").detect("b", "nucleus")) == wanted
    project.propagate().save_model(tmp_path / "m.texmodel")
    result = Model.load(tmp_path / "m.texmodel").apply(nuclei()[0][::-1], name="new")
    assert areas(result.detect("new", "nucleus")) == wanted
    assert result.find("nucleus > 2") == ["new"]


def test_a_taught_class_has_limits_too_and_is_not_learned_again(tmp_path):
    project = taught_project()
    detector = project.finder().detector("cell")
    project.edit_object("cell", max_pixels=10)
    assert project.finder().detector("cell") is detector
    assert not project.detect("b", "cell")
    project.propagate().save_model(tmp_path / "m.texmodel")
    model = Model.load(tmp_path / "m.texmodel")
    assert not model.apply(project.images["b"]).detect("b", "cell")


def test_objects_follow_the_label(project):
    project.add_example("b", "ground", mask=disc((100, 130), 14, SHAPE)[::-1])
    assert not any(each.mask[59, 130] for each in project.detect("b", "nucleus"))
    with pytest.raises(InputError, match="'nucleus' is made of 'bright'"):
        project.remove_label("bright")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"label": "dark"}, "dark"),
        ({"label": "bright", "parts": ["in", "out"]}, "several parts"),
        ({"min_pixels": -1}, "min_pixels"),
        ({"max_pixels": float("nan")}, "max_pixels"),
        ({"min_pixels": 9, "max_pixels": 3}, "below the smallest"),
        ({"exclude_border": "no"}, "True or False"),
    ],
)
def test_bad_definitions_are_refused(project, options, words):
    with pytest.raises(InputError, match=words):
        project.define_object("other", **options)


def test_tiles_leave_no_seam():
    shape = (130, 1400)
    mask = np.any([disc((20, x), 14, shape) for x in range(24, 1380, 25)], axis=0)
    mask[60:120, 850:1250] = True  # longer than the first margin
    plane = Plane(open_image(mask.astype(np.uint8)), 0, shape)
    found = painted_objects(plane, lambda ys, xs: mask[np.ix_(ys, xs)], None, silent)
    whole = separated(mask)
    wanted = {(whole == n).tobytes() for n in range(1, whole.max() + 1)}
    assert len(wanted) == 56
    assert {each.within(plane.whole).tobytes() for each in found} == wanted
