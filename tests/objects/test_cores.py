"""Objects grown from the cores that taught outlines teach."""

import numpy as np
import pytest
from cells import best_ious, disc, field, picture
from scipy import ndimage

from napari_texture_annotate import InputError, Model, Project
from napari_texture_annotate.objects import sources
from napari_texture_annotate.objects.apprentice import CoreDetector, Detector


def mosaic(seed, shape=(140, 200)):
    """Cells packed without necks, which only a dim line parts, in a field with a clear margin."""
    random = np.random.default_rng(seed)
    grid = np.mgrid[24 : shape[0] - 20 : 23, 24 : shape[1] - 20 : 23].reshape(2, -1).T
    points = np.ones(shape, bool)
    points[*(grid + random.integers(-4, 5, grid.shape)).T] = False
    away, nearest = ndimage.distance_transform_edt(points, return_indices=True)
    truth = ndimage.label(~points)[0][*nearest] * (away < 17)
    lines = ndimage.maximum_filter(truth, 3) != ndimage.minimum_filter(truth, 3)
    image = ndimage.gaussian_filter(200 + (truth > 0) * np.where(lines, 450.0, 800), 0.8)
    return (image + random.normal(0, 25, shape)).astype(np.uint16), truth


def found_share(detections, truth):
    """Return the F1 of some detections, each right if its IoU with a true cell is over 0.7."""
    right = 0
    for each in detections:
        number = np.bincount(truth[each.pixels.bounds][each.pixels.mask]).argmax()
        shared = np.count_nonzero(truth[each.pixels.bounds][each.pixels.mask] == number)
        right += number > 0 and shared > 0.7 * (each.pixels.area + (truth == number).sum() - shared)
    return 2 * right / (len(detections) + truth.max())


@pytest.fixture(scope="module")
def taught():
    image, truth = mosaic(0)
    project = Project()
    project.add_image(image, name="a")
    project.define_object("cell")
    for number in range(1, 35, 4):
        project.add_object("a", "cell", mask=truth == number)
    return project.state


@pytest.mark.parametrize("gain", [1, 0.4, 4])
def test_packed_cells_part_at_their_visible_borders_at_any_gain(taught, gain):
    project, (image, truth) = Project.of_state(taught), mosaic(1)
    project.add_image((image * gain).astype(np.uint16), name="b")
    assert isinstance(project.finder().detector("cell"), CoreDetector)
    assert found_share(project.detect("b", "cell"), truth) > 0.93


def test_an_empty_field_has_no_objects(taught):
    project = Project.of_state(taught)
    project.add_image(np.random.default_rng(0).normal(200, 25, (140, 200)).astype("u2"), name="b")
    assert not project.detect("b", "cell")


def test_cells_on_the_seams_of_tiles_are_found_once(taught):
    project, (image, truth) = Project.of_state(taught), mosaic(2, (100, 1150))
    project.add_image(image, name="b")
    found = project.detect("b", "cell")
    assert len(found) == truth.max()
    assert found_share(found, truth) > 0.97


def test_a_saved_model_finds_the_same(taught, tmp_path):
    project, image = Project.of_state(taught), mosaic(1)[0]
    project.add_image(image, name="b")
    project.propagate().save_model(tmp_path / "m.texmodel")
    model, wanted = Model.load(tmp_path / "m.texmodel"), project.detect("b", "cell")
    assert [d.box for d in model.apply(image, name="b").detect("b", "cell")] == [
        each.box for each in wanted
    ]
    floats = model.apply(image / 65535, name="b").detect("b", "cell")
    assert len(floats) == len(wanted)


def test_a_region_and_invalid_pixels_hold_no_objects(taught):
    project, image = Project.of_state(taught), mosaic(1)[0].astype(np.float32)
    image[:50] = np.nan
    project.add_image(image, name="b")
    project.set_region("b", region := disc((70, 100), 60, image.shape))
    found = np.any([each.mask for each in project.detect("b", "cell")], axis=0)
    assert found.sum() > 3000
    assert not found[:50].any()
    assert not found[~region].any()


@pytest.mark.parametrize(("regions", "kind"), [(0.9, Detector), (0.45, CoreDetector)])
def test_regions_are_taken_where_left_out_examples_clearly_favour_them(monkeypatch, regions, kind):
    scores = {"cores": 0.4, "regions": regions}
    monkeypatch.setattr(sources, "_left_out_f1", lambda learner, _: scores[learner.__name__])
    project = Project()
    for seed, name in enumerate("ab"):
        project.add_image(picture(field(seed), seed), name=name)
    project.define_object("cell")
    for parts in field(0)[:4]:
        project.add_object("a", "cell", mask=parts["body"] | parts["core"])
    assert isinstance(project.finder().detector("cell"), kind)
    assert min(best_ious(project.detect("b", "cell"), field(1))) > 0.85


def test_cores_are_refused_for_the_papers_method():
    with pytest.raises(InputError, match="paper's method"):
        Project().define_object("cell", method="paper", source="cores")
