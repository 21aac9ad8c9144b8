"""The evolution program: groups of adjoining regions compete for regions, and the fit survive."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .regions import Groups, Regions, groups_of

Fitness = Callable[[Groups], NDArray]
"""Gives what each group is worth. Evolution raises the sum over the population."""

GENERATIONS = 14
OFFSPRING = 6
"""For each individual in each generation."""
PATIENCE = 4
"""Generations without any change, after which the population is taken to be stable."""


def evolve(
    regions: Regions, owners: NDArray, members: NDArray, fitness: Fitness, links: sparse.csr_array
) -> NDArray:
    """Improve a population of disjoint groups, and return each region's new owner.

    Parameters
    ----------
    owners
        For each region, its individual in the first generation, or 0.
    members
        The regions that may join an individual.
    links
        Which regions count as adjoining. A group that comes apart becomes several.

    Every offspring hands the regions of one individual that lie in a disc to another. That is a
    mutation if the disc is small, and a cross-over if it holds all of them. The random numbers
    are seeded, so a run repeats.
    """
    random, owners, idle = np.random.default_rng(0), regions.connect(owners, links), 0
    for _ in range(GENERATIONS):
        if not owners.any() or idle == PATIENCE:
            break
        population = _with_empty_first(owners)
        givers, takers, moved = _offspring(regions, population, owners, members, random)
        # Individual 0 is the empty one. As a giver it stands for the regions that nobody owns.
        left = population[givers] - population[givers].multiply(moved)
        grown = population[np.maximum(takers, 0)] + moved
        now, after_giving, after_taking = np.split(
            fitness(sparse.vstack([population, left, grown], format="csr")),
            np.cumsum([population.shape[0], len(givers)]),
        )
        gains = after_giving - now[givers] + (after_taking - now[takers.clip(0)]) * (takers != 0)
        idle = 0 if _survive(owners, givers, takers, moved, gains) else idle + 1
        owners = regions.connect(owners, links)
    return owners


_NEW = -1
"""As a taker: an individual that does not exist yet. Taker 0 drops the regions."""


def _with_empty_first(owners: NDArray) -> Groups:
    return groups_of(np.where(owners > 0, owners + 1, 0))


def _offspring(
    regions: Regions,
    population: Groups,
    owners: NDArray,
    members: NDArray,
    random: np.random.Generator,
) -> tuple[NDArray, NDArray, Groups]:
    """Propose changes along the borders of individuals: who gives, who takes, and which regions."""
    inner, outer = regions.borders.nonzero()
    border = (owners[inner] != owners[outer]) & members[inner]
    count = OFFSPRING * (population.shape[0] - 1) + 12
    if not border.any():
        inner = outer = np.flatnonzero(owners)
        border = np.ones(len(inner), bool)
    picks = random.choice(np.flatnonzero(border), count)
    first, givers, takers = inner[picks], owners[inner[picks]], owners[outer[picks]]
    shapes = regions.shapes(population)
    radius = np.sqrt(shapes.area / np.pi)
    pivots, reach = regions.centre[first], radius[givers] * random.uniform(0, 0.8, count)
    kind, between = random.integers(4, size=count), (givers > 0) & (takers > 0) & (givers != takers)
    reach[between & (kind == 0)] = np.inf
    # The taker rounds itself out.
    rounding = between & (kind == 1)
    pivots[rounding] = shapes.centre[takers[rounding]]
    reach[rounding] = (radius[takers] * random.uniform(1, 1.3, count))[rounding]
    # A piece at the giver's edge becomes an individual.
    budding = (givers > 0) & ~between & (kind < 2) | (givers == takers)
    takers[budding] = _NEW
    pivots[budding] += (shapes.centre[givers] - pivots)[budding] * random.uniform(0, 0.6)
    reach[budding] = (radius[givers] * random.uniform(0.5, 1, count))[budding]
    rows, columns = population[givers].nonzero()
    down, across = (regions.centre[:, n].take(columns) - pivots[:, n].take(rows) for n in (0, 1))
    near = down * down + across * across <= (reach * reach).take(rows)
    free = np.flatnonzero(givers == 0)
    places = np.r_[rows[near], free], np.r_[columns[near], first[free]]
    return givers, takers, sparse.csr_array((np.ones(len(places[0])), places), (count, len(owners)))


def _survive(
    owners: NDArray, givers: NDArray, takers: NDArray, moved: Groups, gains: NDArray
) -> bool:
    """Let the best offspring replace their parents, each parent once. Tell whether any did."""
    replaced: set[int] = set()
    for child in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 1e-6)]:
        parents = {int(givers[child]), int(takers[child])} - {0, _NEW}
        if not parents & replaced:
            replaced |= parents
            taker = owners.max() + 1 if takers[child] == _NEW else takers[child]
            owners[moved.indices[moved.indptr[child] : moved.indptr[child + 1]]] = taker
    return bool(replaced)
