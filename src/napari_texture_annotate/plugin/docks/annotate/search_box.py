"""The search box over the thumbnails."""

from __future__ import annotations

from qtpy import QtWidgets

from ....search.scanner import spelled
from ...jobs.query import ImageQuery
from ...session import Session
from ..widgets.basic import tip

HELP = (
    "Type a query and press Enter. For instance: sky > 20%; sky in top; sky above grass; "
    'cells >= 3; a category; "a name in quotes". Join them with and, or, not and brackets.'
)
MISTAKE_STYLE = "QLineEdit { border: 1px solid #e0674d }"


class SearchBox(QtWidgets.QLineEdit):
    def __init__(self, session: Session, image_query: ImageQuery) -> None:
        super().__init__()
        self._session, self._image_query = session, image_query
        self._shown = ""
        self.setClearButtonEnabled(True)
        self.setToolTip(tip(HELP))
        self.returnPressed.connect(self._ask)
        self.textChanged.connect(self._on_text)
        image_query.changed.connect(self._show_query)
        session.edited.connect(self._show_example)
        self._show_query()
        self._show_example()

    def _ask(self) -> None:
        self._image_query.ask(self.text())

    def _on_text(self) -> None:
        if not self.text() and self._image_query.query:
            self._image_query.clear()

    def _show_query(self) -> None:
        query, mistake = self._image_query.query, self._image_query.mistake
        if query != self._shown:  # Otherwise what the user is typing stays.
            self._shown = query
            self.setText(query)
        self.setStyleSheet(MISTAKE_STYLE if mistake else "")
        if mistake and self.text() == mistake.query:
            self.setCursorPosition(mistake.start)
            self.setSelection(mistake.start, mistake.stop - mistake.start)

    def _show_example(self) -> None:
        labels = self._session.state.labels
        example = spelled(next(iter(labels), "sky"), labels)
        self.setPlaceholderText(f"Find images, such as: {example} > 20%")
