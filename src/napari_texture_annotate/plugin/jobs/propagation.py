"""Rerunning the search on every change."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from napari.layers import Shapes

from ...parallel import Progress
from ..layers.result_layer import ResultLayer
from ..session import Session

if TYPE_CHECKING:
    from ...project.result import Result

PROPAGATE = "propagate"
"""The key of the job that the user is waiting for."""


class Propagation:
    """One job finds the result and computes the layers in view, so a stroke waits only once."""

    _warm = _shapes_warm = False

    def __init__(self, session: Session, layers: Iterable[ResultLayer]) -> None:
        self._session, self._layers = session, list(layers)
        session.edited.connect(self.start)
        for layer in self._layers:
            layer.outdated.connect(self._start_soon)

    def _start_soon(self) -> None:
        self._session.jobs.soon(self.start)

    def start(self) -> None:
        session = self._session
        project, state, known = session.project, session.state, session.result
        if not (state.images and (state.examples or state.memories or state.finished)):
            session.jobs.cancel(PROPAGATE)
            if known is not None:
                session.answer(None)
            self._prepare()
            return
        draws = [draw for layer in self._layers if (draw := layer.plan())]

        def work(progress: Progress) -> tuple[Result, list[Callable[[], None]]]:
            self._warm_up(progress)
            result = known
            if result is None or result.state is not state:
                result = project.propagate(progress, state=state)
            updates = []
            for draw in draws:
                progress("Labelling", 0, 0)
                updates.append(draw(result, progress))
            return result, updates

        session.jobs.start(PROPAGATE, work, self._finish, activity="Searching")

    def _prepare(self) -> None:
        """Describe the image in view while the user decides where to click."""
        session = self._session
        project, state, image = session.project, session.state, session.image
        if image is None or image.name not in state.images:
            return

        def work(progress: Progress) -> None:
            self._warm_up(progress)
            if image.planes == 1:  # Of a stack, nobody knows yet which planes will be marked.
                project.index(progress, state=state, images=[image.name])

        session.jobs.start(PROPAGATE, work, lambda _: self._warm_shapes(), activity="Getting ready")

    def _warm_up(self, progress: Progress) -> None:
        if not Propagation._warm:
            from .first_run import load_kernels  # Here, so that the worker imports numba.

            load_kernels(progress)
            Propagation._warm = True

    def _warm_shapes(self) -> None:
        """napari compiles for seconds when its first Shapes layer is made, on whichever thread."""
        if not Propagation._shapes_warm:
            Propagation._shapes_warm = True
            self._session.jobs.start("warm shapes", lambda _: Shapes(), quiet=True)

    def _finish(self, answer: tuple[Result, list[Callable[[], None]]]) -> None:
        result, updates = answer
        for update in updates:
            update()
        if result is not self._session.result:
            self._session.answer(result)
        self._warm_shapes()
