from types import SimpleNamespace

import pytest
from npe2 import PluginManager
from yards import save_yard, teach

from napari_texture_annotate.plugin import dialogs
from napari_texture_annotate.plugin.docks.study.dock import StudyDock


@pytest.fixture
def study(workspace, tmp_path, monkeypatch):
    """The dock, on two images with examples on the first. `click` answers the dialogs in turn."""
    session, answers = workspace.session, []
    for name in "file_to_open", "file_to_save", "folder", "one_of":
        monkeypatch.setattr(dialogs, name, lambda *_: answers.pop(0))
    paths = [save_yard(tmp_path / "in" / f"{name}.tif", 9 * n) for n, name in enumerate("ab")]
    with session.edit() as project:
        project.add_images(paths)
        teach(project, "a.tif")
    session.jobs.wait()
    dock = StudyDock(session.viewer)

    def click(button, *chosen):
        for tab in dock.prepare, dock.export:
            tab.refresh()
        answers[:] = chosen
        assert button.enabled
        button.native.click()
        session.jobs.wait()
        assert not answers

    def answer(caption, *chosen):
        answers[:] = chosen
        workspace.project_file.question.answers[caption].click()
        session.jobs.wait()

    return SimpleNamespace(dock=dock, click=click, answer=answer)


@pytest.fixture(autouse=True)
def discovered():
    """A window does this for itself, and a bare layer does not."""
    PluginManager.instance().discover()
