"""True accounts of why a label is where it is.

All of them tell one story: a label is explained by a union of models, and each place by the one of
those that does most for it there.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..classify.explanation import UnionSearch
from ..classify.paper import CoverModel, PatchSample
from ..classify.predictor import CORRECTIONS, Predictor
from ..features.cache import Memo
from ..features.grid import TILE, Plane, Tile
from ..features.windows import by_tile
from ..parallel import Progress, silent
from .labelling import Labelling
from .learned import Learned
from .place import Place
from .state import Label

SHOWN_PATCHES = 24
NEAREST = 3
JUDGED_PIXELS = TILE**2
"""Agreement is measured on so many pixels from all over the collection, and as many marked."""
OWN_PATCH = "its own patch"

Kind = Literal["example", "covered", "voted", "filled", "finished", "unlike", "outside"]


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
    """Why a label is where it is.

    Attributes
    ----------
    models
        The smallest union of models that is enough to give the label, the strongest first. Under
        the paper's search, those of its hypothesis.
    agreement
        The IoU of the label under those models alone with the label as it is.
    shares
        How much of the variation in the label's lead each model brings, the largest first.
    covers
        Under the paper's search, the covers of its hypothesis.
    """

    label: str
    models: tuple[str, ...] = ()
    agreement: float = 0.0
    shares: Mapping[str, float] = field(default_factory=dict)
    covers: tuple[Cover, ...] = ()

    @property
    def summary(self) -> str:
        return " + ".join(self.models)

    @property
    def sentence(self) -> str:
        if not self.models:
            return f"{self.label} has no examples yet."
        if self.covers:
            return f"{self.label} is made of {len(self.covers)} cover(s) from {self.summary}."
        subject = "The model" if len(self.models) == 1 else "The models"
        verb = "gives" if len(self.models) == 1 else "give"
        return f"{subject} {self.summary} alone {verb} {self.agreement:.0%} of {self.label}."


@dataclass(frozen=True)
class Reason:
    """Why one pixel has its label.

    Attributes
    ----------
    model
        Of the models that explain the label, the one that does most for it here.
    score, terms
        The lead of `label` over the mean of its rivals, or of the nearest miss if there is none,
        and the terms that sum to it.
    nearest
        The most alike examples, with their labels.
    """

    label: str | None
    kind: Kind
    confidence: float = 0.0
    model: str = ""
    score: float = 0.0
    terms: Mapping[str, float] = field(default_factory=dict)
    nearest: tuple[tuple[str, Place], ...] = ()

    @property
    def sentence(self) -> str:
        mended = self.terms.get(CORRECTIONS, 0) > max(self.terms.get(self.model, 0), 0)
        helped = ", and by your correction of a place just like it" if mended else ""
        return {
            "example": f"Marked by you as {self.label}." if self.label else "Ruled out by you.",
            "covered": f"{self.label}: in a cover of {self.model}.",
            "voted": f"{self.label}: explained here by {self.model}{helped}.",
            "filled": f"{self.label or 'Unlabelled'}: a speck here went to what lies around it.",
            "finished": f"{self.label or 'Unlabelled'}: this image is finished.",
            "unlike": "Unlabelled: not enough like any example.",
            "outside": "Outside the image or its region.",
        }[self.kind]


class Explainer:
    def __init__(
        self, labelling: Labelling, learned: Learned | None, survey: Callable[[], list[Tile]]
    ) -> None:
        self._labelling, self._learned, self._survey = labelling, learned, survey
        self._predictor = labelling.predictor
        self._names = {label.value: name for name, label in labelling.state.labels.items()}
        self._memo = Memo(1 << 24)

    def explain(self, label: Label, progress: Progress = silent) -> Explanation:
        predictor = self._predictor
        if not predictor or label.value not in predictor.classifier.values:
            return Explanation(label.name)
        return self._memo.get(label.value, lambda: self._explain(predictor, label.value, progress))

    def why(self, plane: Plane, y: int, x: int) -> Reason:
        labelling, mesh = self._labelling, (np.array([y]), np.array([x]))
        predictor, seen = labelling.predicting(plane)
        if not labelling.valid(plane, *mesh)[0, 0]:
            return Reason(None, "outside")
        value = int(labelling.labels(plane, *mesh)[0, 0])
        confidence = float(labelling.confidence(plane, *mesh)[0, 0])
        spread: Kind = "covered" if predictor and predictor.classifier.covers else "voted"
        reason = Reason(self._names.get(value), spread if value else "unlike", confidence)
        if predictor:
            ys, xs = plane.to_working(*mesh)
            reason = self._with_scores(reason, predictor, seen, value, ys, xs)
            reason = replace(reason, nearest=self._nearest(plane, np.stack([ys, xs], axis=1)))
            if predictor.labels(seen, ys, xs)[0, 0] != value:
                reason = replace(reason, kind="filled")
        marks = [each for each in labelling.examples(plane) if each.pixels.sample(*mesh)[0, 0]]
        if labelling.finished(plane) is not None:
            return replace(reason, kind="finished")
        if any(not mark.negative or not value for mark in marks):
            return replace(reason, kind="example")
        return reason

    def patch_models(self, plane: Plane, labels: NDArray) -> NDArray[np.uint8]:
        """Given each patch's label, return 1 + the index of the model that explains it there."""
        predictor, plane = self._labelling.predicting(plane)
        if not predictor:
            return np.zeros(labels.shape, np.uint8)
        recipe = predictor.society.recipe

        def leaders(tile: Tile, ys: NDArray, xs: NDArray) -> NDArray:
            own = labels[np.ix_(ys // recipe.patch_size, xs // recipe.patch_size)]
            out = np.zeros(own.shape, np.uint8)
            for value in np.intersect1d(own, predictor.classifier.values).tolist():
                names, best = self._leaders(predictor, value, tile, ys, xs)
                numbers = [
                    0 if name == OWN_PATCH else 1 + recipe.names.index(name) for name in names
                ]
                out[own == value] = np.take(numbers, best[own == value])
            return out

        centres = [axis.ravel() for axis in plane.grid.centres(plane.whole, recipe.patch_size)]
        return by_tile(plane, centres, np.uint8, leaders)

    def _explain(self, predictor: Predictor, value: int, progress: Progress) -> Explanation:
        if model := predictor.classifier.covers:
            covers, reach = (
                tuple(self._covers(model, predictor.classifier.values.index(value))),
                Counter[str](),
            )
            for cover in covers:
                reach[cover.model] += cover.size if cover.size > 1 else 0
            models = [name for name, size in reach.most_common() if size] or list(reach)
            return Explanation(self._names[value], tuple(models), 1.0, covers=covers)
        contest = predictor.classifier.contest_of(value)
        relearn = self._learned.relearned if self._learned else predictor.classifier.restricted
        search = self._memo.get(
            contest.values, lambda: UnionSearch(predictor, contest, self._judged_tiles(), relearn)
        )
        union = search.smallest(value, progress)
        return Explanation(self._names[value], union.models, union.agreement, search.shares(value))

    def _judged_tiles(self) -> list[Tile]:
        surveyed, marked = self._survey(), self._learned.examples.tiles if self._learned else ()
        return list(dict.fromkeys([*_first(surveyed, JUDGED_PIXELS), *_first(marked, TILE**2)]))

    def _leaders(
        self, predictor: Predictor, value: int, tile: Tile, ys: NDArray, xs: NDArray
    ) -> tuple[list[str], NDArray]:
        """Return the models that explain a label, and at each pixel the index of the strongest."""
        classifier = predictor.classifier
        if classifier.covers:
            trees = predictor.reach(tile)[1][classifier.values.index(value)]
            patches = tile.elements(predictor.society.recipe.patch_size, ys[:, None], xs)
            names = [*classifier.covers.clustering.trees, OWN_PATCH]
            return names, trees[patches].reshape(len(ys), len(xs))
        models = list(self.explain(self._labelling.state.label(self._names[value])).models)
        terms = predictor.terms(value, models, tile, ys, xs)
        return models, np.argmax([terms[name] for name in models], axis=0)

    def _with_scores(
        self, reason: Reason, predictor: Predictor, plane: Plane, value: int, *mesh: NDArray
    ) -> Reason:
        tile, classifier = plane.tile_at(*(axis[0] for axis in mesh)), predictor.classifier
        known = value in classifier.values
        if known:
            names, best = self._leaders(predictor, value, tile, *mesh)
            reason = replace(reason, model=names[best[0, 0]])
        if not classifier.covers:
            contest = classifier.contest_of(value) if known else classifier.contests[0]
            scores = predictor.scores(contest, tile, *mesh)[:-1, 0, 0]
            value = value if known else contest.values[scores.argmax()]
            terms = predictor.terms(value, predictor.society.recipe.names, tile, *mesh)
            reason = replace(
                reason,
                score=float(contest.contrast(value) @ scores),
                terms={name: float(term[0, 0]) for name, term in terms.items()},
            )
        return reason

    def _covers(self, model: CoverModel, label: int) -> Iterator[Cover]:
        clustered, hypothesis = self._learned and self._learned.clustered, model.hypotheses[label]
        trees = list(model.clustering.trees.items())
        for index, node in hypothesis.covers.tolist():
            name, tree = trees[index]
            patches: tuple[Place, ...] = ()
            if clustered:
                above = tree.ancestors[clustered.leaves[index], node // len(tree.vectors)]
                rows = np.flatnonzero(above == node)
                patches = _places(clustered.sample, rows[:: -(-len(rows) // SHOWN_PATCHES)])
            yield Cover(name, int(tree.sizes[node]), patches)
        # A lone patch is a leaf of every tree, and a tie goes to the first.
        for identity in hypothesis.lone:
            patches = ()
            if clustered:
                row = clustered.examples.patches.identities.searchsorted(identity)
                patches = _places(clustered.examples.sample, [row])
            yield Cover(trees[0][0], 1, patches)

    def _nearest(self, plane: Plane, place: NDArray) -> tuple[tuple[str, Place], ...]:
        if not (learned := self._learned):
            return ()
        society, cells = learned.classifier.society, learned.examples.cells
        cells = cells.take(~cells.negative & (cells.sources >= 0))
        own = society.points_at(self._labelling.store, plane.tile_at(*place[0]), place)
        order = np.argsort(-society.likeness(own, cells.points)[0], kind="stable")
        best_of_marks = order[np.sort(np.unique(cells.marks[order], return_index=True)[1])]
        return tuple(
            (self._names[cells.values[row]], learned.place(cells, row))
            for row in best_of_marks[:NEAREST]
        )


def _first(tiles: Iterable[Tile], pixels: int) -> Iterator[Tile]:
    for tile in tiles:
        if pixels > 0:
            yield tile
        pixels -= tile.area


def _places(sample: PatchSample, rows: Iterable[int]) -> tuple[Place, ...]:
    return tuple(Place.at(sample.tiles[n].plane, y, x) for n, y, x in sample.places[list(rows)])
