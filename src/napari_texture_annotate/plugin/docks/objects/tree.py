"""The hierarchy as a tree, with the buttons that build it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import count

from magicgui import widgets
from qtpy import QtCore, QtWidgets

from ....exchange.objects import area_legend
from ....objects.hierarchy import ObjectClass, Part
from ...layers.objects.tools import ObjectTools
from ..widgets.basic import CURRENT, Policy, button, hosting, row, swatch, tip

Node = tuple[str, str | None, str | None]
"""A class or scene, and below it a part and a perceptual area."""
Item = QtWidgets.QTreeWidgetItem
NODE = QtCore.Qt.ItemDataRole.UserRole


class HierarchyTree(widgets.Container):
    def __init__(self, object_tools: ObjectTools) -> None:
        self._tools, self._resume = object_tools, object_tools.resume
        self._session, self._chosen = session, chosen = object_tools.session, object_tools.chosen
        self.tree = tree = QtWidgets.QTreeWidget()
        self.add_object = button("+ Object", self._add_object, "Add a class of objects")
        self.add_part = button("+ Part", self._add_part, "Add a part to this object")
        self.add_area = button(
            "+ Area", self._add_area, "Divide this part into areas that look different"
        )
        self.add_scene = button(
            "+ Scene", self._add_scene, "Add an arrangement of the objects selected with Ctrl"
        )
        self.delete = button("\N{MINUS SIGN}", self._delete, "Delete this row", width=24)
        self.add_class = button(
            "+ Class", self._add_class, "Add a class to sort these objects into, such as dividing"
        )
        classes = row(self.add_object, self.add_class, self.add_scene)
        levels = row(self.add_part, self.add_area, self.delete)
        super().__init__(labels=False, widgets=[classes, levels, hosting(tree)])
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(3)
        self.native.setSizePolicy(Policy.Preferred, Policy.Fixed)
        tree.setHeaderLabels(["Double-click to rename", "Examples"])
        tree.setColumnWidth(0, 175)
        tree.setIndentation(14)
        tree.setFixedHeight(128)
        tree.setSelectionMode(tree.SelectionMode.ExtendedSelection)
        tree.setFocusPolicy(QtCore.Qt.FocusPolicy.TabFocus)
        tree.setStyleSheet(f"QTreeView::item:selected {{ background: {CURRENT}; color: white }}")
        tree.currentItemChanged.connect(self._on_pick)
        tree.itemClicked.connect(lambda: self._resume())
        tree.itemChanged.connect(self._on_rename, QtCore.Qt.ConnectionType.DirectConnection)
        self._drawn: object = None
        session.edited.connect(self._refresh)
        chosen.changed.connect(self._refresh)
        self._refresh()

    def items(self) -> Iterator[Item]:
        walk = QtWidgets.QTreeWidgetItemIterator(self.tree)
        while item := walk.value():
            yield item
            walk += 1

    def _refresh(self) -> None:
        lessons, chosen = self._session.state.objects, self._chosen
        with QtCore.QSignalBlocker(self.tree):
            if lessons is not self._drawn:
                self._drawn = lessons
                self._fill()
            node = chosen.kind, chosen.part and chosen.part_name, chosen.area_name
            current = next((item for item in self.items() if item.data(0, NODE) == node), None)
            if current is not self.tree.currentItem():
                self.tree.setCurrentItem(current)
        outlined = chosen.definition is not None and not chosen.definition.derived
        self.add_class.enabled = chosen.definition is not None
        self.add_part.enabled = outlined
        self.add_area.enabled = outlined and chosen.part is not None
        self.add_scene.enabled = bool(lessons.classes)
        self.delete.enabled = bool(chosen.kind)

    def _fill(self) -> None:
        state = self._session.state
        lessons, root = state.objects, self.tree.invisibleRootItem()
        assert root is not None
        self.tree.clear()
        counts = Counter((each.kind, each.rejected) for each in lessons.specimens)
        having = Counter((s.kind, a) for s in lessons.specimens if not s.rejected for a in s.areas)
        for kind, definition in lessons.classes.items():
            against = f" \N{MINUS SIGN}{counts[kind, True]}" * bool(counts[kind, True])
            note = f"{counts[kind, False]}{against}"
            colours = {label.name: label.colour for label in area_legend(state, kind)}
            if definition.among:  # Its parts are those of the class that it is among.
                colour = colours[definition.areas[0]]
                _item(root, (kind, None, None), f"{note}, of {definition.among}", colour)
                continue
            top = _item(root, (kind, None, None), note)
            for part in definition.parts:
                note = f"{having[kind, part.areas[0]]}{'' if part.required else ', optional'}"
                branch = _item(top, (kind, part.name, None), note, colours[part.areas[0]])
                for area in part.areas if len(part.areas) > 1 else ():
                    _item(branch, (kind, part.name, area), str(having[kind, area]), colours[area])
        for kind, scene in lessons.scenes.items():
            shown = sum(mark.kind == kind for mark in lessons.shown)
            top = _item(root, (kind, None, None), f"{shown}, scene")
            for name in scene.objects:
                Item(top, [name]).setFlags(QtCore.Qt.ItemFlag.NoItemFlags)
        self.tree.expandAll()

    def _on_pick(self, item: Item | None) -> None:
        if item and (node := item.data(0, NODE)):
            self._chosen.choose(*node)

    def _on_rename(self, item: Item) -> None:
        node, name = item.data(0, NODE), item.text(0).strip()
        # Later, since the edit deletes the item that Qt is still announcing.
        self._session.jobs.soon(lambda: self._rename(node, name))

    def _rename(self, node: Node, name: str) -> None:
        kind, part, area = node
        self._drawn = None
        with self._session.edit() as project:
            if part:
                project.rename_part(kind, area or part, name)
                node = (kind, part, name) if area else (kind, name, None)
            else:
                project.rename_class(kind, name)
                node = name, None, None
                definition = project.object_classes.get(name)
                if definition and not definition.among and _is_one_part(definition, kind):
                    project.rename_part(name, kind, name)
        self._chosen.choose(*node)
        self._refresh()

    def _add_object(self) -> None:
        lessons = self._session.state.objects
        name = free_name("object", [*lessons.classes, *lessons.scenes])
        with self._session.edit() as project:
            project.define_object(name)
        self._choose_new(name)

    def _add_class(self) -> None:
        lessons = self._session.state.objects
        self._tools.add_class(name := free_name("class", [*lessons.classes, *lessons.scenes]))
        self._choose_new(name)

    def _add_part(self) -> None:
        if old := self._chosen.definition:
            with self._session.edit() as project:
                if _is_one_part(old, old.name):
                    project.rename_part(old.name, old.name, "part 1")
                    old = project.object_classes[old.name]
                name = free_name("part", _names(old))
                project.edit_object(old.name, parts=(*old.parts, Part(name)))
            self._choose_new(old.name, name)

    def _add_area(self) -> None:
        if (old := self._chosen.definition) and (part := self._chosen.part):
            with self._session.edit() as project:
                areas = part.areas
                if areas == (part.name,):
                    areas = (free_name("area", _names(old)),)
                name = free_name("area", [*_names(old), *areas])
                parts = [replace(p, areas=(*areas, name)) if p == part else p for p in old.parts]
                project.edit_object(old.name, parts=parts, renamed={part.areas[0]: areas[0]})
            self._choose_new(old.name, part.name, name)

    def _add_scene(self) -> None:
        lessons = self._session.state.objects
        selected = {item.data(0, NODE)[0] for item in self.tree.selectedItems()}
        kinds = [kind for kind in lessons.classes if kind in selected]
        name = free_name("scene", [*lessons.classes, *lessons.scenes])
        with self._session.edit() as project:
            project.define_scene(name, kinds if len(kinds) > 1 else lessons.classes)
        self._choose_new(name)

    def _delete(self) -> None:
        chosen = self._chosen
        old, part = chosen.definition, chosen.part
        if not (old and part):
            with self._session.edit() as project:
                project.remove_object(chosen.kind)
            return
        areas = tuple(area for area in part.areas if area != (chosen.area_name or area))
        parts = [
            replace(p, areas=areas) if p == part else p for p in old.parts if p != part or areas
        ]
        self._set_parts(old, tuple(parts))
        chosen.choose(old.name)

    def _set_parts(self, old: ObjectClass, parts: tuple[Part, ...]) -> None:
        with self._session.edit() as project:
            project.edit_object(old.name, parts=parts)

    def _choose_new(self, kind: str, part: str | None = None, area: str | None = None) -> None:
        """Choose a new row, if the edit made it, and offer to name it."""
        if item := next((i for i in self.items() if i.data(0, NODE) == (kind, part, area)), None):
            self._chosen.choose(kind, part, area)
            self._resume()
            self.tree.editItem(item)


def _item(parent: Item, node: Node, note: str, colour: str | None = None) -> Item:
    name = next(name for name in reversed(node) if name)
    item = Item(parent, [name, note])
    item.setData(0, NODE, node)
    item.setToolTip(0, tip(name))
    item.setFlags(item.flags() | QtCore.Qt.ItemFlag.ItemIsEditable)
    if colour:
        item.setIcon(0, swatch(colour))
    return item


def _is_one_part(definition: ObjectClass, name: str) -> bool:
    """A lone part has its class's name, or tables would repeat every measure for it."""
    return [part.name for part in definition.parts] == [name]


def _names(definition: ObjectClass) -> list[str]:
    return [*(part.name for part in definition.parts), *definition.areas]


def free_name(stem: str, taken: Container[str]) -> str:
    return next(name for number in count(1) if (name := f"{stem} {number}") not in taken)
