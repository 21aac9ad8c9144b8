import json
from dataclasses import fields, replace

import numpy as np
import pytest

from napari_texture_annotate import InputError, Model, Project
from napari_texture_annotate.images.pixel_set import PixelSet
from napari_texture_annotate.project.state import Example, State
from napari_texture_annotate.project.storage.records import RECORDS
from napari_texture_annotate.project.storage.schema.model import ModelRecord
from napari_texture_annotate.project.storage.schema.project import ProjectRecord

NOT_STORED = {
    "Recipe.weights",  # A folder means nothing on another computer.
    "Lessons.learned",  # Only the result of a model has any.
}


def test_every_attribute_of_a_stored_class_has_a_field():
    """Whoever adds an attribute declares its field, with a default so that older files open."""
    records = {**RECORDS, State: ProjectRecord, Model: ModelRecord}
    own = {f"{cls.__name__}.{each.name}" for cls in records for each in fields(cls) if each.init}
    stored = {f"{cls.__name__}.{name}" for cls in records for _, name in records[cls].pairs()}
    assert own - NOT_STORED == stored


@pytest.fixture
def project():
    project = Project()
    project.add_image(np.eye(100), name="a")
    project.add_label("sky")
    return project


def test_json_and_numpy_alone_can_read_a_project(project, tmp_path):
    project.add_example("a", "sky", mask=np.eye(3), origin=(4, 5))
    project.save(tmp_path / "study")
    with np.load(tmp_path / "study") as stored:
        document = json.loads(stored["document.json"])
        pixels = document["value"]["examples"][0]["pixels"]
        assert (document["version"], pixels["origin"]) == (2, [4, 5])
        np.testing.assert_array_equal(stored[f"arrays/{pixels['mask']['$array']}"], np.eye(3))


@pytest.mark.parametrize("name", ["$array", "$items", "\udcff.tif", "a\x00b"])
def test_any_name_is_kept(project, name, tmp_path):
    project.add_image(np.eye(9), name=name)
    project.add_label(name)
    project.set_group(name, name)
    project.add_category(name, name)
    project.define_object(name)
    project.add_object(name, name, mask=np.eye(9))
    project.save(tmp_path / "study")
    state = Project.open(tmp_path / "study").state
    assert (state.groups, state.categories) == ({name: name}, {name: {name}})
    assert [*state.labels, *state.objects.specimens[0].areas] == ["sky", name, name]


def test_what_an_eraser_leaves_of_a_coarse_example_past_the_edge_is_kept(project, tmp_path):
    project.add_example("a", "sky", mask=np.ones((2, 2)), step=64)
    project.erase("a", np.ones((100, 100)))
    project.save(tmp_path / "study")
    assert len(Project.open(tmp_path / "study").examples) == len(project.examples)


def test_what_could_not_be_opened_again_is_neither_added_nor_saved(project, tmp_path):
    project.save(path := tmp_path / "study")
    before = path.read_bytes()
    stray = Example("a", 0, 1, False, PixelSet(np.ones((1, 1), bool), (9000, 0)))
    with pytest.raises(InputError, match="far outside"):
        project.add_examples([stray])
    with pytest.raises(InputError, match=r"Cannot save.*examples\.0\.pixels"):
        Project.of_state(replace(project.state, examples=(stray,))).save(path)
    assert path.read_bytes() == before
