"""Giving each object one class, where several classes could claim it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from numpy.typing import NDArray

from .detection import Match
from .lessons import Lessons, Specimen
from .referee import Areas, Referee
from .sifting import Nearby, disjoint

SAME_OBJECT = 0.5
"""Matches of two classes are one object if their intersection over union is above this."""
ALIKE = 1 / 3
"""Classes that find this share of the same objects are of one sort, whose objects never overlap."""
NESTED = 0.3
"""Examples of two classes that overlap by more than this show that the one lies in the other."""


def contestants(lessons: Lessons) -> dict[str, list[Specimen]]:
    """Return the classes that compete, with the examples that show what each is like.

    A class that was taught as lying round an object of another does not compete.
    """
    taught = [each for each in lessons.specimens if not each.rejected]
    sorted_out = {each for each in taught if each.chosen or lessons.root(each.kind) != each.kind}
    shown = Counter(map(lessons.root, {each.kind for each in sorted_out}))
    examples: dict[str, list[Specimen]] = {kind: [] for kind in lessons.classes}
    # Sorted, so that what is learned does not depend on the order of teaching.
    for each in sorted(taught, key=lambda s: (s.tag, s.pixels.origin)):
        if shown[root := lessons.root(each.kind)] < 2:
            examples[root].append(each)
        elif each in sorted_out:
            examples[each.kind].append(each)
    examples = {kind: own for kind, own in examples.items() if own and not lessons.lacking(kind)}
    outer = _outer(lessons, taught) if len(set(map(lessons.root, examples))) > 1 else set()
    return {kind: own for kind, own in examples.items() if kind not in outer}


def _outer(lessons: Lessons, taught: Sequence[Specimen]) -> set[str]:
    outer, together = set(), defaultdict(list)
    for each in taught:
        together[each.image, each.stack or each.plane].append(each)
    for here in together.values():
        nearby = Nearby(each.extent for each in here)
        for one in here:
            for number, shared in nearby.sharing(one.extent).items():
                other = here[number]
                apart = lessons.root(one.kind) != lessons.root(other.kind)
                if apart and other.extent.area < one.extent.area < shared / NESTED:
                    outer.add(one.kind)
    return outer


def settle(
    matches: Sequence[Match],
    roots: Mapping[str, str],
    referee: Referee,
    traits: Callable[[Areas], NDArray],
) -> list[Match]:
    """Keep one match of each object, under the class that the referee gives it; best first.

    `roots` names, for each class, the one that finds its objects. A taught object keeps its
    class, but a `sortable` one may get one among it.
    """
    order = sorted(matches, key=_rank)
    nearby, done, settled = Nearby(each.pixels for each in order), set(), []
    contested: Counter[tuple[str, str]] = Counter()
    for number, match in enumerate(order):
        if number in done:
            continue
        rivals = {roots[match.claimant]: match}
        for index, shared in nearby.sharing(match.pixels).items():
            other = order[index]
            same = shared > SAME_OBJECT * (match.pixels.area + other.pixels.area - shared)
            if same and index > number and index not in done and not other.taught:
                rivals[roots[other.claimant]] = other
                done.add(index)
        contested.update(combinations(sorted(rivals), 2))
        open_to = [roots[match.claimant]] if match.taught else rivals
        kinds = [kind for kind in referee.examples if roots[kind] in open_to]
        if len(kinds) > 1 and (match.sortable or not match.taught):
            kind, reason = referee.decide(traits(match.areas), kinds)
            winner = match if match.taught else rivals[roots[kind]]
            match = replace(winner, claimant=kind, reason=reason)
        settled.append(match)
    counts = Counter(roots[each.claimant] for each in matches)
    for pair, count in contested.items():
        if count >= ALIKE * max(counts[root] for root in pair):
            settled = _apart(settled, {kind for kind, root in roots.items() if root in pair})
    return sorted(settled, key=_rank)


def _apart(matches: list[Match], kinds: set[str]) -> list[Match]:
    """Drop the pieces that one of some classes has cut from another's larger objects."""
    own = (each for each in matches if each.claimant in kinds)
    kept = disjoint(sorted(own, key=lambda each: (not each.taught, -each.pixels.area)))
    return [*kept, *(each for each in matches if each.claimant not in kinds)]


def _rank(match: Match) -> tuple[bool, float]:
    return not match.taught, -match.score
