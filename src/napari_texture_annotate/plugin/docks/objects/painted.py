"""Buttons that each make a class of objects out of a painted label."""

from __future__ import annotations

from functools import partial

from magicgui import widgets

from ....project.state import Label
from ...layers.objects.tools import ObjectTools
from ..widgets.basic import Policy, button, column, row, swatch, text
from .tree import free_name

MOST_BUTTONS = 4


class PaintedLabels:
    """Offers the label being taught, and the first few others, unless they are classes already."""

    def __init__(self, object_tools: ObjectTools) -> None:
        self._session, self._tools = object_tools.session, object_tools
        self._offered: list[Label] = []
        self.buttons: list[widgets.PushButton] = [
            button("", partial(self._define, at), "Split this label into objects, and count them")
            for at in range(MOST_BUTTONS)
        ]
        for each in self.buttons:
            each.native.setSizePolicy(Policy.Ignored, Policy.Fixed)
        self.widget = column(text("Objects of a label:"), row(*self.buttons))
        self._session.edited.connect(self._refresh)
        self._session.chosen.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        state, current = self._session.state, self._session.label
        used = {each.label for each in state.objects.classes.values()}
        free = [
            label for name, label in state.labels.items() if not (name in used or label.background)
        ]
        self._offered = free[:MOST_BUTTONS]
        if current in free[MOST_BUTTONS:]:
            self._offered[-1] = current
        self.widget.visible = bool(free)
        for at, each in enumerate(self.buttons):
            each.visible = at < len(self._offered)
        for each, label in zip(self.buttons, self._offered, strict=False):
            each.text = label.name.replace("&", "&&")
            each.native.setIcon(swatch(label.colour))

    def _define(self, at: int) -> None:
        lessons, label = self._session.state.objects, self._offered[at].name
        taken = [*lessons.classes, *lessons.scenes]
        name = free_name(label, taken) if label in taken else label
        with self._session.edit() as project:
            project.define_object(name, label=label)
        self._tools.chosen.choose(name)
        self._tools.take("inspect")
