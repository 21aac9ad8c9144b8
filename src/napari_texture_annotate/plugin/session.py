"""What one viewer is working on: a project, a place in it, and its latest result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from napari.utils.events import EventEmitter
from psygnal import Signal

from ..errors import InputError
from ..project.place import Place
from ..project.project import Project
from ..project.state import Example
from .jobs.runner import Jobs

if TYPE_CHECKING:
    from ..images import Image
    from ..objects.lessons import Specimen
    from ..project.result import Result
    from ..project.state import Label, State
    from .layers.placement import Placement


class Session:
    """The model that all layers and docks observe. It is used on the Qt thread only."""

    settling = Signal()
    """The project or the image is about to change: input layers hand in what is pending."""
    edited = Signal(object)
    """`state` has changed from the one given, by an edit, undo, redo or `open`."""
    opened = Signal()
    """`project` is another one. `edited` follows."""
    wanted = Signal(object, object, object)
    """`show` was called, with these arguments."""
    turning = Signal()
    """The viewer is to show other axes, and has not yet asked any layer for them."""
    moved = Signal()
    """`image`, `plane` or `placement` has changed, or the section that a side view shows."""
    panned = Signal()
    """The camera has moved or zoomed, or the canvas has another size."""
    pressed = Signal()
    """`painting` has changed."""
    answered = Signal()
    """`result` has changed."""
    chosen = Signal()
    """`value` or `negative` has changed."""
    picked = Signal()
    """`place` has changed."""
    listed = Signal()
    """`order` has changed."""
    saving = Signal()
    """The user asked for the project to be saved."""
    said = Signal(str, bool)
    """A sentence for the user, and whether it is about something that went wrong."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.project = Project()
        self.state: State = self.project.state
        """The project's state, as last announced. Hand this to jobs."""
        self.result: Result | None = None
        """The latest answer, which lags `state` while the search runs. None without examples."""
        self.image: Image | None = None
        self.plane = 0
        self.placement: Placement | None = None
        self.value = 1
        """The value of the label being taught, which the first stroke makes if need be."""
        self.negative = False
        self.painting = False
        """Whether the mouse is down on a layer that is painted on."""
        self.place: Place | None = None
        """The pixel that the user last asked about."""
        self.order: list[str] = []
        """The names of the images that thumbnails, previous and next go through."""
        self._narrowed: list[str] | None = None
        self._heading = ""
        """The image last asked for, which may still be being read."""
        self.jobs = Jobs()
        self.jobs.failed.connect(self.warn)
        camera = viewer.scene.camera
        for event in camera.events.center, camera.events.zoom, viewer.canvas.events.size:
            event.connect(self._on_camera)
        # napari calls its own listeners first, and they read a whole volume for the 3D view. One of
        # its emitters may be chained before them.
        self._early = EventEmitter(type_name="turning")
        self._early.connect(self._on_turning)
        for event in viewer.dims.events.ndisplay, viewer.dims.events.order:
            event.connect(self._early, position="first")

    @property
    def flat(self) -> Placement | None:
        """Where a 2D layer lies over the plane in view. None in a stack's side or 3D view."""
        if self.placement is None:
            return None
        facing = min(self.placement.displayed(self.viewer.dims)) >= self.placement.ndim - 2
        return self.placement.flat if facing else None

    @property
    def in_section(self) -> bool:
        """Whether a plane or a side view of an image is shown, and not a volume."""
        return bool(self.flat or (self.placement and self.viewer.dims.ndisplay == 2))

    @property
    def label(self) -> Label | None:
        """The label being taught, if it exists yet."""
        return next((each for each in self.state.labels.values() if each.value == self.value), None)

    @contextmanager
    def edit(self) -> Iterator[Project]:
        """Change the project, as one undo step. Bad input changes nothing, and is reported."""
        self.settling.emit()
        try:
            with self.project.step():
                yield self.project
        except InputError as error:
            self.warn(str(error))
        self._announce()

    def refresh(self) -> None:
        """Take up the image files that were replaced on disk, before anything is published."""
        self.settling.emit()
        self.project.refresh()
        self._announce()

    def undo(self) -> None:
        self.settling.emit()
        self.project.undo()
        self._announce_travel()

    def redo(self) -> None:
        self.settling.emit()
        self.project.redo()
        self._announce_travel()

    def open(self, project: Project) -> None:
        """Work on another project, and show its first image. Nothing is asked or saved."""
        self.settling.emit()
        self.jobs.cancel()
        self.project, self._narrowed, self.place = project, None, None
        self.answer(None)
        self.arrive(None, 0, None)
        self.choose(next((label.value for label in project.labels.values()), 1), negative=False)
        self.opened.emit()
        self._announce()

    def show(
        self, image: str, plane: int | None = None, point: tuple[int, int] | None = None
    ) -> None:
        """Go to an image, and to a pixel (y, x) of it. `moved` tells when it has been read."""
        self._heading = image
        self.wanted.emit(image, plane, point)

    def turn(self, by: int) -> None:
        """Go to the next image, or with -1 to the previous one."""
        if self.order:
            known = self._heading in self.order
            self.show(
                self.order[(self.order.index(self._heading) + by) % len(self.order) if known else 0]
            )

    def slide(self, axis: int, index: int) -> None:
        """Move the slider of one of the image's axes to an index along it."""
        placement, dims = self.placement, self.viewer.dims
        assert placement
        pixel = placement.index_at(dims.point)
        pixel[axis] = index
        dims.set_point(axis - placement.ndim, placement.to_world(pixel)[axis])

    def pick_at(self, world: Sequence[float]) -> None:
        """Pick the pixel at a position in the viewer, if the image is there."""
        if self.image and self.placement:
            *_, y, x = (self.flat or self.placement).to_pixel(world).round().astype(int).tolist()
            plane = self.plane if self.flat else self.placement.plane_at(world)
            if 0 <= y < self.image.height and 0 <= x < self.image.width:
                self.pick(Place(self.image.name, plane, y, x))

    def pick(self, place: Place, *, go: bool = False) -> None:
        """Make a pixel the one to explain, and with `go`, bring it into view."""
        self.place = place
        if go:
            self.show(place.image, place.plane, (place.y, place.x))
        self.picked.emit()

    def choose(self, value: int | None = None, *, negative: bool | None = None) -> None:
        """Say which label the next examples are for, or against."""
        before = self.value, self.negative
        self.value = self.value if value is None else value
        self.negative = self.negative if negative is None else negative
        if (self.value, self.negative) != before:
            self.chosen.emit()

    def press(self, down: bool) -> None:
        """Record that a stroke begins or ends. This is for `EditableLabels`."""
        self.painting = down
        self.pressed.emit()

    def narrow(self, images: Iterable[str] | None) -> None:
        """List only these images, in this order. None lists all again."""
        self._narrowed = None if images is None else list(images)
        self._list()

    def say(self, sentence: str) -> None:
        self.said.emit(sentence, False)

    def warn(self, sentence: str) -> None:
        self.said.emit(sentence, True)

    def arrive(self, image: Image | None, plane: int, placement: Placement | None) -> None:
        """Record what the viewer now shows. This is for `ImageSwitcher`; others call `show`."""
        self.settling.emit()
        self.image, self.plane, self.placement = image, plane, placement
        self.moved.emit()

    def answer(self, result: Result | None) -> None:
        """Record a new result. This is for `Propagation`."""
        self.result = result
        self.answered.emit()

    def _on_camera(self) -> None:
        self.panned.emit()

    def _on_turning(self) -> None:
        self.turning.emit()

    def _announce(self) -> None:
        before, self.state = self.state, self.project.state
        if self.state is before:
            return
        if self.state.images is not before.images:
            self._list()
        self.edited.emit(before)

    def _announce_travel(self) -> None:
        """Announce an undo or redo, and go to the examples or taught objects that it changed."""
        before = self.state
        self._announce()
        changed: tuple[Example | Specimen, ...] = (
            *set(before.examples) ^ set(self.state.examples),
            *set(before.objects.specimens) ^ set(self.state.objects.specimens),
        )
        images = {each.image for each in changed} & self.state.images.keys()
        if len(images) != 1:
            return
        (name,) = images
        planes = sorted({each.plane for each in changed})
        if not (self.image and self.image.name == name and self.plane in planes):
            self.show(name, planes[len(planes) // 2])
        if self.image and self.image.name == name:
            self._cut_through([each for each in changed if isinstance(each, Example)])

    def _cut_through(self, examples: list[Example]) -> None:
        """Move a side view that shows none of these examples to the middle one."""
        placement, dims = self.placement, self.viewer.dims
        if not (placement and examples):
            return
        for side, axis in enumerate((placement.ndim - 2, placement.ndim - 1)):
            spans, at = [e.pixels.bounds[side] for e in examples], placement.index_at(dims.point)
            seen = any(span.start <= at[axis] < span.stop for span in spans)
            if not (seen or axis in placement.displayed(dims)):
                middle = spans[len(spans) // 2]
                self.slide(axis, (middle.start + middle.stop) // 2)

    def _list(self) -> None:
        images = self.state.images
        names = images if self._narrowed is None else self._narrowed
        if (order := [name for name in names if name in images]) != self.order:
            self.order = order
            self.listed.emit()
