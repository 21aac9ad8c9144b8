"""A strip of patches."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from itertools import count

import numpy as np
from magicgui import widgets
from numpy.typing import NDArray
from qtpy import QtCore, QtGui, QtWidgets

from ....exchange.pictures import to_picture
from ....features.resolution import patch_window
from ....images import Image, Pixels
from ....parallel import Progress
from ....project.place import Place
from ....project.state import State
from ...session import Session
from .basic import tip

SIDE = 44
_numbers = count()


def pixmap(rgb: NDArray[np.uint8]) -> QtGui.QPixmap:
    height, width, _ = rgb.shape
    stored = rgb.tobytes()
    image = QtGui.QImage(stored, width, height, 3 * width, QtGui.QImage.Format.Format_RGB888)
    return QtGui.QPixmap.fromImage(image)


class Gallery(widgets.Container):
    """Thumbnails of the patches at some places. Clicking one goes there."""

    def __init__(self, session: Session, rows: int = 1, limit: int = 48) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self._session, self._limit, self._key = session, limit, f"gallery {next(_numbers)}"
        self.places: list[Place] = []
        self.view = view = QtWidgets.QListWidget()
        view.setViewMode(QtWidgets.QListView.ViewMode.IconMode)
        view.setMovement(QtWidgets.QListView.Movement.Static)
        view.setResizeMode(QtWidgets.QListView.ResizeMode.Adjust)
        view.setFocusPolicy(QtCore.Qt.FocusPolicy.TabFocus)
        view.setIconSize(QtCore.QSize(SIDE, SIDE))
        view.setGridSize(QtCore.QSize(SIDE + 4, SIDE + 4))
        view.setFixedHeight(rows * (SIDE + 4) + 6)
        view.itemClicked.connect(self._on_click)
        self.native.layout().addWidget(view)

    def show_places(self, places: Sequence[Place], captions: Sequence[str] = ()) -> None:
        """Show the first places, each with its caption in its tooltip."""
        state = self._session.state
        named = zip(places, captions or [""] * len(places), strict=True)
        kept = [(place, words) for place, words in named if place.image in state.images]
        del kept[self._limit :]

        def work(progress: Progress) -> list[NDArray[np.uint8]]:
            pictures: list[NDArray[np.uint8]] = []
            for place, _ in kept:
                progress("Reading patches", len(pictures), len(kept))
                pictures.append(_patch_picture(state, place))
            return pictures

        self._session.jobs.start(self._key, work, lambda done: self._fill(kept, done), quiet=True)

    def _fill(self, shown: list[tuple[Place, str]], pictures: list[NDArray[np.uint8]]) -> None:
        self.places = [place for place, _ in shown]
        self.view.clear()
        for (place, caption), rgb in zip(shown, pictures, strict=True):
            icon = pixmap(rgb).scaled(SIDE, SIDE, QtCore.Qt.AspectRatioMode.KeepAspectRatio)
            item = QtWidgets.QListWidgetItem(self.view)
            item.setIcon(QtGui.QIcon(icon))
            where = f"{place.image}, y {place.y}, x {place.x}"
            item.setToolTip(tip(f"{caption}: {where}" if caption else where))

    def _on_click(self, item: QtWidgets.QListWidgetItem) -> None:
        self._session.pick(self.places[self.view.row(item)], go=True)


def _patch_picture(state: State, place: Place) -> NDArray[np.uint8]:
    image = state.images[place.image]
    window = patch_window(state, image, (place.y, place.x))
    step = max((window[0].stop - window[0].start) // SIDE, 1)
    size = max(image.height // step, 1), max(image.width // step, 1)
    rows, columns = (slice(part.start // step, -(-part.stop // step)) for part in window)
    return picture_of(image.read(place.plane, rows, columns, size), image, place.plane)


def picture_of(pixels: Pixels, image: Image, plane: int) -> NDArray[np.uint8]:
    """Show pixels of a plane with about the contrast that the canvas gives them."""
    return to_picture(pixels, rgb=image.rgb, contrast=_contrast(image, plane))


@functools.lru_cache(maxsize=16)
def _contrast(image: Image, plane: int) -> Pixels:
    if image.dtype == np.uint8:
        return Pixels(np.tile(np.array([0, 255], np.uint8), (image.channels, 1, 1)), None)
    return image.overview(plane, 256)  # A smaller one averages the extremes of a texture away.
