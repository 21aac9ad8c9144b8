"""The axes of a sound: time along the bottom, and frequency up the side."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from napari.layers import Points

from ...images import Image
from ...images.spectrogram import COLUMNS_PER_SECOND, edge_at
from ..session import Session
from . import keys
from .managed import GUIDE, ManagedLayer

FIRST_SECONDS = 8
"""How much of a recording the view starts with."""
TIME_STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)
FREQUENCIES = {500: "500 Hz", 2000: "2 kHz", 5000: "5 kHz", 12000: "12 kHz"}
# On screen, in pixels:
TICK, TIME_GAP, FREQUENCY_GAP, MARGIN = 6, 70, 16, 74
FOLLOW_DELAY = 0.02
COLOUR = "#ff4fa3"
"""It stands out from the labels' first colours, and from a dark or light canvas."""

Mark = tuple[float, float, str, str]
"""y and x in the image, a symbol, and a caption. One with a caption is not drawn itself."""


def clock(seconds: float, step: float) -> str:
    """Write a time as [h:]m:ss, with the decimals that ticks `step` apart need."""
    decimals = max(math.ceil(-math.log10(step)), 0)
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{rest:0{2 + decimals + bool(decimals)}.{decimals}f}"


class SoundAxes:
    """The ticks follow the view, and stay on screen however far it is zoomed in."""

    def __init__(self, session: Session) -> None:
        self._session, self._framed = session, ""
        self._managed = ManagedLayer(
            session.viewer,
            Points,
            GUIDE,
            partial(keys.bind_common, session=session),
            name="Axes",
            canvas_size_limits=(TICK, TICK),
            blending="translucent_no_depth",
        )
        session.moved.connect(self._on_moved)
        session.panned.connect(self._on_panned)

    @property
    def layer(self) -> Points | None:
        return self._managed.layer

    def _on_moved(self) -> None:
        image = self._session.image
        name, self._framed = self._framed, image.name if image else ""
        if image and image.sound:
            if image.name != name:
                self._frame(image)
            self._draw()
        else:
            self._managed.clear()

    def _on_panned(self) -> None:
        if self.layer is not None:
            self._session.jobs.soon(self._follow, FOLLOW_DELAY)

    def _follow(self) -> None:
        if self.layer is not None:
            self._draw()

    def _frame(self, image: Image) -> None:
        """Show the start, since the whole of a long recording is a thin line."""
        viewer, placement = self._session.viewer, self._session.placement
        assert placement
        columns = min(image.width, FIRST_SECONDS * COLUMNS_PER_SECOND)
        room = np.maximum(np.subtract(viewer.canvas.size, (2 * MARGIN, 1.4 * MARGIN)), MARGIN)
        zoom = min(room / (image.height, columns))
        middle = image.height / 2, columns / 2 - 0.3 * MARGIN / zoom
        viewer.scene.camera.zoom = zoom / placement.pixel_width
        viewer.scene.camera.center = tuple(placement.flat.to_world(middle))

    def _draw(self) -> None:
        image, placement = self._session.image, self._session.placement
        assert image
        assert placement
        (rows, columns), density = placement.in_view(self._session.viewer)
        # Outside the image where its edge is in view, and otherwise just inside the view.
        y = rows.stop + (TICK / 2 if rows.stop == image.height else -5 * TICK) * density
        x = columns.start + (-TICK / 2 if columns.start == 0 else MARGIN) * density
        marks = _times(columns, y, density) + _frequencies(x, density)
        ys, xs, symbols, captions = zip(*marks, strict=True)
        layer = self._managed.show(np.transpose([ys, xs]) - 0.5, placement.flat.transform())
        layer.symbol, layer.selected_data = list(symbols), set()
        layer.face_color = layer.border_color = [
            "transparent" if caption else COLOUR for caption in captions
        ]
        layer.text = {"string": list(captions), "color": COLOUR, "size": 8}
        layer.editable = False


def _times(columns: slice, y: float, density: float) -> list[Mark]:
    least = TIME_GAP * density / COLUMNS_PER_SECOND
    step = next((each for each in TIME_STEPS if each >= least), 3600 * math.ceil(least / 3600))
    apart = step * COLUMNS_PER_SECOND
    marks: list[Mark] = []
    for number in range(int(columns.start // apart), int(columns.stop // apart) + 1):
        x, caption = number * apart, clock(number * step, step)
        marks += [(y, x, "vbar", ""), (y + 2.2 * TICK * density, x, "vbar", caption)]
    return marks


def _frequencies(x: float, density: float) -> list[Mark]:
    edges = edge_at(list(FREQUENCIES))
    if -np.diff(edges).max() < FREQUENCY_GAP * density:
        return []
    marks: list[Mark] = []
    for y, caption in zip(edges.tolist(), FREQUENCIES.values(), strict=True):
        marks += [(y, x, "hbar", ""), (y, x - 5.2 * TICK * density, "hbar", caption)]
    return marks
