"""Putting the parts together, once for each viewer."""

from __future__ import annotations

import inspect
from weakref import WeakValueDictionary

from napari.components import ViewerModel

from .brush import Brush
from .guides import Grid, Marker
from .intake import Intake
from .results import Results
from .searching import Searching
from .session import Session
from .shapes import ShapeExamples
from .stage import Stage
from .survey import Survey
from .tools import Tools

_workspaces: WeakValueDictionary[int, Workspace] = WeakValueDictionary()


class Workspace:
    """It lives as long as its viewer, so closing a dock loses nothing."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.session = session = Session(viewer)
        self.stage = Stage(session)
        self.intake = Intake(session, self.stage)
        self.results = Results(session)
        self.searching = Searching(session, self.results)
        self.brush = Brush(session)
        self.shapes = ShapeExamples(session)
        self.tools = Tools(session, self.brush, self.shapes)
        self.grid = Grid(session)
        self.marker = Marker(session)
        self.survey = Survey(session)
        # napari holds methods weakly but functions strongly, and this one holds the workspace.
        viewer.layers.events.removed.connect(lambda _: self._on_removed())

    def _on_removed(self) -> None:
        """Stop all work when the last layer goes, as it does when the viewer closes."""
        if not self.session.viewer.layers and self.session.image:
            self.session.jobs.cancel()


def workspace_for(viewer: ViewerModel) -> Workspace:
    # Docks are given a proxy, through which layers would not be themselves.
    viewer = inspect.unwrap(viewer)  # type: ignore[arg-type]
    workspace = _workspaces.get(id(viewer))
    if workspace is None:
        workspace = _workspaces[id(viewer)] = Workspace(viewer)
    return workspace


def session_for(viewer: ViewerModel) -> Session:
    return workspace_for(viewer).session
