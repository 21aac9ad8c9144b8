"""What a stack adds to the main dock: its views, its marked planes and its spacing."""

from __future__ import annotations

from functools import partial

from magicgui import widgets

from ....errors import InputError
from ....features.depth import z_step
from ....images import Image, open_image
from ...marked import jump, slider_axes
from ...session import Session
from ..widgets.basic import Choice, Policy, button, text, tip

VIEWS = {
    "XY": ("XY", "Show the planes"),
    "XZ": ("XZ", "Show the stack from the side, one row of each plane"),
    "YZ": ("YZ", "Show the stack from the side, one column of each plane"),
    "3D": ("3D", "Show the whole volume. Hold Space and drag to turn it"),
}
ORDERS = {"XY": (0, 1, 2), "XZ": (1, 0, 2), "YZ": (2, 0, 1), "3D": (0, 1, 2)}
"""For each view, the order of Z, Y and X among the viewer's last three axes."""
OBLIQUE = (-0.75, 0.45, -0.45)
"""The direction (z, y, x) in which a volume is first seen. Face on, it looks like a plane."""
VIEW_WIDTH, ARROW_WIDTH = 30, 24


class StackRow(widgets.Container):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.views = Choice(VIEWS, self._turn)
        for each in self.views.buttons.values():
            each.native.setFixedWidth(VIEW_WIDTH)
        self.previous, self.next = (
            button(arrow, partial(jump, session, by), about, width=ARROW_WIDTH)
            for arrow, by, about in (
                ("«", -1, "Go to the previous plane that has examples (,)"),
                ("»", 1, "Go to the next plane that has examples (.)"),
            )
        )
        self.z_spacing = self._field(
            "The distance between planes, in micrometres. In grey: as guessed, in pixel widths"
        )
        self.pixel_size = self._field("The width of a pixel, in micrometres")
        z, xy, unit = captions = [text(words, wrap=False) for words in ("Z", "XY", "µm")]
        for caption in captions:
            caption.native.setSizePolicy(Policy.Fixed, Policy.Preferred)
        parts: list[widgets.Widget] = [*self.views.buttons.values(), self.previous, self.next]
        parts += [z, self.z_spacing, xy, self.pixel_size, unit]
        super().__init__(layout="horizontal", labels=False, widgets=parts)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)
        self._image: Image | None = None
        session.moved.connect(self.refresh)

    def refresh(self) -> None:
        image, dims = self._session.image, self._session.viewer.dims
        if image is None:
            return  # Between two images, the row stays as it is.
        self.visible = image.planes > 1
        shown = sorted(axis - dims.ndim + 3 for axis in dims.displayed)
        matching = (name for name, order in ORDERS.items() if sorted(order[1:]) == shown)
        self.views.show("3D" if dims.ndisplay == 3 else next(matching, None))
        self.previous.enabled = self.next.enabled = bool(slider_axes(self._session))
        if image is not self._image:
            self._image, self.z_spacing.enabled = image, "Z" in image.axes
            self._show_spacing(image)
            self._show_step(None)
            if image.planes > 1 and not image.z_spacing:
                self._session.jobs.start(
                    "z step", lambda _: z_step(image), self._show_step, quiet=True
                )

    def _show_step(self, step: float | None) -> None:
        """Until a spacing is typed, show the one that is used, in pixel widths."""
        self.z_spacing.native.setPlaceholderText(f"{step:.3g} px" if step else "?")

    def _show_spacing(self, image: Image) -> None:
        self.z_spacing.value = _written(image.z_spacing)
        self.pixel_size.value = _written(image.pixel_size and image.pixel_size[1])

    def _field(self, about: str) -> widgets.LineEdit:
        field = widgets.LineEdit(tooltip=tip(about))
        field.native.setPlaceholderText("?")
        field.native.setMinimumWidth(30)
        field.native.editingFinished.connect(self._set_spacing)
        return field

    def _turn(self, view: str) -> None:
        session, dims = self._session, self._session.viewer.dims
        if not (session.image and session.placement and session.image.plane_axes):
            return
        axes = session.image.plane_axes
        depth = dims.ndim - 2 - len(axes) + axes.index("Z" if "Z" in axes else "T")
        three = depth, dims.ndim - 2, dims.ndim - 1
        others = [axis for axis in range(dims.ndim) if axis not in three]
        if view != "3D" and dims.ndisplay == 3:
            dims.ndisplay = 2
            session.viewer.fit_to_view()
        dims.order = (*others, *(three[at] for at in ORDERS[view]))
        if view == "3D" and dims.ndisplay != 3:
            dims.ndisplay = 3
            session.viewer.scene.camera.set_view_direction(OBLIQUE, up_direction=(0, -1, 0))
            session.viewer.fit_to_view()

    def _set_spacing(self) -> None:
        """Give what was typed to the image in view, and to all that had the same spacing."""
        session, image = self._session, self._session.image
        edited = [each for each in (self.z_spacing, self.pixel_size) if each.native.isModified()]
        if image is None or not edited:
            return
        if not (image.pixel_size or self.pixel_size.value.strip()):
            session.say("Type the width of a pixel too, under XY.")
            self.pixel_size.native.setFocus()
            return
        with session.edit() as project:
            size = image.pixel_size
            if size is None or self.pixel_size in edited:
                size = (_number(self.pixel_size.value),) * 2
            depth = [_number(self.z_spacing.value)] if self.z_spacing in edited else []
            if image.z_aspect and not (depth or image.z_spacing):
                depth = [image.z_aspect * size[1]]
            project.replace_images(
                open_image(each, pixel_size=(*depth, *size))
                for each in project.images.values()
                if _spacing(each) == _spacing(image)
            )
        self._show_spacing(session.state.images[image.name])
        for each in edited:
            each.native.setModified(False)
            each.native.clearFocus()


def _spacing(image: Image) -> tuple[object, ...]:
    return "Z" in image.axes, image.z_spacing, image.z_aspect, image.pixel_size


def _written(size: float | None) -> str:
    return f"{size:.4g}" if size else ""


def _number(typed: str) -> float:
    try:
        return float(typed.replace(",", "."))
    except ValueError:
        raise InputError(
            f"A spacing is a number of micrometres, like 0.5; not {typed!r}."
        ) from None
