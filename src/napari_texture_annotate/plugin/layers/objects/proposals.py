"""The gesture that proposes an outline: a click or a loose loop, and clicks that mend it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, Protocol
from weakref import WeakValueDictionary

from numpy.typing import NDArray
from psygnal import Signal

from ....errors import InputError
from ....objects.proposing.prompt import Prompt, Proposal
from ....project import proposing
from ....project.project import Project
from ...scales import mark_step
from ...session import Session
from ..brush import paint
from ..clicks import is_click
from ..label_style import signed_value
from .trail import Trail

ENCODE = "encode"
PAUSE = 0.6
"""How long the view must rest before it is encoded, in seconds."""
TAKING_AWAY = {"Control", "Meta", "Alt"}

_proposals: WeakValueDictionary[int, Proposals] = WeakValueDictionary()


class Target(Protocol):
    """Where outlines are kept."""

    def version(self) -> Any:
        """Return what is another object after each change, and the same again after its undo."""

    def put(self, proposal: Proposal, version: Any) -> None:
        """Go back to a version, and add an outline to it."""


@dataclass(frozen=True)
class ProjectTarget:
    session: Session
    add: Callable[[Project, Proposal], object]

    @classmethod
    def of_label(cls, session: Session) -> ProjectTarget:
        """Make outlines examples of the label being taught, as if they were painted."""
        value = signed_value(session)
        return cls(
            session, lambda into, new: paint(into, new.source, value, {new.plane: new.pixels})
        )

    def version(self) -> Any:
        return self.session.state

    def put(self, proposal: Proposal, version: Any) -> None:
        with self.session.edit() as project:
            project.adopt(project.draft(version))
            self.add(project, proposal)


@dataclass
class _Outline:
    """One object, through the clicks that mend it."""

    job: str
    target: Target
    prompt: Prompt
    """The latest, which may not have been answered yet."""
    without: Any = None
    """The target's version before it got the outline."""
    answered: list[tuple[Any, Prompt]] = field(default_factory=list)
    """The target's version after each answer."""

    def in_force(self) -> Prompt | None:
        """Return the prompt of the answer that is the target's latest change, if one is."""
        now = self.target.version()
        return next((prompt for version, prompt in self.answered if version is now), None)


class Proposals:
    changed = Signal()
    """`outliner` or `weights` has changed."""

    def __init__(self, session: Session) -> None:
        self._session, self.trail = session, Trail(session)
        self.outliner: proposing.Outliner = "edges"
        self.weights: str | None = None
        self._in_hand: list[Callable[[], bool]] = []
        self._latest: _Outline | None = None
        self._jobs = (f"outline {number}" for number in count())
        for signal in session.moved, session.panned:
            signal.connect(self.prepare)

    def serve(self, in_hand: Callable[[], bool]) -> None:
        """Keep the view ready for a click whenever `in_hand` says that one may come."""
        self._in_hand.append(in_hand)

    def use(self, outliner: proposing.Outliner, weights: str | None = None) -> None:
        self.outliner, self.weights = outliner, weights
        self._session.jobs.cancel(ENCODE)
        self.changed.emit()
        self._encode()

    def prepare(self) -> None:
        if self.outliner == "sam" and any(in_hand() for in_hand in self._in_hand):
            self._session.jobs.soon(self._encode, PAUSE)

    def follow(self, event: Any, target: Target, kind: str | None = None) -> Iterator[None]:
        """Answer a press of the mouse. `kind` is a class whose examples tell the likely size."""
        if event.button != 1:
            return
        if not self._session.flat:
            if (yield from is_click(event)):
                self._session.warn("Outlines are proposed in the XY view.")
            return
        held = {key.name for key in event.modifiers}
        path = yield from self.trail.follow(event)
        if held & {"Shift", *TAKING_AWAY}:
            self.mend(path[0], inside=not held & TAKING_AWAY)
        else:
            self.begin(path, target, kind)

    def begin(self, path: NDArray, target: Target, kind: str | None = None) -> None:
        """Outline the object at one pixel (y, x), or within a loop of several."""
        loop = len(path) > 2
        if prompt := self._prompt(None if loop else path[0], path if loop else None, kind):
            self._latest = _Outline(next(self._jobs), target, prompt)
            self._ask(self._latest)

    def mend(self, point: NDArray, *, inside: bool) -> None:
        """Make the latest outline hold a pixel (y, x), or leave it out."""
        session, outline = self._session, self._latest
        session.settling.emit()
        waiting = outline and any(job.key == outline.job for job in session.jobs.active)
        old = outline and (outline.prompt if waiting else outline.in_force())
        if not (outline and old and (old.image, old.plane) == (session.image, session.plane)):
            session.warn("With Shift or Ctrl, a click mends the outline that was just proposed.")
            return
        try:
            outline.prompt = old.with_click(point, inside=inside)
        except InputError as error:
            session.warn(str(error))
            return
        self._ask(outline)

    def _prompt(self, click: Any, loop: Any, kind: str | None) -> Prompt | None:
        session = self._session
        if session.image is None or session.image.name not in session.state.images:
            return None
        place: dict[str, Any] = {"plane": session.plane, "step": mark_step(session)}
        try:
            return proposing.prompt_for(
                session.state, session.image.name, click, loop=loop, kind=kind, **place
            )
        except InputError as error:
            session.warn(str(error))
            return None

    def _ask(self, outline: _Outline) -> None:
        prompt = outline.prompt

        def keep(proposal: Proposal) -> None:
            self._session.settling.emit()
            if self._session.state.images.get(prompt.image.name) is not prompt.image:
                return
            if not outline.in_force():
                outline.without, outline.answered = outline.target.version(), []
            before = outline.target.version()
            outline.target.put(proposal, outline.without)
            if outline.target.version() is not before:
                outline.answered.append((outline.target.version(), prompt))

        work = partial(proposing.propose, prompt, self.outliner, self.weights)
        self._session.jobs.start(outline.job, work, keep, activity="Outlining")

    def _encode(self) -> None:
        session = self._session
        if self.outliner != "sam" or not session.flat:
            return
        view, _ = session.flat.in_view(session.viewer)
        if prompt := self._prompt([(axis.start + axis.stop - 1) / 2 for axis in view], None, None):
            work = partial(proposing.encode, prompt, self.weights)
            session.jobs.start(ENCODE, work, activity="Getting SAM ready")


def proposals_for(session: Session) -> Proposals:
    proposals = _proposals.get(id(session))
    if proposals is None:
        proposals = _proposals[id(session)] = Proposals(session)
    return proposals
