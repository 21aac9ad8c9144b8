"""The labels of an image's own pixels: what was learned, under what the user has fixed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..classify.classifier import Classifier
from ..classify.marks import union
from ..classify.predictor import Predictor
from ..features.compiled import kernel
from ..features.depth import is_volume
from ..features.grid import TILE, Box, Plane
from ..features.resolution import Resolution
from ..features.store import FeatureStore
from ..features.windows import by_tile, runs_of
from ..images.pixel_set import PixelSet
from ..parallel import Progress, parallel_map, serial_blas, stream
from .cleaning import Cleaner, Predictions
from .overlaps import Settled, settle
from .state import Example, Label, State

_ByPlane = dict[tuple[str, int], list[Example]]


class Labelling:
    """Methods take a plane and ascending image coordinates, and answer on the grid `ys` by `xs`."""

    def __init__(
        self,
        state: State,
        resolution: Resolution,
        store: FeatureStore,
        classifier: Classifier | None,
        settled: Settled | None = None,
        taught: Mapping[int, int] | None = None,
        flat: Callable[[], Predictor | None] = lambda: None,
    ) -> None:
        """`taught` has the `taught_sizes`, without which no speck is removed by default.

        `flat` gives the predictor for images that are no volumes, if the classifier is in 3D.
        """
        self.state, self.resolution, self.store = state, resolution, store
        self.classifier, self._flat = classifier, flat
        self.settled = settle(state.examples, state.labels, settled)
        self.predictor = Predictor(store, classifier) if classifier else None
        self.dtype = np.min_scalar_type(
            max((each.value for each in state.labels.values()), default=0)
        )
        self.taught = taught or {}
        self.cleaner = Cleaner.of(state, resolution.downsample, self.taught)
        self._predictions = Predictions(self.dtype)
        self._areas: dict[tuple[str, int], dict[int, int]] = {}

    def restated(self, state: State) -> Labelling:
        """Return the labelling of a state that teaches the same, with this one's predictions."""
        other = Labelling(
            state,
            self.resolution,
            self.store,
            self.classifier,
            self.settled,
            self.taught,
            self._flat,
        )
        other.predictor, other._predictions = self.predictor, self._predictions
        return other

    def plane(self, name: str, index: int = 0) -> Plane:
        return self.resolution.plane(self.state.image(name), index)

    def predicting(self, plane: Plane) -> tuple[Predictor | None, Plane]:
        """Return the predictor that serves a plane, and the plane as that sees it."""
        if plane.volumetric and not is_volume(plane.image) and (flat := self._flat()):
            return flat, replace(plane, volumetric=False)
        return self.predictor, plane

    def foreground(self, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray:
        """Return the labels as images show them, with 0 for the background."""
        out = self.labels(plane, ys, xs)
        for value in self.state.background:
            out *= out != value
        return out

    def labels(self, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray:
        """Return each pixel's label value, the background's included, or 0 for none."""
        if (finished := self.finished(plane)) is not None:
            out = finished.take(ys, axis=0).take(xs, axis=1).astype(self.dtype, copy=False)
        else:
            out = self._learned(plane, ys, xs, self.dtype, self._cleaned)
            for value, negative, mask in self._marked(self._shown(plane), ys, xs):
                np.copyto(
                    out, 0 if negative else value, where=mask & (out == value) if negative else mask
                )
        return self._limited(out, plane, ys, xs)

    def mask(self, label: Label, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray[np.bool_]:
        if self.finished(plane) is not None:
            return self.labels(plane, ys, xs) == label.value
        out = np.zeros((len(ys), len(xs)), bool)
        if self.classifier and (value := label.value) in self.classifier.values:
            out = (
                self._learned(plane, ys, xs, self.dtype, partial(self._cleaned, value=value))
                == value
            )
        rivals = {o.value for o in self.state.labels.values() if not (o.overlaps or label.overlaps)}
        own = np.zeros_like(out)
        for value, negative, mask in self._marked(self.examples(plane), ys, xs):
            if value == label.value and not negative:
                own = mask
            elif value == label.value or (value in rivals and not negative):
                out &= ~mask
        out |= own
        return self._limited(out, plane, ys, xs)

    def confidence(self, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray[np.float32]:
        labelled = self.labels(plane, ys, xs) > 0
        if self.finished(plane) is not None:
            return labelled.astype(np.float32)

        def ask(predictor: Predictor, *mesh: Any) -> NDArray:
            return predictor.confidence(self._cleaned(predictor, *mesh), *mesh)

        out = self._learned(plane, ys, xs, np.float32, ask)
        for _, negative, mask in self._marked(self.examples(plane), ys, xs):
            if not negative:
                out[mask] = 1
        return out * labelled

    def scores(self, label: Label, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray[np.float32]:
        """Return a label's probability. It is 0 or 1 wherever the user has decided."""
        classifier, value = self.classifier, label.value
        if self.finished(plane) is not None or not classifier or value not in classifier.values:
            return self.mask(label, plane, ys, xs).astype(np.float32)
        rivals = classifier.contest_of(value).values
        out = np.zeros((len(ys), len(xs)), np.float32)

        def fill(block: Box) -> None:
            out[block] = self._scores(value, rivals, plane, ys[block[0]], xs[block[1]])

        tiles = map(runs_of, plane.to_working(ys, xs), plane.grid.tile)
        parallel_map(fill, list(product(*([run for _, run in axis] for axis in tiles))))
        return self._limited(out, plane, ys, xs)

    def _scores(
        self, value: int, rivals: tuple[int, ...], plane: Plane, ys: NDArray, xs: NDArray
    ) -> NDArray[np.float32]:
        """Score a label within one tile, against the `rivals` that it is one of."""
        record = np.dtype([("odds", np.float32, (len(rivals) + (len(rivals) == 1),))])

        def ask(predictor: Predictor, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray:
            contest, tile = predictor.classifier.contest_of(value), plane.tile_at(ys[0], xs[0])
            odds = predictor.log_odds(contest, tile, ys, xs)
            out = np.zeros((len(ys), len(xs)), record)
            shared = predictor.classifier.covers and len(rivals) > 1  # Covers exclude no rival.
            given = self._cleaned(predictor, plane, ys, xs, None if shared else value)
            out["odds"] = np.moveaxis(_led_by(given, odds, rivals), 0, -1)
            return out

        odds = np.moveaxis(self._learned(plane, ys, xs, record, ask)["odds"], -1, 0).copy()
        for marked, negative, mask in self._marked(self.examples(plane), ys, xs):
            if marked in rivals:
                if not negative:
                    odds[:, mask] = -np.inf
                odds[rivals.index(marked), mask] = -np.inf if negative else 0
        odds = np.exp(odds - np.nan_to_num(odds.max(axis=0)))
        # One by one, since NumPy's sum rounds otherwise for a single pixel.
        return odds[rivals.index(value)] / np.maximum(reduce(np.add, odds), 1)

    def valid(self, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray[np.bool_]:
        return self._limited(np.ones((len(ys), len(xs)), bool), plane, ys, xs)

    def areas(self, plane: Plane, progress: Progress) -> dict[int, int]:
        if (key := (plane.image.name, plane.index)) not in self._areas:
            self._areas[key] = self._count(plane, progress)
        return dict(self._areas[key])

    def _count(self, plane: Plane, progress: Progress) -> dict[int, int]:
        """Count pixels exactly, looking once at each run of them over which nothing changes."""
        sets = [example.pixels for example in self._shown(plane)]
        sets += [region] if (region := self.state.regions.get(plane.image.name)) else []
        blocks = []
        for axis, size in enumerate((plane.image.height, plane.image.width)):
            starts = np.arange(size)
            if plane.size[axis] < size and self.finished(plane) is None:
                working = plane.to_working(starts, starts)[axis]
                changes = [
                    np.flatnonzero(np.diff(working, prepend=-1)),
                    *(_edges(s, axis) for s in sets),
                ]
                starts = np.unique(np.concatenate(changes).clip(0, size - 1))
            runs = np.diff(starts, append=size)
            blocks.append(
                [
                    (starts[at : at + TILE], runs[at : at + TILE])
                    for at in range(0, len(starts), TILE)
                ]
            )
        values = [0, *(label.value for label in self.state.labels.values())]

        def count(block: tuple) -> NDArray:
            (ys, heights), (xs, widths) = block
            labels, valid = self.labels(plane, ys, xs), self.valid(plane, ys, xs)
            return _weighted_counts(labels, valid, heights, widths, max(values) + 1)[values]

        total = np.zeros(len(values), np.int64)
        for done, counts in enumerate(stream(count, product(*blocks))):
            total += counts
            progress("Measuring areas", done + 1, len(blocks[0]) * len(blocks[1]))
        return dict(zip(values, total.tolist(), strict=True))

    def finished(self, plane: Plane) -> NDArray | None:
        return self.state.finished.get((plane.image.name, plane.index))

    def examples(self, plane: Plane) -> list[Example]:
        """Return a plane's examples as they count: without what later ones hide."""
        return self._examples.get((plane.image.name, plane.index), [])

    def _shown(self, plane: Plane) -> list[Example]:
        return self._on_top.get((plane.image.name, plane.index), [])

    @cached_property
    def _examples(self) -> _ByPlane:
        return _by_plane(self.settled.examples)

    @cached_property
    def _on_top(self) -> _ByPlane:
        return _by_plane(self.settled.on_top) if self.settled.overlapping else self._examples

    @serial_blas()
    def _learned(
        self, plane: Plane, ys: NDArray, xs: NDArray, dtype: DTypeLike, ask: Callable[..., NDArray]
    ) -> NDArray:
        """Ask the predictor once for each working pixel that is wanted and may be in the region."""
        part = (slice(0, len(ys)), slice(0, len(xs)))
        if region := self.state.regions.get(plane.image.name):
            part = region.span(ys, xs)
        rows, columns = plane.to_working(ys[part[0]], xs[part[1]])
        predictor, plane = self.predicting(plane)
        if predictor is None or not len(rows) or not len(columns):
            return np.zeros((len(ys), len(xs)), dtype)
        rows = np.zeros_like(rows) if plane.image.sound else rows  # one answer for each moment
        found = _once_each(rows, columns, lambda *grid: ask(predictor, plane, *grid))
        if found.shape == (len(ys), len(xs)):
            return found.astype(dtype, copy=False)
        out = np.zeros((len(ys), len(xs)), dtype)
        out[part] = found
        return out

    def _cleaned(
        self, predictor: Predictor, plane: Plane, ys: NDArray, xs: NDArray, value: int | None = None
    ) -> NDArray:
        """Return, without specks, the strongest of all labels, or of one `value` and its rivals."""
        classifier = predictor.classifier
        apart = (
            classifier.values if classifier.covers else [c.values[0] for c in classifier.contests]
        )
        if len(apart) == 1:
            value = None
        elif value and not classifier.covers:
            value = classifier.contest_of(value).values[0]  # Rivals share one prediction.
        source = predictor.labels if value is None else partial(predictor.among_rivals, value)
        if not self.cleaner or plane.image.sound:
            return source(plane, ys, xs)
        out = self.cleaner.clean(partial(self._predictions.box, value, source), plane, ys, xs)
        if value is None and len(apart) > 1:
            # Labels that overlap are cleaned apart, and none may show outside its own mask.
            masks = [self._cleaned(predictor, plane, ys, xs, each) for each in apart]
            out *= reduce(np.logical_or, (out == mask for mask in masks))
            for mask in masks:
                np.copyto(out, mask, where=out == 0)
        return out

    def _marked(
        self, examples: Iterable[Example], ys: NDArray, xs: NDArray
    ) -> Iterator[tuple[int, bool, NDArray]]:
        """Yield each label's value, sign and example pixels, the negatives first."""
        window, groups = (slice(ys[0], ys[-1] + 1), slice(xs[0], xs[-1] + 1)), defaultdict(list)
        for example in examples:
            if example.pixels.meets(window):
                groups[example.negative, example.value].append(example.pixels)
        for (negative, value), sets in sorted(groups.items(), reverse=True):
            yield value, negative, union(self.store.derived, sets, ys, xs)

    def _limited(self, out: NDArray, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray:
        """Clear, in place, what is outside the region or is no valid pixel."""
        if region := self.state.regions.get(plane.image.name):
            out *= region.sample(ys, xs)
        if plane.image.may_have_gaps:
            out *= _once_each(
                *plane.to_working(ys, xs),
                lambda ys, xs: by_tile(plane, (ys, xs), bool, self.store.valid),
            )
        return out


def _led_by(labels: NDArray, odds: NDArray, values: tuple[int, ...]) -> NDArray:
    """Let each pixel's label, if it is not the strongest, trade (values, ys, xs) odds with that.

    A lone value gets a second layer, for "no label".
    """
    if len(values) == 1:
        odds, values = np.concatenate([odds, np.zeros_like(odds)]), (*values, 0)
    highest = odds.max(axis=0)
    for layer, value in enumerate(values):
        ys, xs = np.nonzero((labels == value) & (odds[layer] < highest))
        leaders = odds[:, ys, xs].argmax(axis=0)
        odds[leaders, ys, xs], odds[layer, ys, xs] = odds[layer, ys, xs], highest[ys, xs]
    return odds


def _by_plane(examples: Iterable[Example]) -> _ByPlane:
    by_plane = defaultdict(list)
    for example in examples:
        by_plane[example.image, example.plane].append(example)
    return by_plane


def _once_each(ys: NDArray, xs: NDArray, compute: Callable[[NDArray, NDArray], NDArray]) -> NDArray:
    """Compute a grid whose rows and columns may repeat, as they do when labels are enlarged."""
    (rows, row_of), (columns, column_of) = (
        np.unique(axis, return_inverse=True) for axis in (ys, xs)
    )
    found = compute(rows, columns)
    found = found if len(columns) == len(xs) else found.take(column_of, axis=1)
    return found if len(rows) == len(ys) else found.take(row_of, axis=0)


def _edges(pixels: PixelSet, axis: int) -> NDArray:
    return pixels.origin[axis] + np.arange(pixels.mask.shape[axis] + 1) * pixels.step


@kernel
def _weighted_counts(
    labels: NDArray, valid: NDArray, heights: NDArray, widths: NDArray, size: int
) -> NDArray:
    # Neighbours mostly share a label, and adding to one counter again and again would stall.
    counts = np.zeros((4, size), np.int64)
    for y in range(len(heights)):
        for x in range(len(widths)):
            counts[x & 3, labels[y, x]] += valid[y, x] * heights[y] * widths[x]
    return counts[0] + counts[1] + counts[2] + counts[3]
