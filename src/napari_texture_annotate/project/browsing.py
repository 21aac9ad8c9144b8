"""Finding places in the collection: where to mark next, and more like this."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

import numpy as np

from ..classify.sample import Sample
from ..classify.sampling import draw
from ..classify.society import REFERENCE_POINTS, Society
from ..classify.suggestions import most_instructive
from ..features.grid import Plane, Tile
from ..features.hashing import shuffled
from ..parallel import Progress, parallel_map
from .labelling import Labelling
from .place import Place


def suggestions(
    labelling: Labelling, society: Society, tiles: Sequence[Tile], count: int
) -> list[Place]:
    """Return the sampled places of some tiles where one more example would teach most."""
    drawn, state = draw(labelling.store, society.recipe, tiles), labelling.state
    spots = [(t.plane, *at) for t, (_, places) in zip(tiles, drawn, strict=True) for at in places]
    rows = shuffled(len(spots))[:REFERENCE_POINTS]
    sample = Sample.join([sample for sample, _ in drawn]).take(rows)

    def is_open(row: int) -> bool:
        image, plane, y, x = Place.at(*spots[rows[row]])
        mesh, region = (np.array([y]), np.array([x])), state.regions.get(image)
        marked = (e.pixels.sample(*mesh).all() for e in labelling.examples(spots[rows[row]][0]))
        inside = region is None or region.sample(*mesh).all()
        return bool(inside) and (image, plane) not in state.finished and not any(marked)

    contest = labelling.classifier.contests[0] if labelling.classifier else None
    points = society.project(sample.cells, len(rows))
    best = most_instructive(society, contest, points, sample.pixels, count, is_open)
    return [Place.at(*spots[rows[row]]) for row in best]


def similar(
    labelling: Labelling,
    society: Society,
    source: Plane,
    pixel: tuple[int, int],
    count: int,
    progress: Progress,
) -> list[Place]:
    """Return the collection's other patches that look most like that under an image's pixel."""
    store, size = labelling.store, society.recipe.patch_size
    y, x = source.to_working(*pixel)
    home = source.tile_at(y, x)
    own = int(home.elements(size, y, x)[0])
    wanted = society.points_at(store, home, home.places(size)[[own]])

    def best(tile: Tile) -> list[tuple[float, Place]]:
        places = tile.places(size)
        alike = society.likeness(wanted, society.points_at(store, tile, places))[0]
        centres = tile.plane.to_image(*(axis.ravel() for axis in tile.centres(size)))
        alike *= labelling.valid(tile.plane, *centres).ravel()
        if tile == home and tile.plane.image.name == source.image.name:
            alike[own] = 0
        order = np.argsort(-alike, kind="stable")[:count]
        return [(-alike[at], Place.at(tile.plane, *places[at])) for at in order if alike[at]]

    tiles = [
        tile
        for image in labelling.state.images.values()
        for index in range(image.planes)
        for tile in labelling.plane(image.name, index).tiles()
    ]
    found = parallel_map(best, tiles, progress, "Comparing patches")
    return [place for _, place in heapq.nsmallest(count, (each for part in found for each in part))]
