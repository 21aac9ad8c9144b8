"""A background label is learned as any other, is 0 in label images, and is not the unlabelled."""

import numpy as np
import pytest
from painted import GRASS, ROAD, SKY, bands, painted
from textures import SIDE, labels_of, strip, taught

from napari_texture_annotate import InputError, Model, Project
from napari_texture_annotate.exchange import score
from napari_texture_annotate.exchange.tables import UNLABELLED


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


@pytest.fixture
def slides():
    """Sky is the background. Grass is 3/4 of the rest in "small", and 1/2 in "large"."""
    small = bands((SKY, 80), (GRASS, 15), (0, 5))
    project = painted({"small": small, "large": bands((GRASS, 50), (ROAD, 50))})
    project.edit_label("sky", background=True)
    return project


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("grass = 75%", ["small"]),
        ("grass > 40%", ["small", "large"]),
        ("unlabelled = 25%", ["small"]),
        ("sky = 80%", ["small"]),
        ("grass in top", ["large"]),
    ],
)
def test_shares_in_queries_leave_the_background_out(slides, query, found):
    assert slides.propagate().find(query) == found


def test_no_category_is_told_by_its_background():
    tissue = (GRASS, 10), (ROAD, 10)
    project = painted({"a": bands((SKY, 80), *tissue), "b": bands(*tissue * 5)})
    project.add_category("first", "a")
    project.add_category("second", "b")
    assert "sky" in project.propagate().rules()["first"]
    project.edit_label("sky", background=True)
    assert project.propagate().rules()["first"] == ""


def test_zero_in_the_truth_is_scored_as_the_background(slides):
    truth = {"small": bands((0, 70), (GRASS, 30))}
    confusion = score(slides.propagate(), truth, background=True).confusion
    assert confusion.loc["sky", "sky"] == confusion.loc["sky"].sum() == 7000
    assert confusion.loc["grass", ["sky", "grass", UNLABELLED]].tolist() == [1000, 1500, 500]
    assert score(slides.propagate(), truth).confusion.loc["sky"].sum() == 0
