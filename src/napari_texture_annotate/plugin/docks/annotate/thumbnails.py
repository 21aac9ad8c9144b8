"""The images of the collection, with their labels. Only those on screen are ever drawn."""

from __future__ import annotations

import string
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from qtpy import QtCore, QtGui, QtWidgets

from ....errors import InputError
from ....exchange.pictures import tint
from ....images import Image
from ....images.formats import SUFFIXES
from ...jobs.propagation import PROPAGATE
from ...scales import is_vast
from ...session import Session
from ..widgets.basic import CURRENT, SETTLE, tip
from ..widgets.gallery import picture_of, pixmap

if TYPE_CHECKING:
    from ....project.result import Result

CELL = QtCore.QSize(108, 96)
LOWEST = 44
"""On a short screen the thumbnails shrink to this, and leave the labels their room."""
CAPTION = 15
SIDE = 104
THUMBNAIL = "thumbnail"


@dataclass(frozen=True)
class Thumbnail:
    plain: NDArray[np.uint8] | None
    """None if the image cannot be read."""
    shown: QtGui.QPixmap | None
    labelled_by: int
    """The number of the answer whose labels it shows."""


class Thumbnails(QtWidgets.QListView):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._names = QtCore.QStringListModel(self)
        self._cache: LRUCache[Image, Thumbnail] = LRUCache(500)
        self._answers = 0
        self._taught: set[str] = set()
        self._shared = ""
        """What all listed names start with, short of a number."""
        self.setModel(self._names)
        self.setItemDelegate(_Painter(self))
        self.setFlow(self.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(self.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setGridSize(CELL)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setFocusPolicy(QtCore.Qt.FocusPolicy.TabFocus)
        self.setMinimumHeight(LOWEST + 4)
        self.clicked.connect(self._on_click)
        self.activated.connect(self._on_click)
        session.listed.connect(self._on_listed)
        session.moved.connect(self._on_moved)
        session.answered.connect(self._on_answered)
        session.edited.connect(self._fill_soon)
        self._on_listed()

    def sizeHint(self) -> QtCore.QSize:  # noqa: N802
        return QtCore.QSize(3 * CELL.width() + 20, CELL.height() + 4)

    def resizeEvent(self, event: QtGui.QResizeEvent | None) -> None:  # noqa: N802
        self.setGridSize(CELL.boundedTo(QtCore.QSize(CELL.width(), self.height() - 4)))
        super().resizeEvent(event)

    def thumbnail(self, name: str) -> Thumbnail | None:
        image = self._session.state.images.get(name)
        return self._cache.get(image) if image else None

    def paint_cell(self, painter: QtGui.QPainter, cell: QtCore.QRect, name: str) -> None:
        thumbnail, palette = self.thumbnail(name), self.palette()
        if self._is_stale(name):
            self._session.jobs.soon(self._fill, SETTLE)
        if self._session.image and self._session.image.name == name:
            painter.fillRect(cell, QtGui.QColor(CURRENT))
        frame = cell.adjusted(3, 3, -3, -CAPTION)
        centred = QtCore.Qt.AlignmentFlag.AlignCenter
        painter.setPen(palette.text().color())
        if thumbnail and thumbnail.shown:
            keeping = QtCore.Qt.AspectRatioMode.KeepAspectRatio
            target = QtCore.QRect(
                QtCore.QPoint(), thumbnail.shown.size().scaled(frame.size(), keeping)
            )
            target.moveCenter(frame.center())
            painter.setRenderHint(QtGui.QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawPixmap(target, thumbnail.shown)
        elif thumbnail:
            painter.drawText(frame, centred, "unreadable")
        foot = cell.adjusted(0, cell.height() - CAPTION, 0, 0)
        painter.drawText(foot, centred, self.caption(name))

    def caption(self, name: str) -> str:
        """Shorten a name to fit its cell, keeping what tells it from its neighbours."""
        metrics, room = self.fontMetrics(), CELL.width() - 4
        dot, words = "● " * (name in self._taught), _without_suffix(name)
        if self._shared and metrics.horizontalAdvance(dot + words) > room:
            words = "…" + words.removeprefix(self._shared)
        return metrics.elidedText(dot + words, QtCore.Qt.TextElideMode.ElideRight, room)

    def viewportEvent(self, event: QtCore.QEvent | None) -> bool:  # noqa: N802
        if isinstance(event, QtGui.QHelpEvent) and (name := self.indexAt(event.pos()).data()):
            QtWidgets.QToolTip.showText(event.globalPos(), tip(name), self)
            return True
        return super().viewportEvent(event)

    def _on_click(self, index: QtCore.QModelIndex) -> None:
        self._session.show(index.data())

    def _on_listed(self) -> None:
        names = self._session.order
        self._names.setStringList(names)
        self._shared = _shared_start(names)
        self._on_moved()

    def _on_moved(self) -> None:
        session = self._session
        if session.image and session.image.name in session.order:
            self.setCurrentIndex(self._names.index(session.order.index(session.image.name)))
        self._repaint()

    def _on_answered(self) -> None:
        self._answers += 1
        self._session.jobs.cancel(THUMBNAIL)
        self._fill_soon()

    def _fill_soon(self) -> None:
        self._session.jobs.soon(self._fill, SETTLE)

    def _repaint(self) -> None:
        if viewport := self.viewport():
            viewport.update()

    def _is_stale(self, name: str) -> bool:
        thumbnail = self.thumbnail(name)
        return thumbnail is None or thumbnail.labelled_by != self._answers

    def _on_screen(self) -> list[str]:
        if self.visibleRegion().isEmpty():
            return []
        first = max(self.indexAt(QtCore.QPoint(5, 5)).row(), 0)
        across, down = self.width() // CELL.width(), self.height() // CELL.height() + 2
        return self._session.order[first : first + across * down]

    def _fill(self) -> None:
        """Draw one more thumbnail: pictures before labels, and nothing while a search runs."""
        session = self._session
        if (taught := {example.image for example in session.state.examples}) != self._taught:
            self._taught = taught
            self._repaint()
        busy = {job.key for job in session.jobs.active}
        names = list(filter(self._is_stale, self._on_screen()))
        missing = [name for name in names if self.thumbnail(name) is None]
        if THUMBNAIL in busy or not (missing if PROPAGATE in busy else names):
            return
        image = session.state.images[(missing or names)[0]]
        known, result = self._cache.get(image), session.result
        answers = self._answers if known or result is None else -1

        def store(drawn: tuple[NDArray | None, NDArray | None]) -> None:
            plain, shown = drawn
            self._cache[image] = Thumbnail(plain, None if shown is None else pixmap(shown), answers)
            self._repaint()
            self._fill()

        session.jobs.start(THUMBNAIL, lambda _: _draw(image, known, result), store, quiet=True)


def _shared_start(names: list[str]) -> str:
    if len(names) < 2:
        return ""
    first, last = map(_without_suffix, (min(names), max(names)))
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
    return "".join(letter for letter, _ in pairs).rstrip(string.digits)


def _without_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem.removesuffix(".ome") if stem and dot + suffix.lower() in SUFFIXES else name


def _draw(
    image: Image, known: Thumbnail | None, result: Result | None
) -> tuple[NDArray | None, NDArray | None]:
    """Return an image's plain picture, and that with its labels if the plain one was known."""
    plane = (image.planes - 1) // 2
    try:
        if known is None:
            plain = picture_of(image.overview(plane, SIDE), image, plane)
            return plain, plain
        if (
            known.plain is None
            or result is None
            or result.state.images.get(image.name) is not image
            or is_vast(result.state, image)
        ):
            return known.plain, known.plain
        step = max(max(image.sizes[0]) // SIDE, 1)
        labels = result.labels(image.name).every(step).plane(plane)
        return known.plain, tint(known.plain, labels, result.state.labels.values())
    except InputError:
        return None, None  # It says why when it is clicked.


class _Painter(QtWidgets.QStyledItemDelegate):
    def __init__(self, view: Thumbnails) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, *_: object) -> QtCore.QSize:  # noqa: N802
        return self._view.gridSize()

    def paint(
        self,
        painter: QtGui.QPainter | None,
        option: QtWidgets.QStyleOptionViewItem,
        index: QtCore.QModelIndex,
    ) -> None:
        if painter:
            self._view.paint_cell(painter, option.rect, index.data())
