import queue
import subprocess
import sys

import numpy as np
import pytest

from napari_texture_annotate import Project
from napari_texture_annotate.folders import autosave_folder
from napari_texture_annotate.project.autosave import Autosave, leftovers
from napari_texture_annotate.project.saving import ConflictError

PIXELS = np.random.default_rng(0).integers(0, 255, (512, 512), np.uint8)
NEVER = 3600

CRASH = """
import os, time
import numpy as np
from napari_texture_annotate import Project
from napari_texture_annotate.folders import autosave_folder
from napari_texture_annotate.project.autosave import Autosave

project = Project()
Autosave(project, interval=0.01)
project.add_image(np.eye(64), name="a")
project.add_label("sky")
project.add_example("a", "sky", point=(3, 3))
while not any(autosave_folder().glob("*/document.json")):
    time.sleep(0.01)
os._exit(9)
"""


@pytest.fixture
def project():
    project = Project()
    project.add_image(PIXELS, name="a")
    project.add_label("sky")
    return project


def dab(project, value):
    project.add_example("a", "sky", mask=value == PIXELS)


def files():
    return {path: path.stat().st_size for path in autosave_folder().rglob("*") if path.is_file()}


def test_work_before_the_first_save_survives_a_crash():
    assert subprocess.run([sys.executable, "-c", CRASH], timeout=120).returncode == 9
    (leftover,) = leftovers()
    assert (leftover.path, leftover.images, leftover.examples) == (None, 1, 1)
    back = leftover.restore(Project)
    assert (back.unsaved, list(back.labels), len(back.examples)) == (True, ["sky"], 1)
    np.testing.assert_array_equal(back.images["a"].overview().values[0], np.eye(64))
    autosave = Autosave(back, replaces=leftover, interval=NEVER)
    assert leftovers() == [leftover]
    autosave.flush()
    assert leftovers() == []
    autosave.close(discard=True)
    assert not files()


def test_a_live_windows_work_is_not_offered(project):
    autosave = Autosave(project, interval=NEVER)
    dab(project, 1)
    autosave.flush()
    assert leftovers() == []
    dab(project, 2)
    autosave.close()
    (leftover,) = leftovers()
    assert len(leftover.restore(Project).examples) == 2
    leftover.discard()
    assert not files()


def test_nothing_is_kept_of_a_project_that_is_saved_or_holds_no_work(project, tmp_path):
    autosave = Autosave(project, interval=NEVER)
    autosave.flush()
    assert not files()
    dab(project, 1)
    autosave.flush()
    project.save(tmp_path / "study")
    autosave.close()
    assert not files()


def test_large_arrays_are_written_once(project):
    autosave = Autosave(project, interval=NEVER)
    dab(project, 1)
    autosave.flush()
    before = files()
    dab(project, 2)
    autosave.flush()
    assert 0 < sum(size for path, size in files().items() if path not in before) < PIXELS.size / 10
    project.undo()
    autosave.flush()
    assert files() == before
    project.redo()
    autosave.close()
    assert leftovers()[0].restore(Project).examples[1].pixels.area == (PIXELS == 2).sum()


def test_restored_work_does_not_overwrite_a_later_save(project, tmp_path):
    project.save(path := tmp_path / "study")
    dab(project, 1)
    Autosave(project, interval=NEVER).close()
    other = Project.open(path)
    other.add_label("grass")
    other.save()
    back = leftovers()[0].restore(Project)
    assert back.path == path
    with pytest.raises(ConflictError):
        back.save()


def test_a_failure_is_reported_and_writing_resumes(project):
    autosave_folder().touch()
    messages = queue.Queue()
    dab(project, 1)
    autosave = Autosave(project, on_error=messages.put, interval=0.01)
    assert "not being autosaved" in messages.get(timeout=60)
    autosave_folder().unlink()
    autosave.close()
    assert (leftovers()[0].examples, messages.empty()) == (1, True)


def test_taught_objects_count_as_examples_in_the_offer_to_restore(project):
    autosave = Autosave(project, interval=NEVER)
    project.define_object("cell")
    project.add_object("a", "cell", mask=np.ones((9, 9), bool), origin=(5, 5))
    autosave.close()
    assert [leftover.examples for leftover in leftovers()] == [1]
