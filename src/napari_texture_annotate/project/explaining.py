"""True accounts of why a label is where it is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..classify.classifier import Classifier
from ..classify.predictor import Predictor
from ..classify.survey import Survey
from ..classify.training_set import Evidence
from ..classify.vote import Fitting
from ..features.grid import CELL, Plane, Tile
from ..features.windows import by_tile
from .labelling import Labelling
from .place import Place
from .state import Label

SHOWN_PATCHES = 24
NEAREST = 3

Kind = Literal["example", "covered", "voted", "finished", "unlike", "outside"]


@dataclass(frozen=True)
class Cover:
    """A node of a model's tree that holds positive examples and no negative one."""

    model: str
    size: int
    """In patches of the surveyed sample. A size of one is an example's own patch."""
    patches: tuple[Place, ...]
    """Some of them."""


@dataclass(frozen=True)
class Explanation:
    label: str
    models: tuple[str, ...]
    """Those of the hypothesis, widest first; the vote's leaders if it has only lone patches."""
    covers: tuple[Cover, ...]
    shares: Mapping[str, float]
    """How much of the variation in the label's score each model brings, the largest first."""

    @property
    def summary(self) -> str:
        return " + ".join(self.models)


@dataclass(frozen=True)
class Reason:
    label: str | None
    kind: Kind
    confidence: float = 0.0
    score: float = 0.0
    terms: Mapping[str, float] = field(default_factory=dict)
    """They sum to the score, which is that of `label`, or of the nearest miss if there is none."""
    covered_by: tuple[str, ...] = ()
    nearest: tuple[tuple[str, Place], ...] = ()
    """The most alike examples, with their labels."""

    @property
    def sentence(self) -> str:
        leader = max(self.terms, key=lambda name: self.terms[name], default="")
        return {
            "example": f"Marked by you as {self.label}." if self.label else "Ruled out by you.",
            "covered": f"{self.label}: in a cover of {' and '.join(self.covered_by)}.",
            "voted": f"{self.label}: by vote, most of all by {leader}.",
            "finished": f"{self.label or 'Unlabelled'}: this image is finished.",
            "unlike": "Unlabelled: not enough like any example.",
            "outside": "Outside the image or its region.",
        }[self.kind]


@dataclass(frozen=True, eq=False)
class Learned:
    """A labeller, with the working that a saved model does not keep."""

    labeller: Classifier
    evidence: Evidence
    fitting: Fitting

    @cached_property
    def verdicts(self) -> tuple[NDArray, NDArray]:
        """For each mark that others could vouch for: its best point, and by how much they agree."""
        return self.fitting.verdicts(self.evidence.basis, self.labeller.values)


@dataclass(frozen=True, eq=False)
class Surveyed:
    survey: Survey
    planes: Sequence[Plane]


class Explainer:
    def __init__(
        self, labelling: Labelling, learned: Learned | None, sample: Callable[[], Surveyed] | None
    ) -> None:
        self._labelling, self._learned, self._sample = labelling, learned, sample
        self._predictor = labelling.predictor
        self._names = {label.value: name for name, label in labelling.state.labels.items()}

    def explain(self, label: Label) -> Explanation:
        labeller = self._labelling.labeller
        if not labeller or label.value not in labeller.values:
            return Explanation(label.name, (), (), {})
        position = labeller.values.index(label.value)
        covers = (*self._covers(labeller, position), *self._lone_covers(labeller, position))
        shares = dict(sorted(self._shares[position].items(), key=lambda item: -item[1]))
        reach: Counter[str] = Counter()
        for cover in covers:
            reach[cover.model] += cover.size if cover.size > 1 else 0
        widest = [model for model, size in reach.most_common() if size]
        models = widest or list(shares)[:2] or list(reach)
        return Explanation(label.name, tuple(models), covers, shares)

    def why(self, plane: Plane, y: int, x: int) -> Reason:
        labelling, predictor, grid = (
            self._labelling,
            self._predictor,
            (np.array([y]), np.array([x])),
        )
        if not labelling.valid(plane, *grid)[0, 0]:
            return Reason(None, "outside")
        value = int(labelling.labels(plane, *grid)[0, 0])
        confidence = float(labelling.confidence(plane, *grid)[0, 0])
        reason = Reason(self._names.get(value), "voted" if value else "unlike", confidence)
        if predictor:
            reason = self._with_scores(reason, predictor, plane, value, *plane.to_working(*grid))
        marks = [each for each in labelling.examples(plane) if each.pixels.sample(*grid)[0, 0]]
        if labelling.finished(plane) is not None:
            return replace(reason, kind="finished")
        if any(not mark.negative or not value for mark in marks):
            return replace(reason, kind="example")
        return replace(reason, kind="covered") if value and reason.covered_by else reason

    def _with_scores(
        self,
        reason: Reason,
        predictor: Predictor,
        plane: Plane,
        value: int,
        ys: NDArray,
        xs: NDArray,
    ) -> Reason:
        tile, values = plane.tile_at(ys[0], xs[0]), predictor.labeller.values
        scores = predictor.scores(tile, ys, xs)[0, 0]
        label = values.index(value) if value in values else int(scores.argmax())
        if predictor.labeller.spread != "covers":
            terms = predictor.terms(tile, ys, xs, label)
            reason = replace(reason, score=float(scores[label]), terms=terms)
        patch = tile.elements(predictor.society.recipe.patch_size, ys, xs)[0]
        strength, tree = (each[label, patch] for each in predictor.reach(tile))
        covered_by = ([*predictor.society.trees, "its own patch"][tree],) if strength else ()
        return replace(reason, covered_by=covered_by, nearest=self._nearest(tile, ys, xs))

    def patch_models(self, plane: Plane, labels: NDArray) -> NDArray[np.uint8]:
        """Given each patch's label, return 1 + the index of the model that did most for it."""
        if not (predictor := self._predictor):
            return np.zeros(labels.shape, np.uint8)
        society, vote = predictor.society, predictor.labeller.vote
        size = society.recipe.patch_size
        numbers = {name: number for number, name in enumerate(society.names, 1)}
        positions = np.searchsorted(predictor.labeller.values, labels).clip(
            0, len(predictor.labeller.values) - 1
        )
        # A model's term counts by how much more it gives the label than it gives the others.
        others = vote.coefficients.sum(axis=1, keepdims=True) - vote.coefficients
        contrast = vote.coefficients - others / max(vote.coefficients.shape[1] - 1, 1)

        def leaders(tile: Tile, ys: NDArray, xs: NDArray) -> NDArray:
            label, ys = positions[np.ix_(ys // size, xs // size)].ravel(), ys[:, None]
            trees = predictor.reach(tile)[1][label, tile.elements(size, ys, xs)]
            found = np.array([*(numbers[name] for name in society.trees), 0])[trees]
            if predictor.labeller.spread != "covers":
                points = society.points(
                    society.describe(predictor.index, tile), tile.elements(CELL, ys, xs)
                )
                terms = [
                    (kernel * contrast[:, label]).sum(axis=0)
                    for _, kernel in society.kernels(vote.points, points)
                ]
                voted = np.array([numbers[m.name] for m in society.members])[
                    np.argmax(terms, axis=0)
                ]
                found = np.where(found, found, voted)
            return found.reshape(len(ys), len(xs))

        ys, xs = (np.minimum(np.arange(0, side, size) + size // 2, side - 1) for side in plane.size)
        return by_tile(plane, ys, xs, np.uint8, leaders) * (labels > 0)

    def _covers(self, labeller: Classifier, position: int) -> list[Cover]:
        sample, trees = self._sample and self._sample(), list(labeller.society.trees.items())
        covers = []
        for index, node in labeller.hypotheses[position].covers.tolist():
            name, tree = trees[index]
            patches: tuple[Place, ...] = ()
            if sample:
                above = tree.ancestors[sample.survey.patch_leaves[index], node // len(tree.vectors)]
                places = sample.survey.patch_places[above == node]
                shown = places[:: -(-len(places) // SHOWN_PATCHES)]
                patches = tuple(Place.at(sample.planes, row) for row in shown)
            covers.append(Cover(name, int(tree.sizes[node]), patches))
        return covers

    def _lone_covers(self, labeller: Classifier, position: int) -> list[Cover]:
        # A lone patch is a leaf of every tree, and a tie goes to the first.
        model, lone = next(iter(labeller.society.trees)), labeller.hypotheses[position].lone
        if not self._learned:
            return [Cover(model, 1, ())] * len(lone)
        evidence = self._learned.evidence
        places = evidence.patches.places[evidence.patches.identities.searchsorted(lone)]
        return [Cover(model, 1, (Place.at(evidence.planes, row),)) for row in places]

    @cached_property
    def _shares(self) -> list[dict[str, float]]:
        assert self._predictor
        labeller = self._predictor.labeller
        if labeller.spread == "covers":
            return [{} for _ in labeller.values]
        return labeller.shares()

    def _nearest(self, tile: Tile, ys: NDArray, xs: NDArray) -> tuple[tuple[str, Place], ...]:
        if not self._learned:
            return ()
        society, evidence = self._learned.labeller.society, self._learned.evidence
        basis, described = evidence.basis, society.describe(self._labelling.index, tile)
        alike = society.likeness(
            society.points(described, tile.elements(CELL, ys, xs)), basis.points
        )[0]
        order = np.argsort(-alike)
        order = order[~basis.negative[order] & (basis.places[order, 0] >= 0)]
        best_of_marks = order[np.sort(np.unique(basis.marks[order], return_index=True)[1])]
        return tuple(
            (self._names[basis.values[row]], Place.at(evidence.planes, basis.places[row]))
            for row in best_of_marks[:NEAREST]
        )
