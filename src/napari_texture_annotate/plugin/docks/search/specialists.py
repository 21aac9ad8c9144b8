"""Which models specialise in which labels, as a heat map."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from qtpy import QtCore, QtGui, QtWidgets

from ....parallel import Progress
from ...session import Session
from ..widgets.basic import Policy, WhenSeen, column, hosting, text, tip

if TYPE_CHECKING:
    from ....project.result import Result

SPECIALISTS = "specialists"
ROW, NARROWEST = 18, 33
Shares = dict[str, Mapping[str, float]]
"""By label and by model: its part in explaining the label."""


class SpecialistsPanel:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.caption = text()
        self.table = table = QtWidgets.QTableWidget()
        table.setEditTriggers(table.EditTrigger.NoEditTriggers)
        table.setSelectionMode(table.SelectionMode.NoSelection)
        table.setFocusPolicy(QtCore.Qt.FocusPolicy.NoFocus)
        table.setVerticalScrollBarPolicy(QtCore.Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        table.setSizePolicy(Policy.Preferred, Policy.Fixed)
        table.setStyleSheet("QHeaderView::section { padding: 0 1px }")
        across, down = table.horizontalHeader(), table.verticalHeader()
        assert across is not None
        assert down is not None
        across.setSectionResizeMode(across.ResizeMode.Stretch)
        across.setMinimumSectionSize(NARROWEST)
        across.setTextElideMode(QtCore.Qt.TextElideMode.ElideRight)
        down.setMinimumSectionSize(ROW)
        down.setDefaultSectionSize(ROW)
        self._plot = hosting(table)
        self.widget = column(self.caption, self._plot)
        self._seen = WhenSeen(self.widget, session, self._refresh)
        session.answered.connect(self._seen.outdate)
        self._refresh()

    def _refresh(self) -> None:
        if (result := self._session.result) is None:
            self._session.jobs.cancel(SPECIALISTS)
            self.caption.value, self._plot.visible = "Mark some examples first.", False
            return

        def work(progress: Progress) -> Shares:
            shares: Shares = {}
            for label in result.state.labels:
                progress("Explaining", len(shares), len(result.state.labels))
                shares[label] = result.explain(label).shares
            return shares

        self._session.jobs.start(SPECIALISTS, work, lambda s: self._show(result, s), quiet=True)

    def _show(self, result: Result, shares: Shares) -> None:
        from ....features.models import available_models  # The result has loaded them.

        table, shares = self.table, {label: each for label, each in shares.items() if each}
        self.caption.value = "Each model's percentage of a label's vote."
        self._plot.visible = bool(shares)
        table.setRowCount(len(result.models))
        table.setColumnCount(len(shares))
        for row, model in enumerate(result.models):
            table.setVerticalHeaderItem(row, _item(model, available_models()[model].description))
        for at, (label, parts) in enumerate(shares.items()):
            table.setHorizontalHeaderItem(at, _item(label, label))
            for row, model in enumerate(result.models):
                share = parts.get(model, 0)
                cell = _item(f"{100 * share:.0f}", f"{model}: {share:.1%} of {label}")
                cell.setTextAlignment(QtCore.Qt.AlignmentFlag.AlignCenter)
                strength = share / (max(parts.values()) or 1)
                cell.setBackground(QtGui.QColor(0, 130, 210, round(255 * max(strength, 0))))
                table.setItem(row, at, cell)
        # Besides the rows, room for the header and a scroll bar.
        table.setFixedHeight(ROW * (len(result.models) + 2) + 4)


def _item(caption: str, tooltip: str) -> QtWidgets.QTableWidgetItem:
    item = QtWidgets.QTableWidgetItem(caption)
    item.setToolTip(tip(tooltip))
    return item
