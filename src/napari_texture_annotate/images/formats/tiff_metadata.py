"""Pixel sizes, time steps and channel names, as each dialect of TIFF writes them."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile, TiffPage, TiffPageSeries

from ...errors import InputError
from . import SUFFIX, sem
from .units import micrometres, pixel_size, seconds

Fields = dict[str, Any]
"""Some of a `Header`'s."""

_RESOLUTION_UNITS = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
_FINEST_PRINT = 10.0
"""In micrometres, 2,540 dpi. Coarser resolution tags are those of screens and printers."""
_SCREEN_PIXELS = (25400 / 72, 25400 / 96)
"""Converters copy these resolutions from a plain TIFF into any dialect and unit."""
_SLICE_LABEL = re.compile(r"\b[czt]:\d+|^\s*$")
"""What Bio-Formats calls a slice in ImageJ, as in "c:1/3 - cells"."""


def read_metadata(tiff: TiffFile, series: TiffPageSeries) -> Fields:
    fields = _by_dialect(tiff, series)
    sides = fields.get("pixel_size") or ()
    if any(math.isclose(a, b, rel_tol=1e-3) for a in sides for b in _SCREEN_PIXELS):
        return fields | {"pixel_size": None, "z_spacing": None}
    return fields


def no_data(page: TiffPage) -> float | None:
    """Return the value that GDAL's tag gives to gaps, unless it is one that always is a gap."""
    with suppress(ValueError):
        value = float(str(page.tags.valueof("GDAL_NODATA")).replace(",", "."))
        return value if abs(value) < 1e30 else None
    return None


def _by_dialect(tiff: TiffFile, series: TiffPageSeries) -> Fields:
    page = series.keyframe
    if series.kind == "ome":
        # By name if that can be told, since tifffile passes over images in absent files.
        images = ome_xml(tiff).findall("{*}Image")
        named = [each for each in images if each.get("Name") == series.name]
        return _from_ome(named[0] if len(named) == 1 else images[tiff.series.index(series)])
    if series.kind == "mmstack":
        return _from_micro_manager(tiff, page)
    if tiff.is_imagej:
        return _from_imagej(tiff.imagej_metadata or {}, page)
    if tiff.is_lsm:
        return _from_lsm(tiff.lsm_metadata or {})
    if tiff.is_stk:
        return _from_stk(tiff.stk_metadata or {})
    if tiff.is_fei:
        return sem.from_fei(tiff.fei_metadata or {}, page)
    if tiff.is_sem:
        return sem.from_zeiss(tiff.sem_metadata or {}, page)
    if tiff.is_scn:
        return _from_scn(tiff, series)
    if tiff.is_svs and (match := re.search(r"\bMPP\s*=\s*([\d.,]+)", page.description)):
        side = micrometres(match[1].replace(",", "."), "um")
        return {"pixel_size": pixel_size(side, side)}
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)  # type: ignore[call-overload]
    names = _qptiff_names(series) if tiff.is_qpi else ()
    return {"pixel_size": _unless_printed(_resolution(page, unit, unit)), "channel_names": names}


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
    return missing_companions(absent)


def missing_companions(names: list[str]) -> InputError:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return InputError(
        f"it is one of a set of OME-TIFF files, and its companion files {', '.join(names[:3])}"
        f"{more} are missing from its folder"
    )


def _from_ome(image: ElementTree.Element) -> Fields:
    [pixels] = image.findall("{*}Pixels")
    y, x, z = (
        micrometres(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "YXZ"
    )
    names = tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel"))
    return {
        "pixel_size": pixel_size(y, x),
        "z_spacing": z,
        "time_step": seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")),
        "channel_names": names if all(names) else (),
    }


def _from_micro_manager(tiff: TiffFile, page: TiffPage) -> Fields:
    """Rely on the acquisition's summary, since only some of its files hold OME-XML."""
    summary = (tiff.micromanager_metadata or {})["Summary"]
    plane = page.tags.valueof("MicroManagerMetadata", {})
    side = micrometres(plane.get("PixelSizeUm") or summary.get("PixelSize_um"), "um")
    described = [_from_ome(image)["pixel_size"] for image in ome_xml(tiff).findall("{*}Image")[:1]]
    return {
        "pixel_size": next(filter(None, described), pixel_size(side, side)),
        "z_spacing": micrometres(abs(float(summary.get("z-step_um") or 0)), "um"),
        "time_step": seconds(summary.get("Interval_ms") or summary.get("WaitInterval"), "ms"),
        "channel_names": tuple(map(str, summary.get("ChNames", ()))),
    }


def _from_imagej(metadata: dict, page: TiffPage) -> Fields:
    def unit(key: str) -> str:
        written = str(metadata.get(key, metadata.get("unit")))
        return re.sub(r"\\u([0-9a-fA-F]{4})", lambda match: chr(int(match[1], 16)), written)

    size = _resolution(page, unit("yunit"), unit("unit"))
    # ImageJ turns the dots per inch of any picture into a calibration in inches.
    size = _unless_printed(size) if unit("unit").lower().startswith("in") else size
    labels = metadata.get("Labels")
    labels = labels if isinstance(labels, list) and len(labels) == metadata.get("channels") else ()
    names = tuple(label.partition("\n")[0].strip() for label in labels)
    # Labels that count slices, or name the files that were merged, differ from image to image.
    telling = not any(_SLICE_LABEL.search(name) or SUFFIX.search(name) for name in names)
    return {
        "pixel_size": size,
        "z_spacing": micrometres(metadata.get("spacing", 1), unit("zunit")) if size else None,
        "time_step": seconds(metadata.get("finterval"), metadata.get("tunit", "s")),
        "channel_names": names if telling else (),
    }


def _from_lsm(metadata: dict) -> Fields:
    y, x, z = (micrometres(metadata.get(f"VoxelSize{axis}"), "m") for axis in "YXZ")
    step = seconds(metadata.get("TimeIntervall"), "s")
    return {"pixel_size": pixel_size(y, x), "z_spacing": z, "time_step": step}


def _from_stk(metadata: dict) -> Fields:
    unit = metadata.get("CalibrationUnits") if metadata.get("SpatialCalibration", 1) else None
    y, x = (micrometres(metadata.get(f"{axis}Calibration"), unit) for axis in "YX")
    z = micrometres(abs(metadata.get("ZDistance", [0])[0]), unit)
    return {"pixel_size": pixel_size(y, x), "z_spacing": z}


def _scn_view(tiff: TiffFile, series: TiffPageSeries) -> tuple[ElementTree.Element, ...]:
    """Return the part of the slide that a series shows, and the slide, both in nanometres."""
    slide = ElementTree.fromstring(tiff.scn_metadata or "").findall("{*}collection")[0]
    return slide.findall("{*}image/{*}view")[tiff.series.index(series)], slide


def is_scn_overview(tiff: TiffFile, series: TiffPageSeries) -> bool:
    view, slide = _scn_view(tiff, series)
    return all(view.get(side) == slide.get(side) for side in ("sizeX", "sizeY"))


def _from_scn(tiff: TiffFile, series: TiffPageSeries) -> Fields:
    (view, _), page = _scn_view(tiff, series), series.keyframe
    y = micrometres(float(view.get("sizeY", 0)) / page.imagelength, "nm")
    x = micrometres(float(view.get("sizeX", 0)) / page.imagewidth, "nm")
    return {"pixel_size": pixel_size(y, x)}


def _qptiff_names(series: TiffPageSeries) -> tuple[str, ...]:
    """Name each page by its marker, or else by its dye."""
    pages = (ElementTree.fromstring(page.aspage().description or "<a/>") for page in series if page)
    names = tuple((p.findtext("Biomarker") or "").strip() or p.findtext("Name", "") for p in pages)
    return names if all(names) else ()


def _unless_printed(size: tuple[float, float] | None) -> tuple[float, float] | None:
    return size if size and max(size) < _FINEST_PRINT else None


def _resolution(
    page: TiffPage, y_unit: str | None, x_unit: str | None
) -> tuple[float, float] | None:
    def side(tag: str, unit: str | None) -> float | None:
        pixels, length = page.tags.valueof(tag, (0, 1))
        return micrometres(length / pixels, unit) if pixels else None

    return pixel_size(side("YResolution", y_unit), side("XResolution", x_unit))
