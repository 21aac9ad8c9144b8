"""What a scientist expects of the labels."""

import numpy as np
import pytest
from skimage import data, measure
from textures import NAMES, SIDE, dab, labels_of, strip, taught

from napari_texture_annotate import InputError, Project, samples
from napari_texture_annotate.features.models import PAPER


def test_labels_spread_to_an_image_without_examples():
    assert np.mean(labels_of(taught(), "b") == strip()[1]) > 0.85


@pytest.mark.parametrize("channels", [1, 2, 3, 7])
@pytest.mark.parametrize(
    "convert",
    [
        lambda v: v,
        lambda v: v.astype(np.uint16) * 3 + 20000,
        lambda v: (v.astype(np.int16) - 128).astype(np.int8),
        lambda v: v * -1e-7,
        lambda v: v.astype(np.float32) * 1e9,
    ],
    ids=["uint8", "dim uint16", "int8", "tiny float64", "huge float32"],
)
def test_any_type_and_number_of_channels(channels, convert):
    image, truth = strip()
    stack = np.stack([np.roll(image, 9 * channel, axis=0) for channel in range(channels)])
    assert np.mean(labels_of(taught(convert(stack), axes="CYX")) == truth) > 0.88


def test_a_model_that_does_not_apply_says_so():
    result = taught(models="paper").propagate()
    assert result.sitting_out == {"HIST-I": "it needs 2 channels or more"}
    assert result.models == tuple(name for name in PAPER if name != "HIST-I")
    with pytest.raises(InputError, match="HIST-I sits out because it needs 2 channels"):
        taught(models=["HIST-I"]).propagate()


@pytest.mark.parametrize("patch_size", [7, 32, 50, 200])
def test_covers_label_whole_patches_with_every_positive_and_no_negative(patch_size):
    project = taught(models="paper", spread="covers", patch_size=patch_size, labels=["brick"])
    project.add_example("b", "brick", point=(159, 479))
    project.add_example("b", "brick", point=(0, 0), negative=True)
    result = project.propagate()
    patches = result.patch_labels("b")
    assert patches.shape == (-(-SIDE // patch_size), -(-3 * SIDE // patch_size))
    enlarged = np.kron(patches, np.ones((patch_size, patch_size)))[:SIDE, : 3 * SIDE]
    np.testing.assert_array_equal(result.labels("b"), enlarged)
    unpinned = result.model.labels(strip(300)[0])
    assert (unpinned[159, 479], unpinned[0, 0]) == (1, 0)


def test_one_label_alone_finds_its_own_kind_only():
    labels = labels_of(taught(labels=["brick"]))
    assert labels[:, :SIDE].mean() > 0.8
    assert labels[:, SIDE:].mean() < 0.05


def test_one_click_gives_a_useful_result():
    project = taught(labels=[])
    project.add_label("brick")
    project.add_example("a", "brick", point=(80, 80))
    labels = labels_of(project)
    assert labels[:, :SIDE].mean() > 0.7
    assert labels[:, SIDE:].mean() < 0.05


def test_what_is_unlike_every_example_stays_unlabelled_unless_everything_is_asked():
    project = taught()
    project.add_image(data.clock()[:160, :160], name="portrait")
    assert np.mean(labels_of(project, "portrait") == 0) > 0.9
    project.configure(spread="everything")
    assert labels_of(project, "portrait").all()


def test_a_negative_takes_its_kind_away():
    project = taught(labels=["grass"])
    project.add_example("a", "grass", point=(80, 400))
    assert labels_of(project)[:, 2 * SIDE :].mean() > 0.5
    project.undo()
    project.add_example("a", "grass", point=(80, 400), negative=True)
    labels = labels_of(project)
    assert labels[:, 2 * SIDE :].mean() < 0.1 < 0.7 < labels[:, SIDE : 2 * SIDE].mean()


def test_a_negative_on_a_rivals_ground_leaves_its_label_alone_elsewhere():
    project = taught(labels=[])
    for label, x in ("grass", 240), ("gravel", 400):
        project.add_label(label)
        dab(project, "a", label, 80, x)
    before = np.mean(labels_of(project)[:, SIDE : 2 * SIDE] == 1)
    dab(project, "a", "grass", 20, 440, negative=True)
    assert np.mean(labels_of(project)[:, SIDE : 2 * SIDE] == 1) > 0.9 * before > 0.6


def test_few_dabs_label_crowded_cells_and_the_ground_between_them():
    rng, (ys, xs) = np.random.default_rng(0), np.indices((256, 256))
    centres = rng.integers(10, 246, (60, 2))
    centres = centres[np.hypot(*centres.T) > 90]
    cells = np.any([np.hypot(ys - y, xs - x) < 7 for y, x in centres], axis=0)
    project = Project()
    project.add_image(rng.poisson(10 + 90 * cells).astype(np.uint16) + 300, name="a")
    for label, places in ("ground", [(20, 20)]), ("cell", centres[:4]):
        project.add_label(label)
        for place in places:
            project.add_example("a", label, mask=np.ones((7, 7)), origin=np.subtract(place, 3))
    assert np.mean(labels_of(project) == 1 + cells) > 0.97


def test_a_third_texture_in_a_marked_image_stays_mostly_unlabelled():
    assert np.mean(labels_of(taught(labels=["grass", "gravel"]))[:, :SIDE] == 0) > 0.5


def test_edges_follow_the_image_to_the_pixel_and_thin_lines_are_found():
    ys, xs = np.indices((200, 200))
    truth = (np.hypot(ys - 63, xs - 67) < 37) | (np.abs(ys + 0.3 * xs - 180) < 2)
    image = np.random.default_rng(0).normal(0.7 - 0.4 * truth, 0.02)
    project = Project()
    project.add_image(image, name="a")
    project.add_label("dark")
    project.add_label("light")
    project.add_example("a", "dark", mask=truth & (np.abs(xs - 60) < 6))
    project.add_example("a", "light", mask=~truth & (np.abs(xs - 60) < 6))
    dark = labels_of(project) == 1
    assert np.mean(dark == truth) > 0.998
    assert dark[120:][truth[120:]].mean() > 0.95


@pytest.mark.parametrize("each", [1, 2, 3, 4])
def test_marks_that_differ_in_colour_by_chance_bring_no_speckle(each):
    project = samples.demo_project()
    for label in project.labels.values():
        project.remove_examples([e for e in project.examples if e.value == label.value][each:])
    assert measure.label(labels_of(project, project.examples[0].image)).max() < 100


def test_the_users_own_pixels_keep_their_label_and_values_are_exact():
    project = taught(labels=["brick"])
    project.add_label("odd", value=300)
    project.add_label("unused", value=7)
    project.add_example("a", "odd", mask=[[True]], origin=(31, 20))
    project.add_example("a", "brick", mask=[[True]], origin=(33, 40), negative=True)
    result = project.propagate()
    assert set(np.unique(result.labels("a"))) == {0, 1, 300}
    assert (result.labels("a")[31, 20], result.confidence("a")[31, 20]) == (300, 1)
    assert not result.mask("a", "brick")[[31, 33], [20, 40]].any()
    assert not result.mask("a", "unused").any()


@pytest.mark.parametrize("spread", ["similar", "everything"])
def test_an_overlapping_label_keeps_its_own_mask_and_spoils_no_other(spread):
    project = taught(spread=spread)
    before = np.asarray(project.propagate().mask("a", "grass"))
    project.add_label("natural", overlaps=True)
    for y, x in (40, 200), (120, 280), (40, 380), (120, 440):
        dab(project, "a", "natural", y, x)
    result = project.propagate()
    np.testing.assert_array_equal(result.mask("a", "grass"), before)
    natural = np.asarray(result.mask("a", "natural"))
    assert natural[:, :SIDE].mean() < 0.1 < 0.8 < natural[:, SIDE:].mean()
    for name, label in project.labels.items():
        assert result.mask("a", name)[result.labels("a") == label.value].all()


def test_sparse_objects_far_brighter_than_the_ground_keep_their_differences():
    image = np.random.default_rng(0).normal(300, 4, (1200, 1200)).astype(np.uint16)
    spots = {"dim": [(100, 100), (700, 1100)], "bright": [(1000, 200), (400, 600)]}
    for corners, level in zip(spots.values(), (1500, 4000), strict=True):
        for y, x in corners:
            image[y : y + 14, x : x + 14] += level
    project = Project()
    project.add_image(image, name="a")
    for label, (corner, *_) in {**spots, "ground": [(600, 300)]}.items():
        project.add_label(label)
        project.add_example("a", label, mask=np.ones((14, 14)), origin=corner)
    assert labels_of(project)[[707, 407, 50], [1107, 607, 900]].tolist() == [1, 2, 3]


def test_brightness_between_images_stays_learnable():
    project, grass = Project(), data.grass()
    for number, gain in enumerate([1, 0.6, 1, 0.6]):
        project.add_image(grass[128 * number : 128 * number + 128, :128] * gain, name=str(number))
    for number, label in enumerate(["control", "treated"]):
        project.add_label(label)
        for y, x in (30, 40), (90, 90):
            dab(project, str(number), label, y, x)
    assert np.mean(labels_of(project, "2") == 1) > 0.85
    assert np.mean(labels_of(project, "3") == 2) > 0.85


@pytest.mark.parametrize("spread", ["covers", "similar"])
@pytest.mark.parametrize(
    "image",
    [np.zeros((64, 64)), np.eye(16), np.arange(500.0)[None], np.ones((1, 1), bool)],
    ids=["zeros", "16 x 16", "1 x 500", "one pixel"],
)
def test_degenerate_images(image, spread):
    project = Project(spread=spread)
    project.add_image(image, name="a", axes="YX")
    project.add_label("all")
    assert not labels_of(project).any()
    project.add_example("a", "all", point=(0, 0))
    assert labels_of(project).shape == image.shape
    assert project.propagate().why("a", (0, 0)).kind == "example"


def test_invalid_pixels_stay_unlabelled_and_uncounted():
    image = strip()[0].astype(np.float32)
    image[:25, :45], image[100, 100], image[3, 400] = np.nan, np.inf, 1e29
    result = taught(image, spread="everything").propagate()
    np.testing.assert_array_equal(result.labels("a") > 0, np.isfinite(image))
    assert sum(result.areas("a").values()) == np.isfinite(image).sum()
    assert np.mean(result.labels("a") == strip()[1]) > 0.88
    with pytest.raises(InputError, match="no valid pixels"):
        taught(np.full(image.shape, np.nan)).propagate()


def test_an_example_on_one_plane_labels_every_plane():
    project = Project()
    project.add_image(np.stack([strip(offset)[0] for offset in (0, 170, 340)]), "a", axes="TYX")
    for number, label in enumerate(NAMES):
        project.add_label(label)
        for y in 30, 130:
            project.add_example("a", label, point=(y, 80 + SIDE * number), plane=1)
    assert (np.mean(labels_of(project) == strip()[1], axis=(1, 2)) > 0.8).all()


def test_pixel_sizes_are_compared_at_one_scale():
    project = taught(labels=[])
    image, truth = strip()
    project.add_image(image, name="fine", pixel_size=(0.5, 0.5))
    project.add_image(strip(170)[0], name="also fine", pixel_size=(0.5, 0.5))
    project.add_image(np.kron(image, np.ones((2, 2), np.uint8)), "finer", pixel_size=(0.25, 0.25))
    for number, label in enumerate(NAMES):
        project.add_label(label)
        for y in 30, 130:
            project.add_example("finer", label, point=(2 * y, 2 * (80 + SIDE * number)))
    result = project.propagate()
    assert (result.patch_size("finer"), result.patch_size("fine")) == ((32, 32), (16, 16))
    assert np.mean(result.labels("fine") == truth) > 0.8
    assert np.mean(result.labels("finer")[::2, ::2] == truth) > 0.85
    counts = np.bincount(np.ravel(result.labels("finer")), minlength=4)
    assert result.areas("finer") == dict(enumerate(counts))


def test_a_region_limits_labels_and_areas_and_a_finished_image_stays():
    project = taught()
    region = np.indices((SIDE, 3 * SIDE)).sum(axis=0) < 200
    free = labels_of(project)
    project.set_region("a", region)
    np.testing.assert_array_equal(labels_of(project), free * region)
    assert sum(project.propagate().areas("a").values()) == region.sum()
    project.finish("a")
    project.clear_examples()
    np.testing.assert_array_equal(labels_of(project), free * region)
    project.unfinish("a")
    assert not labels_of(project).any()
