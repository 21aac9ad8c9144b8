"""A background label is learned as any other, is 0 in label images, and is not the unlabelled."""

import numpy as np
import pytest
from textures import SIDE, labels_of, strip, taught

from napari_texture_annotate import InputError, Model, Project

GRASS = 2


@pytest.fixture
def project():
    project = taught()
    project.edit_label("grass", background=True)
    return project


def test_only_the_label_image_differs_from_that_of_a_plain_label(project):
    plain, result = taught().propagate(), project.propagate()
    labels = np.asarray(plain.labels("b"))
    np.testing.assert_array_equal(result.labels("b"), np.where(labels == GRASS, 0, labels))
    np.testing.assert_array_equal(result.labels("b", background=True), labels)
    np.testing.assert_array_equal(result.mask("b", "grass"), labels == GRASS)
    np.testing.assert_array_equal(result.confidence("b"), plain.confidence("b"))
    assert result.areas("b") == plain.areas("b")
    assert result.why("b", (80, 240)).label == "grass"
    assert result.labels("a")[30, SIDE + 40] == 0
    assert GRASS not in result.patch_labels("b")


def test_it_is_kept_in_projects_and_models_and_when_brought(project, tmp_path):
    project.save(tmp_path / "study")
    assert Project.open(tmp_path / "study").labels == project.labels
    project.propagate().save_model(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    np.testing.assert_array_equal(model.labels(strip(300)[0]), labels_of(project, "b"))
    assert Project().bring_label(model, "grass").background


def test_finishing_keeps_the_background_apart_from_the_unlabelled(project):
    for label in project.labels:
        project.add_example("b", label, mask=np.ones((9, 9)), origin=(0, 0), negative=True)
    before = project.propagate().areas("b")
    assert before[0] > 0
    project.finish("b")
    assert project.propagate().areas("b") == before
    project.unfinish("b")
    edited = labels_of(project, "b")
    erased = np.count_nonzero(edited[100:] == 1)
    edited[100:][edited[100:] == 1] = 0
    project.finish("b", edited)
    expected = before | {1: before[1] - erased, GRASS: before[GRASS] + erased}
    assert project.propagate().areas("b") == expected
    project.finish("b", np.zeros_like(edited), background=True)
    assert project.propagate().areas("b")[0] == edited.size


def test_a_label_cannot_both_overlap_and_be_background(project):
    with pytest.raises(InputError, match="both overlap others and be background"):
        project.edit_label("grass", overlaps=True)
