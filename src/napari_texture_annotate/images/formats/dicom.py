"""DICOM series, through pydicom."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from natsort import natsorted
from numpy.typing import NDArray
from pydicom import Dataset, dcmread
from pydicom.pixels import apply_color_lut, pixel_array

from ...errors import InputError
from ..header import Index
from ..identity import once_a_file
from . import is_dicom
from .frames import frame_header, from_frames
from .units import micrometres, pixel_size, seconds

_SAME_PLACE = 1e-3
"""In millimetres."""
_EVEN = 0.05
"""By how much the distances between slices may differ, as scanners round their positions."""


class _Frame(NamedTuple):
    file: Path
    number: int
    depth: float | None
    """Along the slices' normal, in millimetres."""
    instance: int
    slope: float
    intercept: float


class Reader:
    """Reads the series that a file belongs to, or a folder's only one.

    Slices are sorted by where they lie, and those at one place are time points. Values are
    rescaled, as to Hounsfield units.
    """

    def __init__(self, path: Path, indices: bool, position: int) -> None:
        frames = _series_of(path)
        self.files = sorted({frame.file for frame in frames})
        first = dcmread(frames[0].file, stop_before_pixels=True)
        if "TotalPixelMatrixRows" in first and len(frames) > 1:
            raise InputError("it is a DICOM slide, so convert it to OME-TIFF or OME-Zarr")
        self._frames, z_spacing = _arranged(frames, timed="FrameTime" in first)
        colours = first.PhotometricInterpretation
        self._palette = first if colours == "PALETTE COLOR" and not indices else None
        stored = np.dtype(f"{'i' if first.get('PixelRepresentation') else 'u'}{_bytes(first)}")
        scales = {value for frame in frames for value in (frame.slope - 1, frame.intercept)}
        self._rescaled, dtype = scales != {0}, stored
        if self._palette:
            dtype = apply_color_lut(np.zeros((1, 1), stored), first).dtype
        elif "PixelRepresentation" not in first:
            dtype = np.dtype(f"f{_bytes(first)}")
        elif self._rescaled:
            dtype = np.dtype("i4" if all(value == int(value) for value in scales) else "f4")
        inverted = colours == "MONOCHROME1" and not indices
        self._white = (2**first.BitsStored - 1) * (stored.kind == "u") if inverted else None
        spacing = _shared(first, 0, "PixelMeasuresSequence").get("PixelSpacing")
        spacing = spacing or first.get("ImagerPixelSpacing") or (None, None)
        sizes = {"T": len(self._frames), "Z": len(self._frames[0])}
        sizes |= {"Y": first.Rows, "X": first.Columns}
        self.header = frame_header(
            [sizes | {"S": 3 if self._palette else first.get("SamplesPerPixel", 1)}],
            dtype,
            pixel_size=pixel_size(*(micrometres(side, "mm") for side in spacing)),
            z_spacing=micrometres(z_spacing or first.get("SpacingBetweenSlices"), "mm"),
            time_step=seconds(first.get("FrameTime"), "ms"),
            companions=len(self.files) - 1,
        )

    def read(self, level: int, index: Index) -> NDArray:
        return from_frames(index, lambda t, z, _: self._values(self._frames[t][z])[index[3:5]])

    def _values(self, frame: _Frame) -> NDArray:
        try:
            values = pixel_array(frame.file, index=frame.number)
        except RuntimeError as error:  # It lists the packages that decode this compression.
            raise InputError(" ".join(str(error).split())) from error
        if self._palette:
            return apply_color_lut(values, self._palette)
        if self._white is not None:
            values = self._white - values
        if self._rescaled:
            values = values * frame.slope + frame.intercept
        return values.astype(self.header.dtype, copy=False)


def first_files(path: Path) -> dict[Path, Path]:
    """By each slice in a file's folder: its series' first file, or the folder if that is all."""
    if _is_alone(_frames(path, dcmread(path, stop_before_pixels=True))):
        return {}
    files = [natsorted({frame.file for frame in frames}) for frames in _series_in(path.parent)]
    if len(files) == 1 and len(files[0]) > 1:
        return dict.fromkeys(files[0], path.parent)
    return {file: own[0] for own in files for file in own}


def _series_of(path: Path) -> list[_Frame]:
    if path.is_dir():
        if len(series := _series_in(path)) != 1:
            raise InputError(f"it holds {len(series)} DICOM series, so open one file of each")
        return series[0]
    if not (frames := _frames(path, dcmread(path, stop_before_pixels=True))):
        raise InputError("it is a DICOM file that holds no image")
    beside = () if _is_alone(frames) else _series_in(path.parent)
    return next((series for series in beside if frames[0] in series), frames)


def _is_alone(frames: list[_Frame]) -> bool:
    """Tell a radiograph, a film or a whole volume from one slice of a series."""
    return len(frames) != 1 or frames[0].depth is None


@once_a_file
def _series_in(folder: Path) -> list[list[_Frame]]:
    series: dict[object, list[_Frame]] = defaultdict(list)
    for file in natsorted(folder.iterdir()):
        if file.name.startswith(".") or not is_dicom(file):
            continue
        try:
            header = dcmread(file, stop_before_pixels=True)
            frames = _frames(file, header)
        except Exception:  # Its own reader says what is wrong, and its series has a gap.
            continue
        if frames:
            # Scouts lie in other directions.
            direction = np.round(np.array(header.get("ImageOrientationPatient", ()), float), 2)
            kind = [header.get(key) for key in ("SeriesInstanceUID", "Rows", "Columns")]
            series[file if _is_alone(frames) else (*kind, *direction)] += frames
    return list(series.values())


def _frames(file: Path, header: Dataset) -> list[_Frame]:
    frames = []
    for number in range(int(header.get("NumberOfFrames") or 1) if "Rows" in header else 0):
        place = _shared(header, number, "PlanePositionSequence").get("ImagePositionPatient")
        axes = _shared(header, number, "PlaneOrientationSequence").get("ImageOrientationPatient")
        normal = np.cross(*np.array(axes or (1, 0, 0, 0, 1, 0), float).reshape(2, 3))
        depth = float(normal @ np.array(place, float)) if place else None
        scale = _shared(header, number, "PixelValueTransformationSequence")
        slope, intercept = scale.get("RescaleSlope") or 1, scale.get("RescaleIntercept") or 0
        instance = int(header.get("InstanceNumber") or 0)
        frames.append(_Frame(file, number, depth, instance, float(slope), float(intercept)))
    return frames


def _shared(header: Dataset, frame: int, group: str) -> Any:
    """Return where a frame's attributes are: in a file of many frames, one of its groups."""
    own = header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    holders = [*own, *header.get("SharedFunctionalGroupsSequence", [])]
    return next((each[group][0] for each in holders if group in each), header)


def _arranged(frames: list[_Frame], timed: bool) -> tuple[list[Sequence[_Frame]], float | None]:
    """Return the frames by time and depth, and the distance between slices."""
    depths = np.array([frame.depth for frame in frames], float)
    if np.isnan(depths).any() or (len({f.file for f in frames}) == 1 and not np.ptp(depths)):
        return [[frame] for frame in frames] if timed else [frames], None
    places = defaultdict(list)
    for frame in sorted(frames, key=lambda each: (each.instance, each.number)):
        places[round((frame.depth or 0) / _SAME_PLACE)].append(frame)
    gaps = np.diff(sorted(places)) * _SAME_PLACE
    if len({len(each) for each in places.values()}) > 1:
        raise InputError("some of its slices are missing, or are there twice")
    if len(gaps) and np.ptp(gaps) > _EVEN * gaps.min():
        raise InputError(
            f"its slices are from {gaps.min():.4g} to {gaps.max():.4g} mm apart, so some are "
            "missing, or it must be resampled to even steps"
        )
    by_time = zip(*(places[key] for key in sorted(places)), strict=True)
    return list(by_time), float(gaps.mean()) if len(gaps) else None


def _bytes(header: Dataset) -> int:
    return max(header.BitsAllocated // 8, 1)
