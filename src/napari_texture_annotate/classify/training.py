"""Training both stages of a contest, and testing them on the examples."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..parallel import together
from .contest import Contest, fit_vote
from .corrections import MAX_RANK, Corrections, leads
from .marks import ranks_in
from .pixel_model import PixelModel, PixelTask, resampled
from .society import Society
from .training_set import ExampleCells, ExamplePixels, TrainingSet
from .uncertainty import Uncertainty
from .vote import Regression, Vote, Voters, choose_voters
from .weighting import prior_weights, stage_weights

TESTED_PIXELS = 512
FURTHER_CHECKED, MOST_CHECKED = 512, 8192
"""One cell of each mark is checked for corrections, and so many more."""
TRIAL_SHARE = 1 / 3
"""Of the pixel model's steps, for the two models that are only trained to be tested."""
COMMONNESS = 0.7
"""A label is tested by this power of its area. Below 1, rare ones have more say."""
OWN_SHARE = 0.4
"""Scores are smoothed, so a mark gets about this much of what it votes for itself."""
GUESSED_SHARE, GUESSES_UP_TO = 0.5, 550
"""The weight of guesses against that of the examples, until labels have about so many pixels."""
LEAST_GUESSED = 0.02
GUESS_SHARPNESS = 4
STAND_INS = 4
"""For each example point of a label that has nothing to be told from: its most negatives."""


@dataclass(frozen=True, eq=False)
class Training:
    """A contest's examples, the vote, and both stages as trained on each half of the examples.

    Attributes
    ----------
    voting
        The rows of the cells that vote.
    folds
        For the cells, and for the pixels: whether each is in the second half.
    half_votes, half_models
        The vote's coefficients, and the pixel model, without the first half and without the second.
    """

    society: Society
    values: tuple[int, ...]
    examples: TrainingSet
    voting: NDArray[np.intp]
    folds: tuple[NDArray[np.bool_], NDArray[np.bool_]]
    regression: Regression
    vote: Vote
    uncertainty: Uncertainty
    half_votes: list[NDArray]
    task: PixelTask | None
    half_models: list[PixelModel]

    @classmethod
    def run(cls, society: Society, examples: TrainingSet, values: tuple[int, ...]) -> Training:
        if len(values) == 1:
            examples = _with_stand_ins(society, examples)
        cells, pixels, folds = examples.cells, examples.pixels, examples.folds()
        voting = choose_voters(cells)

        def vote_stage() -> tuple[Regression, Vote, Uncertainty, list[NDArray]]:
            voters = _voters(cells.take(voting), values)
            regression = Regression.set_up(society, voters, len(values))
            halves = [regression.without(folds[0][voting] == fold) for fold in (False, True)]
            return regression, *fit_vote(society, voters, regression), halves

        def pixel_stage() -> tuple[PixelTask | None, list[PixelModel]]:
            if not _can_teach_pixels(pixels, values):
                return None, [PixelModel.empty(len(values))] * 2
            allowed, recipe = _allowed(pixels, values), society.recipe
            reference = society.reference_pixels
            task = PixelTask.prepare(pixels.features, allowed, pixels.areas, reference, recipe)
            return task, [task.train(folds[1] != fold, TRIAL_SHARE) for fold in (False, True)]

        voted, modelled = together(vote_stage, pixel_stage)
        return cls(society, values, examples, voting, folds, *voted, *modelled)

    def contest(self) -> Contest:
        """Weigh the stages, and correct what they leave wrong."""
        (weights, offsets, checked, voted), model = together(self._trial, self._pixel_model)
        model = model.mixed(weights[1] * np.eye(len(self.values)))
        model = replace(model, biases=model.biases + offsets.astype(np.float32) * bool(model))
        scores = weights[0] * voted + model.scores(self.examples.pixels.features)[checked]
        corrections = self._corrections(checked, scores)
        return Contest(self.values, self.vote, weights[0], model, corrections, self.uncertainty)

    def left_out_leads(self) -> tuple[NDArray[np.intp], NDArray]:
        """Judge each drawn positive mark whose label has another, by leaving it out.

        Returns the row of each one's first cell, and its label's mean lead over all other answers.
        """
        cells, cell_of = self.examples.cells, self._cell_of
        voters, pixels = cells.take(self.voting), np.flatnonzero(self._known & (cell_of >= 0))
        weights = self._prior
        scores = weights[0] * np.nan_to_num(self.regression.left_out(voters.marks))
        sums = np.zeros((len(cells), len(self.values)))
        np.add.at(sums, cell_of[pixels], weights[1] * self._unseen_pixels(pixels))
        counts = np.bincount(cell_of[pixels], minlength=len(cells)).clip(1)
        lead = leads(scores + (sums / counts[:, None])[self.voting], _allowed(voters, self.values))
        _, heads, marks = np.unique(voters.marks, return_index=True, return_inverse=True)
        means, firsts = np.bincount(marks, lead) / np.bincount(marks), voters.take(heads)
        company = np.bincount(firsts.values, ~firsts.negative)[firsts.values]
        judged = ~firsts.negative & (company > 1) & (firsts.sources >= 0)
        return self.voting[heads[judged]], means[judged]

    def _trial(self) -> tuple[NDArray, NDArray, NDArray[np.intp], NDArray]:
        """Try both stages on examples that they have not seen.

        Returns `stage_weights`, the pixels to check for corrections, and the vote on those.
        """
        cells, pixels, cell_of = self.examples.cells, self.examples.pixels, self._cell_of
        modelled = self._unseen_pixels(slice(None))
        tested, checked = self._tested(), _checked(cells, cell_of, leads(modelled, self._allowed))
        tried = np.union1d(cell_of[tested], cell_of[checked])
        alike = self.society.likeness(self.vote.points, cells.points[tried]).T
        halves = [
            alike[:, : len(self.voting)] @ half.astype(np.float32) for half in self.half_votes
        ]
        unseen = np.where(self.folds[0][tried, None], halves[1], halves[0])

        weights, offsets = self._prior, np.zeros(len(self.values))
        if len(tested):
            scores = np.array([unseen[tried.searchsorted(cell_of[tested])], modelled[tested]])
            shares = np.bincount(self._kinds, pixels.areas)[self._kinds[tested]] ** COMMONNESS
            weights, offsets = stage_weights(
                scores, self._allowed[tested], shares / shares.sum(), pixels.areas.sum(), weights
            )
        voted = OWN_SHARE * alike @ self.vote.coefficients + (1 - OWN_SHARE) * unseen
        return weights, offsets, checked, voted[tried.searchsorted(cell_of[checked])]

    def _corrections(self, pixels: NDArray[np.intp], scores: NDArray) -> Corrections:
        """Correct the cells of some pixels by the worst of those, which have these scores."""
        rows, cell_of = np.unique(self._cell_of[pixels], return_inverse=True)
        cells, allowed = self.examples.cells.take(rows), self._allowed[pixels]

        def lead_with(added: NDArray) -> NDArray:
            worst = np.full(len(cells), np.inf)
            np.minimum.at(worst, cell_of, leads(scores + added[cell_of], allowed))
            return worst

        signs = np.equal.outer(cells.values, self.values) * (1.0 - 2 * cells.negative[:, None])
        return Corrections.fit(self.society, cells.points, cells.marks, signs, lead_with)

    def _pixel_model(self) -> PixelModel:
        """Train on all examples and, while those are few, on guesses for the reference pixels.

        A few marks differ in many features by chance. Guesses from both stages show the model which
        of those differences hold for the images at large. In a volume the guesses are mostly wrong
        where they matter: a first answer gives rare labels far too much of it.
        """
        society, count = self.society, len(self.values)
        if not self.task:
            return PixelModel.empty(count)
        area = self.examples.pixels.areas.sum() / count
        share = GUESSED_SHARE / (1 + (area / GUESSES_UP_TO) ** 2) - LEAST_GUESSED
        if share <= 0 or not society.members or society.recipe.volumetric:
            return self.task.train()
        weights, pixels = self._prior, society.reference_pixels
        scores = society.likeness_to_reference(self.vote.points).T @ self.vote.coefficients
        scores *= weights[0]
        if self._known.all():
            scores += weights[1] * sum(model.scores(pixels) for model in self.half_models) / 2
        return self.task.with_guesses(pixels, GUESS_SHARPNESS * scores, share).train()

    @cached_property
    def _prior(self) -> NDArray[np.float64]:
        return prior_weights(len(self.values), self.society.recipe.volumetric)

    @cached_property
    def _cell_of(self) -> NDArray[np.intp]:
        """Return the row of each pixel's cell, or -1."""
        numbers, wanted = self.examples.cells.numbers, self.examples.pixels.cell_of
        rows = numbers.searchsorted(wanted).clip(max=len(numbers) - 1)
        return np.where(numbers[rows] == wanted, rows, -1)

    @cached_property
    def _allowed(self) -> NDArray[np.bool_]:
        return _allowed(self.examples.pixels, self.values)

    @cached_property
    def _kinds(self) -> NDArray[np.intp]:
        """Number each pixel by its label and sign."""
        pixels = self.examples.pixels
        return 2 * np.searchsorted(self.values, pixels.values) + pixels.negative

    @cached_property
    def _known(self) -> NDArray[np.bool_]:
        """Tell for each pixel whether the other half has examples of its label and sign."""
        kinds, second = self._kinds, self.folds[1]
        halves = np.zeros((2, 2 * len(self.values)), bool)
        halves[1 * second, kinds] = True
        return (halves[0] & halves[1])[kinds]

    def _tested(self) -> NDArray[np.intp]:
        """Draw pixels that can be tested fairly: as many of each label, and in it by area."""
        pixels, fair = self.examples.pixels, np.flatnonzero(self._known & (self._cell_of >= 0))
        if not len(fair):
            return fair
        kinds = self._kinds[fair]
        odds = pixels.areas[fair] / np.bincount(kinds, pixels.areas[fair])[kinds]
        return fair[resampled(odds, TESTED_PIXELS)]

    def _unseen_pixels(self, rows: NDArray | slice) -> NDArray:
        """Score some pixels, each by the model that has not seen its half."""
        halves = [model.scores(self.examples.pixels.features[rows]) for model in self.half_models]
        return np.where(self.folds[1][rows, None], halves[1], halves[0])


def train(society: Society, examples: TrainingSet, overlapping: Collection[int]) -> list[Training]:
    """Train a contest for the labels that exclude each other, and one for each that overlaps."""
    values = np.unique(examples.cells.values).tolist()
    exclusive = tuple(value for value in values if value not in overlapping)
    groups = [exclusive, *((value,) for value in values if value in overlapping)]
    return [Training.run(society, examples.of_labels(group), group) for group in groups if group]


def _voters(cells: ExampleCells, values: tuple[int, ...]) -> Voters:
    return Voters(cells.points, np.searchsorted(values, cells.values), cells.negative, cells.marks)


def _allowed(table: ExampleCells | ExamplePixels, values: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return (rows, 1 + labels): a positive allows its label, a negative every other answer."""
    return (np.equal.outer([0, *values], table.values) != table.negative).T


def _can_teach_pixels(pixels: ExamplePixels, values: tuple[int, ...]) -> bool:
    """A label without pixels would be ruled out everywhere, and one alone would win everywhere."""
    shown = np.unique(pixels.values[~pixels.negative])
    contrast = len(values) > 1 or pixels.negative.any()
    return bool(pixels.features.size and contrast and len(shown) == len(values))


def _checked(cells: ExampleCells, cell_of: NDArray, lead: NDArray) -> NDArray[np.intp]:
    """Return the pixels of the cells that are likeliest to need correcting."""
    worst = np.full(len(cells) + 1, np.inf)
    np.minimum.at(worst, cell_of, lead)
    rows = np.flatnonzero((cells.ranks < MAX_RANK) & (cells.sources >= 0))
    rows = rows[np.argsort(worst[rows], kind="stable")]
    turns = ranks_in(cells.marks[rows])
    count = min(np.count_nonzero(turns == 0) + FURTHER_CHECKED, MOST_CHECKED)
    # Corrections are small marks, so those come before large ones that do as badly.
    urgency = worst[rows] + np.log2(np.bincount(cells.marks)[cells.marks[rows]])
    chosen = np.zeros(len(cells) + 1, bool)
    chosen[rows[np.lexsort((urgency, turns > 0))[:count]]] = True
    return np.flatnonzero(chosen[cell_of])


def _with_stand_ins(society: Society, examples: TrainingSet) -> TrainingSet:
    """Give a lone label something to be told from: the sampled places that are too novel for it."""
    cells, pixels = examples.cells, examples.pixels
    voters = _voters(cells.take(choose_voters(cells)), (cells.values[0],))
    limit = Uncertainty.fit(voters, society.likeness(voters.points, voters.points)).limit
    novel = np.flatnonzero(1 - society.likeness_to_reference(voters.points).max(axis=0) > limit)
    if not len(novel) or not society.members:
        return examples
    count, numbers = len(novel), cells.numbers[-1] + 1 + np.arange(len(novel))
    common = (np.full(count, cells.values[0]), np.ones(count, bool), np.full(count, -1), numbers)
    stand_ins = ExampleCells(
        *common,
        points=society.reference[novel],
        places=np.zeros((count, cells.places.shape[1]), np.int64),
        marks=numbers,
        ranks=np.zeros(count, np.int64),
        voting=np.arange(count) < STAND_INS * len(voters.marks),
        numbers=numbers,
        sizes=np.zeros(count, np.int64),
    )
    areas = np.full(count, pixels.areas.sum() / count, np.float32)
    own = ExamplePixels(*common, society.reference_pixels[novel], areas, numbers)
    return replace(
        examples,
        cells=ExampleCells.join([cells, stand_ins]),
        pixels=ExamplePixels.join([pixels, own]),
    )
