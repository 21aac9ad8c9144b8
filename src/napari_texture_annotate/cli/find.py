"""`texture-annotate find`."""

from typing import Annotated

from typer import Argument, Option, echo

from ..errors import InputError
from . import options
from .console import complain, working


def find(
    project: options.ProjectFile,
    query: Annotated[
        str, Argument(metavar="QUERY", help='In quotes, such as "sky > 20% and grass in bottom".')
    ],
    paths: Annotated[bool, Option("--paths", help="Print the files' paths, not names.")] = False,
    limit: Annotated[
        int | None, Option("--limit", "-n", metavar="COUNT", min=1, help="Print only the best.")
    ] = None,
    relink: options.Relink = None,
) -> None:
    """List a project's images that match a query, best first.

    A query has shares (sky > 20%), places (sky in top), order (sky above grass), object counts
    (cells >= 3) and categories, joined by and, or, not and brackets.
    """
    with working() as progress:
        from ..search.scanner import QueryError
        from . import work

        result = work.open_project(project, relink).propagate(progress)
        try:
            names = result.find(query, progress)
        except QueryError as error:
            raise InputError(f"{error}\n{error.pointer}") from error
    images = result.state.images
    for name in names[:limit]:
        echo((paths and images[name].path) or name)
    complain(f"{len(names):,} of {len(images):,} image(s) match.")
