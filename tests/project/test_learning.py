"""Every example counts, nothing else does, and the scale follows the marks."""

import os
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage import data, draw
from textures import NAMES, SIDE, dab, labels_of, strip, taught

from napari_texture_annotate import Model, Project


def fibres(seed, side=256):
    """Bright lines two pixels wide on a ground with a haze that is as bright in places."""
    random, truth = np.random.default_rng(seed), np.zeros((side, side), bool)
    for start, stop in random.integers(side, size=(6, 2)):
        truth[draw.line(start, 0, stop, side - 1)] = True
    truth = ndimage.binary_dilation(truth, np.ones((2, 1)))
    haze = ndimage.gaussian_filter(random.normal(size=truth.shape), 20)
    light = 60 * ndimage.gaussian_filter(truth * 1.0, 0.6) + 80 * (haze - haze.min()) / np.ptp(haze)
    return random.poisson(light + 20).astype(np.uint16), truth


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def project_of(*images, labels=("1", "2"), **settings):
    project = Project(**settings)
    for name, image in zip("abcdefgh", images, strict=False):
        project.add_image(image, name=name)
    for label in labels:
        project.add_label(label)
    return project


def test_thin_structures_are_learned_and_more_examples_help():
    (image, truth), (other, wanted) = fibres(0), fibres(1)
    project, found = project_of(image, other), []
    for columns in 6, 256:
        seen = np.arange(256) % 128 < columns
        project.add_example("a", "1", mask=~truth & seen)
        project.add_example("a", "2", mask=truth & seen)
        found.append(iou(labels_of(project, "b") == 2, wanted))
        assert labels_of(project, "b").all()
    assert 0.6 < found[0] < found[1]
    assert found[1] > 0.85


@pytest.mark.parametrize("imported", [False, True])
def test_a_line_one_pixel_wide_mends_the_pixels_beside_it(imported):
    project = taught()
    if imported:
        for value, name in enumerate(NAMES, 1):
            project.add_example("a", name, mask=strip()[1] == value)
    # The user knows better than the look of it: this stretch of grass is to be gravel.
    line, beside = np.s_[80, 200:250], np.s_[[78, 79, 81, 82], 200:250]
    assert np.mean(labels_of(project, "b")[beside] == 3) < 0.2
    project.add_example("b", "gravel", mask=np.ones((1, 50)), origin=(line[0], line[1].start))
    assert np.mean(labels_of(project, "b")[beside] == 3) > 0.85
    assert np.mean(labels_of(project, "b")[:, :SIDE] == 1) > 0.85


def test_one_dab_is_heard_among_thousands_of_marks():
    image = np.hstack([data.grass(), data.gravel()])
    project, spots = project_of(image), np.zeros(image.shape, bool)
    for y, x in np.ndindex(3, 3):
        spots[y::14, x::14] = True
    spots[200:260, 200:260] = False
    project.add_example("a", "1", mask=spots & (np.arange(1024) < 512))
    project.add_example("a", "2", mask=spots & (np.arange(1024) >= 512))
    distance = np.hypot(*np.ogrid[-230:282, -230:794])
    ring = (distance > 8) & (distance < 10)
    assert ndimage.label(spots)[1] > 2500
    assert not (labels_of(project)[ring] == 2).any()
    dab(project, "a", "2", 230, 230)
    assert np.mean(labels_of(project)[ring] == 2) > 0.3


def test_a_border_is_drawn_where_it_is_though_the_marks_show_no_edge():
    left = np.broadcast_to(np.arange(192) < 96, (128, 192))
    noise = np.random.default_rng(0).integers(100, 140, (2, 128, 192))
    project = project_of(labels=("left", "right"))
    project.add_image(np.uint16(noise + 900 * np.array([left, ~left])), name="a", axes="CYX")
    for label, x in ("left", 30), ("right", 160):
        project.add_example("a", label, point=(64, x))
    assert np.mean((labels_of(project) == 1) == left) > 0.985


@pytest.mark.parametrize(
    "extra",
    [
        lambda: np.zeros((64, 64), np.uint8),
        data.camera,
        lambda: data.camera().astype(np.uint16) * 200,
        lambda: np.where(np.arange(200)[:, None] < 20, np.float32(-3.4e38), data.moon()[:200]),
        lambda: da.zeros((40_000, 40_000), dtype=np.uint8),
    ],
    ids=["blank", "another kind", "16 bits", "no-data band", "slide"],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_unmarked_image_changes_no_label_of_the_others(extra):
    project = taught()
    before = labels_of(project), np.asarray(project.propagate().confidence("b"))
    project.add_image(extra(), name="extra", pixel_size=(0.1, 0.1))
    np.testing.assert_equal(
        (labels_of(project), np.asarray(project.propagate().confidence("b"))), before
    )
    project.remove_image("b")
    np.testing.assert_array_equal(labels_of(project), before[0])


def test_an_unmarked_texture_is_unlabelled_or_plainly_unsure():
    project = project_of(data.grass(), data.gravel(), data.brick())
    for y, x in np.random.default_rng(0).integers(20, 490, (12, 2)):
        dab(project, "a", "1", y, x)
        dab(project, "b", "2", y, x)
    result = project.propagate()
    assert np.mean(result.confidence("c")) < 0.2
    assert min(np.mean(result.confidence(name)) for name in "ab") > 0.8
    assert max(np.mean(result.labels(name) == 0) for name in "ab") < 0.01


def test_a_pale_texture_is_not_taken_for_empty_glass_however_large():
    grey = 235 + 0.04 * (np.hstack([data.brick(), data.grass()])[:256] - 128.0)
    project = project_of(np.dstack([np.tile(grey, 2).round().astype(np.uint8)] * 3))
    for label, x in ("1", 200), ("2", 800):
        for y in 60, 190:
            project.add_example("a", label, point=(y, x))
    assert np.mean(labels_of(project) == 1 + np.arange(2048) // 512 % 2) > 0.95


def slide_of(block, count=30):
    chunks = [(side,) * count for side in block.shape]
    return da.map_blocks(lambda: block, chunks=chunks, meta=np.empty((0, 0), np.uint8))


def test_the_same_marks_give_the_same_labels_on_an_image_and_on_a_slide():
    block = np.tile(strip()[0], (8, 3))[:1280, :1280]
    small, slide = (taught(image).propagate() for image in (block, slide_of(block)))
    assert small.working_scale == slide.working_scale
    assert slide.working_scale.sentence == "full resolution"
    assert np.mean(small.labels("a")[:400, :900] == slide.labels("a")[:400, :900]) > 0.97


def test_the_working_scale_follows_the_finest_label_and_can_be_pinned():
    project = project_of(labels=("broad", "fine"))
    project.add_image(slide_of(np.zeros((1024, 1024), np.uint8), 40), name="a", pixel_size=0.25)

    def scale():
        return project.propagate().working_scale.downsample

    project.configure(models=["colour"])
    project.add_example("a", "broad", mask=np.ones((600, 600)), origin=(0, 0))
    assert scale() == 4
    project.clear_examples()
    project.add_example("a", "broad", mask=np.ones((9, 9)), origin=(0, 0), step=8)
    project.add_example("a", "broad", point=(3000, 3000))
    project.add_example("a", "broad", point=(5000, 3000))
    assert project.propagate().working_scale.sentence == "1/8 resolution, 2 µm a pixel"
    project.add_example("a", "fine", mask=np.ones((3, 40)), origin=(900, 900))
    assert scale() == 1
    project.configure(downsample=16)
    assert project.propagate().model.resolution.downsample == scale() == 16


def test_a_thin_line_still_teaches_at_a_coarse_scale():
    image = np.kron(strip()[0], np.ones((4, 4), np.uint8))
    project = project_of(image, labels=NAMES, downsample=4)
    for number, name in enumerate(NAMES):
        project.add_example("a", name, mask=np.eye(400), origin=(101, 100 + 4 * SIDE * number))
    assert np.mean(labels_of(project)[::4, ::4] == strip()[1]) > 0.85


def test_kernels_are_kept_elsewhere_when_they_cannot_be_kept_beside_their_source(tmp_path):
    (tmp_path / "__pycache__").write_text("not a folder")
    (tmp_path / "blocked").write_text("not a folder")
    (tmp_path / "module.py").write_text(
        "from napari_texture_annotate.features.compiled import kernel\n"
        "@kernel\ndef twice(n): return 2 * n\nprint(twice(21))\n"
    )
    homeless = {"HOME": str(tmp_path / "blocked"), "XDG_CACHE_HOME": str(tmp_path / "blocked")}
    for home in "ours", "blocked":
        variables = os.environ | homeless | {"TEXTURE_ANNOTATE_HOME": str(tmp_path / home)}
        variables.pop("NUMBA_CACHE_DIR", None)
        done = subprocess.check_output([sys.executable, tmp_path / "module.py"], env=variables)
        assert done.strip() == b"42"
    assert sys.platform != "linux" or list((tmp_path / "ours").rglob("*.nbi"))


def test_one_channel_among_a_hundred_is_enough(tmp_path):
    pixels = np.random.default_rng(0).normal(100, 5, (100, 64, 128)).astype(np.float32)
    pixels[57, :, 64:] += 40
    project = project_of()
    project.add_image(pixels, name="a", axes="CYX")
    for label, x in ("1", 10), ("2", 86):
        project.add_example("a", label, mask=np.ones((60, 32)), origin=(2, x))
    project.propagate().save_model(tmp_path / "model")
    labels = Model.load(tmp_path / "model").labels(pixels, axes="CYX")
    assert np.mean(labels == 1 + np.arange(128) // 64) > 0.95
