"""Controller tests run on a ViewerModel; `window` is a real one, with real mouse events."""

import pytest
from napari.components import ViewerModel
from qtpy.QtCore import QCoreApplication, QEvent, QSize

from napari_texture_annotate.plugin.jobs import explanations
from napari_texture_annotate.plugin.launch import open_window
from napari_texture_annotate.plugin.workspace import workspace_for


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    """Tests wait for all work after each stroke, and need not sit out the pause before it."""
    monkeypatch.setattr(explanations, "PAUSE", 0.05)


@pytest.fixture
def workspace(qapp):
    workspace = workspace_for(ViewerModel())
    yield workspace
    workspace.session.viewer.layers.clear()
    workspace.session.jobs.close()
    workspace.session.jobs.wait()


@pytest.fixture
def session(workspace):
    return workspace.session


@pytest.fixture
def messages(session):
    """The warnings that the session has given."""
    said = []
    session.said.connect(lambda sentence, warning: warning and said.append(sentence))
    return said


@pytest.fixture
def window(qtbot):
    """The workspace of a real window, with the main dock open."""
    workspace = open_window(at_least=QSize(0, 0))  # A small canvas is quicker to draw.
    yield workspace
    workspace.session.viewer.close()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    workspace.session.jobs.wait()
