"""The collection: adding images, their thumbnails, and going from one to the next."""

from __future__ import annotations

from magicgui import widgets
from qtpy import QtCore, QtWidgets

from ....images.formats import SUFFIXES
from ...workspace import Workspace
from ..widgets.basic import button, hosting, row, text
from .search_box import SearchBox
from .stack_row import StackRow
from .thumbnails import Thumbnails


class ImagesPanel(widgets.Container):
    def __init__(self, workspace: Workspace) -> None:
        self._loader, self._session = workspace.loader, workspace.session
        session = workspace.session
        self.previous = button("◀", lambda: session.turn(-1), "Previous image (Page Up)", width=26)
        self.next = button("▶", lambda: session.turn(1), "Next image (Page Down)", width=26)
        self.position = text(wrap=False)
        self.position.native.setAlignment(QtCore.Qt.AlignmentFlag.AlignCenter)
        self.remove_image = button(
            "\N{MINUS SIGN}",
            self._remove,
            "Take this image out of the collection. Undo brings it back.",
            width=26,
        )
        self.thumbnails = Thumbnails(session)
        files = button("+ Images", self._ask_for_files, "Add image files", width=74)
        folder = button("+ Folder", self._ask_for_folder, "Add all images in a folder", width=68)
        top = row(files, folder, self.remove_image, self.position, self.previous, self.next)
        self.search = SearchBox(session, workspace.image_query)
        self.stack = StackRow(session)
        parts = [top, hosting(self.search), hosting(self.thumbnails), self.stack]
        super().__init__(labels=False, widgets=parts)
        self.stack.visible = False
        self.stack.refresh()
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(3)
        session.listed.connect(self._refresh)
        session.moved.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        image, order = self._session.image, self._session.order
        self.previous.enabled = self.next.enabled = len(order) > 1
        self.remove_image.enabled = image is not None
        if image and image.name in order:
            self.position.value = f"{order.index(image.name) + 1:,} of {len(order):,}"
        else:
            self.position.value = f"{len(order):,} listed" if order else ""

    def _ask_for_files(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in sorted(SUFFIXES))
        paths, _ = QtWidgets.QFileDialog.getOpenFileNames(
            self.native, "Add images", filter=f"Images ({patterns});;All files (*)"
        )
        if paths:
            self._loader.add_paths(paths)

    def _ask_for_folder(self) -> None:
        if folder := QtWidgets.QFileDialog.getExistingDirectory(self.native, "Add a folder"):
            self._loader.add_paths([folder])

    def _remove(self) -> None:
        if image := self._session.image:
            with self._session.edit() as project:
                project.remove_image(image.name)
