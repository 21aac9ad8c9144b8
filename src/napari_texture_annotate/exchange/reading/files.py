"""The one way in for annotations on disk."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from os import PathLike
from pathlib import Path

from natsort import natsorted

from ...errors import InputError
from ...images import Image, find_images
from ...images.formats import is_zarr, suffix_family
from ...project.project import Project
from ...project.state import State
from .examples import Annotation, Imported, LabelRef, Skipped, add_annotations
from .geojson import geojson_shapes
from .label_files import label_annotations, label_image_in, open_label_file
from .matching import Matcher, pair_files
from .point_tables import table_shapes
from .shapes import shape_annotations

_NEGATIVES = ".negatives."
"""In the names of exported negative examples."""


def import_examples(
    project: Project,
    path: str | PathLike,
    *,
    image: str | None = None,
    label: str | None = None,
    plane: int | None = None,
) -> Imported:
    """Add the annotations in a file or folder as examples: all in one undo step, or none.

    Parameters
    ----------
    path
        A label image, QuPath GeoJSON, a table of points, or napari's points or shapes as CSV; or
        a folder of label images or of GeoJSON files, named after their images.
    image
        The image that a file is for, if it has no column of images. By default, the one that the
        file is named after, or the only one.
    label
        The label of points and shapes that have none.
    plane
        The plane of a stack for annotations that name none.
    """
    path, state = Path(path).expanduser(), project.state
    if not state.images:
        raise InputError("Add the images before their annotations.")
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    tag = LabelRef.of(label) if label else None
    if path.is_dir() and not is_zarr(path):
        found = _folder(state, path, tag, plane)
    elif path.is_dir() or suffix_family(path) or is_geojson(path):
        found = file_annotations(state, path, _image_for(state, path, image), tag, plane)
    else:
        default = partial(_image_for, state, path, image)
        found = shape_annotations(state, table_shapes(path, state.images, default, tag, plane))
    return add_annotations(project, found, path.name or str(path))


def annotation_files(path: Path) -> list[Path]:
    """List a file itself, or the GeoJSON files and the label images in and below a folder."""
    shapes = () if is_zarr(path) else natsorted(path.rglob("[!.]*.geojson"))
    return [*shapes, *find_images(path)]


def _image_for(state: State, path: Path, name: str | None) -> Image:
    if name is not None or len(state.images) == 1:
        return state.image(name or next(iter(state.images)))
    if found := Matcher(state.images).annotated_by(path):
        return found
    raise InputError(f"{path.name} is named after none of the images: say which one it is for.")


def _folder(
    state: State, folder: Path, label: LabelRef | None, plane: int | None
) -> Iterator[Annotation | Skipped]:
    files = annotation_files(folder)
    negatives = [file for file in files if _NEGATIVES in file.name]
    others = [file for file in files if _NEGATIVES not in file.name]
    for group, prefer in (others, "examples"), (negatives, "negatives"):
        paired, unmatched = pair_files(state.images, group, prefer)
        for name, found in paired.items():
            for file in found:
                yield from file_annotations(state, file, state.images[name], label, plane)
        yield from (Skipped("named after no image", file.name) for file in unmatched)


def is_geojson(path: Path) -> bool:
    return path.suffix.lower() in (".geojson", ".json")


def file_annotations(
    state: State, path: Path, image: Image, label: LabelRef | None = None, plane: int | None = None
) -> Iterator[Annotation | Skipped]:
    """Read a label image or GeoJSON that is for `image`."""
    found: Iterator[Annotation | Skipped]
    if is_geojson(path):
        found = shape_annotations(state, geojson_shapes(path, image, label, plane))
    else:
        found = label_annotations(open_label_file(label_image_in(path)), image, plane)
    for each in found:
        yield (
            each._replace(negative=_NEGATIVES in path.name)
            if isinstance(each, Annotation)
            else each
        )
