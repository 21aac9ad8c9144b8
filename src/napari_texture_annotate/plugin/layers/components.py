"""Layers with one label's connected regions, numbered for other plugins to measure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari.layers import Labels
from numpy.typing import NDArray

from ... import exchange
from ...parallel import Progress
from ..jobs.answering import with_result
from ..session import Session
from ..wording import counted
from .derived import DerivedLayers
from .display import display_order
from .managed import RESULT, place_for

if TYPE_CHECKING:
    from ...project.result import Result


def split_label(session: Session, derived: DerivedLayers) -> None:
    """Split the label being taught, in the image in view. The layer is the user's from then on."""
    image, placement, label = session.image, session.placement, session.label
    if not (image and placement and label):
        session.warn("Choose a label that has examples first.")
        return

    def work(result: Result, progress: Progress) -> tuple[NDArray, int]:
        regions = exchange.split_regions(result, image.name, label.name, progress)
        return regions.transpose(display_order(image)), int(regions.max())

    def done(answer: tuple[NDArray, int]) -> None:
        layers = session.viewer.layers
        layer = Labels(answer[0], name=f"Regions of {label.name}", **placement.transform())
        active = layers.selection.active
        layers.append(layer)
        layers.move(len(layers) - 1, place_for(layers, RESULT))
        layers.selection.active = active
        derived.assign(layer, image.name)
        session.say(f"{label.name} has {counted(answer[1], 'connected region')} in {image.name}.")

    with_result(session, "split", work, done, "Splitting")
