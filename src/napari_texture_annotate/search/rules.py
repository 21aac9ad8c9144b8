"""Learning, from a few example images, the query that tells a category from the others."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import count, permutations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .conditions import PRESENT, Precedes
from .measurements import Measurements
from .parsing import Needs, Vocabulary, parse
from .scanner import quoted, spelled

MAX_CLAUSES = 3
OPPOSITES = {"top": "bottom", "bottom": "top", "left": "right", "right": "left"}
CLEAR_MARGIN = 0.15
"""On the scale of square roots of shares: an example this far from a cut is well clear of it."""
PLACE_PRIOR, ABOVE_PRIOR, LESS_PRIOR = 0.8, 0.82, 0.9
"""With few examples many clauses fit, so the plainest is favoured: there is much of a label."""
MUCH, GATHERED = 0.15, 1.75
"""A label with so `MUCH` of an image keeps to a side whose share of it is so many times larger."""
LEANING, BORNE_OUT = 0.5, 1.7
"""In any one image a label lies more to some side by chance. So a place counts only if every
example leans to it this much, from -1 to 1, and their sum is that: two must agree almost wholly."""


class _Trait(NamedTuple):
    """Something that a clause can be about, with its value in each image."""

    subject: str
    """The label or object class that it is first of all about."""
    words: str
    values: NDArray
    form: str
    """"share", "count", or "fact" for what holds or does not."""
    prior: float = 1

    def clause(self, more: bool, low: float, high: float) -> str:
        """Put the cut between two values in words."""
        if self.form == "fact":
            return self.words if more else f"not {self.words}"
        if self.form == "count":
            cut = math.floor(((math.sqrt(low) + math.sqrt(high)) / 2) ** 2)
            return f"{self.words} {'>' if more else '<='} {cut}"
        return f"{self.words} {'>' if more else '<'} {_round_percentage(low, high)}"


class _Cut(NamedTuple):
    merit: float
    subject: str
    clause: str
    more: bool


class RuleLearner:
    """Rows are those of the table, which must be complete for them."""

    def __init__(self, table: Measurements, vocabulary: Vocabulary) -> None:
        self._table, self._vocabulary = table, vocabulary
        names, labels = vocabulary.names, vocabulary.labels
        # How much glass was in view says nothing of the specimen.
        self._labels = {
            spelled(name, names): value
            for name, value in labels.items()
            if value and value not in table.background
        }
        self._kinds = {
            f"count({quoted(kind)})" if kind in labels else spelled(kind, names): kind
            for kind in vocabulary.kinds
        }

    def learn(self, own: NDArray, rivals: NDArray) -> str:
        """Return a query that holds for the `own` rows and not the `rivals`, or "" if none does."""
        layout, mix = self._in_common(own)
        if not len(rivals):
            return " and ".join([*layout.values(), *mix.values()][:MAX_CLAUSES])
        cuts = self._separate(own, rivals)
        if not cuts:
            return ""
        # The rivals are a few images too, so a layout that all examples keep to is asked for as
        # well. So is their mix, lest a rule of what is absent take in images like no example.
        extra = layout if layout or any(cut.more for cut in cuts) else mix
        said = {cut.subject for cut in cuts if cut.more or extra is mix}
        clauses = [clause for subject, clause in extra.items() if subject not in said]
        return " and ".join(clauses[: MAX_CLAUSES - len(cuts)] + [cut.clause for cut in cuts])

    def _separate(self, own: NDArray, rivals: NDArray) -> list[_Cut]:
        """Choose cuts one by one, each the best at shutting out the rivals still let in."""
        traits, cuts = list(self._traits(own, rivals)), list[_Cut]()
        weights = 1 / len(own), 1 / len(rivals)
        while len(rivals) and len(cuts) < MAX_CLAUSES:
            found = [cut for trait in traits for cut in _cuts(trait, own, rivals, weights)]
            if not found:
                break
            cuts.append(max(found, key=lambda cut: cut.merit))
            holds = parse(cuts[-1].clause, self._vocabulary, Needs()).judge(self._table, {}).holds
            own, rivals = own[holds[own]], rivals[holds[rivals]]
        return cuts

    def _in_common(self, own: NDArray) -> tuple[dict[str, str], dict[str, str]]:
        """Return clauses, by subject, that ask for half of the least that any of the rows has.

        The first are for labels that keep to one side, and the second for all else.
        """
        table, layout, mix = self._table, {}, {}
        for words, kind in self._kinds.items():
            if fewest := table.count(kind)[own].min():
                mix[words] = f"{words} > {fewest // 2}"
        shares = {words: table.share([value])[own] for words, value in self._labels.items()}
        for words, whole in sorted(shares.items(), key=lambda item: -item[1].min()):
            value = self._labels[words]
            sides = {side: table.share([value], side)[own] for side in OPPOSITES}
            side = max(sides, key=lambda each: sides[each].min())
            gathered = whole.min() >= MUCH and (sides[side] >= GATHERED * whole).all()
            if gathered and self._keeps_to(value, side, own):
                layout[words] = f"{words} in {side} > {_half_of(sides[side].min())}"
            elif whole.min() >= PRESENT:
                mix[words] = f"{words} > {_half_of(whole.min())}"
        return layout, mix

    def _traits(self, own: NDArray, rivals: NDArray) -> Iterator[_Trait]:
        table = self._table
        for words, kind in self._kinds.items():
            yield _Trait(words, words, table.count(kind), "count")
        places: dict[str, set[str]] = {}
        for words, value in self._labels.items():
            yield _Trait(words, words, table.share([value]), "share")
            places[words] = set()
            for place, rows in product([*OPPOSITES, "centre"], (own, rivals)):
                if self._keeps_to(value, place, rows):
                    places[words] |= {place, OPPOSITES.get(place, place)}
            for place in sorted(places[words]):
                shares = table.share([value], place)
                yield _Trait(words, f"{words} in {place}", shares, "share", PLACE_PRIOR)
        always = [w for w, v in self._labels.items() if np.median(table.share([v])[own]) >= PRESENT]
        for upper, lower in permutations(always, 2):
            if "top" in places[upper] | places[lower]:
                holds = Precedes(self._labels[upper], self._labels[lower], 0).judge(table, {}).holds
                words = f"{upper} above {lower}"
                yield _Trait(upper, words, holds.astype(float), "fact", ABOVE_PRIOR)

    def _keeps_to(self, value: int, place: str, rows: NDArray) -> bool:
        """Tell whether the rows bear out that a label lies in a place, and not across from it."""
        whole, here = (self._table.share([value], each)[rows] for each in (None, place))
        if place in OPPOSITES:
            across = self._table.share([value], OPPOSITES[place])[rows]
        else:
            across = (9 * whole - here).clip(0) / 8  # The eight ninths around the centre.
        leanings = (here - across) / (here + across).clip(PRESENT)
        return bool((leanings > LEANING).all() and leanings.sum() >= BORNE_OUT)


def _cuts(
    trait: _Trait, own: NDArray, rivals: NDArray, weights: tuple[float, float]
) -> Iterator[_Cut]:
    """Yield a trait's best cut in each direction, of those that lose less than they shut out."""
    levels = np.unique(trait.values[np.concatenate([own, rivals])])
    if len(levels) < 2:
        return
    # On square roots, 2% against none is about as telling as 50% against 35%.
    whole = levels[-1] if trait.form == "count" else 1
    roots = np.sqrt(levels / whole)
    middles = (roots[:-1, None] + roots[1:, None]) / 2
    for more, sign, prior in (True, 1, trait.prior), (False, -1, trait.prior * LESS_PRIOR):
        ours, theirs = (
            sign * (np.sqrt(trait.values[rows] / whole) - middles) for rows in (own, rivals)
        )
        useful = weights[1] * (theirs < 0).sum(axis=1) > weights[0] * (ours < 0).sum(axis=1) + 1e-9
        clear = np.tanh(ours / CLEAR_MARGIN).mean(1) - np.tanh(theirs / CLEAR_MARGIN).mean(1)
        if useful.any():
            at = np.flatnonzero(useful)[clear[useful].argmax()]
            clause = trait.clause(more, levels[at], levels[at + 1])
            yield _Cut(prior * clear[at], trait.subject, clause, more)


def _half_of(share: float) -> str:
    return _round_percentage(0.25 * share, 0.85 * share)


def _round_percentage(low: float, high: float) -> str:
    """Return the shortest percentage well inside two shares, near their middle in square roots."""
    first, middle, last = 100 * np.linspace(math.sqrt(low), math.sqrt(high), 9)[3:6] ** 2
    digits = next(n for n in count(-1) if first <= round(middle, n) <= last)
    return f"{round(middle, digits):.{max(digits, 0)}f}%"
