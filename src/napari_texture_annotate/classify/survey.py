"""Fitting the society to a collection."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..features.audio import DECIBELS
from ..features.colour_codes import Guide
from ..features.grid import Plane
from ..features.hashing import scramble, tile_numbers
from ..features.metrics import principal_axes
from ..features.models import model_named
from ..features.models.base import PIXEL, TextureModel
from ..features.normalisation import Glance, Normalisation
from ..features.settings import Settings
from ..features.store import FeatureStore, Recipe
from ..parallel import Progress, parallel_map
from .points import Points, chosen, count_of
from .sampling import Sample, draw, most_patches
from .society import LANDMARKS, Member, Society
from .trees import Tree

CROWD = 1024
AFFINITY_DIMENSIONS = 8
AFFINITY_SCALE = 2
"""The typical distance between neighbours, in the units that weigh the smoothing of scores."""
KINSHIP_QUANTILE = 0.25


@dataclass(frozen=True, eq=False)
class Survey:
    """A society, and where its samples lie, as rows of (index of a surveyed plane, y, x)."""

    society: Society
    crowd_places: NDArray[np.int64]
    patch_places: NDArray[np.int64]
    patch_leaves: NDArray[np.int32]
    """(trees, patches)."""


def sitting_out(names: Sequence[str], channels: int) -> dict[str, str]:
    """Say which models do not apply to images with so many channels, and why."""
    return {
        model.name: f"it needs {model.min_channels} channels or more"
        for model in map(model_named, names)
        if channels < model.min_channels
    }


def survey(
    index: FeatureStore,
    planes: Sequence[Plane],
    settings: Settings,
    scaling: Normalisation | None,
    progress: Progress,
) -> Survey:
    """Fit a society on the shortlisted `planes`; `scaling` is fitted too unless given."""
    models = _taking_part(settings.models, planes[0].image.channels)
    for model in models:
        if model.prepare:
            model.prepare(settings.weights, progress)
    glances = parallel_map(index.glance, planes, progress, "Reading images")
    order = sorted(range(len(planes)), key=lambda n: (glances[n].digest, planes[n].size))
    scaling, guide = _values([glances[n] for n in order], scaling, sound=planes[0].image.sound)
    revisions = tuple((model.name, model.revision) for model in models)
    recipe = Recipe(revisions, settings.patch_size, scaling, settings.weights)
    sample = draw(
        index, recipe, guide, {n: planes[n] for n in order}, most_patches(settings), progress
    )
    if not count_of(sample.cells):
        raise InputError("The images have no valid pixels: all are transparent, NaN or infinite.")
    return _fit(recipe, guide, sample, models, progress)


def _taking_part(names: Sequence[str], channels: int) -> list[TextureModel]:
    absent = sitting_out(names, channels)
    models = [model_named(name) for name in names if name not in absent]
    if all(model is PIXEL for model in models):
        reasons = "".join(f"; {name} sits out because {why}" for name, why in absent.items())
        raise InputError(f"Switch on a texture model that describes more than one pixel{reasons}.")
    return models


def _values(
    glances: list[Glance], scaling: Normalisation | None, *, sound: bool
) -> tuple[Normalisation, Guide]:
    if sound:  # Edges in time must not follow loudness, so the guide is blind.
        return Normalisation((0.0,), (DECIBELS,)), Guide(np.zeros(1), np.zeros((1, 1)))
    scaling = scaling or Normalisation.fit(glances)
    return scaling, Guide.fit(scaling.apply(np.hstack([glance.values for glance in glances])))


def _fit(
    recipe: Recipe, guide: Guide, sample: Sample, models: list[TextureModel], progress: Progress
) -> Survey:
    total = sum(model.weight for model in models)

    def fit(model: TextureModel) -> tuple[Member, tuple[Tree, NDArray] | None]:
        cells, beside = sample.cells[model.name], sample.beside[model.name]
        projection = model.metric(cells, beside).normalised(cells)
        member = Member(model.name, recipe.step(model), model.weight / total, projection)
        patches = sample.patches.get(model.name)
        return member, None if patches is None else Tree.grow(projection.rows(patches))

    fitted = parallel_map(fit, recipe.models, progress, "Growing trees")
    members = tuple(member for member, _ in fitted)
    grown = {member.name: tree for member, tree in fitted if tree}
    rows = np.argsort(scramble(np.arange(count_of(sample.cells))))[:CROWD]
    crowd, beside = (
        {m.name: m.projection.rows(points[m.name][rows]) for m in members}
        for points in (sample.cells, sample.beside)
    )
    tiles = tile_numbers(sample.cell_places[rows])
    society = Society(
        recipe,
        guide,
        members,
        pixel_weight=PIXEL.weight / total if PIXEL in models else 0.0,
        trees={name: tree for name, (tree, _) in grown.items()},
        affinity=_affinity(members, crowd, beside),
        crowd=crowd | {PIXEL.name: sample.cells[PIXEL.name][rows]},
        tiles=len(np.unique(tiles)),
        kinship=0,
    )
    return Survey(
        replace(society, kinship=_kinship(society, beside, tiles)),
        sample.cell_places[rows],
        sample.patch_places,
        np.array([leaves for _, leaves in grown.values()]),
    )


def _affinity(members: Sequence[Member], cells: Points, beside: Points) -> dict[str, NDArray]:
    """Map the finest models' vectors to the few directions in which they vary most."""
    finest = min(member.step for member in members)
    names = [member.name for member in members if member.step == finest]
    own, near = (np.hstack([points[name] for name in names]) for points in (cells, beside))
    axes = principal_axes(own, AFFINITY_DIMENSIONS)
    typical = max(np.median(np.linalg.norm((own - near) @ axes.T, axis=1)), 0.05)
    ends = np.cumsum([cells[name].shape[1] for name in names])
    return dict(zip(names, np.hsplit(axes * AFFINITY_SCALE / typical, ends[:-1]), strict=True))


def _kinship(society: Society, beside: Points, tiles: NDArray) -> float:
    """Judge by each cell's best match on other tiles or, if there is only one, by its neighbour."""
    if society.tiles > 1:
        alike = society.likeness(society.landmarks, society.crowd)
        matches = (alike * (tiles[:LANDMARKS, None] != tiles)).max(axis=0)
        return float(np.quantile(matches[matches > 0], KINSHIP_QUANTILE))
    gaps = {m.name: society.crowd[m.name] - beside[m.name] for m in society.members}
    origin = {name: np.zeros_like(gap) for name, gap in chosen(gaps, slice(1)).items()}
    return float(np.quantile(society.likeness(origin, gaps), KINSHIP_QUANTILE))
