"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import InputError


class Format(StrEnum):
    OME_TIFF = "ome-tiff"
    OME_ZARR = "ome-zarr"
    PNG = "png"
    GEOJSON = "geojson"


ProjectFile = Annotated[Path, Argument(metavar="PROJECT", help="A saved project.")]
Out = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder to write into.")]
Formats = Annotated[
    list[Format] | None,
    Option("--format", "-f", help="May be given several times.  [default: ome-tiff]"),
]
Masks = Annotated[bool, Option("--masks", help="Also write one mask a label.")]
Confidence = Annotated[bool, Option("--confidence", help="Also write each pixel's confidence.")]
Report = Annotated[bool, Option("--report", help="Also write report.html.")]
Overwrite = Annotated[
    bool,
    Option("--overwrite", help="Replace what another model or other examples gave for the images."),
]
SaveModel = Annotated[
    Path | None, Option(metavar="FILE", help="Also save a model, for the apply command.")
]
Relink = Annotated[
    Path | None, Option(metavar="DIR", help="Where to look for images that have moved.")
]
Weights = Annotated[
    str | None,
    Option(metavar="DIR", help="The deep model's weights, in place of the model hub's."),
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS", help="A Dask scheduler, such as tcp://node:8786.  [default: threads]"
    ),
]
Axes = Annotated[
    str | None, Option(metavar="LETTERS", help="Such as ZCYX, in place of the files' own.")
]
PixelSize = Annotated[
    str | None,
    Option(
        metavar="SIZE", help="In micrometres, as 0.5, Y,X or Z,Y,X, in place of the files' own."
    ),
]
Channels = Annotated[
    str | None,
    Option(metavar="LIST", help="Those that count, by name or by index from 0, such as 0,2."),
]
Slices = Annotated[
    bool, Option("--slices", help="Read each folder of numbered images as one volume.")
]
OBJECTS = Option(
    "--objects",
    metavar="[CLASS=]PATH",
    help="Masks from Cellpose or StarDist, or QuPath GeoJSON, named after the images; or a folder "
    "of them. May be given once for each class.",
)
ObjectSource = tuple[str | None, Path]
"""A class, if the user named one, and where its objects are."""


def object_sources(texts: list[str]) -> list[ObjectSource]:
    sources: list[ObjectSource] = []
    for text in texts:
        kind, named, path = text.partition("=")
        plain = not named or Path(text).exists()
        sources.append((None, Path(text)) if plain else (kind, Path(path).expanduser()))
    return sources


def listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def reading(
    axes: str | None, pixel_size: str | None, channels: str | None, slices: bool
) -> dict[str, Any]:
    """Turn the overrides into keywords for `open_image`."""
    try:
        size = pixel_size and [float(part) for part in listed(pixel_size)]
    except ValueError:
        raise InputError(f"A pixel size is like 0.5 or 0.5,0.25, not {pixel_size!r}.") from None
    chosen = channels and [int(part) if part.isdecimal() else part for part in listed(channels)]
    return {"axes": axes, "pixel_size": size, "channels": chosen, "slices": slices}
