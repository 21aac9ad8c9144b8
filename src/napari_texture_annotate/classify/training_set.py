"""All that the examples have to teach, gathered from the tiles that they lie on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.grid import Plane, Tile
from ..features.store import FeatureStore
from ..images.pixel_set import PixelSet
from ..parallel import Progress, parallel_map
from .marks import Marked, read_marks
from .memory import Memory
from .society import Society
from .training_points import Basis

Kind = tuple[int, bool]
"""A label's value, and whether the pixels are negatives."""


@dataclass(frozen=True, eq=False)
class ExamplePatches:
    """The patches that hold example pixels, in the order of their identities."""

    identities: NDArray[np.uint64]
    leaves: NDArray[np.int32]
    places: NDArray[np.int64]
    counts: Mapping[Kind, NDArray]
    """By label value and sign: the pixels in each patch."""

    def roles(
        self, values: Sequence[int], exclusive: Sequence[int]
    ) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        """Yield which patches are positives, and which negatives, for each label.

        Among `exclusive` labels, a patch is a positive for the one with most pixels in it, the
        lower value on a tie, and a negative for the rest.
        """
        none = np.zeros(len(self.identities), int)
        own, against = (
            {v: self.counts.get((v, sign), none) for v in values} for sign in (False, True)
        )
        claims = np.array([none, *(own[v] * (own[v] > against[v]) for v in exclusive)])
        owner = np.array([0, *exclusive])[claims.argmax(axis=0)]
        for value in values:
            positive = owner == value if value in exclusive else own[value] > against[value]
            yield (
                positive,
                ~positive & ((against[value] > 0) | ((owner > 0) & (value in exclusive))),
            )


@dataclass(frozen=True, eq=False)
class Evidence:
    planes: tuple[Plane, ...]
    basis: Basis
    patches: ExamplePatches
    colours: Mapping[Kind, NDArray]
    """By label value and sign: how many example pixels have each code."""


def gather(
    index: FeatureStore,
    society: Society,
    examples: Mapping[tuple[Tile, Kind], Sequence[PixelSet]],
    memories: Mapping[int, Memory],
    progress: Progress,
) -> Evidence | None:
    """Return what the examples and memories have to teach, or None if that is nothing."""

    def marked(key: tuple) -> Marked:
        return index.derived.get(key, lambda: read_marks(index, *key))

    keys = [(society, tile, *kind, tuple(sets)) for (tile, kind), sets in examples.items()]
    parallel_map(
        marked, [key for key in keys if key not in index.derived], progress, "Reading examples"
    )
    parts, kinds = [marked(key) for key in keys], [kind for _, kind in examples]
    planes: dict[Plane, int] = {}
    numbers = [planes.setdefault(tile.plane, len(planes)) for tile, _ in examples]

    bases = [part.basis for part in parts]
    bases += [Basis.recall(society, value, memory) for value, memory in memories.items()]
    if not sum(len(basis.values) for basis in bases):
        return None
    basis = Basis.join(bases)
    drawn = np.repeat(numbers, [len(part.basis.values) for part in parts])
    basis.places[: len(drawn), 0] = drawn
    colours: dict[Kind, NDArray] = {}
    for kind, part in zip(kinds, parts, strict=True):
        colours[kind] = colours.get(kind, 0) + part.colours
    patches = _merge(parts, numbers, kinds, len(society.trees))
    return Evidence(tuple(planes), basis.bounded(), patches, colours)


def _merge(
    parts: Sequence[Marked], planes: Sequence[int], kinds: Sequence[Kind], trees: int
) -> ExamplePatches:
    if not parts:
        return ExamplePatches(
            np.empty(0, np.uint64), np.empty((trees, 0), np.int32), np.empty((0, 3), int), {}
        )
    lengths = [len(part.identities) for part in parts]
    every = np.concatenate([part.identities for part in parts])
    identities, first, patch = np.unique(every, return_index=True, return_inverse=True)
    places = np.concatenate([part.places for part in parts])
    places[:, 0] = np.repeat(planes, lengths)
    counts: dict[Kind, NDArray] = defaultdict(lambda: np.zeros(len(identities), int))
    for part, kind, at in zip(parts, kinds, np.split(patch, np.cumsum(lengths)[:-1]), strict=True):
        counts[kind][at] += part.counts
    leaves = np.concatenate([part.leaves for part in parts], axis=1)[:, first]
    return ExamplePatches(identities, leaves, places[first], dict(counts))
