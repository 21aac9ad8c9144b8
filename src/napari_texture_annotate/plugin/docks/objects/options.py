"""The options of the chosen node, and its class's segmentation."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, get_args

from magicgui import widgets

from ....objects.hierarchy import REGION_SIZES, Algorithm, Segmentation
from ...layers.objects.tools import ObjectTools
from ..widgets.basic import Policy, row, switch, tip, toggle

ORIENTATIONS = [
    ("Orientation: as the examples", None),
    ("Orientation: ignored", False),
    ("Orientation: counts", True),
]
SIZE = "An object's area in pixels or, in a volume, its number of voxels"


class NodeOptions(widgets.Container):
    def __init__(self, object_tools: ObjectTools) -> None:
        self._session, self._chosen = object_tools.session, object_tools.chosen
        self.optional = toggle(
            "Optional", lambda on: self._edit_part(required=not on), "An object may lack this part"
        )
        self.one_piece = toggle(
            "One piece", lambda on: self._edit_part(pieces=not on), "This part is never in pieces"
        )
        self.direction = widgets.ComboBox(
            choices=ORIENTATIONS,
            tooltip=tip("Whether above, below, left and right matter between the parts"),
        )
        self._of_part = row(self.optional, self.one_piece)
        super().__init__(labels=False, widgets=[self._of_part, self.direction])
        self.margins = (0, 0, 0, 0)
        self.direction.native.activated.connect(self._on_orientation)
        self._session.edited.connect(self._refresh)
        self._chosen.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        part, node = self._chosen.part, self._chosen.definition or self._chosen.scene
        definition = self._chosen.definition
        arranged = len(definition.areas) > 1 if definition else bool(node)
        self._of_part.visible, self.direction.visible = part is not None, arranged and not part
        if part:
            self.optional.native.setChecked(not part.required)
            self.one_piece.native.setChecked(not part.pieces)
        if node:
            values = [value for _, value in ORIENTATIONS]
            self.direction.native.setCurrentIndex(values.index(node.oriented))

    def _edit_part(self, **changes: Any) -> None:
        if (old := self._chosen.definition) and (part := self._chosen.part):
            parts = [replace(each, **changes) if each == part else each for each in old.parts]
            with self._session.edit() as project:
                project.edit_object(old.name, parts=parts)
        self._refresh()

    def _on_orientation(self, index: int) -> None:
        with self._session.edit() as project:
            edit = project.edit_scene if self._chosen.scene else project.edit_object
            edit(self._chosen.kind, oriented=ORIENTATIONS[index][1])


class Limits(widgets.Container):
    """The smallest and largest area that count, and whether objects on the border do.

    They are those of the class that finds the objects, and so hold for all classes among it.
    """

    def __init__(self, object_tools: ObjectTools) -> None:
        self._session, self._chosen = object_tools.session, object_tools.chosen
        self.smallest = self._size_box("min_pixels", "Smallest: auto", "≥ ")
        self.largest = self._size_box("max_pixels", "Largest: any", "≤ ")
        self.border = toggle(
            "Leave out those on the border",
            lambda on: self._set(exclude_border=on),
            "The border is that of the image, or of its region",
        )
        self.planar = toggle(
            "Count each plane apart",
            lambda on: self._set(planar=on),
            "Otherwise an object of a volume is counted once, through all its planes",
        )
        sizes = row(self.smallest, self.largest)
        super().__init__(labels=False, widgets=[sizes, self.border, self.planar])
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(3)
        for signal in self._session.edited, self._session.moved, self._chosen.changed:
            signal.connect(self._refresh)
        self._refresh()

    def _size_box(self, option: str, unset: str, prefix: str) -> widgets.FloatSpinBox:
        box = widgets.FloatSpinBox(min=0, max=1e12, step=10, tooltip=tip(SIZE))
        box.native.setDecimals(0)
        box.native.setSpecialValueText(unset)
        box.native.setPrefix(prefix)
        box.native.setSuffix(" px")
        box.native.setKeyboardTracking(False)
        box.native.setSizePolicy(Policy.Ignored, Policy.Fixed)
        box.changed.connect(lambda size: self._set(**{option: size or None}))
        return box

    def _refresh(self) -> None:
        if not self._chosen.definition:
            return
        definition = self._session.state.objects.classes[self._chosen.family[0]]
        self.border.native.setChecked(definition.exclude_border)
        self.planar.native.setChecked(definition.planar)
        self.planar.visible = bool(self._session.image and "Z" in self._session.image.axes)
        for box, size in (
            (self.smallest, definition.min_pixels),
            (self.largest, definition.max_pixels),
        ):
            with box.changed.blocked():
                box.value = min(size or 0, box.max)

    def _set(self, **options: Any) -> None:
        with self._session.edit() as project:
            project.edit_object(self._chosen.family[0], **options)
        self._refresh()


class RegionOptions(widgets.Container):
    def __init__(self, object_tools: ObjectTools) -> None:
        self._session, self._chosen = object_tools.session, object_tools.chosen
        self._preview, self._used = object_tools.preview, Segmentation()
        self.show_regions = switch("Show", object_tools.preview, "Draw the regions over the image")
        self.suggested = toggle("Suggested", self._suggest, "Let the examples decide")
        self.algorithm = widgets.ComboBox(choices=get_args(Algorithm))
        low, high = REGION_SIZES
        self.side = widgets.FloatSpinBox(min=low, max=high, step=1, tooltip="A region's side")
        self.compactness = widgets.FloatSpinBox(
            min=0.01, max=1, step=0.03, tooltip=tip("Low follows colour; high gives squares")
        )
        self.side.native.setDecimals(1)
        self.side.native.setSuffix(" px")
        self.compactness.native.setPrefix("compact ")
        rows = (
            row(self.show_regions, self.suggested, self.algorithm),
            row(self.side, self.compactness),
        )
        super().__init__(labels=False, widgets=rows)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(3)
        self.side.native.setKeyboardTracking(False)
        self.compactness.native.setKeyboardTracking(False)
        self._show(self._used)
        for widget in self.algorithm, self.side, self.compactness:
            widget.changed.connect(self._on_change)
        object_tools.preview.measured.connect(self._show)

    def _show(self, used: Segmentation) -> None:
        self._used, definition = used, self._chosen.definition
        values = used.algorithm, used.size, used.compactness
        for widget, value in zip(
            (self.algorithm, self.side, self.compactness), values, strict=True
        ):
            with widget.changed.blocked():
                widget.value = value
        self.suggested.native.setChecked(not (definition and definition.segmentation))

    def _on_change(self) -> None:
        self._set(Segmentation(self.side.value, self.algorithm.value, self.compactness.value))
        self._preview.switch(True)

    def _suggest(self, on: bool) -> None:
        self._set(None if on else self._used)

    def _set(self, segmentation: Segmentation | None) -> None:
        with self._session.edit() as project:
            project.edit_object(self._chosen.kind, segmentation=segmentation)
