"""Pixel sizes and channel names, as each dialect of TIFF writes them."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile, TiffPage

from ...errors import InputError
from .units import micrometres, pixel_size

_RESOLUTION_UNITS = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
_FINEST_PRINT = 10.0
"""In micrometres, 2,540 dpi. Coarser resolution tags are those of screens and printers."""


class Metadata(NamedTuple):
    pixel_size: tuple[float, float] | None = None
    z_spacing: float | None = None
    channel_names: tuple[str, ...] = ()


def read_metadata(tiff: TiffFile, page: TiffPage, series: int) -> Metadata:
    if tiff.series[series].kind == "ome":
        # By name if that can be told, since tifffile passes over images in absent files.
        images = ome_xml(tiff).findall("{*}Image")
        named = [each for each in images if each.get("Name") == tiff.series[series].name]
        [pixels] = (named[0] if len(named) == 1 else images[series]).findall("{*}Pixels")
        return _from_ome(pixels)
    if tiff.is_imagej:
        return _from_imagej(tiff.imagej_metadata or {}, page)
    if tiff.is_lsm:
        y, x, z = (micrometres((tiff.lsm_metadata or {}).get(f"VoxelSize{a}"), "m") for a in "YXZ")
        return Metadata(pixel_size(y, x), z)
    if tiff.is_svs and (match := re.search(r"\bMPP\s*=\s*([\d.,]+)", page.description)):
        side = micrometres(match[1].replace(",", "."), "um")
        return Metadata(pixel_size(side, side))
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)  # type: ignore[call-overload]
    size = _from_resolution(page, unit, unit)
    return Metadata(size if size and max(size) < _FINEST_PRINT else None)


@lru_cache(1)  # Each position of a file asks again.
def ome_xml(tiff: TiffFile) -> ElementTree.Element:
    return ElementTree.fromstring(tiff.ome_metadata or "<OME/>")


def missing_planes(tiff: TiffFile) -> InputError:
    """Return the error for metadata that promises more planes than there are."""
    folder = tiff.filehandle.dirname
    names = [uuid.get("FileName", "") for uuid in ome_xml(tiff).iterfind(".//{*}TiffData/{*}UUID")]
    absent = [name for name in dict.fromkeys(names) if not Path(folder, name).exists()]
    if not absent:
        return InputError("it holds fewer planes than its metadata promises")
    more = f" and {len(absent) - 3} more" if len(absent) > 3 else ""
    return InputError(
        f"it is one of a set of OME-TIFF files, and its companion files {', '.join(absent[:3])}"
        f"{more} are missing from its folder"
    )


def _from_ome(pixels: ElementTree.Element) -> Metadata:
    y, x, z = (
        micrometres(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "YXZ"
    )
    names = [channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")]
    return Metadata(pixel_size(y, x), z, tuple(names) if all(names) else ())


def _from_imagej(metadata: dict, page: TiffPage) -> Metadata:
    def unit(key: str) -> str:
        written = str(metadata.get(key, metadata.get("unit")))
        return re.sub(r"\\u([0-9a-fA-F]{4})", lambda match: chr(int(match[1], 16)), written)

    labels = metadata.get("Labels")
    names = labels if isinstance(labels, list) and len(labels) == metadata.get("channels") else ()
    return Metadata(
        _from_resolution(page, unit("yunit"), unit("unit")),
        micrometres(metadata.get("spacing", 1), unit("zunit")),
        tuple(name.splitlines()[0] for name in names) if all(names) else (),
    )


def _from_resolution(
    page: TiffPage, y_unit: str | None, x_unit: str | None
) -> tuple[float, float] | None:
    def side(tag: str, unit: str | None) -> float | None:
        pixels, length = page.tags.valueof(tag, (0, 1))
        return micrometres(length / pixels, unit) if pixels else None

    return pixel_size(side("YResolution", y_unit), side("XResolution", x_unit))
