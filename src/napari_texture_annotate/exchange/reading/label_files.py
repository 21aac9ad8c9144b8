"""Label images on disk: their values, their legends, and the images that they belong to."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...errors import InputError
from ...images import Image, open_image
from ...images.files import FileSource, reading
from ...images.formats import family
from ...images.pixel_set import PixelSet, Window
from ...project.annotating import MAX_LABEL_VALUE, MAX_LABELS
from ...project.state import Label
from ..legend import LEGEND_KEY, legend_from_json
from .examples import Annotation, LabelRef
from .matching import PLANE_TAG
from .shapes import plane_at

_TILE = 4096
_EXACT_PIXELS = 2**27
"""In larger planes of labels, what is broad is kept at a coarser step."""


@dataclass(frozen=True)
class LabelFile:
    image: Image
    """The stored values: a palette's indices, not its colours."""
    legend: tuple[Label, ...] = ()
    """The names and colours that the file gives its values, as this package's exports do."""

    def fitted(self, image: Image) -> LabelFile:
        """Read the labels along the axes of `image`, or as one plane of it; or name both shapes."""
        own = self.image
        readings = [own]
        with suppress(InputError):
            # A stack of three planes is often tagged as RGB, and its axes are often unnamed.
            readings.append(open_image(own, axes=image.axes))
        for planes in image.planes, 1:
            for each in readings:
                same = (each.planes, each.height, each.width) == (planes, image.height, image.width)
                if same and (each.channels == 1 or each.rgb):
                    return replace(self, image=each)
        channels = f" and {own.channels} channels" if own.channels > 1 else ""
        raise InputError(
            f"{own.name} has shape {own.shape} ({own.axes}){channels}, but image {image.name!r} "
            f"needs labels of shape {image.shape} ({image.axes})."
        )


def open_label_file(path: str | PathLike) -> LabelFile:
    source = FileSource.open(path, indices=True)
    with reading(source.path):
        return LabelFile(open_image(source), tuple(_legend(source.path)))


def label_image_in(path: Path) -> Path:
    """Return the label image that an OME-Zarr image holds under "labels", or else the path."""
    if not any((path / "labels" / name).is_file() for name in ("zarr.json", ".zgroup")):
        return path
    with reading(path):
        names = _zarr_metadata(path / "labels").get("labels", [])
    if len(names) > 1:
        raise InputError(
            f"{path} holds the label images {', '.join(map(str, names))}: give one, such as "
            f"{path / 'labels' / str(names[0])}."
        )
    return path / "labels" / str(names[0]) if names else path


def label_annotations(
    labels: LabelFile, image: Image, plane: int | None = None
) -> Iterator[Annotation]:
    """Yield the pixels of each value, tile by tile. A lone plane of labels goes on `plane`.

    0 is left out, unless the legend names it, as ours do for a background label.
    """
    own = labels.fitted(image).image
    tags = {
        n.value: LabelRef(n.name, n.value or None, n.colour, n.background) for n in labels.legend
    }
    seen: set[int] = set()
    if own.rgb and _is_grey(own):
        own = open_image(own, channels=[0])
    step = 1
    while own.height * own.width > _EXACT_PIXELS * step**2:
        step *= 2
    for index in range(own.planes):
        target = target_plane(own, index, image, plane)
        for values, origin in value_tiles(own, index):
            runs = np.concatenate([values[:, 0], values[:, 1:][values[:, 1:] != values[:, :-1]]])
            found = np.unique(runs[runs != 0]).tolist()
            seen.update(found)
            _check_values(found, seen, own)
            found += [0] * (0 in tags)
            parts = [(v, _broad_and_thin(values == v, origin, step)) for v in map(int, found)]
            for thin in 0, 1:  # so that no coarse square lies on top of a thin mark
                for value, pixels in parts:
                    plain = LabelRef(colour=f"#{value:06x}") if own.rgb else LabelRef(value=value)
                    if part := pixels[thin]:
                        yield Annotation(image.name, target, tags.get(value, plain), part)


def _broad_and_thin(
    mask: NDArray[np.bool_], origin: tuple[int, int], step: int
) -> tuple[PixelSet | None, PixelSet | None]:
    """Split a mask into the squares of `step` that it fills, and the marks that fill none."""
    if step == 1:
        return PixelSet.crop(mask, origin), None
    filled = mask
    for axis in 0, 1:
        filled = np.logical_and.reduceat(filled, range(0, mask.shape[axis], step), axis)
    marks, count = ndimage.label(mask, np.ones((3, 3)))
    is_thin = np.arange(count + 1) > 0
    is_thin[marks[::step, ::step][filled]] = False
    thin = is_thin[marks] if is_thin.any() else mask[:1] & False
    return PixelSet.crop(filled, origin, step), PixelSet.crop(thin, origin)


def _is_grey(own: Image) -> bool:
    """Tell whether a drawing program has saved plain values in all three channels."""
    tiles = (values for plane in range(own.planes) for values, _ in value_tiles(own, plane))
    return not any((values % 0x010101).any() for values in tiles)


def target_plane(own: Image, index: int, image: Image, plane: int | None) -> int:
    position: dict[str, float] = {"plane": index}
    if own.planes != image.planes:
        tag = PLANE_TAG.search(own.path.stem) if own.path else None
        named = {axis: int(at) for axis, at in tag.groupdict().items() if at} if tag else {}
        position = {**named} if plane is None else {"plane": plane}
    elif own.plane_axes == image.plane_axes[::-1] != image.plane_axes:
        at = np.unravel_index(index, own.plane_shape)
        position = dict(zip(own.plane_axes, map(int, at), strict=True))
    target = plane_at(image, position, own.name)
    if target is None:
        raise InputError(f"{own.name} is for a plane that image {image.name!r} does not have.")
    return target


def value_tiles(own: Image, plane: int) -> Iterator[tuple[NDArray, tuple[int, int]]]:
    """Yield each tile's values and origin."""
    for top in range(0, own.height, _TILE):
        for left in range(0, own.width, _TILE):
            window = slice(top, top + _TILE), slice(left, left + _TILE)
            yield _values(own, plane, window), (top, left)


def _values(own: Image, plane: int, window: Window) -> NDArray:
    channels, valid = own.read(plane, *window)
    values = channels[0]
    if own.rgb:
        if own.dtype != np.uint8:
            raise InputError(f"{own.name} has colours of {own.dtype}, so it is no label image.")
        red, green, blue = channels.astype(np.uint32)
        values = red << 16 | green << 8 | blue
    return values if valid is None else np.where(valid, values, 0)


def _check_values(found: list[float], seen: set[int], own: Image) -> None:
    if len(seen) > MAX_LABELS:
        raise InputError(
            f"{own.name} has over {MAX_LABELS} different values, the limit on labels: it should "
            "hold one value for each label, not for each object or shade."
        )
    for value in () if own.rgb else found:
        if value != int(value) or not 0 < value <= MAX_LABEL_VALUE:
            raise InputError(
                f"{own.name} holds the value {value:g}, but labels are whole numbers from 1 to "
                f"{MAX_LABEL_VALUE}, and 0 for none."
            )


def _legend(path: Path) -> list[Label]:
    kind, text = family(path), None
    if kind == "ome_zarr":
        return _zarr_legend(path)
    if kind == "tiff":
        from tifffile import TiffFile

        from ...images.formats.tiff_metadata import ome_xml

        with TiffFile(path) as tiff:
            ome = ome_xml(tiff)
        text = ome.findtext(f".//{{*}}CommentAnnotation[@Namespace='{LEGEND_KEY}']/{{*}}Value")
    elif kind == "picture":
        from ...images.formats.picture import open_picture

        with open_picture(path) as picture:
            if picture.format == "JPEG":
                raise InputError("JPEG blurs the values of labels, so save them as PNG or TIFF")
            text = picture.info.get(LEGEND_KEY)
    return legend_from_json(text) if text else []


def _zarr_metadata(path: Path) -> dict[str, Any]:
    import zarr

    from ...images.formats.ome_zarr import ome_metadata

    group = zarr.open(path, mode="r")
    return group.attrs.asdict() | ome_metadata(group)


def _zarr_legend(path: Path) -> list[Label]:
    metadata = _zarr_metadata(path)
    if LEGEND_KEY in metadata:
        return legend_from_json(metadata[LEGEND_KEY])
    about = metadata.get("image-label", {})
    names = {each["label-value"]: each.get("name") for each in about.get("properties", [])}
    return [
        Label(str(names[value]), value, f"#{bytes(each['rgba'][:3]).hex()}")
        for each in about.get("colors", [])
        if names.get(value := each["label-value"]) and "rgba" in each
    ]
