"""Explaining the labels, one by one, in the pauses between strokes."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from psygnal import Signal

from ..layers.result_layer import ResultLayer
from ..session import Session
from .pauses import Pauses

if TYPE_CHECKING:
    from ...project.explaining import Explanation
    from ...project.result import Result

EXPLAIN = "explain"
PAUSE = 0.6
"""Longer than the gap between dabs, so that explaining does not start only to be cancelled."""


class Explanations:
    """The one source of what the docks say of a label, and of the layer coloured by model."""

    changed = Signal()

    def __init__(self, session: Session, by_model: ResultLayer) -> None:
        self._session, self._by_model = session, by_model
        self.by_label: dict[int, Explanation] = {}
        """By label value, those found so far. Any edit empties it, so none is ever stale."""
        self._pauses = Pauses(session, EXPLAIN, PAUSE, self._resume)
        session.edited.connect(self._forget)
        session.answered.connect(self._pauses.resume_soon)
        by_model.outdated.connect(self._pauses.resume_soon)

    def _forget(self) -> None:
        self._session.jobs.cancel(EXPLAIN)
        self._by_model.blank()
        if self.by_label:
            self.by_label = {}
            self.changed.emit()

    def _resume(self, result: Result) -> None:
        session = self._session
        start = partial(session.jobs.start, EXPLAIN, activity="Explaining", quiet=True)
        labels = [each for each in result.state.labels.values() if each.value not in self.by_label]
        if labels:
            label = session.label if session.label in labels else labels[0]
            assert label
            start(partial(result.explain, label.name), partial(self._record, label.value))
        elif draw := self._by_model.plan():
            start(partial(draw, result), lambda update: update())

    def _record(self, value: int, explanation: Explanation) -> None:
        self.by_label[value] = explanation
        self.changed.emit()
        self._pauses.resume()
