"""Layers that show a result. They are output only: nothing listens to them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer
from numpy.typing import NDArray
from psygnal import Signal

from ...images import Image
from ...parallel import Progress, stream
from ..jobs.blocks import fill_view
from ..scales import is_vast
from ..session import Session
from . import keys
from .crop import Crop
from .lazy_levels import LazyLevels, View, levels_for
from .managed import RESULT, ManagedLayer

if TYPE_CHECKING:
    from ...project.result import Result

TOO_MANY_PATCHES = (
    "At this scale the plane has too many patches to show: set a region, or pin a coarser scale."
)

Compute = Callable[["Result", Progress, Callable[[Any], None]], Any]
"""Gives a layer's values, on a worker. It may hand unfinished ones to its last argument."""
Draw = Callable[["Result", Progress], Callable[[], None]]
"""Computes on a worker, and returns the call that puts the values on the layer."""


@dataclass(frozen=True)
class Content:
    """What a result layer shows at the moment."""

    values: Callable[..., Any]
    """Called with (result, image name), and for patches also with the plane."""
    dtype: np.dtype
    style: Callable[[], dict[str, Any]]
    key: Hashable
    """Differs whenever `values` or `style` would."""


class ResultLayer(ABC):
    made = Signal(object)
    """There is a new layer."""
    switched = Signal(bool)
    outdated = Signal()
    """The layer needs values that it lacks, though the result may be the same."""

    def __init__(
        self, session: Session, kind: type[Layer], content: Callable[[], Content], **style: Any
    ) -> None:
        self._session, self._content = session, content
        self._managed = ManagedLayer(session.viewer, kind, RESULT, self.made.emit, **style)
        self.made.connect(self._bind_keys)
        self._on = False
        self._styled: tuple[Layer, Hashable] | None = None
        self._drawn: tuple[Result, Hashable] | None = None
        session.moved.connect(self._lay_out)
        session.answered.connect(self._on_answered)
        session.chosen.connect(self._on_chosen)
        session.viewer.layers.events.removed.connect(self._on_removed)

    @property
    def layer(self) -> Layer | None:
        return self._managed.layer

    @property
    def on(self) -> bool:
        return self._on

    def switch(self, on: bool) -> None:
        if on != self._on:
            self._on = on
            self._lay_out()
            self.switched.emit(on)

    def blank(self) -> None:
        """Take the values off the layer, until it is next drawn."""
        if self._drawn and self._session.image:
            self._drawn = None
            self._prepare(self._session.image, blank=True)

    def plan(self) -> Draw | None:
        """Return the work that brings the layer up to date with a result, if it is shown."""
        image = self._session.image
        if self.layer is None or image is None:
            return None
        content, drawn, part = self._content(), self._drawn, self._part(image)
        request = image, part, content.key
        compute = self._computer(content, image, part)

        def draw(result: Result, progress: Progress) -> Callable[[], None]:
            if drawn == (result, request) or result.state.images.get(image.name) is not image:
                return lambda: None

            def show(values: Any) -> None:
                self._session.jobs.offer(partial(apply, result, whole=False), values)

            return partial(apply, result, compute(result, progress, show), whole=True)

        def apply(result: Result, values: Any, *, whole: bool) -> None:
            if self.layer is not None and self._session.image is image:
                self._apply(result, content, part, values)
                self._drawn = (result, request) if whole else None

        return draw

    @abstractmethod
    def _part(self, image: Image) -> Any:
        """Return what, of the image, needs computing."""

    @abstractmethod
    def _computer(self, content: Content, image: Image, part: Any) -> Compute: ...

    @abstractmethod
    def _apply(self, result: Result, content: Content, part: Any, values: Any) -> None: ...

    @abstractmethod
    def _prepare(self, image: Image, *, blank: bool) -> None:
        """Place the layer on the image, with nothing on it that belongs elsewhere."""

    def _bind_keys(self, layer: Layer) -> None:
        keys.bind_common(layer, self._session)

    def _lay_out(self) -> None:
        if self._on and self._session.image:
            self._prepare(self._session.image, blank=False)
            self.outdated.emit()
        else:
            self._drawn = None
            self._managed.clear()

    def _show(self, data: Any, transform: dict[str, Any], content: Content) -> Layer:
        """Show an array, a lazy level or a list of levels."""
        if isinstance(data, np.ndarray):
            layer = self._managed.write(data, transform)
        else:
            layer = self._managed.show(data, transform, multiscale=isinstance(data, list))
        layer.editable = False
        self._restyle(layer, content)
        return layer

    def _restyle(self, layer: Layer, content: Content) -> None:
        if self._styled != (layer, content.key):
            self._styled = layer, content.key
            for key, value in content.style().items():
                setattr(layer, key, value)

    def _on_answered(self) -> None:
        if self._session.result is None:
            self.blank()

    def _on_chosen(self) -> None:
        if self._styled and self.layer is not None and self._styled[1] != self._content().key:
            self.outdated.emit()

    def _on_removed(self, event: Any) -> None:
        if self._managed.holds(event.value):
            self.switch(False)


class PixelResultLayer(ResultLayer):
    """One value a pixel, in the image's own shape: a NumPy array, or lazy on a stack or slide."""

    filled = Signal(object)
    """There are new values on screen, of a stack or a slide."""

    def __init__(
        self, session: Session, kind: type[Layer], content: Callable[[], Content], **style: Any
    ) -> None:
        # Thick slices would have napari compute planes on the Qt thread.
        super().__init__(session, kind, content, projection_mode="none", **style)
        self._image: Image | None = None
        self._pyramid: LazyLevels | None = None
        self._aside = False
        session.turning.connect(self._step_aside)

    @property
    def on_screen(self) -> NDArray | None:
        """The values in view so far, with all axes, if the layer is visible and lazy."""
        pyramid, layer = self._pyramid, self.layer
        if layer is None or not (layer.visible and pyramid and pyramid.wanted):
            return None
        return pyramid.recall(pyramid.wanted)

    def _steps(self, image: Image) -> list[tuple[int, ...]]:
        assert self._session.placement
        return levels_for(image, self._session.placement.steps_in_view(self._session.viewer.dims))

    def _step_aside(self) -> None:
        """Hide levels that do not suit the coming view, before napari asks for all of one."""
        layer, pyramid = self.layer, self._pyramid
        if layer is None or not (layer.visible and pyramid and self._session.placement):
            return
        if pyramid.steps != self._steps(pyramid.image):
            layer.visible, self._aside = False, True

    def _prepare(self, image: Image, *, blank: bool) -> None:
        assert self._session.placement
        transform, steps = self._session.placement.transform(), self._steps(image)
        suits = self._pyramid is None or self._pyramid.steps == steps
        if image is self._image and self.layer is not None and suits and not blank:
            self._managed.place(transform)
            return
        self._image, self._drawn, self._pyramid = image, None, None
        content = self._content()
        if not (len(steps) > 1 or image.plane_shape):
            self._show(np.zeros(image.sizes[0], content.dtype), transform, content)
            return
        viewer = self._session.viewer
        self._pyramid = pyramid = LazyLevels(
            image, content.dtype, steps, viewer, self.outdated.emit
        )
        data = pyramid.levels if len(steps) > 1 else pyramid.levels[0]
        pyramid.layer = layer = self._show(data, transform, content)
        if self._aside:
            layer.visible, self._aside = True, False
        layer.refresh(extent=False)

    def _part(self, image: Image) -> tuple[LazyLevels, View | None] | None:
        return (self._pyramid, self._pyramid.wanted) if self._pyramid else None

    def _computer(self, content: Content, image: Image, part: Any) -> Compute:
        assert self.layer is not None
        if part is None:
            view = View((1, 1), (slice(0, image.height, 1), slice(0, image.width, 1)))
            before = self.layer.data
        elif (view := part[1]) is None:
            return lambda *_: None
        else:
            before = part[0].recall(view)
        before = before.astype(content.dtype, copy=False)

        def compute(result: Result, progress: Progress, show: Callable[[Any], None]) -> NDArray:
            array = content.values(result, image.name)
            return fill_view(array, result.state, image, view, before, progress, show)

        return compute

    def _apply(self, result: Result, content: Content, part: Any, values: Any) -> None:
        image, placement = self._image, self._session.placement
        assert image
        assert placement
        if self._pyramid is None:
            self._show(values, placement.transform(), content)
            return
        if self._pyramid.dtype != content.dtype or not self._pyramid.shown:
            self._prepare(image, blank=True)
        pyramid = self._pyramid
        assert pyramid.layer is not None
        pyramid.source = partial(content.values, result, image.name)
        if values is not None:
            pyramid.learn(part[1], values)
        self._restyle(pyramid.layer, content)
        if values is not None:
            self.filled.emit(values)
        # A slide's icon is blank, and a new one would only have the layer list painted again.
        pyramid.layer.refresh(extent=False, thumbnail=not pyramid.layer.multiscale)


class PatchResultLayer(ResultLayer):
    """One value a patch, for the planes in view."""

    _planes: Crop | None = None
    _size: tuple[float, float] | None = None

    def _prepare(self, image: Image, *, blank: bool) -> None:
        old, self._planes = self._planes, self._planes_in_view(image)
        if (crop := self._planes) is None:
            self._managed.clear()
        elif crop == old and self._size and self.layer is not None and not blank:
            assert self._session.placement
            self._managed.place(crop.transform(self._session.placement, self._size))
        else:
            content, self._drawn = self._content(), None
            self._lay_over(crop, np.zeros((len(crop.planes), 1, 1), content.dtype), image.sizes[0])

    def _planes_in_view(self, image: Image) -> Crop | None:
        """Whole planes, so that a side view's slider moves through what is there."""
        crop = Crop.in_view(self._session, math.inf)
        return crop and replace(crop, window=(slice(0, image.height), slice(0, image.width)))

    def _lay_over(self, crop: Crop, patches: NDArray, size: tuple[float, float]) -> None:
        assert self._session.placement
        self._size = size
        patches = patches.reshape(*crop.layer_shape[:-2], *patches.shape[1:])
        self._show(patches, crop.transform(self._session.placement, size), self._content())

    def _part(self, image: Image) -> Crop | None:
        return self._planes

    def _computer(self, content: Content, image: Image, part: Any) -> Compute:
        def compute(result: Result, progress: Progress, show: Callable[[Any], None]) -> Any:
            if is_vast(result.state, image):
                return None
            first, *others = part.planes
            of_plane, size = (
                partial(content.values, result, image.name),
                result.patch_size(image.name),
            )
            values = of_plane(first)
            patches = np.zeros((len(part.planes), *values.shape), content.dtype)
            patches[0] = values
            for done, values in enumerate(stream(of_plane, others), 1):
                patches[done] = values
                progress("Labelling", done, len(others))
                show((patches, size))
            return patches, size

        return compute

    def _apply(self, result: Result, content: Content, part: Any, values: Any) -> None:
        if values is None:
            self.switch(False)
            self._session.warn(TOO_MANY_PATCHES)
        elif part == self._planes:
            self._lay_over(part, *values)
