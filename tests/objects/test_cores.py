"""Objects grown from the cores that taught outlines teach."""

import numpy as np
import pytest
from cells import best_ious, disc, field, picture
from scipy import ndimage

from napari_texture_annotate import InputError, Model, Project
from napari_texture_annotate.features.store import FeatureStore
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


def test_labels_and_objects_keep_their_features_in_one_store(taught, monkeypatch):
    users, features = [], FeatureStore.pixel_features
    monkeypatch.setattr(
        FeatureStore, "pixel_features", lambda *args: users.append(args[0]) or features(*args)
    )
    project = Project.of_state(taught)
    project.add_image(mosaic(11)[0], name="b")
    project.add_image(mosaic(12)[0], name="c")
    project.add_label("x")
    project.add_example("a", "x", point=(30, 30))
    result = project.propagate()
    for use in lambda: project.detect("b", "cell"), lambda: result.detect("c", "cell"):
        before = len(users)
        use()
        assert len(users) > before > 0
    assert len(set(users)) == 1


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
    monkeypatch.setattr(sources, "_left_out_f1", lambda _, learner, __: scores[learner.__name__])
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


def scattered(shape, stamp, side, seed):
    """Number copies of a stamp, each flipped and moved at random in a square of its own."""
    random, truth = np.random.default_rng(seed), np.zeros(shape, int)
    corners = np.mgrid[0 : shape[0] - side + 1 : side, 0 : shape[1] - side + 1 : side]
    for number, corner in enumerate(corners.reshape(2, -1).T, 1):
        own = np.rot90(stamp, random.integers(4))
        y, x = corner + random.integers(2, side - 1 - np.array(own.shape))
        truth[y : y + own.shape[0], x : x + own.shape[1]][own] = number
    return truth


def teach(image, truth, count, project=None):
    project = project or Project()
    project.add_image(image, name="a")
    project.define_object("thing", source="cores")
    for number in range(1, count + 1):
        project.add_object("a", "thing", mask=truth == number)
    return project


Y, X = np.ogrid[-20:21, -20:21]
SHAPES = {
    "dumbbell": (np.hypot(Y, abs(X) - 11) < 8.5) | ((abs(Y) < 4) & (abs(X) < 11)),
    "horseshoe": (abs(np.hypot(Y, X) - 15) < 4) & (X < 8),
    "ring": abs(np.hypot(Y, X) - 15) < 4,
    "star": np.hypot(Y, X) < 14 + 5 * np.cos(5 * np.arctan2(Y, X)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_objects_keep_the_necks_and_holes_that_their_examples_have(shape):
    truths = [scattered((156, 260), SHAPES[shape], 52, seed) for seed in (0, 1)]
    noise = np.random.default_rng(0).normal(0, 30, (2, 156, 260))
    images = 200 + 500 * ndimage.gaussian_filter(np.sign(truths) * 1.0, (0, 1, 1)) + noise
    project = teach(images[0], truths[0], 6)
    project.add_image(images[1], name="b")
    assert found_share(project.detect("b", "thing"), truths[1]) == 1


def textured(seed):
    """Large discs whose grain is finer than the ground's, but no brighter and no stronger."""
    truth = scattered((320, 480), disc((60, 60), 55, (121, 121)), 160, seed)
    noise = np.random.default_rng(seed).normal(size=(2, *truth.shape))
    fine, coarse = (ndimage.gaussian_filter(n, s) for n, s in zip(noise, (0.7, 1.2), strict=True))
    return 1000 + 100 * np.where(truth, fine / fine.std(), coarse / coarse.std()), truth


@pytest.fixture(scope="module")
def voted():
    return teach(*textured(0), 4).state


@pytest.mark.parametrize("gain", [1, 0.4, 4])
def test_the_vote_finds_large_objects_by_their_texture_at_any_gain(voted, gain):
    project, (image, truth) = Project.of_state(voted), textured(1)
    project.add_image(image * gain, name="b")
    assert project.finder().detector("thing").vote
    assert found_share(project.detect("b", "thing"), truth) == 1


def test_the_vote_finds_nothing_in_a_blank_field(voted):
    project = Project.of_state(voted)
    project.add_image(np.full((320, 480), 1000.0), name="b")
    assert not project.detect("b", "thing")


def test_a_saved_model_keeps_the_vote(voted, tmp_path):
    project, image = Project.of_state(voted), textured(1)[0]
    project.add_image(image, name="b")
    project.propagate().save_model(tmp_path / "m.texmodel")
    again = Model.load(tmp_path / "m.texmodel").apply(image, name="b").detect("b", "thing")
    wanted = project.detect("b", "thing")
    assert [(d.box, d.score) for d in again] == [(d.box, d.score) for d in wanted] != []


def test_the_projects_models_are_those_that_vote():
    project = teach(*textured(0), 4, Project(["shapes", "region patterns", "pixel"]))
    society = project.finder().detector("thing").vote.society
    assert {member.name for member in society.members} == {"shapes", "region patterns"}
    assert not teach(*textured(0), 4, Project(["pixel"])).finder().detector("thing").vote


def test_parts_are_labels_of_the_same_classifier(tmp_path):
    project = Project()
    for seed, name in enumerate("ab"):
        project.add_image(picture(field(seed), seed), name=name)
    project.define_object("cell", ["body", "core"], source="cores")
    for parts in field(0)[:4]:
        project.add_object("a", "cell", parts)
    project.propagate().save_model(tmp_path / "m.texmodel")
    result = Model.load(tmp_path / "m.texmodel").apply(picture(field(1), 1), name="b")
    for found in project.detect("b", "cell"), result.detect("b", "cell"):
        assert len(found) == len(field(1))
        for part in "body", "core":
            own = np.any([each.parts[part] for each in found], axis=0)
            true = np.any([each[part] for each in field(1)], axis=0)
            assert (own & true).sum() > 0.8 * (own | true).sum()
        assert all("core is inside body" in each.why for each in found)
    bare = [{"body": each["body"] | each["core"]} for each in field(1)]
    project.add_image(picture(bare), name="bare")
    assert not project.detect("bare", "cell")
