"""The commands that look at a finished run: which images to check, and plots."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from ..errors import InputError
from . import options
from .console import working


def check(
    study: options.Study,
    count: Annotated[int, Option(min=1, metavar="N", help="How many images to list.")] = 20,
    relink: options.Relink = None,
) -> None:
    """List the images to look at first.

    They are those labelled least surely, or least like the marked ones.
    """
    with working() as progress:
        from ..exchange import doubt_table
        from . import work

        table = doubt_table(work.study_at(study, relink, progress), progress=progress)
        if table.empty:
            raise InputError(f"{study} has learned nothing to judge its images by.")
    echo(table.head(count).to_string(index=False, na_rep="-", float_format="{:.1%}".format))


def plot(
    study: options.Study,
    measure: Annotated[
        str,
        Argument(
            metavar="MEASURE",
            help="A column of images.csv, such as share, volume_um3, count or mean_area_um2.",
        ),
    ],
    out: Annotated[
        list[Path],
        Option("--out", "-o", metavar="FILE", help="An SVG or a PNG. May be given several times."),
    ],
    name: Annotated[
        str | None, Option("--of", metavar="NAME", help="A label or class.  [default: the first]")
    ] = None,
    kind: Annotated[
        options.PlotKind,
        Option(help="A point for each image by group, a histogram of objects, or a curve."),
    ] = options.PlotKind.GROUPS,
    frame: Annotated[int, Option(metavar="N", help="Which of a time-lapse, from 0.")] = 0,
    relink: options.Relink = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Plot a measure, as a figure for a paper."""
    with working() as progress:
        from .. import exchange
        from . import work

        for path in () if overwrite else filter(os.path.lexists, out):
            raise InputError(f"{path} exists: choose another name, or add --overwrite.")
        source = work.study_at(study, relink, progress)
        drawn = exchange.plot(source, measure, name, kind=kind, frame=frame, progress=progress)
        for path in out:
            drawn.save(path)
    echo(f"{drawn.name}: {drawn.caption} See {', '.join(map(str, out))}")
