"""Redrawing a group of regions pixel by pixel, by the colours of that very object.

Stain and light vary from object to object, but each round measures its pixels against the colours
that the last round gave its own areas and surroundings. A small network learns the rest.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..features.grid import grown
from ..images.pixel_set import Window
from .apprentice import Build
from .classifiers import Network
from .regions import Groups, slopes
from .segmented import SegmentedTile

ROUNDS = 4
"""Later rounds sharpen the borders between areas, so an object of one area has only one."""
REACH = 10
"""How far, in working pixels, one round may move an outline outwards."""
_TRAINING_SKETCHES = 24
_TRAINING_PIXELS = 20_000


@dataclass(frozen=True, eq=False)
class Sketch:
    """One candidate object in a `box` of a tile."""

    segmented: SegmentedTile
    box: Window
    chances: NDArray
    """(1 + areas, h, w): of the background, and of each perceptual area."""
    room: NDArray[np.bool_]
    """The valid pixels that are nearer to this candidate than to any other."""
    solid: bool = False
    connected: bool = False

    @functools.cached_property
    def body(self) -> NDArray[np.bool_]:
        return self.tidied(self.chances[0] < 0.5)

    def tidied(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        body = mask & self.room
        if self.connected and body.any():
            pieces = ndimage.label(body)[0]
            body = pieces == np.bincount(pieces[body]).argmax()
        return ndimage.binary_fill_holes(body) & self.room if self.solid else body

    def labels(self) -> NDArray[np.intp]:
        """Return each pixel's area, counted from 1."""
        return (self.chances[1:].argmax(axis=0) + 1) * self.body

    def redrawn(self, network: Network) -> Sketch:
        if (measured := _measure(self)) is None:
            return self
        features, near = measured
        chances = np.zeros_like(self.chances)
        chances[0], chances[:, near] = 1, network.chances(features).T
        return replace(self, chances=blur_box(chances, 1))


def sketches(
    segmented: SegmentedTile, groups: Groups, chances: NDArray, valid: NDArray, build: Build
) -> list[Sketch]:
    """Draw disjoint groups as pixels, from (regions, 1 + areas) of `chances`."""
    if not groups.shape[0]:
        return []
    labels = segmented.regions.labels
    owners = (np.arange(1, groups.shape[0] + 1) @ groups).astype(np.int32)[labels]
    nearest = ndimage.distance_transform_edt(
        owners == 0, return_distances=False, return_indices=True
    )
    rooms = owners[*nearest] * valid
    shares = ((chances[:, 1:] + 1e-3) / (chances[:, 1:] + 1e-3).sum(axis=1, keepdims=True)).T
    drawn = []
    for number, box in enumerate(ndimage.find_objects(owners), 1):
        box = grown(box, REACH + 4, labels.shape)
        inside = owners[box] == number
        maps = np.array([~inside, *(shares[:, labels[box]] * inside)], np.float32)
        room = rooms[box] == number
        drawn.append(Sketch(segmented, box, blur_box(maps, 1.5), room, build.solid, not build.gap))
    return drawn


def learn_edges(pairs: Sequence[tuple[Sketch, NDArray]]) -> tuple[Network, ...]:
    """Learn the rounds from sketches and their true labels, unless one does harm."""
    random = np.random.default_rng(0)
    chosen = [pairs[n * len(pairs) // _TRAINING_SKETCHES] for n in range(_TRAINING_SKETCHES)]
    # Taught objects are sketched better than new ones will be, so spoiled copies join them.
    pairs = [*dict(chosen).items(), *((_spoiled(s, random), truth) for s, truth in chosen)]
    drafts, truths = [sketch for sketch, _ in pairs], [truth for _, truth in pairs]
    networks: list[Network] = []
    best = _agreement(drafts, truths)
    for _ in range(ROUNDS if len(drafts[0].chances) > 2 else 1):
        rows, targets = [], []
        for draft, truth in zip(drafts, truths, strict=True):
            if measured := _measure(draft):
                picks = random.integers(len(measured[0]), size=_TRAINING_PIXELS // len(drafts))
                rows.append(measured[0][picks])
                targets.append(truth[measured[1]][picks])
        if not rows:
            break
        network = Network.fit(np.vstack(rows), np.hstack(targets), len(drafts[0].chances))
        drafts = [draft.redrawn(network) for draft in drafts]
        if (agreement := _agreement(drafts, truths)) < best - 0.01:
            break
        networks.append(network)
        best = agreement
    return tuple(networks)


def _spoiled(sketch: Sketch, random: np.random.Generator) -> Sketch:
    """Return a worse sketch of the same object, stained more faintly or more strongly."""
    noise = blur_box(random.standard_normal(sketch.chances.shape, np.float32), 8) * 35
    odds = (sketch.chances + 0.02) * np.exp(noise + random.normal(0, 1, (len(noise), 1, 1)))
    segmented = sketch.segmented.restained(np.exp(random.uniform(-0.7, 0.3)))
    return replace(
        sketch, segmented=segmented, chances=(odds / odds.sum(axis=0)).astype(np.float32)
    )


def _agreement(drafts: Sequence[Sketch], truths: Sequence[NDArray]) -> float:
    drawn = np.hstack([draft.labels().ravel() for draft in drafts])
    truth = np.hstack([each.ravel() for each in truths])
    return float(np.mean((drawn == truth)[(drawn > 0) | (truth > 0)]))


def _measure(sketch: Sketch) -> tuple[NDArray, NDArray[np.bool_]] | None:
    """Return the features of the pixels in and near a sketch, and which those are.

    They tell where a pixel lies in the object, what the last round made of it and its
    neighbourhood, where its colour lies between those of the areas, and how edges run there.
    """
    segmented, shares = sketch.segmented, sketch.chances[1:]
    body = sketch.tidied(blur_box(sketch.chances[0], 1.5) < 0.5)
    if not body.any():
        return None
    distance = ndimage.distance_transform_edt
    depth = np.where(body, distance(np.pad(body, 1))[1:-1, 1:-1] - 0.5, 0.5 - distance(~body))
    near = (depth > -REACH) & sketch.room
    colours, edges = blur_box(segmented.colours[:, *sketch.box], 0.7), segmented.edges[sketch.box]
    weights = np.array([(near & (depth < -2)), *(body * shares**2)], np.float32)[:, near] + 1e-6
    means, along, across = _colour_axes(colours, near, weights)
    edges = edges / (edges[body].mean() + 1e-4)
    along2, across2, edges2 = np.split(
        blur_box(np.r_[along, across, edges[None]], 2), [len(along), -1]
    )
    outline = np.array([body, *shares], np.float32)
    # Averages that stay inside the object, which tell a grainy area from the one beside it.
    core = np.array([np.clip(depth / 4, 0, 1) + 1e-3], np.float32)
    narrow = blur_box(np.r_[core, across * core], 2.5)
    broad, middling, wide = (
        blur_box(narrow, 5),
        blur_box(np.r_[outline, across], 5),
        blur_box(outline, 10),
    )
    inward = slopes(middling[0])
    down, right = slopes(np.r_[blur_box(along[:1], 1), edges2])
    radius = np.sqrt(body.sum() / np.pi)
    offsets = np.indices(body.shape) - np.argwhere(body).mean(axis=0)[:, None, None]
    maps = [
        *(np.tanh(depth / 2), depth / radius, np.hypot(*offsets) / radius),
        *(*shares, *middling, *wide, *along, *along2, *across, *np.tanh(4 * across), *across2),
        *(*(narrow[1:] / narrow[0]), *(broad[1:] / broad[0])),
        *np.log(np.r_[edges[None], edges2] + 0.05),
        *((down * inward[0] + right * inward[1]) / (np.hypot(*inward) + 0.01)),
    ]
    own, inner = colours[:, near].T, colours[:, depth > min(3, depth.max() / 2)].T
    return np.hstack(
        [
            np.array(maps, np.float32)[:, near].T,
            np.clip((own - inner.mean(axis=0)) / (np.sqrt(inner.var(axis=0).sum()) + 1e-3), -3, 3),
            (own - means[0]) * segmented.contrast,
            segmented.log_ratios(own, means[0]),
            segmented.absolute(own),
        ]
    ), near


def blur_box(maps: NDArray, sigma: float) -> NDArray:
    """Blur by two matrix products, which on boxes this small is several times quicker."""
    return _gaussian(maps.shape[-2], sigma) @ maps @ _gaussian(maps.shape[-1], sigma).T


@functools.lru_cache(512)
def _gaussian(size: int, sigma: float) -> NDArray:
    return ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, 0, mode="nearest")


def _colour_axes(
    colours: NDArray, near: NDArray, weights: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Place each pixel between the colours of pairs of classes, from -0.5 at one to 0.5.

    Returns the classes' mean colours, the places along the lines between them, and the places
    across Fisher's boundaries between them.
    """
    values, weights = colours[:, near], weights / weights.sum(axis=1, keepdims=True)
    means = weights @ values.T
    offsets = values - means[:, :, None]
    scatters = (offsets * weights[:, None]) @ offsets.transpose(0, 2, 1)
    count = len(means)
    pairs = [(0, n) for n in range(1, count)] + [(n, n + 1) for n in range(1, count - 1)]
    along: list[NDArray] = []
    across: list[NDArray] = []
    for one, other in pairs:
        step, scatter = means[other] - means[one], scatters[one] + scatters[other]
        ridge = (0.005 * np.trace(scatter) + 1e-5) * np.eye(len(step))
        middle = (means[one] + means[other]) / 2
        for places, axis in (along, step), (across, np.linalg.solve(scatter + ridge, step)):
            axis = np.float32(axis / (axis @ step + 1e-5))
            places.append(np.clip(np.tensordot(axis, colours, 1) - float(axis @ middle), -1.5, 1.5))
    return means, np.array(along), np.array(across)
