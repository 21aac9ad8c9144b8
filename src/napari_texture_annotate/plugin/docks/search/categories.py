"""Teaching categories of whole images, and showing the rule learned for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from magicgui import widgets
from qtpy import QtWidgets

from .... import exchange
from ....parallel import Progress
from ....search.scanner import quoted
from ...wording import counted
from ...workspace import Workspace
from ..widgets.basic import Policy, WhenSeen, button, column, hosting, row, text

if TYPE_CHECKING:
    from ....project.result import Result

RULES = "rules"
HOW = "Name a category, and give a few labelled images as its examples."
NO_RULE = "no rule yet, since the labels do not tell them from the rest."


class CategoriesPanel:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._session = workspace, workspace.session
        session = workspace.session
        self.name = QtWidgets.QComboBox()
        self.name.setEditable(True)
        self.name.setInsertPolicy(QtWidgets.QComboBox.InsertPolicy.NoInsert)
        self.name.setSizePolicy(Policy.Ignored, Policy.Fixed)
        if line := self.name.lineEdit():
            line.setPlaceholderText("A category's name")
            line.returnPressed.connect(self._teach)
        self.teach = button(
            "Add this image", self._teach, "Make it an example of the category", width=112
        )
        self.verdict = text(HOW)
        self.take_back = button(
            "Take back", self._take_back, "This image is no example any more", width=112
        )
        self.entries: dict[str, _Entry] = {}
        self._list = column()
        self.save = button("Save as a table…", self._save, "Each listed image with its category")
        self.widget = column(
            row(hosting(self.name), self.teach),
            row(self.verdict, self.take_back),
            self._list,
            self.save,
        )
        self._seen = WhenSeen(self.widget, session, self._refresh)
        session.edited.connect(self._on_edited)
        session.moved.connect(self._seen.outdate)
        self._show_categories()

    def _teach(self) -> None:
        session, name = self._session, self.name.currentText().strip()
        if session.image is None or not name:
            session.warn("Type the category's name first." if session.image else "Open an image.")
            return
        with session.edit() as project:
            project.add_category(name, session.image.name)

    def _take_back(self) -> None:
        if image := self._session.image:
            with self._session.edit() as project:
                project.uncategorise(image.name)

    def _remove(self, name: str) -> None:
        with self._session.edit() as project:
            project.remove_category(name)

    def _on_edited(self) -> None:
        self._session.jobs.cancel(RULES)
        self._show_categories()
        self._seen.outdate()

    def _show_categories(self) -> None:
        names = list(self._session.state.categories)
        self.save.visible = bool(names)
        if names == list(self.entries):
            return
        typed, ask = self.name.currentText(), self._workspace.image_query.ask
        self.name.clear()
        self.name.addItems(names)
        self.name.setEditText(typed)
        self.entries = {
            name: _Entry(
                name, partial(ask, f"category {quoted(name)}"), partial(self._remove, name)
            )
            for name in names
        }
        self._list.clear()
        self._list.extend(self.entries.values())

    def _refresh(self) -> None:
        session = self._session
        project, state = session.project, session.state
        here = [session.image.name] if session.image and session.image.name in state.images else []
        taught = any(not examples.isdisjoint(here) for examples in state.categories.values())
        self.take_back.visible = taught
        if not state.categories:
            self.verdict.value = HOW
            return

        def first(progress: Progress) -> tuple[Result, dict[str, str | None]]:
            result = project.propagate(progress, state=state)
            return result, result.categories(here, progress)

        def show(answer: tuple[Result, dict[str, str | None]]) -> None:
            result, found = answer
            category = next(iter(found.values()), None)
            fact = f"is an example of {category}" if taught else f"is {category}"
            self.verdict.value = f"This image {fact if category else 'meets no rule'}." * len(here)
            for name, rule in result.rules().items():
                examples = len(state.categories[name])
                given = f"From {counted(examples, 'example')}: "
                self.entries[name].rule.value = given + (rule or NO_RULE)
            # The rules come at once. Counting waits for the whole collection.
            count = partial(result.categories, None)
            session.jobs.start(RULES, count, self._show_counts, quiet=True)

        session.jobs.start(RULES, first, show, activity="Learning rules")

    def _show_counts(self, found: dict[str, str | None]) -> None:
        counts = Counter(found.values())
        for name, entry in self.entries.items():
            entry.members.text = f"List {counts[name]:,}"

    def _save(self) -> None:
        names = self._session.order

        def write(path: Path, result: Result, progress: Progress) -> None:
            exchange.write_csv(path, exchange.category_rows(result, names, progress))

        self._workspace.project_file.save_beside("categories", "categories.csv", write)


class _Entry(widgets.Container):
    def __init__(
        self, name: str, list_members: Callable[[], None], remove: Callable[[], None]
    ) -> None:
        title, self.rule = text(name), text("…")
        title.native.setStyleSheet("font-weight: bold")
        self.rule.native.setStyleSheet("margin-left: 10px")
        self.members = button("List", list_members, "List only this category's images", width=83)
        delete = button("\N{MINUS SIGN}", remove, "Delete this category", width=26)
        super().__init__(labels=False, widgets=[row(title, self.members, delete), self.rule])
        self.margins = (0, 3, 0, 3)
        self.native.layout().setSpacing(1)
