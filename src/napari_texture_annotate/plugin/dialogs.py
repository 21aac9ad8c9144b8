"""The questions that the study asks. Each file dialog gives None if it is cancelled."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from qtpy import QtCore, QtWidgets

_Dialog = QtWidgets.QFileDialog


def _window() -> QtWidgets.QWidget | None:
    """Return napari's window, whose theme a dialog takes. It is not active while it starts."""
    windows = QtWidgets.QApplication.topLevelWidgets()
    shown = (w for w in windows if isinstance(w, QtWidgets.QMainWindow) and w.isVisible())
    return max(shown, key=lambda window: window.isActiveWindow(), default=None)


def file_to_open(title: str, kinds: str) -> Path | None:
    name, _ = _Dialog.getOpenFileName(_window(), title, "", f"{kinds};;All files (*)")
    return Path(name) if name else None


def file_to_save(title: str, suggestion: Path) -> Path | None:
    dialog = _Dialog(_window(), title, str(suggestion), f"*{suggestion.suffix}")
    dialog.setAcceptMode(_Dialog.AcceptMode.AcceptSave)
    # Added by the dialog, so that it asks about replacing the very file that will be written.
    dialog.setDefaultSuffix(suggestion.suffix)
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None


def folder(title: str) -> Path | None:
    name = _Dialog.getExistingDirectory(_window(), title)
    return Path(name) if name else None


def one_of(title: str, choices: Sequence[str]) -> str | None:
    choice, accepted = QtWidgets.QInputDialog.getItem(_window(), title, title, choices, 0, False)
    return choice if accepted else None


class Question(QtWidgets.QMessageBox):
    """Returns at once, and later calls the action of the button pressed. Escape is `no`."""

    def __init__(
        self, sentence: str, actions: Mapping[str, Callable[[], object]], no: str = "Cancel"
    ) -> None:
        super().__init__(_window())
        self.setWindowTitle("Texture Annotate")
        self.setTextFormat(QtCore.Qt.TextFormat.PlainText)
        self.setText(sentence)
        self.answers = {name: self.addButton(name, self.ButtonRole.AcceptRole) for name in actions}
        self._actions = actions
        self.answers[no] = self.addButton(no, self.ButtonRole.RejectRole)
        self.setDefaultButton(next(iter(self.answers.values())))
        self.finished.connect(self._act)
        self.setModal(False)
        self.show()

    def _act(self) -> None:
        for name, action in self._actions.items():
            if self.answers[name] is self.clickedButton():
                action()
