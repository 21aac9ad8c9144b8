"""Examples of objects may lie on one another, and on what was rejected."""

from dataclasses import replace

import numpy as np
import pytest
from cells import disc, iou, picture

from napari_texture_annotate import Project
from napari_texture_annotate.images.pixel_set import PixelSet

SHAPE = (96, 128)
LONE, LEFT, RIGHT = (disc(centre, 13, SHAPE) for centre in [(24, 24), (64, 60), (64, 87)])


@pytest.fixture
def project():
    project = Project()
    project.add_image(picture([{"core": LONE | LEFT | RIGHT}], shape=SHAPE), name="a")
    project.define_object("nucleus")
    project.add_object("a", "nucleus", mask=LONE)
    return project


def reject(project, detection, mask):
    project.reject(replace(detection, areas={"nucleus": PixelSet.crop(mask)}))


def test_a_merged_pair_that_was_rejected_can_be_taught_as_two(project, tmp_path):
    reject(project, project.detect("a", "nucleus")[0], LEFT | RIGHT)
    for mask in LEFT, RIGHT:
        project.add_object("a", "nucleus", mask=mask)
    project.save(tmp_path / "study")
    for each in project, Project.open(tmp_path / "study"):
        found = [detection.mask for detection in each.detect("a", "nucleus")]
        assert [max(iou(one, mask) for one in found) for mask in (LONE, LEFT, RIGHT)] == [1, 1, 1]
        assert len(found) == 3


@pytest.mark.parametrize("seed", range(3))
def test_any_heap_of_examples_is_learned_from_and_saved(project, seed, tmp_path):
    random, detection = np.random.default_rng(seed), project.detect("a", "nucleus")[0]
    for _ in range(8):
        mask = disc(random.integers((60, 56), (68, 70)), random.choice([0, 1, 2, 6, 13, 24]), SHAPE)
        if random.random() < 0.4:
            reject(project, detection, mask)
        else:
            project.add_object("a", "nucleus", mask=mask)
    whole = np.s_[0 : SHAPE[0], 0 : SHAPE[1]]
    taught = [each.pixels.within(whole) for each in project.specimens if not each.rejected]
    found = [each.mask for each in project.detect("a", "nucleus") if each.taught]
    np.testing.assert_array_equal(np.sum(found, axis=0), np.any(taught, axis=0))
    project.propagate().save_model(tmp_path / "model")
