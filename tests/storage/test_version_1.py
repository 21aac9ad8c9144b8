"""Files in the first format, which every later release must read. They are never written anew."""

from pathlib import Path

import numpy as np
from yards import truth, yard

from napari_texture_annotate import Model, Project

FOLDER = Path(__file__).with_name("version_1")


def test_the_project_opens_with_all_its_work():
    project = Project.open(FOLDER / "yard.texproj")
    state = project.state
    assert project.missing == project.changed == ()
    for name, pixels in ("yard.png", yard()), ("corner", yard(9, 32, 64)):
        np.testing.assert_array_equal(state.images[name].overview().values[0], pixels)
        assert state.images[name].pixel_size == (0.5, 0.5)
    assert {name: n.value for name, n in state.labels.items()} == {"Gefäß": 7, "grass": 300}
    assert [(e.value, e.negative, e.pixels.origin) for e in state.examples] == [
        (7, False, (0, 32)),
        (7, False, (64, 32)),
        (300, False, (0, 128)),
        (300, False, (64, 128)),
        (300, True, (4, 4)),
    ]
    assert (state.group("corner"), state.categories) == ("control", {"walled": {"yard.png"}})
    assert [specimen.areas["mortar"].area for specimen in project.specimens] == [200]
    result = project.propagate()
    assert result.areas("corner")[7] == 32 * 48
    assert np.mean(result.labels("yard.png") == truth()) > 0.9


def test_the_model_labels_a_new_image():
    labels = Model.load(FOLDER / "yard.texmodel").labels(yard(40), pixel_size=0.5)
    assert np.mean(labels == truth()) > 0.9
