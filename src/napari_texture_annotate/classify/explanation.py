"""The smallest union of models that is enough to give a label: a hypothesis in the paper's sense.

It is found greedily, as the paper finds covers. Candidates are ranked on a sample of pixels. The
best is then run on the images, so the agreement that is reported has been measured.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats
from ..features.grid import Tile
from ..features.hashing import shuffled
from ..features.models import PIXEL
from ..parallel import Progress, silent
from .classifier import Classifier
from .contest import Contest
from .marks import ranks_in
from .predictor import Predictor
from .vote import RIDGE, Regression

ACTIVITY = "Explaining"
MAX_MODELS = 4
ENOUGH = 0.85
"""The agreement at which no more models are added."""
STRIDE = 3
SAMPLED_PIXELS, SAMPLED_VOTERS = 1024, 192


@dataclass(frozen=True)
class Union:
    """Some models, and the IoU of a label under those alone with the label as it is."""

    models: tuple[str, ...]
    agreement: float


class UnionSearch:
    """Explains the labels of one contest by what they are on some tiles.

    `relearn` gives the classifier of some models alone.
    """

    def __init__(
        self,
        predictor: Predictor,
        contest: Contest,
        tiles: Sequence[Tile],
        relearn: Callable[[frozenset[str], int], Classifier],
    ) -> None:
        self._predictor, self._contest, self._tiles = predictor, contest, tiles
        self._relearn = relearn
        self._progress: Progress = silent
        self._searching = threading.Lock()
        self._society = predictor.society
        self._estimates: dict[frozenset[str], NDArray] = {}
        self._runs: dict[frozenset[str], NDArray] = {}

    def smallest(self, value: int, progress: Progress = silent) -> Union:
        """Add the model that helps most, until the label's agreement is `ENOUGH`."""
        with self._searching:  # Labels share the work, and each caller cancels only its own.
            self._progress = progress
            return self._smallest(value)

    def _smallest(self, value: int) -> Union:
        wanted, (rows, weights) = self._labels == value, self._sample
        chosen: tuple[str, ...] = ()
        best = Union((), -1)
        while best.agreement < ENOUGH and len(chosen) < MAX_MODELS:
            fits = {
                name: _iou(self._estimated({*chosen, name}) == value, wanted[rows], weights)
                for name in self._society.recipe.names
                if name not in chosen
            }
            if not fits:
                break
            chosen = (*chosen, max(fits, key=lambda name: fits[name]))
            if (agreement := _iou(self._run({*chosen}) == value, wanted, 1)) > best.agreement:
                best = Union(chosen, agreement)
        return best

    def shares(self, value: int) -> dict[str, float]:
        """Split the variance of a label's lead among the models, the largest share first."""
        contest, contrast = self._contest, self._contest.contrast(value)
        coefficients = contest.vote.coefficients @ contrast * contest.vote_weight
        terms = {
            member.name: coefficients
            @ self._society.member_likeness(member, contest.vote.points, self._seen[0])
            for member in self._society.members
        }
        if PIXEL in self._society.recipe.names:
            terms[PIXEL] = self._pixel_scores @ contrast
        weights, stacked = self._sample[1], np.array(list(terms.values()), float)
        stacked -= np.average(stacked, axis=1, weights=weights, keepdims=True)
        parts = ((stacked * stacked.sum(axis=0)) @ weights).clip(1e-12)
        shares = zip(terms, (parts / parts.sum()).tolist(), strict=True)
        return dict(sorted(shares, key=lambda item: -item[1]))

    def _meshes(self) -> list[tuple[Tile, list[NDArray]]]:
        return [(t, [np.arange(a.start, a.stop, STRIDE) for a in t.core]) for t in self._tiles]

    def _predicted(self, predictor: Predictor) -> NDArray:
        """Return the contest's labels on all meshes, flat, and -1 where a pixel is not valid."""
        contest, store = predictor.classifier.contest_of(self._contest.values[0]), predictor.store
        parts = []
        for done, (tile, mesh) in enumerate(self._meshes()):
            self._progress(ACTIVITY, done, len(self._tiles))
            labels = predictor.winners(contest, tile, *mesh).astype(int)
            parts.append(np.where(store.valid(tile, *mesh), labels, -1).ravel())
        return np.concatenate(parts)

    @cached_property
    def _labels(self) -> NDArray:
        return self._predicted(self._predictor)

    def _run(self, names: set[str]) -> NDArray:
        if (key := frozenset(names)) not in self._runs:
            alone = self._relearn(key, self._contest.values[0])
            self._runs[key] = self._predicted(Predictor(self._predictor.store, alone))
        return self._runs[key]

    @cached_property
    def _sample(self) -> tuple[NDArray, NDArray]:
        """Some rows of `_labels`, as many for each label, and how many each stands for."""
        random, kinds = np.random.default_rng(0), np.unique(self._labels)
        rows, weights = [], []
        for kind in kinds:
            own = np.flatnonzero(self._labels == kind)
            count = min(len(own), max(SAMPLED_PIXELS // len(kinds), 32))
            rows.append(random.choice(own, count, replace=False))
            weights.append(np.full(count, len(own) / count if kind >= 0 else 1e-9))
        order = np.argsort(np.concatenate(rows))
        return np.concatenate(rows)[order], np.concatenate(weights)[order]

    @cached_property
    def _seen(self) -> tuple[Floats, Floats]:
        """The points and the pixel features of the sample."""
        store, society, rows = self._predictor.store, self._society, self._sample[0]
        points, pixels, first = [], [], 0
        for tile, mesh in self._meshes():
            shape = tuple(map(len, mesh))
            own = rows[(rows >= first) & (rows < first + np.prod(shape))] - first
            places = np.transpose(np.unravel_index(own, shape)) * STRIDE + tile.corner
            points.append(society.points_at(store, tile, places))
            pixels.append(store.pixel_features_at(tile, society.recipe, places))
            first += int(np.prod(shape))
        return np.concatenate(points), np.concatenate(pixels)

    @cached_property
    def _pixel_scores(self) -> Floats:
        return self._contest.pixel_model.scores(self._seen[1])

    @cached_property
    def _kernels(self) -> tuple[NDArray, dict[str, Floats]]:
        """Some voters' targets, and by member their likeness to themselves and to the sample."""
        society, voters = self._society, self._contest.vote.voters
        rows = shuffled(len(voters.labels))
        turns = ranks_in((2 * voters.labels + voters.negative)[rows])
        voters = voters.take(rows[np.argsort(turns, kind="stable")[:SAMPLED_VOTERS]])
        both = np.concatenate([voters.points, self._seen[0]])
        kernels = {m.name: society.member_likeness(m, voters.points, both) for m in society.members}
        return Regression.set_up(society, voters, len(self._contest.values)).targets, kernels

    def _estimated(self, names: set[str]) -> NDArray:
        """Label the sample by some models alone, without smoothing."""
        if (key := frozenset(names)) not in self._estimates:
            self._progress(ACTIVITY, 0, 0)
            contest, (targets, kernels) = self._contest, self._kernels
            scores = self._pixel_scores * (PIXEL in key)
            if members := [member for member in self._society.members if member.name in key]:
                kernel = sum(kernels[m.name] for m in members) / sum(m.weight for m in members)
                own, seen = np.hsplit(kernel, [len(targets)])
                fitted = Regression(own + RIDGE * np.eye(len(own)), targets).coefficients()
                scores = scores + seen.T @ fitted.astype(np.float32) * contest.vote_weight
            winners = np.insert(scores, 0, 0, axis=1).argmax(axis=1)
            self._estimates[key] = np.array([0, *contest.values])[winners]
        return self._estimates[key]


def _iou(first: NDArray, second: NDArray, weights: NDArray | int) -> float:
    either = ((first | second) * weights).sum()
    return float(((first & second) * weights).sum() / either) if either else 1.0
