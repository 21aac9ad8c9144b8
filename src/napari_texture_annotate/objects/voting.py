"""The society's vote on whether a place is inside an object.

The pixel model sees a large object much reduced, and so misses its texture. The vote looks closer.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..classify.kernel_cache import KernelCache
from ..classify.sample import Sample
from ..classify.sampling import CELLS, draw, share_of
from ..classify.society import Society
from ..classify.vote import solve
from ..features.arrays import Floats
from ..features.grid import CELL, Box, Plane, Tile
from ..features.hashing import content_hash
from ..features.models import PIXEL, PRESETS, model_named, sitting_out
from ..features.pixel_features import LEAST_SPREAD
from ..features.settings import Settings
from ..features.store import FeatureStore, Recipe
from ..features.windows import by_cell
from ..parallel import Progress, parallel_map
from .apprentice import CoreScale, InsideVote
from .growing import interpolated
from .material import TaughtPlane
from .roles import Role, TaughtTile, taught_tiles
from .viewing import normalisation_of

CLOSER = 4
"""The vote works on planes this many times finer than the pixel model's, but enlarges none."""
LARGE = 2
"""Objects that the pixel model sees reduced this often are six cells across, or more."""
SHARES = (0.2, 0.6)
"""The vote's say on small objects, where it takes part only for added models, and on large ones."""
LOG_ODDS = 10
"""What a full vote is worth."""
OUTVOTED = 5
"""The pixel model's log-odds count up to here, so that the vote can overrule it."""
SPAN = 6
"""The texture models see this many of a plane's own spreads, so the gain does not matter."""
RIDGE, UNKNOWN_RIDGE = 1.2, 6.0
BESIDE = -0.5
"""The target beside an example while no plane is complete, since another object may lie there."""
POINTS = {
    (Role.RIM, Role.CORE): 300,
    (Role.BESIDE,): 100,
    (Role.REJECTED,): 100,
    (Role.GROUND,): 200,
    (Role.UNKNOWN,): 200,
}
MAX_TILES = 12


def learn(
    store: FeatureStore,
    scale: CoreScale,
    settings: Settings,
    planes: Sequence[TaughtPlane],
    progress: Progress,
) -> InsideVote | None:
    """Fit the vote of the project's texture models, unless they have nothing to add."""
    absent = {PIXEL, *sitting_out(settings.models, planes[0].image.channels)}
    models = [model_named(name) for name in settings.models if name not in absent]
    large = scale.downsample >= LARGE
    if not any(large or model.name not in PRESETS["default"] for model in models):
        return None
    for model in models:
        if model.prepare:
            model.prepare(settings.weights, progress)
    revisions = tuple((model.name, model.revision) for model in models)
    recipe = Recipe(
        revisions, settings.patch_size, scale.normalisation, settings.weights, scale.volumetric
    )
    taught = taught_tiles(_closer(scale).resolution, planes, MAX_TILES)
    tiles = tuple(each.tile for each in taught)
    society = store.derived.get(
        (scale, recipe, tiles), lambda: _fit(store, scale, recipe, tiles, progress)
    )
    points, roles = _examples(store, scale, society, taught)
    inside, unknown = roles <= Role.CORE, roles == Role.UNKNOWN
    if not inside.any() or (inside | unknown).all():
        return None
    kernel, targets = society.likeness(points, points).astype(float), np.where(inside, 1.0, -1)
    if not (roles == Role.GROUND).any():
        targets[roles == Role.BESIDE] = BESIDE
    gram = kernel + np.diag(np.where(unknown, UNKNOWN_RIDGE, RIDGE))
    # An unknown cell counts as ground only as far as it is unlike the examples.
    first = kernel[:, ~unknown] @ solve(gram[np.ix_(~unknown, ~unknown)], targets[~unknown])
    targets[unknown] = np.clip(2 * first[unknown] - 0.5, -1, 0)
    return InsideVote(society, points, solve(gram, targets).astype(np.float32), SHARES[large])


def log_odds(
    store: FeatureStore, vote: InsideVote, scale: CoreScale, plane: Plane, window: Box
) -> Floats:
    """Return the vote on a window of a plane of the pixel model's."""
    close = _closer(scale).resolution.plane(plane.image, plane.index)
    places, cells = [], []
    for axis, size, fine, count in zip(
        window, plane.size, close.size, close.grid.count(CELL), strict=True
    ):
        at = (np.arange(axis.start, axis.stop) + 0.5) * (fine / size / CELL) - 0.5
        cells.append(slice(max(int(at[0]), 0), min(int(at[-1]) + 2, count)))
        places.append(at - cells[-1].start)
    votes = by_cell(close, tuple(cells), functools.partial(_on_tile, store, vote, scale))
    return LOG_ODDS * interpolated(votes, places)[0]


def _closer(scale: CoreScale) -> CoreScale:
    return replace(scale, downsample=max(scale.downsample / CLOSER, 1))


def _recipe_for(store: FeatureStore, scale: CoreScale, recipe: Recipe, plane: Plane) -> Recipe:
    """Centre a plane's values on their own median, and scale them by their own spread."""
    taught = normalisation_of(scale, plane)
    if not (values := taught.apply(store.pixel_sample(plane).values)).size:
        return replace(recipe, normalisation=taught)
    width = SPAN * (float(values.mean(axis=0).std()) + LEAST_SPREAD / 3)
    low = taught.low + (np.median(values, axis=1) - width / 2) * taught.span
    own = replace(taught, low=tuple(low.tolist()), span=tuple(width * v for v in taught.span))
    return replace(recipe, normalisation=own)


def _society_for(store: FeatureStore, scale: CoreScale, society: Society, plane: Plane) -> Society:
    def adapt() -> Society:
        return replace(society, recipe=_recipe_for(store, scale, society.recipe, plane))

    return store.derived.get((society, plane), adapt)


def _fit(
    store: FeatureStore, scale: CoreScale, recipe: Recipe, tiles: Sequence[Tile], progress: Progress
) -> Society:
    def sample(tile: Tile) -> Sample:
        own = _recipe_for(store, scale, recipe, tile.plane)
        return draw(store, own, [tile], share_of(CELLS, len(tiles)))[0][0]

    samples = parallel_map(sample, tiles, progress, "Describing images")
    society = Society.fit(recipe, Sample.join(samples), progress)
    # Only labels use the reference sample, and it would fill most of a saved model.
    sampled = "reference", "beside", "reference_pixels"
    return replace(society, **{name: getattr(society, name)[:1].copy() for name in sampled})


def _examples(
    store: FeatureStore, scale: CoreScale, society: Society, taught: Sequence[TaughtTile]
) -> tuple[Floats, NDArray]:
    """Return some points of each role, and their roles. A new example changes few of them."""

    def choose(own: TaughtTile) -> tuple[Floats, NDArray]:
        tile, places = own.tile, own.tile.places(CELL)
        points = _society_for(store, scale, society, tile.plane).points_at(store, tile, places)
        return _first(points, own.roles(store, ())[0][*(places - tile.corner).T])

    chosen = parallel_map(
        lambda own: store.derived.get((society, own), lambda: choose(own)), taught
    )
    return _first(*map(np.concatenate, zip(*chosen, strict=True)))


def _first(points: Floats, roles: NDArray) -> tuple[Floats, NDArray]:
    order = np.argsort(content_hash(points), kind="stable")
    rows = np.concatenate([order[np.isin(roles[order], own)][:n] for own, n in POINTS.items()])
    return points[rows], roles[rows]


def _on_tile(store: FeatureStore, vote: InsideVote, scale: CoreScale, tile: Tile) -> Floats:
    def compute() -> Floats:
        society = _society_for(store, scale, vote.society, tile.plane)
        cells, key = society.tile_points(store, tile), (society, tile, KernelCache)
        cache = store.derived.get(key, lambda: KernelCache(int(np.prod(tile.shape(CELL)))))
        rows = cache.rows(
            vote.points,
            content_hash(vote.points),
            lambda new: society.likeness_of_cells(new, cells),
        )
        store.derived.reweigh(key)
        return rows.weighted_sums(vote.coefficients[:, None]).reshape(1, *tile.shape(CELL))

    return store.derived.get((vote, tile), compute)
