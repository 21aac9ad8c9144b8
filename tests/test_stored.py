"""What was stored in each format version opens whole. Never regenerate these files."""

from pathlib import Path

import numpy as np

from napari_texture_annotate import Model, Project

FIRST = Path(__file__).parent / "stored" / "version-1"


def test_a_project_of_version_1():
    project = Project.open(FIRST / "study.texproj")
    state, result = project.state, project.propagate()
    assert (list(project.images), project.settings.patch_size) == (["yard.png", "array"], 16)
    assert project.images["array"].pixel_size == (0.5, 0.5)
    assert {name: (label.value, label.colour) for name, label in project.labels.items()} == {
        "brick": (7, "#e69f00"),
        "Gefäß": (300, "#112233"),
    }
    assert [(e.value, e.negative, e.pixels.origin, e.pixels.area) for e in project.examples] == [
        (7, False, (0, 16), 256),
        (300, False, (10, 60), 400),
        (7, True, (48, 80), 256),
    ]
    assert project.examples[1].outline.kind == "rectangle"
    assert (state.group("array"), state.categories) == ("treated", {"paved": {"array"}})
    assert result.areas("array") == {0: 0, 7: 32 * 96, 300: 0}
    assert [cell.mask[48, 24] for cell in project.detect("yard.png", "spot")] == [True]


def test_a_model_of_version_1_gives_the_labels_that_it_gave():
    model = Model.load(FIRST / "study.texmodel")
    result = model.apply(FIRST / "yard.png")
    with np.load(FIRST / "labels.npz") as then:
        # Another processor rounds differently, which can move a pixel on a border.
        assert np.mean(result.labels("yard.png") == then["labels"]) > 0.995
    assert [cell.mask[48, 24] for cell in result.detect("yard.png", "spot")] == [True]
    assert set(model.memories) == {"brick", "Gefäß"}
