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


class PlotKind(StrEnum):
    GROUPS = "groups"
    HISTOGRAM = "histogram"
    TIME = "time"


ProjectFile = Annotated[Path, Argument(metavar="PROJECT", help="A saved project.")]
Out = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder to write into.")]
Formats = Annotated[
    list[Format] | None,
    Option("--format", "-f", help="May be given several times.  [default: ome-tiff]"),
]
Masks = Annotated[bool, Option("--masks", help="Also write one mask a label.")]
Confidence = Annotated[bool, Option("--confidence", help="Also write each pixel's confidence.")]
Scores = Annotated[bool, Option("--scores", help="Also write each label's probability.")]
Report = Annotated[bool, Option("--report", help="Also write report.html.")]
Histograms = Annotated[
    list[str] | None,
    Option(
        "--histogram",
        metavar="COLUMN",
        help="A column of objects.csv for the report to plot. May be given several times.",
    ),
]
Background = Annotated[
    str | None,
    Option(metavar="LABEL", help="This label is 0 in the files, and is left out of the shares."),
]
MinSize = Annotated[
    int | None,
    Option(
        metavar="PIXELS",
        help="Smaller specks and holes are merged away; 0 keeps all.  [default: as saved, or "
        "follow the marks]",
    ),
]
Study = Annotated[
    Path, Argument(metavar="STUDY", help="A saved project, or a folder that a run has written.")
]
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


def reporting(report: bool, histograms: list[str] | None) -> dict[str, Any]:
    """Turn the wishes for the report into keywords for `export` and `apply_model`."""
    return {"report": report or bool(histograms), "histograms": histograms or ()}


def reading(
    axes: str | None, pixel_size: str | None, channels: str | None, slices: bool
) -> dict[str, Any]:
    """Turn the overrides into keywords for `open_image`."""
    try:
        size = pixel_size and [float(part) for part in listed(pixel_size)]
    except ValueError:
        raise InputError(
            f"A pixel size is like 0.5, 0.5,0.25 or 2,0.5,0.5, not {pixel_size!r}."
        ) from None
    chosen = channels and [int(part) if part.isdecimal() else part for part in listed(channels)]
    return {"axes": axes, "pixel_size": size, "channels": chosen, "slices": slices}
