"""The hierarchy's rules, and how lessons are edited, stored and exported."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from cells import SHAPE, cell, disc, field, picture, taught_project

from napari_texture_annotate import InputError, Model, Project, register_classifier
from napari_texture_annotate.exchange import apply_model, export
from napari_texture_annotate.exchange.objects import object_labels, object_table, part_labels
from napari_texture_annotate.objects.hierarchy import Part, Segmentation
from napari_texture_annotate.project.finding import ObjectFinder

CELL = cell((80, 120))


def summary(found):
    return [(each.score, each.why, each.parts["core"].tobytes()) for each in found]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p: p.define_object("cell"), "already has"),
        (lambda p: p.define_object(" "), "needs a name"),
        (lambda p: p.define_object("x", ["a", "a"]), "listed twice"),
        (lambda p: p.define_object("x", [Part("a", areas=("c", "b")), "b"]), "only one parent"),
        (lambda p: p.define_object("x", ["a"], optional=["a"]), "at least one required"),
        (lambda p: p.define_object("x", ["a"], optional=["b"]), "no part named 'b'"),
        (lambda p: p.define_object("x", list("abcdefghi")), "at most 8"),
        (lambda p: p.define_object("x", classifiers={"region": "svm"}), "register_classifier"),
        (lambda p: p.define_object("x", segmentation=Segmentation(0)), "region size"),
        (lambda p: p.define_object("x", segmentation=8), "is a Segmentation"),
        (lambda p: p.define_object("x", oriented="no"), "True, False or None"),
        (lambda p: p.define_scene("x", ["cell"], oriented="no"), "True, False or None"),
        (lambda p: register_classifier("x", object), "fit and predict_proba"),
        (lambda p: p.define_scene("x", ["dog"]), "no object class named 'dog'"),
        (lambda p: p.add_object("a", "cell", {"body": CELL["body"]}), "no pixels for 'core'"),
        (lambda p: p.add_object("a", "cell", {**CELL, "body": disc((80, 120), 22)}), "overlap"),
        (lambda p: p.add_object("a", "cell", {**CELL, "core": disc((9, 9), 5)}), "adjoin"),
        (lambda p: p.add_object("a", "cell", {**CELL, "tail": CELL["core"]}), "named 'tail'"),
        (lambda p: p.add_object("a", "cell", {**CELL, "core": np.ones((5, 5))}), r"\(5, 5\)"),
        (lambda p: p.add_object("a", "cell", mask=CELL["body"]), "a mask for each of"),
        (lambda p: p.rename_part("cell", "core", "body"), "listed twice"),
        (lambda p: p.detect("z", "cell"), "no image named"),
        (lambda p: p.classify("dog"), "no class named"),
    ],
)
def test_mistakes_are_named_and_change_nothing(mistake, message):
    project = taught_project()
    before = project.state
    with pytest.raises(InputError, match=message):
        mistake(project)
    assert project.state is before


def test_a_class_with_too_few_examples_says_what_to_add():
    project = taught_project()
    project.define_object("dot")
    assert project.object_classes["dot"].parts == (Part("dot", areas=("dot",)),)
    with pytest.raises(InputError, match="Teach at least one 'dot'"):
        project.detect("b", "dot")
    project.edit_object("cell", parts=["body", "core", "tail"])
    assert "with its 'tail'" in project.learn_objects().lacking["cell"]


def test_edits_keep_examples_and_are_undone():
    project = taught_project()
    project.mark_complete("a", "cell")
    project.define_scene("lone", "cell")
    start = project.state
    project.rename_class("cell", "Zelle")
    project.rename_part("Zelle", "core", "Kern")
    assert [list(each.areas) for each in project.specimens] == [["body", "Kern"]] * 3
    assert project.state.objects.scenes["lone"].objects == ("Zelle",)
    assert [mark.kind for mark in project.state.objects.complete] == ["Zelle"]
    with pytest.raises(InputError, match="remove it first"):
        project.remove_object("Zelle")
    project.remove_specimens(project.specimens[:1])
    assert not project.state.objects.complete
    project.remove_image("a")
    assert not project.specimens
    for _ in range(4):
        project.undo()
    assert project.state is start


def test_a_part_is_made_optional_later():
    edited = taught_project().edit_object("cell", optional="core")
    assert [part.required for part in edited.parts] == [True, False]


def test_teaching_an_object_again_replaces_it():
    project = taught_project()
    again = project.add_object("a", "cell", field(0)[0])
    assert len(project.specimens) == 3
    assert project.specimens[-1] is again


def test_saved_projects_and_models_detect_the_same(tmp_path):
    project = taught_project()
    project.define_scene("lone", ["cell"])
    project.add_scene("a", "lone")
    project.mark_complete(project.add_image(picture([]), name="empty").name, "cell")
    expected = summary(project.detect("b", "cell"))
    project.save(tmp_path / "project")
    project.propagate().save_model(tmp_path / "model")
    assert summary(Project.open(tmp_path / "project").detect("b", "cell")) == expected
    applied = Model.load(tmp_path / "model").apply(picture(field(1), 1), name="new")
    assert summary(applied.detect("new", "cell")) == expected
    assert list(applied.objects.classify("lone")) == ["new"]


def test_labels_and_the_table_agree_with_the_masks():
    finder = ObjectFinder(taught_project(reading={"pixel_size": (0.5, 0.5)}).state)
    labels, parts = (np.asarray(each(finder, "b")) for each in (object_labels, part_labels))
    table = object_table(finder, ["b"]).set_index("object")
    assert (labels.shape, len(table)) == (SHAPE, 6)
    for number, found in enumerate(finder.detect("b", "cell"), 1):
        assert np.array_equal(labels == number, found.mask)
        assert np.array_equal((labels == number) & (parts == 2), found.parts["core"])
        row = table.loc[number]
        assert (row["class"], row["score"]) == ("cell", found.score)
        assert row["area_um2"] == found.mask.sum() / 4
        assert row["core:area_um2"] == found.parts["core"].sum() / 4
        assert np.allclose(row[["y", "x"]].tolist(), np.argwhere(found.mask).mean(axis=0))


def test_export_and_batch_include_objects(tmp_path):
    result = taught_project().propagate()
    export(result, tmp_path / "exported")
    tifffile.imwrite(tmp_path / "b.tif", picture(field(1), 1))
    apply_model(result.model, [tmp_path / "b.tif"], tmp_path / "applied")
    for folder in tmp_path / "exported", tmp_path / "applied":
        labels = tifffile.imread(folder / "b.objects.ome.tif")
        assert np.array_equal(labels, object_labels(result.objects, "b"))
        assert np.array_equal(tifffile.imread(folder / "b.parts.ome.tif") > 0, labels > 0)
        assert pd.read_csv(folder / "objects.csv")["image"].str.startswith("b").sum() == 6
