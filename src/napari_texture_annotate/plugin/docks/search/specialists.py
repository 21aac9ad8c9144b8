"""Which models specialise in which labels, as a heat map."""

from __future__ import annotations

from qtpy import QtCore, QtGui, QtWidgets

from ...jobs.explanations import Explanations
from ...session import Session
from ..widgets.basic import Policy, WhenSeen, column, hosting, text, tip

ROW, NARROWEST = 18, 33


class SpecialistsPanel:
    def __init__(self, session: Session, explanations: Explanations) -> None:
        self._session, self._explanations = session, explanations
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
        for signal in session.answered, explanations.changed:
            signal.connect(self._seen.outdate)
        self._refresh()

    def _refresh(self) -> None:
        result, known = self._session.result, self._explanations.by_label
        if result is None:
            self.caption.value, self._plot.visible = "Mark some examples first.", False
            return
        from ....features.models import available_models  # The result has loaded them.

        table, explained = self.table, [each for _, each in sorted(known.items())]
        shares = {each.label: each.shares for each in explained if each.shares}
        if shares:
            self.caption.value = "Each model's share, in percent, in setting a label apart."
        elif any(each.covers for each in explained):
            self.caption.value = "Covers have no shares. The Explain dock lists them."
        else:
            self.caption.value = "This fills in when painting pauses."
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
