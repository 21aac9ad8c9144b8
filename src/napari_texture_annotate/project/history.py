"""The current state, with undo and redo."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .state import State

UNDO_STEPS = 500
UNDO_BYTES = 512 << 20


class History:
    """States share all that an edit leaves alone, so snapshots serve in place of inverses."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._past: deque[State] = deque(maxlen=UNDO_STEPS)
        self._future: deque[State] = deque()
        self._in_step = False

    @property
    def state(self) -> State:
        """An immutable snapshot, which is a new object after every change."""
        return self._state

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def undo(self) -> bool:
        """Take back the last edit, and tell whether there was one."""
        return self._travel(self._past, self._future)

    def redo(self) -> bool:
        """Make the last undone edit again, and tell whether there was one."""
        return self._travel(self._future, self._past)

    @contextmanager
    def step(self) -> Iterator[None]:
        """Make the edits inside one undo step. If one of them fails, none is kept."""
        before, nested, self._in_step = self._state, self._in_step, True
        try:
            yield
        except BaseException:
            self._state = before
            raise
        finally:
            self._in_step = nested
        if not nested and self._state is not before:
            self._past.append(before)
            self._future.clear()
            if self._state.finished is not before.finished:
                self._forget_old_labels()

    def advance(self, state: State) -> None:
        """Go on to an edited state. The present state itself makes no undo step."""
        with self.step():
            self._state = state

    def rewrite(self, change: Callable[[State], State]) -> None:
        """Change every state, past and future, so that undo does not take the change back."""
        self._state = change(self._state)
        self._past = deque(map(change, self._past), UNDO_STEPS)
        self._future = deque(map(change, self._future))

    def _forget_old_labels(self) -> None:
        """Each correction to a finished image keeps a whole plane, so those are bounded."""
        seen, room = {id(labels) for labels in self._state.finished.values()}, UNDO_BYTES
        for age, state in enumerate(reversed(self._past)):
            older = [labels for labels in state.finished.values() if id(labels) not in seen]
            seen.update(map(id, older))
            room -= sum(labels.nbytes for labels in older)
            if room < 0 and age:
                self._past = deque(list(self._past)[-age:], UNDO_STEPS)
                return

    def _travel(self, source: deque[State], destination: deque[State]) -> bool:
        if not source:
            return False
        destination.append(self._state)
        self._state = source.pop()
        return True
