"""Fitting the society on a bounded sample of the collection, chosen by content and not by order."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..parallel import Progress, spread
from .detail import CODEBOOK, Guide
from .distances import likeness
from .grid import CELL, TILE, Plane, Tile
from .index import Index, Recipe
from .metrics import Projection, principal_axes
from .models import model_named
from .models.base import PIXEL, TextureModel
from .scaling import Scaling
from .settings import Settings
from .society import (
    Member,
    Points,
    Society,
    count_of,
    joined,
    patch_identities,
    scramble,
    tree_models,
)
from .trees import Tree

MAX_PLANES = 128
MAX_PIXELS = 16 * TILE**2
MAX_PIXELS_OF_PLANE = 4 * TILE**2
MAX_PATCHES = 4096
MAX_CELLS = 4096
BESIDE = 4
"""In cells: how far away a neighbour lies that is most often in the same texture."""
AFFINITY_DIMENSIONS = 8
AFFINITY_SCALE = 1.0
KINSHIP_QUANTILE = 0.05


@dataclass(frozen=True, eq=False)
class Survey:
    """A society, and the sample of the collection that it was fitted on.

    A place is a row of (index into the surveyed planes, y, x), in working pixels.
    """

    society: Society
    cells: Points
    cell_places: NDArray[np.int64]
    patch_places: NDArray[np.int64]
    patch_leaves: NDArray[np.int32]
    """(trees, patches)."""


@dataclass(frozen=True, eq=False)
class _Sample:
    cells: Points
    beside: Points
    cell_places: NDArray
    patches: Points
    patch_places: NDArray


def sitting_out(names: Sequence[str], channels: int) -> dict[str, str]:
    """Say which models do not apply to images with so many channels, and why."""
    return {
        model.name: f"it needs {model.min_channels} channels or more"
        for model in map(model_named, names)
        if channels < model.min_channels
    }


def taking_part(names: Sequence[str], channels: int) -> list[TextureModel]:
    absent = sitting_out(names, channels)
    models = [model_named(name) for name in names if name not in absent]
    if all(model is PIXEL for model in models):
        reasons = "".join(f"; {name} sits out because {why}" for name, why in absent.items())
        raise InputError(f"Switch on a texture model that describes more than one pixel{reasons}.")
    return models


def shortlist(planes: Sequence[Plane]) -> list[Plane]:
    """Choose the planes to survey, given the first of each image, without reading any."""
    distinct = sorted(set(planes), key=lambda plane: (plane.image.fingerprint, plane.size))
    firsts = distinct[:MAX_PLANES]
    share = MAX_PLANES // max(len(firsts), 1)
    return [
        replace(plane, index=int(index))
        for plane in firsts
        for index in np.unique(np.linspace(0, plane.image.planes - 1, share).round())
    ]


def survey(
    index: Index,
    planes: Sequence[Plane],
    settings: Settings,
    scaling: Scaling | None,
    progress: Progress,
) -> Survey:
    """Fit a society on the shortlisted `planes`; `scaling` is fitted too unless given."""
    models = taking_part(settings.models, planes[0].image.channels)
    for model in models:
        if model.prepare:
            model.prepare(settings.weights, progress)
    glances = spread(index.glance, planes, progress, "Reading images")
    order = sorted(range(len(planes)), key=lambda i: (glances[i].digest, planes[i].size))
    glances = [glances[i] for i in order]
    scaling = scaling or Scaling.fit(glances)
    guide = Guide.fit(scaling.apply(np.concatenate([each.values for each in glances], axis=1)))
    revisions = tuple((model.name, model.revision) for model in models)
    recipe = Recipe(revisions, settings.patch_size, scaling, settings.weights)

    tiles = list(_sampled_tiles(index, recipe, [(i, planes[i]) for i in order]))
    size = recipe.patch_size
    cell_rate = MAX_CELLS / sum(math.prod(tile.shape(CELL)) for _, tile in tiles)
    patch_rate = MAX_PATCHES / sum(math.prod(tile.shape(size)) for _, tile in tiles)
    samples = spread(
        lambda item: _sample(index, recipe, *item, cell_rate, patch_rate),
        tiles,
        progress,
        "Describing images",
    )
    cells, beside = (joined([getattr(s, part) for s in samples]) for part in ("cells", "beside"))
    patches = joined([sample.patches for sample in samples])
    if not count_of(cells):
        raise InputError("The images have no valid pixels: all are transparent, NaN or infinite.")
    total = sum(model.weight for model in models)

    def fit(model: TextureModel) -> tuple[Member, Tree | None, NDArray]:
        own, near = cells[model.name].astype(np.float64), beside[model.name].astype(np.float64)
        projection = model.metric(own, near).normalised(own)
        member = Member(model.name, recipe.step(model), model.weight / total, projection)
        if model.name not in patches:
            return member, None, np.empty(0)
        return member, *Tree.grow(project(projection, patches[model.name]))

    fitted = spread(fit, recipe.models, progress, "Growing trees")
    members = tuple(member for member, _, _ in fitted)
    cells, beside = (
        {m.name: project(m.projection, raw[m.name]) for m in members} for raw in (cells, beside)
    )
    cells[PIXEL.name] = np.concatenate(
        spread(
            lambda pair: _components(index, scaling, guide, *pair),
            [(tile, s.cell_places) for (_, tile), s in zip(tiles, samples, strict=True)],
        )
    )
    society = Society(
        recipe,
        guide,
        members,
        PIXEL.weight / total if PIXEL in models else 0.0,
        {member.name: tree for member, tree, _ in fitted if tree},
        _affinity(members, cells, beside),
        _kinship(members, cells, beside),
    )
    cell_places = np.concatenate([sample.cell_places for sample in samples])
    patch_places = np.concatenate([sample.patch_places for sample in samples])
    leaves = np.array([leaves for _, tree, leaves in fitted if tree])
    return Survey(society, cells, cell_places, patch_places, leaves)


def project(projection: Projection, rows: NDArray) -> NDArray[np.float32]:
    return np.ascontiguousarray(projection(rows.T).T)


def _sampled_tiles(
    index: Index, recipe: Recipe, planes: list[tuple[int, Plane]]
) -> Iterator[tuple[int, Tile]]:
    """Take one tile of each plane in turn until the budget is spent. Glass costs little of it."""
    queues = []
    for _, plane in planes:
        tiles = list(plane.tiles())
        queues.append([tiles[i] for i in np.argsort(scramble(np.arange(len(tiles))))])
    spent = [0] * len(planes)
    while any(queues):
        for position, ((number, plane), queue) in enumerate(zip(planes, queues, strict=True)):
            if sum(spent) >= MAX_PIXELS:
                return
            if spent[position] >= MAX_PIXELS_OF_PLANE:
                queue.clear()
            if queue:
                tile = queue.pop()
                many = math.prod(plane.size) > MAX_PIXELS
                glass = many and index.features(tile, recipe).glass
                spent[position] += tile.area // 16 if glass else tile.area
                yield number, tile


def _sample(
    index: Index, recipe: Recipe, number: int, tile: Tile, cell_rate: float, patch_rate: float
) -> _Sample:
    features = index.features(tile, recipe)
    (top, left), (rows, columns) = (axis.start for axis in tile.core), tile.shape(CELL)

    def vectors(ys: NDArray, xs: NDArray, names: Sequence[str]) -> Points:
        steps = {model.name: recipe.step(model) for model in recipe.models}
        return {
            name: features.vectors[name].T[tile.elements(steps[name], ys, xs)] for name in names
        }

    def pick(step: int, priority: NDArray, rate: float) -> tuple[NDArray, NDArray]:
        ys, xs = (axis.ravel() for axis in np.broadcast_arrays(*tile.centres(step)))
        valid = np.flatnonzero(features.valid[(ys - top) // CELL, (xs - left) // CELL])
        valid = valid if len(valid) or not features.valid.any() else np.arange(1)
        quota = math.ceil(len(ys) * (rate / 16 if features.glass and rate < 1 else rate))
        taken = valid[np.argsort(priority[valid])[:quota]]
        return ys[taken], xs[taken]

    ys, xs = pick(CELL, scramble(np.arange(rows * columns)), cell_rate)
    turn = scramble(ys * columns + xs) % np.uint64(360) * (np.pi / 180)
    near_ys, near_xs = (
        np.clip(axis + (BESIDE * CELL * offset).astype(int), run.start, run.stop - 1)
        for axis, offset, run in zip((ys, xs), (np.sin(turn), np.cos(turn)), tile.core, strict=True)
    )
    patches = pick(recipe.patch_size, patch_identities(tile, recipe, features), patch_rate)
    names = list(features.vectors)
    return _Sample(
        vectors(ys, xs, names),
        vectors(near_ys, near_xs, names),
        np.stack([np.full_like(ys, number), ys, xs], axis=1),
        vectors(*patches, tree_models(recipe)),
        np.stack([np.full_like(patches[0], number), *patches], axis=1),
    )


def _components(
    index: Index, scaling: Scaling, guide: Guide, tile: Tile, places: NDArray
) -> NDArray:
    ys, xs = (places[:, 1:] - [axis.start for axis in tile.core]).T
    return CODEBOOK.T[index.detail(tile, scaling, guide).codes[ys, xs]]


def _affinity(members: Sequence[Member], cells: Points, beside: Points) -> dict[str, NDArray]:
    finest = min(member.step for member in members)
    names = [member.name for member in members if member.step == finest]
    own, near = (
        np.hstack([points[name] for name in names]).astype(np.float64) for points in (cells, beside)
    )
    axes = principal_axes(own, AFFINITY_DIMENSIONS)
    typical = np.median(np.linalg.norm((own - near) @ axes.T, axis=1))
    ends = np.cumsum([cells[name].shape[1] for name in names])
    return dict(zip(names, np.hsplit(AFFINITY_SCALE * axes / max(typical, 0.05), ends[:-1]), strict=True))


def _kinship(members: Sequence[Member], cells: Points, beside: Points) -> float:
    alike = np.zeros((1, count_of(cells)), np.float32)
    for member in members:
        gaps = np.ascontiguousarray((cells[member.name] - beside[member.name]).T)
        likeness(gaps, np.zeros((1, len(gaps)), np.float32), member.weight, alike)
    return float(np.quantile(alike, KINSHIP_QUANTILE))
