"""The dock for what seldom needs changing: scale, channels and the models of the society."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from magicgui import widgets
from napari import Viewer
from napari.layers import Image as ImageLayer
from qtpy import QtWidgets

from ...errors import InputError
from ...features.audio import foreign_models
from ...features.models import available_models, model_names
from ...features.settings import PATCH_SIZES
from ...images import Image, open_image
from ..workspace import workspace_for
from .widgets.basic import Choice, WhenSeen, button, column, heading, row, scrolling, text, tip
from .widgets.scale import ScaleChoice
from .widgets.status import Status

if TYPE_CHECKING:
    from ...features.models.base import TextureModel

SOCIETIES = {
    "default": ("Default", "The paper's models and modern ones. Nothing is downloaded"),
    "paper": ("Paper", "Picard and Minka's six"),
    "deep": ("Deep", "The default ones and DINOv2, which needs the deep extra and its weights"),
}
FROM_THE_HUB = "The deep model's weights are fetched from the model hub when it is switched on."


class SettingsDock(widgets.Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        self._workspace = workspace_for(napari_viewer)
        self._session = session = self._workspace.session
        self.patch_size = widgets.SpinBox(
            min=PATCH_SIZES[0],
            max=PATCH_SIZES[-1],
            step=4,
            tooltip=tip("The side of a patch, in pixels at the working scale"),
        )
        self.patch_size.native.setKeyboardTracking(False)
        self.resolution = ScaleChoice(session)
        self.channels: list[widgets.CheckBox] = []
        self._channel_box = column()
        self.join = button(
            "Use the selected layers as channels",
            self._join,
            "Make one image of the Image layers that are selected in the layer list",
        )
        self.society = Choice(SOCIETIES, lambda name: self._configure(models=name))
        self.models: dict[str, widgets.CheckBox] = {}
        self._notes: dict[str, widgets.Label] = {}
        self._model_box = column()
        self.weights = text()
        body = scrolling(
            row(text("Patch size"), self.patch_size),
            heading("Working scale"),
            self.resolution,
            heading("Channels that count"),
            self._channel_box,
            self.join,
            heading("Texture models"),
            row(*self.society.buttons.values()),
            self.weights,
            row(
                button("Weights folder…", self._ask_for_weights),
                button("Use the hub", lambda: self._configure(weights=None)),
            ),
            self._model_box,
        )
        super().__init__(labels=False, widgets=[body, Status(session)])
        self.margins = (6, 4, 6, 6)
        self._refresh()
        self._seen = WhenSeen(self, session, self._refresh)
        for signal in session.edited, session.moved, session.answered:
            signal.connect(self._seen.outdate)
        session.jobs.start("models", lambda _: available_models(), self._list_models)
        self.patch_size.changed.connect(lambda size: self._configure(patch_size=size))

    def _list_models(self, models: Mapping[str, TextureModel]) -> None:
        self._model_box.extend(map(self._model_row, models))
        self._refresh()

    def _model_row(self, name: str) -> widgets.Container:
        self.models[name] = box = widgets.CheckBox(text=name.replace("&", "&&"))
        self._notes[name] = note = text()
        note.native.setStyleSheet("color: #9aa0a6; margin-left: 20px")
        box.native.clicked.connect(self._on_models)
        return column(box, note)

    def _refresh(self) -> None:
        settings, result = self._session.state.settings, self._session.result
        with self.patch_size.changed.blocked():
            self.patch_size.value = settings.patch_size
        matching = (name for name in SOCIETIES if set(model_names(name)) == set(settings.models))
        self.society.show(next(matching, None))
        foreign = foreign_models(self._session.image) if self._session.image else ()
        for name, box in self.models.items():
            box.parent.visible = name not in foreign
            box.value, model = name in settings.models, available_models()[name]
            excuse = result.sitting_out.get(name) if result else None
            self._notes[name].value = model.description + (f" Sits out: {excuse}" if excuse else "")
        folder = settings.weights
        self.weights.value = (
            f"The deep model's weights are in {folder}." if folder else FROM_THE_HUB
        )
        self._refresh_channels()

    def _refresh_channels(self) -> None:
        image = self._session.image
        names = replace(image, chosen=None).channel_names if image else ()
        captions = [name.replace("&", "&&") for name in names]
        if captions != [box.text for box in self.channels]:
            self._channel_box.clear()
            self.channels = [widgets.CheckBox(text=caption) for caption in captions]
            for box in self.channels:
                box.native.clicked.connect(self._on_channels)
                self._channel_box.append(box)
        for index, box in enumerate(self.channels):
            box.value = bool(image and (image.chosen is None or index in image.chosen))

    def _configure(self, **settings: Any) -> None:
        with self._session.edit() as project:
            project.configure(**settings)
        self._refresh()

    def _on_models(self) -> None:
        self._configure(models=[name for name, box in self.models.items() if box.value])

    def _on_channels(self) -> None:
        chosen = [index for index, box in enumerate(self.channels) if box.value]
        with self._session.edit() as project:
            if not chosen:
                raise InputError("At least one channel must count.")
            project.replace_images(map(partial(_with_channels, chosen), project.images.values()))
        self._seen.outdate()

    def _join(self) -> None:
        viewer = self._session.viewer
        selected = (layer for layer in viewer.layers if layer in viewer.layers.selection)
        layers = [layer for layer in selected if isinstance(layer, ImageLayer)]
        if len(layers) < 2:
            self._session.warn("Select two or more Image layers in the layer list first.")
        else:
            self._workspace.loader.join(layers)

    def _ask_for_weights(self) -> None:
        if folder := QtWidgets.QFileDialog.getExistingDirectory(self.native, "DINOv2's weights"):
            self._configure(weights=folder)


def _with_channels(chosen: list[int], image: Image) -> Image:
    """Choose channels. A grey photo among colour ones gives its one channel for each."""
    grey = image.header.channels == 1
    return open_image(image, channels=[0] * len(chosen) if grey else chosen)
