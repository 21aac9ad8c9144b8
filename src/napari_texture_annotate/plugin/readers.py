"""Reading projects and image files for napari, as its manifest and dropped files ask."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError

if TYPE_CHECKING:
    from .workspace import Workspace

LayerData = list[tuple[Any, ...]]
Reader = Callable[[str], LayerData]

NO_LAYERS: LayerData = [(None,)]
"""Tells napari that the reading worked, though it has nothing to add."""


def project_reader(path: str | list[str]) -> Reader | None:
    return _read_project if isinstance(path, str) else None


def image_reader(path: str | list[str]) -> Reader | None:
    return _read_image if isinstance(path, str) and Path(path).exists() else None


def _workspace() -> Workspace:
    """Return the current viewer's, with the main dock open."""
    import napari

    from .docks.opening import open_dock
    from .workspace import workspace_for

    viewer = napari.current_viewer() or napari.Viewer()
    open_dock(viewer, "Annotate")
    return workspace_for(viewer)


def _read_project(path: str) -> LayerData:
    _workspace().project_file.open(path)
    return NO_LAYERS


def _read_image(path: str) -> LayerData:
    if layers := layer_data(path):
        return layers
    _workspace().loader.add_paths([path])
    return NO_LAYERS


def layer_data(path: str) -> LayerData | None:
    """Give an image with its channels and pixel size, or an exported label file as labels.

    None for a folder, or a file with several positions, which go straight into the collection.
    """
    from ..exchange.reading import open_label_file
    from ..images import open_images
    from ..images.identity import is_zarr
    from .layers.display import own_transform, read_display
    from .layers.image_layers import READ_FROM
    from .layers.label_style import layer_style

    if Path(path).is_dir() and not is_zarr(Path(path)):
        return None
    (image, *other_positions), labels = open_images(path), None
    if other_positions:
        return None
    with suppress(InputError):  # Such as for a JPEG, which cannot hold labels.
        labels = open_label_file(path)
    if labels and labels.legend:
        [(data, about)] = read_display(labels.image)
        style = {"name": about["name"], "multiscale": about["multiscale"]}
        return [(data, style | own_transform(labels.image) | layer_style(labels.legend), "labels")]
    place = own_transform(image)
    return [
        (data, about | place | {"metadata": {READ_FROM: image}}, "image")
        for data, about in read_display(image)
    ]
