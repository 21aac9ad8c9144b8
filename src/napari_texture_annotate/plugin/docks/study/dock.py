"""The dock for the project's file, and for all that goes in and comes out."""

from __future__ import annotations

from magicgui import widgets
from napari import Viewer
from qtpy import QtWidgets

from ....project.project import Project
from ... import dialogs
from ...wording import counted
from ...workspace import workspace_for
from ..widgets.basic import Policy, WhenSeen, button, hosting, row, text, tip
from ..widgets.status import Status
from .check import CheckTab
from .export import ExportTab
from .measure import MeasureTab
from .prepare import PrepareTab


class StudyDock(widgets.Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        workspace = workspace_for(napari_viewer)
        self._session = session = workspace.session
        self._project_file = project_file = workspace.project_file
        self.about = text()
        self.new = button("New", lambda: project_file.replace(Project()), "Start an empty project")
        self.open = button("Open…", project_file.choose, "Or drop a project on the canvas")
        self.save = button("Save", project_file.save)
        self.save_as = button("Save as…", project_file.save_as)
        self.relink = button("", self._relink, "Choose the folder that they have moved to")
        self.recover = button("Recover unsaved work…", project_file.offer_recovery)
        self.prepare = PrepareTab(workspace)
        self.measure = MeasureTab(workspace)
        self.check = CheckTab(workspace)
        self.export = ExportTab(session, project_file, lambda: self.measure.histograms)
        self.tabs = QtWidgets.QTabWidget()
        self.status = Status(session)
        files = row(self.new, self.open, self.save, self.save_as)
        super().__init__(
            labels=False,
            widgets=[files, self.about, self.relink, self.recover, hosting(self.tabs), self.status],
        )
        self.margins = (6, 4, 6, 6)
        self.native.setSizePolicy(Policy.Preferred, Policy.Expanding)
        layers = session.viewer.layers.events
        followers: dict[str, tuple[PrepareTab | MeasureTab | CheckTab | ExportTab, list]] = {
            "Prepare": (self.prepare, [session.edited, layers.inserted, layers.removed]),
            "Measure": (self.measure, [session.answered, session.listed]),
            "Check": (self.check, [session.answered, session.opened]),
            "Export": (self.export, [session.answered, session.edited]),
        }
        self._watchers = {}
        for title, (tab, signals) in followers.items():
            tab.widget.margins = (4, 4, 4, 4)
            self.tabs.addTab(tab.widget.native, title)
            self._watchers[title] = watcher = WhenSeen(tab.widget, session, tab.refresh)
            for signal in session.moved, *signals:
                signal.connect(watcher.outdate)
        session.edited.connect(self._on_edited)
        self._seen = WhenSeen(self, session, self._refresh)
        for signal in session.edited, project_file.changed:
            signal.connect(self._seen.outdate)
        self._refresh()

    def _on_edited(self) -> None:
        if self._session.result is None:  # A project of objects alone gives no new result.
            self._watchers["Measure"].outdate()
            self._watchers["Check"].outdate()

    def _refresh(self) -> None:
        project = self._session.project
        name = project.path.name if project.path else "A new project"
        saved = "saved" if project.path and not project.unsaved else "not saved yet"
        self.about.value = f"{name}: {'unsaved changes' if project.unsaved_work else saved}"
        self.about.tooltip = tip(str(project.path)) if project.path else ""
        missing = len(project.missing)
        self.relink.text = f"Relink {counted(missing, 'missing image')}…"
        self.relink.visible = bool(missing)
        self.recover.visible = bool(self._project_file.leftovers)

    def _relink(self) -> None:
        if folder := dialogs.folder("Where the images are now"):
            self._project_file.relink(folder)
