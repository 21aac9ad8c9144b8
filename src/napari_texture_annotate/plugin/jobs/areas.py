"""Going through the rest of the collection, behind the image in view."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from psygnal import Signal

from ...errors import InputError
from ...images import Image
from ...parallel import Progress
from ..layers.placement import VOLUME
from ..scales import VAST_PIXELS, is_vast
from ..session import Session
from .pauses import Pauses

if TYPE_CHECKING:
    from ...project.result import Result

AREAS = "areas"
PAUSE = 0.25
"""How long the user must have left the result alone before the cores are used for this."""
BATCH_SECONDS = 0.4

Plane = tuple[str, int]


class Areas:
    """Measures each label's area on every plane, in the pauses between strokes."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        self._session = session
        self.by_plane: dict[Plane, dict[int, int]] = {}
        """Pixels by label value, 0 for unlabelled, on the planes measured so far."""
        self.totals: Counter[int] = Counter()
        self.complete = True
        """Whether those are all. A plane that is vast or unreadable is listed, but empty."""
        self._rest: Iterator[Plane] = iter(())
        self._batch: list[Plane] = []
        self._pauses = Pauses(session, AREAS, PAUSE, self._resume)
        session.answered.connect(self._restart)
        session.moved.connect(self._pauses.resume_soon)

    def _restart(self) -> None:
        result = self._session.result
        images = result.state.images.values() if result else ()
        self._session.jobs.cancel(AREAS)
        self.by_plane, self.totals, self._batch = {}, Counter(), []
        self._rest = ((image.name, plane) for image in images for plane in _planes(image))
        self.complete = result is None
        self.changed.emit()
        self._pauses.resume_soon()

    def _resume(self, result: Result) -> None:
        session = self._session
        here = [(session.image.name, session.plane)] if session.image else []
        self._batch = [plane for plane in self._batch if plane not in self.by_plane]
        while len(self._batch) < 64 and (plane := next(self._rest, None)):
            self._batch.append(plane)
        planes = [p for p in dict.fromkeys(chain(here, self._batch)) if p not in self.by_plane]
        if planes:
            # The plane in view goes alone, so that its shares appear at once.
            planes = planes[:1] if planes[:1] == here else planes
            session.jobs.start(
                AREAS,
                lambda progress: _measure(result, planes, progress),
                self._record,
                activity="Measuring",
                quiet=True,
            )
        elif not self.complete and all(self.by_plane.values()):
            every = sum(image.planes for image in result.state.images.values())
            self.complete = len(self.by_plane) == every
            self.changed.emit()

    def _record(self, areas: dict[Plane, dict[int, int]]) -> None:
        self.by_plane |= areas
        for (name, plane), each in areas.items():
            if (image := self._session.state.images.get(name)) and plane in _planes(image):
                weight = _planes(image).step
                self.totals.update({value: area * weight for value, area in each.items()})
        self.changed.emit()
        self._pauses.resume()


def _planes(image: Image) -> range:
    """Return the planes to measure. Of a vast stack a sample will do, after every stroke."""
    pixels = image.planes * image.height * image.width
    step = min(pixels // VOLUME, image.planes) if pixels > VAST_PIXELS else 1
    return range(step // 2, image.planes, step)


def _measure(
    result: Result, planes: list[Plane], progress: Progress
) -> dict[Plane, dict[int, int]]:
    """Measure the first planes of a list, for a short while."""
    areas: dict[Plane, dict[int, int]] = {}
    deadline = time.monotonic() + BATCH_SECONDS
    for plane in planes:
        progress("Measuring", 0, 0)
        try:
            vast = is_vast(result.state, result.state.images[plane[0]])
            areas[plane] = {} if vast else result.measurements.record(*plane, progress)
        except InputError:
            areas[plane] = {}  # An unreadable image says why when it is shown.
        if time.monotonic() > deadline:
            break
    return areas
