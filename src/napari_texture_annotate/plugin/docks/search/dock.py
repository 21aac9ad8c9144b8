"""The dock for what the labels are good for: likeness, categories, and the models behind them."""

from __future__ import annotations

from magicgui import widgets
from napari import Viewer

from ...workspace import workspace_for
from ..widgets.basic import heading, scrolling
from ..widgets.status import Status
from .categories import CategoriesPanel
from .intervals import IntervalsPanel
from .similar import SimilarPanel
from .specialists import SpecialistsPanel


class SearchDock(widgets.Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        workspace = workspace_for(napari_viewer)
        self.intervals = IntervalsPanel(workspace)
        self.similar = SimilarPanel(workspace)
        self.categories = CategoriesPanel(workspace)
        self.specialists = SpecialistsPanel(workspace.session, workspace.explanations)
        body = scrolling(
            self.similar.widget,
            self.intervals.widget,
            heading("Categories of images"),
            self.categories.widget,
            heading("Which models specialise in which labels"),
            self.specialists.widget,
        )
        super().__init__(labels=False, widgets=[body, Status(workspace.session)])
        self.margins = (6, 4, 6, 6)
