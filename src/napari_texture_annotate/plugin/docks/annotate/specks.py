"""The smallest size of specks and holes."""

from __future__ import annotations

from qtpy import QtCore, QtGui, QtWidgets

from ....features.settings import MIN_SIZES
from ...session import Session
from ..widgets.basic import tip

AUTOMATIC = -1
ABOUT = (
    "Specks and holes of fewer pixels than this take the label around them. Auto follows the "
    "marks, and 0 keeps them all. In a volume the size is in voxels"
)


class SpeckSize(QtWidgets.QSpinBox):
    """Each step doubles or halves the size, and the labels follow at once."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setRange(AUTOMATIC, MIN_SIZES[-1])
        self.setPrefix("Specks < ")
        self.setSuffix(" px")
        self.setSpecialValueText("Specks: auto")
        self.setAlignment(QtCore.Qt.AlignmentFlag.AlignCenter)
        self.setKeyboardTracking(False)
        self.setFocusPolicy(QtCore.Qt.FocusPolicy.ClickFocus)
        self.setToolTip(tip(ABOUT))
        self._refresh()
        self.valueChanged.connect(self._configure)
        session.edited.connect(self._refresh)
        session.answered.connect(self._explain)

    def stepBy(self, steps: int) -> None:  # noqa: N802
        sizes = [AUTOMATIC, 0, *(2**n for n in range(1, MIN_SIZES[-1].bit_length()))]
        ahead = [size for size in sizes if (size - self.value()) * steps > 0]
        if ahead:
            self.setValue(ahead[0 if steps > 0 else -1])

    def wheelEvent(self, event: QtGui.QWheelEvent | None) -> None:  # noqa: N802
        """Scrolling past it changes nothing."""
        if self.hasFocus():
            super().wheelEvent(event)

    def _refresh(self) -> None:
        size = self._session.state.settings.min_size
        with QtCore.QSignalBlocker(self):
            self.setValue(AUTOMATIC if size is None else size)

    def _explain(self) -> None:
        """Tell the sizes that Auto stands for."""
        session, result = self._session, self._session.result
        if result is None or result.state.settings.min_size is not None:
            self.setToolTip(tip(ABOUT))
            return

        def show(sizes: dict[str, int]) -> None:
            listed = ", ".join(f"{name} {size:,}" for name, size in sizes.items())
            self.setToolTip(tip(f"{ABOUT}. Now: {listed}"))

        session.jobs.start("speck sizes", lambda _: result.min_sizes, show, quiet=True)

    def _configure(self, size: int) -> None:
        with self._session.edit() as project:
            project.configure(min_size=None if size == AUTOMATIC else size)
