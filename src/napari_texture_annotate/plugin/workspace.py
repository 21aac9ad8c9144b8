"""Putting the parts together, once for each viewer."""

from __future__ import annotations

import inspect
from weakref import WeakValueDictionary

from napari import Viewer
from napari.components import ViewerModel

from .brush import Brush
from .guides import Grid, Marker
from .intake import Intake
from .results import Results
from .search.axes import SoundAxes
from .search.querying import Querying
from .searching import Searching
from .session import Session
from .shapes import ShapeExamples
from .stage import Stage
from .study.finishing import Finishing
from .study.keeping import Keeper
from .study.region import RegionShade
from .study.splitting import Splitting
from .survey import Survey
from .tools import Tools
from .window import attach

_workspaces: WeakValueDictionary[int, Workspace] = WeakValueDictionary()


class Workspace:
    """It lives as long as its viewer, so closing a dock loses nothing."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.session = session = Session(viewer)
        self.stage = Stage(session)
        self.intake = Intake(session, self.stage)
        self.axes = SoundAxes(session)  # Before all that follows the view, which it sets.
        self.querying = Querying(session)
        self.results = Results(session)
        self.searching = Searching(session, self.results)
        self.brush = Brush(session)
        self.shapes = ShapeExamples(session)
        self.tools = Tools(session, self.brush, self.shapes)
        self.grid = Grid(session)
        self.marker = Marker(session)
        self.survey = Survey(session)
        self.keeper = Keeper(session)
        self.finishing = Finishing(session)
        self.splitting = Splitting(session)
        self.shade = RegionShade(session)
        # napari holds methods weakly but functions strongly, so this ties our life to the viewer's.
        viewer.events.title.connect(lambda _: self)
        if isinstance(viewer, Viewer):
            attach(session, viewer)


def workspace_for(viewer: ViewerModel) -> Workspace:
    # Docks are given a proxy, through which layers would not be themselves.
    viewer = inspect.unwrap(viewer)  # type: ignore[arg-type]
    workspace = _workspaces.get(id(viewer))
    if workspace is None:
        workspace = _workspaces[id(viewer)] = Workspace(viewer)
    return workspace


def session_for(viewer: ViewerModel) -> Session:
    return workspace_for(viewer).session
