"""Putting the parts together, once for each viewer."""

from __future__ import annotations

import inspect
from weakref import WeakValueDictionary

from napari import Viewer, current_viewer
from napari.components import ViewerModel

from .jobs.areas import Areas
from .jobs.explanations import Explanations
from .jobs.propagation import Propagation
from .jobs.query import ImageQuery
from .layers.brush import Brush
from .layers.derived import DerivedLayers
from .layers.finished import FinishedLabels
from .layers.guides import Grid, Marker
from .layers.image_loader import ImageLoader
from .layers.image_switcher import ImageSwitcher
from .layers.region import RegionShade
from .layers.results import Results
from .layers.shapes import ShapeExamples
from .layers.sound_axes import SoundAxes
from .layers.surface_brush import SurfaceBrush
from .layers.tools import Tools
from .project_file import ProjectFile
from .session import Session
from .window import StatusGuard, attach

_workspaces: WeakValueDictionary[int, Workspace] = WeakValueDictionary()


class Workspace:
    """It lives as long as its viewer, so closing a dock loses nothing."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.session = session = Session(viewer)
        self.status_guard = StatusGuard(session)
        self.switcher = ImageSwitcher(session)
        self.loader = ImageLoader(session, self.switcher)
        self.derived = DerivedLayers(session, self.switcher)
        self.axes = SoundAxes(session)  # Before all that follows the view, which it sets.
        self.image_query = ImageQuery(session)
        self.results = Results(session)
        at_once = (layer for layer in self.results if layer is not self.results.models)
        self.propagation = Propagation(session, at_once)
        self.explanations = Explanations(session, self.results.models)
        self.brush = Brush(session)
        self.shapes = ShapeExamples(session)
        self.tools = Tools(session, self.brush, self.shapes)
        self.surface_brush = SurfaceBrush(session, self.brush, self.results.bodies)
        self.grid = Grid(session)
        self.marker = Marker(session)
        self.areas = Areas(session)
        self.project_file = ProjectFile(session)
        self.finishing = FinishedLabels(session)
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


def current_session() -> Session | None:
    """Return the session of napari's current viewer, if the plugin is in use there."""
    workspace = _workspaces.get(id(current_viewer()))
    return workspace.session if workspace else None


def session_for(viewer: ViewerModel) -> Session:
    return workspace_for(viewer).session
