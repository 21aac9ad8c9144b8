"""The ways in which a result can be looked at."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels
from napari.utils.colormaps import Colormap, ensure_colormap
from numpy.typing import NDArray

from ...images import PlaneArray
from ...project.annotating import PALETTE
from ...project.state import Label
from ..session import Session
from .label_style import cleared, label_of, layer_style
from .result_layer import Content, PatchResultLayer, PixelResultLayer, ResultLayer

if TYPE_CHECKING:
    from ...project.result import Result

MODEL_COLOURS = (
    *PALETTE,
    *("#ffffff", "#aaffc3", "#88ccee", "#661100", "#ee8866", "#ff2299", "#888888", "#99ff00"),
)
"""One for each model of the largest society."""


class Results:
    """The labels, always shown, and the layers that the user may switch on."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.labels = PixelResultLayer(session, Labels, self._labels, name="Result", opacity=0.4)
        self.mask = PixelResultLayer(session, Labels, self._mask, name="Mask", opacity=0.7)
        self.confidence = PixelResultLayer(
            session,
            ImageLayer,
            self._confidence,
            name="Confidence",
            colormap=_confidence_colours(),
            contrast_limits=(0, 1),
            rgb=False,
            opacity=0.8,
        )
        self.scores = PixelResultLayer(
            session,
            ImageLayer,
            self._scores,
            name="Scores",
            colormap="magma",
            contrast_limits=(0, 1),
            rgb=False,
            opacity=0.8,
        )
        self.patches = PatchResultLayer(session, Labels, self._patches, name="Patches", opacity=0.6)
        self.models = PatchResultLayer(session, Labels, self._models, name="Models", opacity=0.7)
        self.confidence.made.connect(_show_colour_bar)
        self.scores.made.connect(_show_colour_bar)
        self._filling: Label | None = None
        """The label that is drawn clear in the 3D view, while none is the background."""
        self._solid, self._other_opacity = False, 0.9
        """Whether the view is 3D, and the labels' opacity in the other kind of view."""
        self.labels.filled.connect(self._see_inside)
        self.labels.switch(True)
        session.edited.connect(self._restore_labels)
        session.moved.connect(self._restore_labels)
        session.moved.connect(self._on_moved)

    def __iter__(self) -> Iterator[ResultLayer]:
        yield from (self.labels, self.mask, self.confidence, self.scores, self.patches, self.models)

    def bodies(self) -> NDArray[np.bool_] | None:
        """Return where the labels in view are not clear, if they are lazy and shown."""
        if (values := self.labels.on_screen) is None:
            return None
        return (values != 0) & (values != (self._filling.value if self._filling else 0))

    def _on_moved(self) -> None:
        solid, layer = not self._session.in_section, self.labels.layer
        if layer is not None and solid != self._solid:
            self._solid = solid
            layer.opacity, self._other_opacity = self._other_opacity, layer.opacity
        if self._filling and not solid:
            self._clear(None)

    def _see_inside(self, values: NDArray) -> None:
        """Without a background, the label on most of a volume's outside would hide all others."""
        session, filling = self._session, None
        labels = session.state.labels.values()
        if not (session.in_section or session.state.background) and len(labels) > 1:
            outside = _outside(np.atleast_1d(values.squeeze()))
            filling = next((e for e in labels if np.mean(outside == e.value) > 0.5), None)
        if filling and filling != self._filling:
            session.say(f"In 3D, {filling.name} is drawn clear. Background makes it so everywhere.")
        self._clear(filling)

    def _clear(self, filling: Label | None) -> None:
        if (filling or self._filling) and (layer := self.labels.layer) is not None:
            labels = (cleared(each) if each == filling else each for each in self._all_labels())
            if (colours := layer_style(labels)["colormap"]) != layer.colormap:
                layer.colormap = colours
        self._filling = filling

    def _restore_labels(self) -> None:
        self.labels.switch(True)

    def _content(self, values: Any, labels: list[Label], **style: Any) -> Content:
        dtype = np.min_scalar_type(max((label.value for label in labels), default=0))
        return Content(values, dtype, lambda: layer_style(labels) | style, tuple(labels))

    def _all_labels(self) -> list[Label]:
        # The first label is listed before it exists, so that its first result needs no new colours.
        state = self._session.state
        return [*state.labels.values()] or [label_of(state, self._session.value)]

    def _labels(self) -> Content:
        return self._content(lambda result, image: result.labels(image), self._all_labels())

    def _patches(self) -> Content:
        return self._content(lambda result, *at: result.patch_labels(*at), self._all_labels())

    def _mask(self) -> Content:
        label = label_of(self._session.state, self._session.value)

        def values(result: Result, image: str) -> PlaneArray:
            known = label.name in result.state.labels
            mask = result.mask(image, label.name) if known else result.valid(image)
            dtype = np.min_scalar_type(label.value)
            value = dtype.type(label.value * known)
            return PlaneArray(
                result.state.images[image],
                dtype,
                lambda plane, *box: mask.plane(plane, box) * value,
            )

        return self._content(values, [label], name=f"Mask of {label.name}")

    def _confidence(self) -> Content:
        return Content(lambda result, image: result.confidence(image), np.dtype("f4"), dict, None)

    def _scores(self) -> Content:
        label = label_of(self._session.state, self._session.value)

        def values(result: Result, image: str) -> PlaneArray:
            if label.name in result.state.labels:
                return result.scores(image, label.name)
            valid = result.valid(image)
            return PlaneArray(
                result.state.images[image], "f4", lambda plane, *box: valid.plane(plane, box) * 0
            )

        name = f"Scores of {label.name}"
        return Content(values, np.dtype("f4"), lambda: {"name": name}, label)

    def _models(self) -> Content:
        models = model_labels(self._session.state.settings.models)

        def values(result: Result, image: str, plane: int) -> Any:
            numbers = np.array([0, *(models[name].value for name in result.models)])
            return numbers[result.patch_models(image, plane)]

        return self._content(values, list(models.values()))


def _outside(values: NDArray) -> NDArray:
    """Return the values on the faces of the planes that have been computed so far, and one 0."""
    values = values[values.any(axis=tuple(range(1, values.ndim)))]
    faces = [values.take([0, -1], axis).ravel() for axis in range(values.ndim) if values.size]
    return np.concatenate([[0], *faces])


def _show_colour_bar(layer: ImageLayer) -> None:
    layer.colorbar.visible = True


def _confidence_colours() -> Colormap:
    """Return viridis, but clear at zero, where there is no label to be sure of."""
    return Colormap(ensure_colormap("viridis").colors, name="confidence", low_color=(0, 0, 0, 0))


def model_labels(models: tuple[str, ...]) -> dict[str, Label]:
    """Give each model the value and the colour that it has on the "Models" layer."""
    colours = cycle(MODEL_COLOURS)
    return {name: Label(name, value, next(colours)) for value, name in enumerate(models, 1)}
