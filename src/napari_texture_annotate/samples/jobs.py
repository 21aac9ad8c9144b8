"""The simulated images of the manual's three worked jobs, as files and as layers."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from uuid import NAMESPACE_URL, uuid5

import numpy as np
from numpy.typing import NDArray

from ..atomic import atomic
from ..errors import InputError
from ..images.identity import digest
from . import simulated

_README = """\
These images are simulated. A seeded generator drew them, and they show no real specimen.

tissue/   Eight sections in H&E, in two groups, with glass, stroma and tumour.
nuclei/   Eight fields of fluorescent nuclei, in two conditions.
volume/   One confocal stack of nuclei.
truth/    What the generator drew. In tissue, 1 is glass, 2 stroma and 3 tumour. In the others,
          each nucleus has a number of its own.
"""


class Picture(NamedTuple):
    """`spacing` is in micrometres, along the axes of `truth`."""

    group: str
    name: str
    pixels: NDArray
    truth: NDArray
    spacing: tuple[float, ...]


def sections() -> Iterator[Picture]:
    """Yield sections of which the treated have less tumour, though glass hides that in part."""
    shares = {"control": (0.55, 0.48, 0.62, 0.51), "treated": (0.31, 0.24, 0.38, 0.27)}
    for seed, group, name, share in _numbered(shares):
        yield Picture(group, name, *simulated.section(seed, share), (1.0, 1.0))


def fields() -> Iterator[Picture]:
    """Yield fields of which the treated have fewer nuclei, and larger ones."""
    counts, spacing = {"control": (74, 68, 81, 71), "treated": (42, 37, 48, 35)}, (0.65, 0.65)
    for seed, group, name, count in _numbered(counts):
        radius = 6.5 if group == "control" else 7.5
        yield Picture(
            group, name, *simulated.nuclei(seed, count, radius, (448, 448), spacing), spacing
        )


def stack() -> Iterator[Picture]:
    """Yield one volume with 40 nuclei, whose planes lie two pixels apart."""
    spacing = (1.0, 0.5, 0.5)
    yield Picture("", "stack", *simulated.nuclei(0, 40, 4.5, (48, 160, 160), spacing), spacing)


JOBS: dict[str, Callable[[], Iterator[Picture]]] = {
    "tissue": sections,
    "nuclei": fields,
    "volume": stack,
}


def write(folder: str | PathLike) -> list[Path]:
    """Write each job's images as OME-TIFFs, with a folder for each group, and return the jobs'.

    A file that is there already is never replaced.
    """
    folder = Path(folder)
    files = {folder / "README.txt": _README.encode()}
    for job, pictures in JOBS.items():
        for each in pictures():
            name = f"{each.name}.ome.tif"
            files[folder / job / each.group / name] = _ome_tiff(each.pixels, each.spacing)
            files[folder / "truth" / job / name] = _ome_tiff(each.truth, each.spacing)
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} is another file than the sample: use a new folder.")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as file:
            file.write(content)
    return [folder / job for job in JOBS]


def section_layers() -> list[tuple[Any, ...]]:
    """The entry in napari's File > Open Sample menu."""
    return _layers(sections())


def field_layers() -> list[tuple[Any, ...]]:
    """The entry in napari's File > Open Sample menu."""
    return _layers(fields())


def stack_layers() -> list[tuple[Any, ...]]:
    """The entry in napari's File > Open Sample menu."""
    return _layers(stack())


def _layers(pictures: Iterator[Picture]) -> list[tuple[Any, ...]]:
    return [
        (
            each.pixels,
            {"name": each.name, "visible": not number, "scale": each.spacing, "units": "um"},
            "image",
        )
        for number, each in enumerate(pictures)
    ]


def _numbered(amounts: dict[str, tuple]) -> Iterator[tuple[int, str, str, Any]]:
    """Yield a seed, the group, a name and the amount for each picture."""
    for first, (group, own) in enumerate(amounts.items()):
        for number, amount in enumerate(own, 1):
            yield 10 * first + number, group, f"{group}-{number}", amount


def _ome_tiff(pixels: NDArray, spacing: tuple[float, ...]) -> bytes:
    import tifffile

    axes, colour = "ZYX"[-len(spacing) :], np.ndim(pixels) > len(spacing)
    metadata = {f"PhysicalSize{axis}": size for axis, size in zip(axes, spacing, strict=True)}
    about = {
        "axes": axes + "S" * colour,
        "Description": "Simulated.",
        "UUID": str(uuid5(NAMESPACE_URL, digest(pixels))),
    }
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        pixels,
        ome=True,
        photometric="rgb" if colour else "minisblack",
        compression="zlib",
        metadata=metadata | about,
    )
    return file.getvalue()
