"""Layers that show a result. They are output only: nothing listens to them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer
from numpy.typing import NDArray
from psygnal import Signal

from ...images import Image
from ...parallel import Progress
from ..jobs.blocks import fill_view
from ..scales import is_vast
from ..session import Session
from . import keys
from .lazy_levels import LazyLevels, View
from .managed import RESULT, ManagedLayer

if TYPE_CHECKING:
    from ...project.result import Result

WHOLE_RESULT = 25_000_000
"""Up to this many pixels, a plane's result is computed whole, and its layer is not multiscale."""
MAX_TEXTURE = 16384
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
                self._session.jobs.post(partial(apply, result, values, whole=False))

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

    _image: Image | None = None
    _pyramid: LazyLevels | None = None

    def _prepare(self, image: Image, *, blank: bool) -> None:
        assert self._session.placement
        transform = self._session.placement.transform()
        if image is self._image and self.layer is not None and not blank:
            self._managed.place(transform)
            return
        self._image, self._drawn, self._pyramid = image, None, None
        content = self._content()
        large = image.height * image.width > WHOLE_RESULT or max(image.sizes[0]) > MAX_TEXTURE
        if not (large or image.plane_shape):
            self._show(np.zeros(image.sizes[0], content.dtype), transform, content)
            return
        viewer = self._session.viewer
        self._pyramid = pyramid = LazyLevels(
            image, content.dtype, large, viewer, self.outdated.emit
        )
        data = pyramid.levels if large else pyramid.levels[0]
        pyramid.layer = self._show(data, transform, content)
        pyramid.layer.refresh(extent=False)

    def _part(self, image: Image) -> tuple[LazyLevels, View | None] | None:
        return (self._pyramid, self._pyramid.wanted) if self._pyramid else None

    def _computer(self, content: Content, image: Image, part: Any) -> Compute:
        assert self.layer is not None
        if part is None:
            view = View(1, (slice(0, image.height, 1), slice(0, image.width, 1)))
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
        # A slide's icon is blank, and a new one would only have the layer list painted again.
        pyramid.layer.refresh(extent=False, thumbnail=not pyramid.layer.multiscale)


class PatchResultLayer(ResultLayer):
    """One value a patch, for the plane in view."""

    def _prepare(self, image: Image, *, blank: bool) -> None:
        content, flat, self._drawn = self._content(), self._session.flat, None
        if flat is None:
            self._managed.clear()
        else:
            self._show(
                np.zeros((1, 1), content.dtype), flat.transform(step=image.sizes[0]), content
            )

    def _part(self, image: Image) -> int:
        return self._session.plane

    def _computer(self, content: Content, image: Image, part: Any) -> Compute:
        def compute(result: Result, *_: object) -> tuple[NDArray, tuple[float, float]] | None:
            if is_vast(result.state, image):
                return None
            values = content.values(result, image.name, part).astype(content.dtype)
            return values, result.patch_size(image.name)

        return compute

    def _apply(self, result: Result, content: Content, part: Any, values: Any) -> None:
        if values is None:
            self.switch(False)
            self._session.warn(TOO_MANY_PATCHES)
            return
        assert self._session.flat
        patches, size = values
        self._show(patches, self._session.flat.transform(step=size), content)
