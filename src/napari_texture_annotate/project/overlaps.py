"""The one rule for examples that share pixels: the later one is on top.

Within a label, the later sign wins. Among the positives that survive that, the latest of the labels
that exclude each other wins. So a negative takes pixels from its own label alone, and uncovers what
that had hidden.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, product
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from ..images.pixel_set import PixelSet, Window
from .state import Example, Label

BLOCK = 64
"""The side, in a mask's elements, of the squares in which examples are compared."""
_SEVERAL = -1

Pieces = tuple[Example, ...]
_Lattice = tuple[int, int, int]
"""A step, and the offsets (y, x) from its multiples at which a mask's elements start."""

_PIECES: WeakValueDictionary[Hashable, Example] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Settled:
    """A state's examples, each cut down to what is not hidden.

    An example that is not cut stays the same object. So does a piece, for as long as anything
    holds it, because caches go by identity.
    """

    given: tuple[Example, ...]
    overlapping: frozenset[int]
    _boxes: NDArray[np.int64]
    _counted: list[Pieces]
    _on_top: list[Pieces]

    @cached_property
    def examples(self) -> tuple[Example, ...]:
        """The examples as they count, in order. Only labels that overlap still share pixels."""
        return tuple(chain.from_iterable(self._counted))

    @cached_property
    def on_top(self) -> tuple[Example, ...]:
        """The examples as a label image shows them: no two labels' positives share a pixel."""
        return tuple(chain.from_iterable(self._on_top)) if self.overlapping else self.examples


def settle(
    examples: tuple[Example, ...], labels: Mapping[str, Label], earlier: Settled | None = None
) -> Settled:
    """Apply the rule, in time that grows with the examples' pixels.

    `earlier` is the answer for any other examples. It changes nothing in this one, but only the
    surroundings of what differs are then looked at again.
    """
    overlapping = frozenset(label.value for label in labels.values() if label.overlaps)
    if earlier and earlier.overlapping == overlapping:
        if earlier.given is examples:
            return earlier
        if updated := _with_stroke(earlier, examples) or _updated(earlier, examples):
            return updated
    return Settled(examples, overlapping, _boxes(examples), *_settled(examples, overlapping))


def _with_stroke(earlier: Settled, examples: tuple[Example, ...]) -> Settled | None:
    """Put one new positive on top of each of some planes, or give None for any other edit.

    It uncovers nothing, so a large shape under it need not meet its other strokes again.
    """
    added = examples[len(earlier.given) :]
    strokes = {(each.image, each.plane): each for each in added if not each.negative}
    if not added or len(strokes) < len(added) or examples[: -len(added)] != earlier.given:
        return None
    box = _boxes(added)
    below = np.flatnonzero(_near(earlier._boxes, box))
    if any(examples[row].pixels.step > 1 for row in below):
        return None  # How a coarse mask falls into pieces would depend on the order of edits.

    def covered(old: list[Pieces], exempt: frozenset[int]) -> list[Pieces]:
        new = [*old, *((each,) for each in added)]
        for row in below:
            example = examples[row]
            stroke = strokes[example.image, example.plane]
            same = example.value == stroke.value
            hidden = (
                same if example.negative else not (same or exempt & {example.value, stroke.value})
            )
            if hidden and old[row]:
                (piece,) = old[row]
                if (left := piece.pixels.without(stroke.pixels)) != [piece.pixels]:
                    new[row] = _pieces(example, left)
        return new

    overlapping = earlier.overlapping
    counted = covered(earlier._counted, overlapping)
    on_top = covered(earlier._on_top, frozenset()) if overlapping else counted
    return Settled(examples, overlapping, np.hstack([earlier._boxes, box]), counted, on_top)


def _updated(earlier: Settled, examples: tuple[Example, ...]) -> Settled | None:
    """Settle again where examples have come or gone. None if the rest have changed their order."""
    old_rows = {example: row for row, example in enumerate(earlier.given)}
    rows = [old_rows.get(example, -1) for example in examples]
    sources = np.array(rows, int)
    kept, new = sources[sources >= 0], np.flatnonzero(sources < 0)
    if not len(kept) or (np.diff(kept) <= 0).any():
        return None
    boxes = earlier._boxes.take(sources, axis=1)
    boxes[:, new] = _boxes([examples[row] for row in new])
    counted, on_top = ([old[row] for row in rows] for old in (earlier._counted, earlier._on_top))
    changes = np.hstack([boxes[:, new], np.delete(earlier._boxes, kept, axis=1)])
    touched = _near(boxes, changes)
    # What is left of an example depends only on those that lie over it.
    around = np.flatnonzero(_near(boxes, boxes[:, touched]) & np.logical_or.accumulate(touched))
    again = _settled([examples[row] for row in around], earlier.overlapping)
    for row, *pieces in zip(around, *again, strict=True):
        if touched[row]:
            counted[row], on_top[row] = pieces
    return Settled(examples, earlier.overlapping, boxes, counted, on_top)


def _boxes(examples: Sequence[Example]) -> NDArray[np.int64]:
    """Return (5, examples): a hash of the plane, then the top, left, bottom and right."""
    boxes = []
    for example in examples:
        rows, columns = example.pixels.bounds
        plane = hash((example.image, example.plane))
        boxes.append((plane, rows.start, columns.start, rows.stop, columns.stop))
    return np.array(boxes, np.int64).reshape(-1, 5).T.copy()


def _near(boxes: NDArray, others: NDArray) -> NDArray[np.bool_]:
    """Tell which boxes reach into the box around all the `others` of their plane."""
    if not others.size:
        return np.zeros(boxes.shape[1], bool)
    others = others[:, np.argsort(others[0])]
    planes, firsts = np.unique(others[0], return_index=True)
    own = planes[:-1].searchsorted(boxes[0])
    starts = np.minimum.reduceat(others[1:3], firsts, axis=1)[:, own]
    stops = np.maximum.reduceat(others[3:], firsts, axis=1)[:, own]
    return (planes[own] == boxes[0]) & ((boxes[1:3] < stops) & (starts < boxes[3:])).all(axis=0)


def _settled(
    examples: Sequence[Example], overlapping: frozenset[int]
) -> tuple[list[Pieces], list[Pieces]]:
    """Return what is left of each example: as it counts, and as a label image shows it."""
    signed = [[example.pixels] for example in examples]
    negated = {(each.image, each.plane, each.value) for each in examples if each.negative}
    signs: dict[Hashable, _Stack] = defaultdict(_Stack)
    for row, example in reversed(list(enumerate(examples))):
        if (key := (example.image, example.plane, example.value)) in negated:
            signed[row] = signs[key].put_under(example.pixels, 1 + example.negative)
    counted = _exclusive(examples, signed, overlapping)
    return counted, _exclusive(examples, signed, frozenset()) if overlapping else counted


def _exclusive(
    examples: Sequence[Example], signed: list[list[PixelSet]], exempt: frozenset[int]
) -> list[Pieces]:
    """Give each of the `signed` pixels to its latest positive, among labels that are not exempt."""
    stacks: dict[Hashable, _Stack] = defaultdict(_Stack)
    visible = []
    for example, sets in zip(reversed(examples), reversed(signed), strict=True):
        if not example.negative and example.value not in exempt:
            stack = stacks[example.image, example.plane]
            sets = [left for each in sets for left in stack.put_under(each, example.value)]
        visible.append(_pieces(example, sets))
    return visible[::-1]


@dataclass
class _Block:
    """Who owns each element of a square. Masks are drawn only once a rival asks."""

    owners: set[int] = field(default_factory=set)
    undrawn: list[tuple[Window, NDArray[np.bool_], int]] = field(default_factory=list)
    drawn: NDArray[np.int32] | None = None

    def rivals(self, owner: int, window: Window) -> NDArray[np.bool_] | None:
        if self.owners <= {owner}:
            return None
        if self.drawn is None:
            self.drawn = np.zeros((BLOCK, BLOCK), np.int32)
        while self.undrawn:
            part, mask, other = self.undrawn.pop()
            view = self.drawn[part]
            view[mask & (view != other) & (view != 0)] = _SEVERAL
            view[mask & (view == 0)] = other
        view = self.drawn[window]
        return (view != 0) & (view != owner)


class _Stack:
    """The examples of one plane, taken from the top down, each with a positive owner."""

    def __init__(self) -> None:
        self._lattices: dict[_Lattice, dict[tuple[int, int], _Block]] = {}

    def put_under(self, pixels: PixelSet, owner: int) -> list[PixelSet]:
        """Add a set below the others, and return what other owners leave of it."""
        lattice = (pixels.step, pixels.origin[0] % pixels.step, pixels.origin[1] % pixels.step)
        blocks = self._lattices.setdefault(lattice, defaultdict(_Block))
        remaining, finer = pixels.mask, []
        for index, in_block, in_mask in _squares(lattice, pixels.bounds):
            block, mask = blocks[index], pixels.mask[in_mask]
            rivals = block.rivals(owner, in_block)
            block.owners.add(owner)
            block.undrawn.append((in_block, mask, owner))
            left = mask if rivals is None or not (mask & rivals).any() else mask & ~rivals
            if len(self._lattices) > 1:
                left, parts = self._across_lattices(left, lattice, index, in_block, owner)
                finer += parts
            if left is not mask:
                remaining = remaining.copy() if remaining is pixels.mask else remaining
                remaining[in_mask] = left
        if remaining is pixels.mask:
            return [pixels]
        pieces = [PixelSet.crop(remaining, pixels.origin, pixels.step), *finer]
        return [each for each in pieces if each]

    def _across_lattices(
        self, mask: NDArray, lattice: _Lattice, index: tuple[int, int], part: Window, owner: int
    ) -> tuple[NDArray, list[PixelSet]]:
        """Cut a part of a block by rivals of other steps. Returns its mask, and finer pieces."""
        whole = PixelSet(mask, _origin(lattice, index, part), lattice[0])
        pieces = [whole]
        for other, blocks in self._lattices.items():
            for at, window, _ in _squares(other, whole.bounds) if other != lattice else ():
                rivals = blocks[at].rivals(owner, window) if at in blocks else None
                origin = _origin(other, at, window)
                if rivals is not None and (hider := PixelSet.crop(rivals, origin, other[0])):
                    pieces = [rest for piece in pieces for rest in piece.without(hider)]
        if pieces == [whole]:
            return mask, []
        grid = tuple(slice(axis.start, axis.stop, whole.step) for axis in whole.bounds)
        left = np.zeros_like(mask)
        for piece in pieces:
            if piece.step == whole.step:
                left |= piece.within((grid[0], grid[1]))
        return left, [piece for piece in pieces if piece.step != whole.step]


def _squares(lattice: _Lattice, bounds: Window) -> Iterator[tuple[tuple[int, int], Window, Window]]:
    """Yield each block that a box meets, and the elements they share: in it, and in the box."""
    step, axes = lattice[0], []
    for offset, axis in zip(lattice[1:], bounds, strict=True):
        start, stop = (axis.start - offset) // step, -((offset - axis.stop) // step)
        spans = []
        for corner in range(start - start % BLOCK, stop, BLOCK):
            low, high = max(start, corner), min(stop, corner + BLOCK)
            in_block, in_box = slice(low - corner, high - corner), slice(low - start, high - start)
            spans.append((corner // BLOCK, in_block, in_box))
        axes.append(spans)
    for (row, rows, box_rows), (column, columns, box_columns) in product(*axes):
        yield (row, column), (rows, columns), (box_rows, box_columns)


def _origin(lattice: _Lattice, index: tuple[int, int], part: Window) -> tuple[int, int]:
    """Return the pixel (y, x) at which a part of a block starts."""
    step, top, left = lattice
    return (
        top + (index[0] * BLOCK + part[0].start) * step,
        left + (index[1] * BLOCK + part[1].start) * step,
    )


def _pieces(example: Example, sets: list[PixelSet]) -> Pieces:
    if sets == [example.pixels]:
        return (example,)
    return tuple(_piece(example, each) for each in sets)


def _piece(example: Example, pixels: PixelSet) -> Example:
    """Return the one object that stands for these pixels of an example."""
    digest = hashlib.blake2b(np.packbits(pixels.mask).tobytes(), digest_size=16).digest()
    key = (example, pixels.origin, pixels.step, pixels.mask.shape, digest)
    return _PIECES.setdefault(key, replace(example, pixels=pixels, outline=None))
