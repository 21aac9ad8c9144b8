"""Teaching and detecting, through a project."""

from dataclasses import replace

import numpy as np
import pytest
from cells import COLOURS, GRID, SHAPE, best_ious, cell, disc, field, picture, taught_project
from scipy import ndimage
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

from napari_texture_annotate import InputError, Model, Project
from napari_texture_annotate.objects import joint, tiles
from napari_texture_annotate.objects.classifiers import register_classifier
from napari_texture_annotate.objects.hierarchy import Part, Segmentation
from napari_texture_annotate.objects.segmented import segmented_tile
from napari_texture_annotate.objects.suggesting import misfit
from napari_texture_annotate.project.finding import ObjectFinder


@pytest.fixture(scope="module")
def learned():
    project = taught_project()
    project.learn_objects()
    return project


@pytest.fixture
def project(learned):
    """Another project with the very same specimens, so that what was learned is reused."""
    return Project.of_state(learned.state)


def detect_in(project, image, kind="cell", **reading):
    return project.detect(project.add_image(image, **reading).name, kind)


def test_cells_and_their_parts_are_found(project):
    found = project.detect("b", "cell")
    assert len(found) == 6
    for part in "body", "core":
        assert min(best_ious(found, field(1), part)) > 0.85
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert "core is inside body" in found[0].why
    assert f"body {found[0].memberships['body']:.2f}" in found[0].why


def test_untaught_cells_beside_taught_ones_are_no_negatives():
    shape = (300, 400)
    centres = [(y, x) for y in range(15, 290, 27) for x in range(15, 390, 27)]
    cells = [{"body": disc(at, 11, shape)} for at in centres]
    project = Project()
    project.add_image(picture(cells, shape=shape), name="a")
    project.define_object("dot")
    for parts in cells[20:23]:
        project.add_object("a", "dot", mask=parts["body"])
    found = project.detect("a", "dot")
    assert (len(found), sum(each.taught for each in found)) == (len(cells), 3)
    project.mark_complete("a", "dot")
    assert len(project.detect("a", "dot")) == 3


@pytest.mark.parametrize("radius", [2.5, 3.5])
def test_tiny_spots_are_counted_once(radius):
    centres = [(y, x) for y in range(10, 150, 20) for x in range(10, 230, 20)]
    spots = [{"body": disc(at, radius), "core": disc(at, -1)} for at in centres]
    project = Project()
    project.add_image(glowing(spots, 0), name="a", axes="CYX")
    project.define_object("spot")
    for parts in spots[:4]:
        project.add_object("a", "spot", mask=parts["body"])
    found = project.detect("a", "spot")
    assert len(found) == len(spots)
    assert all(sum(each.mask[at] for each in found) == 1 for at in centres)


def test_touching_cells_are_told_apart(project):
    cells = [cell((60, 50)), cell((60, 92)), cell((97, 71)), cell((90, 170)), cell((110, 205))]
    found = detect_in(project, picture(cells))
    assert len(found) == 5
    assert min(best_ious(found, cells)) > 0.8
    assert np.sum([each.mask for each in found], axis=0).max() == 1


def test_touching_rods_are_told_apart():
    def rod(centre, degrees):
        y, x = np.mgrid[: SHAPE[0], : SHAPE[1]] - np.reshape(centre, (2, 1, 1))
        along = (x + 1j * y) * np.exp(-1j * np.radians(degrees))
        return {"body": np.hypot(np.maximum(abs(along.real) - 20, 0), along.imag) < 8}

    taught, project = [rod(at, 30 * n) for n, at in enumerate(GRID)], Project()
    project.add_image(picture(taught), name="a")
    project.define_object("rod")
    for parts in taught[:4]:
        project.add_object("a", "rod", mask=parts["body"])
    rods = [rod((40, 50), 0), rod((40, 105), 0), rod((110, 60), 45), rod((110, 180), 100)]
    found = detect_in(project, picture(rods, 1), "rod")
    assert len(found) == 4
    assert min(best_ious(found, rods)) > 0.7


@pytest.mark.parametrize(
    "wrong",
    [
        cell((80, 170), offset=(0, 31)),
        cell((80, 150), offset=(0, 55)),
        {"core": cell((80, 170))["body"], "body": cell((80, 170))["core"]},
        {"body": disc((80, 170), 22)},
        {"core": disc((80, 170), 12)},
    ],
    ids=["beside", "apart", "inside out", "no core", "no body"],
)
def test_the_right_parts_in_a_wrong_arrangement_are_rejected(project, wrong):
    right = cell((80, 50))
    found = detect_in(project, picture([right, wrong]))
    assert len(found) == 1
    assert best_ious(found, [right])[0] > 0.9


def test_an_empty_or_foreign_image_has_no_objects(project):
    green = {**COLOURS, "body": (40, 190, 60), "core": (240, 230, 20)}
    assert detect_in(project, picture([])) == []
    assert detect_in(project, picture(field(3), colours=green)) == []
    assert list(project.classify("cell")) == ["a", "b"]
    project.add_image(picture(field(2), 2), name="more")
    assert list(project.classify("cell", "more")) == ["more"]


def test_an_optional_part_may_be_missing_and_a_part_may_be_in_pieces():
    project = taught_project(optional=["core"])
    lobes = disc((80, 170), 6) | disc((80, 190), 6)
    cells = [{"body": disc((80, 50), 22)}, {"body": disc((80, 180), 24) & ~lobes, "core": lobes}]
    bare, lobed = sorted(detect_in(project, picture(cells), name="c"), key=lambda d: d.box[1])
    assert bare.parts["core"].shape == SHAPE
    assert not bare.parts["core"].any()
    assert "core missing" in bare.why
    assert ndimage.label(lobed.parts["core"])[1] == 2
    project.edit_object("cell", parts=["body", Part("core", pieces=False)])
    (whole,) = project.detect("c", "cell")
    assert ndimage.label(whole.parts["core"])[1] == 1


def two_tone(centre, turned=False):
    body, upper = disc(centre, 22), np.arange(SHAPE[0])[:, None] < centre[0]
    return {"body": body & (upper != turned), "core": body & (upper == turned)}


@pytest.mark.parametrize("parts", [["body", "core"], [Part("whole", areas=("body", "core"))]])
def test_orientation_counts_between_parts_and_between_areas(parts):
    project, taught = Project(), [two_tone(at) for at in GRID[:3]]
    project.add_image(picture(taught), name="a")
    project.add_image(picture([two_tone((80, 60)), two_tone((80, 170), True)]), name="b")
    project.define_object("ball", parts, oriented=True)
    for masks in taught:
        project.add_object("a", "ball", masks)
    (upright,) = project.detect("b", "ball")
    assert upright.mask[80, 60]
    assert "body is above core" in upright.rule
    project.edit_object("ball", oriented=False)
    assert len(project.detect("b", "ball")) == 2


def test_rejecting_one_drops_its_like_and_undo_brings_them_back(project):
    small = [cell(at, 14) for at in GRID[3:]]
    before = detect_in(project, picture([*field(2)[:3], *small]), name="c")
    assert len(before) == 6
    project.reject(next(each for each in before if each.box[0] > 80))
    assert [each.box[0] < 80 for each in project.detect("c", "cell")] == [True] * 3
    project.undo()
    accepted = project.accept(before[0])
    after = project.detect("c", "cell")
    assert (len(after), after[0].taught) == (6, True)
    assert np.array_equal(after[0].pixels.mask, accepted.pixels.mask)


@pytest.mark.parametrize(
    ("convert", "axes"),
    [
        (lambda image: image[..., 1], "YX"),
        (lambda image: (255 - image[..., 1]).astype(np.uint16) * 3 + 100, "YX"),
        (lambda image: image[..., :2].astype(np.float32) * [1e-9, 1e-7], "YXC"),
        (lambda image: np.tile(image, 4).astype(np.int32) * 10**6 - 10**8, "YXC"),
    ],
    ids=["grey", "dim 16-bit", "two tiny floats", "twelve channels"],
)
def test_any_channels_and_type(convert, axes):
    found = taught_project(convert, {"axes": axes}).detect("b", "cell")
    assert len(found) == 6
    assert min(best_ious(found, field(1), "core")) > 0.75


def glowing(cells, seed, gain=1, ground=100):
    """Two dyes on a dark ground, as a 16-bit camera counts them."""
    light, random = np.full((2, *SHAPE), 20.0), np.random.default_rng(seed)
    for parts in cells:
        strength = gain * random.uniform(0.6, 1.4)
        light[0, parts["core"]] += 900 * strength
        light[1, parts["body"]] += 150 * strength
    return (random.poisson(ndimage.gaussian_filter(light, (0, 1, 1))) + ground).astype(np.uint16)


def test_dyes_are_found_at_another_exposure_and_in_another_type():
    project = Project()
    project.add_image(glowing(field(0), 0), name="a", axes="CYX")
    project.define_object("cell", ["body", "core"])
    for parts in field(0)[:3]:
        project.add_object("a", "cell", parts)
    usual = glowing(field(1), 1)
    images = {
        "dimmer": glowing(field(1), 1, gain=0.6),
        "brighter": glowing(field(1), 1, gain=2),
        "paler ground": glowing(field(1), 1, ground=300),
        "the same numbers": usual.astype(np.float32),
        "wider integers": usual.astype(np.int32),
        "stretched": usual / 65535,
    }
    for name, image in images.items():
        found = detect_in(project, image, name=name, axes="CYX")
        assert len(found) == 6, name
        assert min(best_ious(found, field(1))) > 0.85, name
    assert detect_in(project, glowing([], 2).astype(float), name="empty", axes="CYX") == []


def test_planes_of_a_stack(project):
    stack = np.stack([picture([]), picture([cell((80, 50))]), picture(field(1))])
    found = detect_in(project, stack, name="s", axes="ZYXS")
    assert [each.plane for each in found] == [1] + [2] * 6
    assert found[0].mask.any(axis=(1, 2)).tolist() == [False, True, False]
    assert project.add_object("s", "cell", found[0].parts).plane == 1
    assert [each.taught for each in project.detect("s", "cell", plane=1)] == [True]
    project.mark_complete("s", "cell")
    assert [each.plane for each in project.detect("s", "cell")] == [1]


def test_regions_and_invalid_pixels_limit_detection(project):
    left = np.broadcast_to(np.arange(SHAPE[1]) < 80, SHAPE)
    project.set_region("b", left)
    found = project.detect("b", "cell")
    assert len(found) == 2
    assert not any(each.mask[~left].any() for each in found)
    image = picture(field(1)) / 255
    image[:, 160:] = image[40, 40] = np.nan
    found = detect_in(project, image, axes="YXS")
    assert len(found) == 4
    assert not any(each.mask[np.isnan(image[..., 0])].any() for each in found)


@pytest.mark.parametrize("zoom", [(2, 2), (0.5, 0.5), (1, 3)])
def test_another_pixel_size_is_resampled(zoom):
    project = taught_project(reading={"pixel_size": (0.5, 0.5)})
    image = ndimage.zoom(picture(field(1)), (*zoom, 1), order=1)
    found = detect_in(project, image, pixel_size=tuple(0.5 / each for each in zoom))
    cells = [{name: ndimage.zoom(m, zoom, order=0) for name, m in c.items()} for c in field(1)]
    assert len(found) == 6
    assert min(best_ious(found, cells)) > 0.85


def test_tiles_leave_no_seams_and_a_giant_is_refused(project, monkeypatch):
    shape = (90, 1700)
    cells = field(4, [(45, x) for x in range(48, 1660, 80)], shape)
    found = detect_in(project, picture(cells, shape=shape), name="long")
    assert len(found) == len(cells)
    assert min(best_ious(found, cells)) > 0.85
    monkeypatch.setattr(tiles, "MAX_TILES", 2)
    with pytest.raises(InputError, match="set a region"):
        project.detect("long", "cell")
    project.set_region("long", np.ones((90, 170), bool), origin=(0, 0))
    assert len(project.detect("long", "cell")) == 2


@pytest.mark.parametrize("shape", [(1, 500), (2, 2), (16, 16), (1, 1)])
@pytest.mark.parametrize("value", [0, 0.5, np.nan])
def test_degenerate_images_have_no_objects(project, shape, value):
    assert detect_in(project, np.full((*shape, 3), value), axes="YXS") == []


def test_degenerate_examples_work_or_say_what_to_add():
    project = Project()
    project.add_image(np.zeros((16, 16), np.uint8), name="flat")
    project.add_image(picture(field(0))[..., 1], name="a")
    project.define_object("all")
    project.add_object("flat", "all", mask=np.ones((16, 16)))
    with pytest.raises(InputError, match="background"):
        project.detect("a", "all")
    project.define_object("pixel")
    project.add_object("a", "pixel", mask=[[1]], origin=(40, 40))
    assert project.detect("a", "pixel")[0].box == (40, 40, 41, 41)


def test_the_order_of_teaching_does_not_matter(project):
    other = Project()
    for name in "ba":
        other.add_image(picture(field("ab".index(name)), "ab".index(name)), name=name)
    other.define_object("cell", ["body", "core"])
    for parts in field(0)[2::-1]:
        other.add_object("a", "cell", parts)
    ours, theirs = (
        [(d.score, d.mask.tobytes()) for d in p.detect("b", "cell")] for p in (project, other)
    )
    assert ours == theirs


def test_a_missing_required_part_stops_the_search_early(project, monkeypatch):
    monkeypatch.setattr(joint, "Bodies", None)
    assert detect_in(project, picture([], 9)) == []


@pytest.mark.parametrize("algorithm", ["felzenszwalb", "watershed"])
def test_a_class_keeps_its_own_segmentation(algorithm):
    project = taught_project(segmentation=Segmentation(7, algorithm))
    settings = ObjectFinder(project.state).detector("cell").region_settings
    assert settings.segmentation == Segmentation(7, algorithm)
    assert min(best_ious(project.detect("b", "cell"), field(1))) > 0.8


def test_misfit_counts_stray_pixels_and_regions():
    areas = np.zeros((24, 24), int)
    areas[6:18, 6:18] = 1
    y, x = np.indices(areas.shape)
    aligned, shifted = y // 6 * 5 + x // 6, (y + 2) // 6 * 5 + x // 6
    assert misfit(aligned, areas, 6) == pytest.approx(0.02 * 2)
    assert misfit(shifted, areas, 6) == pytest.approx((2 * 2 * 12 / 144 + 0.02) * 2)
    assert misfit(y // 3 * 8 + x // 3, areas, 6) == pytest.approx(0.02 * 4)
    assert misfit(areas, areas, 6) == pytest.approx(0.02 * 4)


def test_the_segmentation_that_fits_the_examples_is_suggested():
    def suggested(noise):
        image = np.where(mask := disc((80, 120), 30), 140, 110) + noise
        project = Project()
        project.add_image(image.clip(0, 255).astype(np.uint8), name="a")
        project.define_object("disc")
        project.add_object("a", "disc", mask=mask)
        settings = ObjectFinder(project.state).region_settings("disc", "a")
        usual = replace(settings, segmentation=Segmentation(settings.segmentation.size))
        regions = (
            segmented_tile(*tiles.tiles_of(each, project.images["a"], 0)).regions.labels
            for each in (settings, usual)
        )
        return settings == usual, [misfit(each, mask * 1, 6) for each in regions]

    noise = np.random.default_rng(0).normal(0, 1, SHAPE)
    assert suggested(0 * noise)[0]
    is_usual, (chosen, usual) = suggested(25 * noise)
    assert not is_usual
    assert chosen < 0.9 * usual


def test_the_papers_method():
    project = taught_project(method="paper")
    assert np.median(best_ious(project.detect("b", "cell"), field(1))) > 0.7
    assert detect_in(project, picture([cell((80, 100), offset=(0, 31))])) == []


def test_every_levels_classifier_can_be_replaced(tmp_path):
    fitted = []

    def make():
        fitted.append(KNeighborsClassifier(1))
        return fitted[-1]

    register_classifier("nearest", make)
    project = taught_project(classifiers=dict.fromkeys(("region", "area", "object"), "nearest"))
    found = project.detect("b", "cell")
    assert len(found) == 6
    assert found[0].rule == ("nearest accepts the arrangement",)
    assert len({each.n_features_in_ for each in fitted if hasattr(each, "classes_")}) == 3
    project.propagate().save_model(tmp_path / "model")
    assert len(Model.load(tmp_path / "model").apply(project.images["b"]).detect("b", "cell")) == 6


def test_a_classifier_that_is_registered_again_is_used():
    register_classifier("mine", lambda: DummyClassifier(strategy="constant", constant=0))
    project = taught_project(classifiers={"object": "mine"})
    assert project.detect("b", "cell") == []
    register_classifier("mine", lambda: DummyClassifier(strategy="constant", constant=1))
    assert len(project.detect("b", "cell")) == 6


def test_scenes():
    def scene(upper, lower, seed):
        return picture([{"body": disc(upper, 18)}, {"core": disc(lower, 18)}], seed)

    project = Project()
    project.add_image(scene((35, 60), (120, 70), 0), name="taught")
    project.add_image(scene((40, 170), (115, 160), 1), name="right")
    project.add_image(scene((120, 70), (35, 60), 2), name="upside down")
    project.add_image(picture([{"body": disc((35, 60), 18)}]), name="alone")
    for kind, centre in ("sun", (35, 60)), ("pond", (120, 70)):
        project.define_object(kind)
        project.add_object("taught", kind, mask=disc(centre, 18))
    project.define_scene("view", ["sun", "pond"], oriented=True)
    with pytest.raises(InputError, match="Give the scene 'view' an example"):
        project.classify("view")
    project.add_scene("taught", "view")
    assert list(project.classify("view")) == ["taught", "right"]
    assert "sun is above pond" in ObjectFinder(project.state).scene("right", "view").rule
    project.edit_scene("view", oriented=False)
    assert set(project.classify("view")) == {"taught", "right", "upside down"}


def test_the_setting_helps_to_classify_whole_images():
    shape, project = (64, 64), Project()
    grounds = {True: (225, 220, 205), False: (90, 140, 200)}
    project.define_object("dot")
    for n in range(18):
        dots = [{"body": disc((32, 20 + n), 14, shape)}] * (n % 2)
        colours = {**COLOURS, "background": grounds[bool(dots)]}
        project.add_image(picture(dots, n, shape, colours), name=str(n))
        if n < 16 and dots:
            project.add_object(str(n), "dot", mask=dots[0]["body"])
        elif n < 16:
            project.mark_complete(str(n), "dot")
    assert ObjectFinder(project.state).detector("dot").setting is not None
    assert set(project.classify("dot")) == {str(n) for n in range(1, 18, 2)}
