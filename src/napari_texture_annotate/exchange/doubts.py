"""Which images of a batch to look at first: those labelled unsurely, or unlike the marked ones."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..classify.uncertainty import DOUBTFUL
from ..parallel import Progress, parallel_map, serial_blas, silent
from .raster import PlaneTile, plane_tiles
from .tables import Row, number

if TYPE_CHECKING:
    from ..images import Image
    from ..project.result import Result
    from ..project.state import State

DOUBT_COLUMNS = ("rank", "image", "group", "doubt", "unsure", "unlike", "marked", "plane")
MOST_TILES, MOST_IN_VOLUME = 32, 8
"""A larger image is judged on this many of its tiles. Those of a volume cost more."""
_PIXELS_ACROSS, _PLACES_ACROSS = 64, 12


class Doubt(NamedTuple):
    """Sums over a mesh of one tile's valid pixels."""

    pixels: float
    unsure: float
    unlike: float


def judged_tiles(image: Image) -> list[PlaneTile]:
    """Return tiles from all over an image."""
    tiles, most = plane_tiles(image), MOST_IN_VOLUME if "Z" in image.axes else MOST_TILES
    if len(tiles) <= most:
        return tiles
    # Steps of the golden ratio fall in step with no row length.
    steps = (np.arange(most) + 0.5) * (math.sqrt(5) - 1) / 2 % 1
    return [tiles[at] for at in np.unique((steps * len(tiles)).astype(int))]


def doubt_of(result: Result, name: str, tile: PlaneTile) -> Doubt:
    """Judge one tile of a result that has a classifier."""
    labelling, classifier = result.labelling, result.labelling.classifier
    assert classifier
    plane, window = labelling.plane(name, tile.plane), tile.window(result.state.image(name))
    ys, xs = (_spaced(axis, _PIXELS_ACROSS) for axis in window)
    if not (valid := labelling.valid(plane, ys, xs)).any():
        return Doubt(0, 0, 0)
    if any(len(contest.values) > 1 for contest in classifier.contests):
        sure = labelling.confidence(plane, ys, xs)
    else:  # A label without rivals is meant to leave the rest unlabelled.
        scores = [labelling.scores(n, plane, ys, xs) for n in result.state.labels.values()]
        sure = np.maximum(scores, np.subtract(1, scores)).min(axis=0)
    area = math.prod(axis.stop - axis.start for axis in window) * float(valid.mean())
    unsure = 1 - float(sure[valid].mean(dtype=float))
    return Doubt(area, area * unsure, area * _unlike(result, name, tile))


@serial_blas()
def _unlike(result: Result, name: str, tile: PlaneTile) -> float:
    """Return the share of a tile that is like no place of the marked images, marked or not."""
    labelling = result.labelling
    predictor, plane = labelling.predicting(labelling.plane(name, tile.plane))
    assert predictor
    society = predictor.society
    ys, xs = (_spaced(axis, _PLACES_ACROSS) for axis in tile.window(plane.image))
    rows, columns = np.nonzero(labelling.valid(plane, ys, xs))
    if not (society.members and len(society.reference) and len(rows)):
        return 0
    places = np.transpose(plane.to_working(ys[rows], xs[columns]))
    homes, home_of = np.unique(places // plane.grid.tile, axis=0, return_inverse=True)
    points = [
        society.points_at(predictor.store, plane.tile_at(*own[0]), own)
        for own in (places[home_of == at] for at in range(len(homes)))
    ]
    nearest = society.likeness(np.vstack(points), society.reference).max(axis=1)
    return float(np.mean(1 - nearest > DOUBTFUL))


def _spaced(axis: slice, count: int) -> np.ndarray:
    step = max((axis.stop - axis.start) // count, 1)
    return np.arange(axis.start + step // 2, axis.stop, step)


def doubt_rows(
    result: Result,
    name: str,
    progress: Progress = silent,
    judged: Mapping[PlaneTile, Doubt] | None = None,
) -> list[Row]:
    """Return an image's row of `doubt_table`, if it has one. Its tiles may be `judged` already."""
    if not result.labelling.classifier:
        return _of_objects(result, name, progress)
    state = result.state
    if judged is None:
        tiles = judged_tiles(state.image(name))
        found = parallel_map(lambda tile: doubt_of(result, name, tile), tiles, progress, "Judging")
        judged = dict(zip(tiles, found, strict=True))
    pixels, unsure, unlike = map(math.fsum, zip(*judged.values(), strict=True))
    unsure, unlike = unsure / (pixels or 1), unlike / (pixels or 1)
    worst = max(sorted(judged), key=lambda tile: max(judged[tile].unsure, judged[tile].unlike))
    return [_row(state, name, unsure, unlike, worst.plane)]


def _of_objects(result: Result, name: str, progress: Progress) -> list[Row]:
    """Judge an image by the scores of its objects. To have none is doubtful too."""
    if not (kinds := result.objects.kinds):
        return []
    found = [each for kind in kinds for each in result.objects.detect(name, kind, None, progress)]
    unsure = 1 - statistics.fmean(each.score for each in found) if found else 1.0
    plane = min(found, key=lambda each: each.score).plane if found else 0
    return [_row(result.state, name, unsure, math.nan, plane)]


def _row(state: State, name: str, unsure: float, unlike: float, plane: int) -> Row:
    marked = any(each.image == name for each in state.examples) or any(
        each.image == name for each in state.objects.specimens
    )
    cells = name, state.group(name), float(np.fmax(unsure, unlike)), unsure, unlike, marked, plane
    return dict(zip(DOUBT_COLUMNS[1:], cells, strict=True))


def ranked(rows: Iterable[Row]) -> list[Row]:
    """Number `doubt_rows` from 1, the most doubtful first."""
    known = (row for row in rows if not math.isnan(number(row.get("doubt"))))
    order = sorted(known, key=lambda row: -row["doubt"])
    return [{"rank": rank} | row for rank, row in enumerate(order, 1)]
