"""The default search: learning it, and proposing candidates with it."""

from __future__ import annotations

from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from ..errors import InputError
from ..parallel import Progress, parallel_map
from .apprentice import Build, JointSearch
from .bodies import STRONG, Bodies, size_limits
from .classifiers import Committee, Custom, KernelRidge, Standardiser, some
from .edges import Sketch, learn_edges, sketches
from .hierarchy import ObjectClass
from .material import UNKNOWN, Sheet
from .regions import Groups, groups_of
from .segmented import SegmentedTile

_FOLDS = 3
_ROWS = 3000
"""The most regions of one perceptual area to learn from; twice as many of the background."""


def propose(
    definition: ObjectClass, search: JointSearch, segmented: SegmentedTile, valid: NDArray
) -> list[tuple[Sketch, float]]:
    """Return the candidates that look like an object as a whole, each with its score."""
    chances = _chances(definition, search.regions, segmented, valid)
    for _, part in sorted(zip(search.errors, definition.parts, strict=True), key=lambda e: e[0]):
        columns = definition.numbers(part.areas)
        if part.required and not (chances[:, columns].sum(axis=1) > 1 - STRONG).any():
            return []
    bodies, build = Bodies(segmented, chances), search.build
    groups = bodies.find(build)
    scores = _prior(bodies, groups, build) + search.verdict(_profile(bodies, groups))
    kept = np.flatnonzero(scores >= 0.5)
    drafts = sketches(segmented, groups[kept], chances, valid, build)
    drawn = parallel_map(partial(reduce, Sketch.redrawn, search.edges), drafts)
    return [
        (sketch, float(min(score, 1)))
        for sketch, score in zip(drawn, scores[kept], strict=True)
        if sketch.body.sum() > size_limits(build)[0]
    ]


def learn(
    definition: ObjectClass, sheets: list[Sheet], targets: list[NDArray], progress: Progress
) -> JointSearch:
    if not any((each == 0).any() for each in targets):
        raise InputError(
            f"Nothing around the examples of {definition.name!r} looks unlike them: teach one "
            "that has background beside it, or mark an image complete."
        )
    classifier, chances = _learn_regions(definition, sheets, targets, progress)
    bodies = [Bodies(sheet.segmented, each) for sheet, each in zip(sheets, chances, strict=True)]
    build = _learn_build(sheets, bodies)
    found = parallel_map(lambda each: each.find(build), bodies, progress, "Trying the examples")
    profiles, errors, pairs = [], [], []
    for sheet, each, groups in zip(sheets, bodies, found, strict=True):
        groups, specimen, known = _matched(sheet, groups)
        right = np.r_[sheet.right, False][specimen]
        profiles.append(_profile(each, groups)[known])
        errors.append((right - _prior(each, groups, build))[known])
        if right.any():
            drafts = sketches(sheet.segmented, groups, each.chances, sheet.valid, build)
            pairs += [
                (draft, (sheet.areas * (sheet.owners == number + 1))[draft.box])
                for draft, number, wanted in zip(drafts, specimen, right, strict=True)
                if wanted
            ]
    progress("Learning outlines", 0, 1)
    return JointSearch(
        classifier,
        _part_errors(definition, np.vstack(chances), np.hstack(targets)),
        build,
        _learn_verdict(np.vstack(profiles), np.hstack(errors), bodies),
        learn_edges(pairs) if pairs else (),
    )


def _features(definition: ObjectClass, segmented: SegmentedTile) -> NDArray:
    if definition.place:
        return np.c_[segmented.appearance, segmented.place(segmented.regions.centre)]
    return segmented.appearance


def _chances(
    definition: ObjectClass,
    classifier: Committee | Custom,
    segmented: SegmentedTile,
    valid: NDArray,
) -> NDArray:
    chances = classifier.chances(_features(definition, segmented))
    if not valid.all():
        chances[~segmented.regions.mostly(valid)] = np.eye(chances.shape[1])[0]
    return chances


def _learn_regions(
    definition: ObjectClass, sheets: list[Sheet], targets: list[NDArray], progress: Progress
) -> tuple[Committee | Custom, list[NDArray]]:
    """Return the region classifier, and its chances on each sheet as if that were not taught."""
    features = np.vstack([_features(definition, sheet.segmented) for sheet in sheets])
    wanted, classes = np.hstack(targets), len(definition.areas) + 1
    near = np.hstack([sheet.surroundings for sheet in sheets])
    # Folds take turns at the sheets with objects, so that each fold has some.
    turns = np.argsort(np.argsort([not s.right.any() for s in sheets], kind="stable")) % _FOLDS
    folds = np.repeat(turns, [len(each) for each in targets])

    def fit(left_out: int) -> Committee | Custom:
        kept = folds != left_out
        rows = [some(np.flatnonzero(kept & (wanted == n)), _ROWS) for n in range(1, classes)]
        # However much background there is, it must not drown a few objects.
        room = min(2 * sum(map(len, rows)), _ROWS)
        rows += [some(np.flatnonzero(kept & (wanted == 0) & (near == n)), room) for n in (0, 1)]
        chosen = np.hstack(rows)
        if name := definition.classifiers.get("region"):
            return Custom(name, features[chosen], wanted[chosen], classes)
        return Committee.fit(features[chosen], wanted[chosen], classes)

    # A fold can be left out only if the others still show every class, in enough sheets.
    spare = [n for n in range(_FOLDS) if set(wanted[folds != n]) >= set(wanted) - {UNKNOWN}]
    spare = spare if sum(sheet.right.any() for sheet in sheets) >= 2 * _FOLDS else []
    whole, *held_out = parallel_map(fit, [-1, *spare], progress, "Learning regions")
    by_fold = dict(zip(spare, held_out, strict=True))
    return whole, [
        _chances(definition, by_fold.get(turn, whole), sheet.segmented, sheet.valid)
        for sheet, turn in zip(sheets, turns, strict=True)
    ]


def _part_errors(definition: ObjectClass, chances: NDArray, targets: NDArray) -> tuple[float, ...]:
    errors = []
    for part in definition.parts:
        columns = definition.numbers(part.areas)
        truth, said = np.isin(targets, columns), np.isin(chances.argmax(axis=1), columns)
        wrong = (truth != said) & (targets != UNKNOWN)
        errors.append(float(wrong.sum() / max(truth.sum(), 1)))
    return tuple(errors)


def _learn_build(sheets: list[Sheet], bodies: list[Bodies]) -> Build:
    forms, edges, holes, gaps = [], [], [], []
    for sheet, each in zip(sheets, bodies, strict=True):
        numbers = np.flatnonzero(sheet.right)
        forms.append(each.forms(sheet.groups[numbers]))
        edges += list(each.outline_strength(sheet.groups[numbers]))
        boxes = ndimage.find_objects(sheet.owners, len(sheet.specimens))
        for number in numbers:
            mask = sheet.owners[boxes[number]] == number + 1
            holes.append(1 - mask.sum() / ndimage.binary_fill_holes(mask).sum())
            gaps.append(_gap(mask))
    solid = bool(np.median(holes) < 0.1)
    return Build(
        some(np.vstack(forms), 200), float(np.median(edges)), solid, float(np.median(gaps))
    )


def _gap(mask: NDArray) -> float:
    """Return how far the furthest sizeable piece of a mask lies from the rest."""
    pieces = ndimage.label(mask, np.ones((3, 3)))[0]
    sizeable = np.flatnonzero(np.bincount(pieces[mask]) > mask.sum() / 20)
    if len(sizeable) < 2:
        return 0.0
    away = ndimage.distance_transform_edt
    return max(float(away(pieces != n)[mask & (pieces != n)].min()) for n in sizeable)


def _matched(sheet: Sheet, found: Groups) -> tuple[Groups, NDArray, NDArray[np.bool_]]:
    """Pair groups with specimens. A specimen that no group matches stands for itself.

    Returns disjoint groups, each one's specimen or -1, and whether its truth is known.
    """
    sizes, own = found @ sheet.segmented.regions.area, sheet.overlaps.sum(axis=1)
    shared = (found @ sheet.overlaps.T).toarray()
    matches = shared > 0.5 * (sizes[:, None] + own - shared)
    specimen = np.where(matches.any(axis=1), matches @ np.arange(len(own)), -1)
    missed, stand_ins = _disjoint_groups(sheet, np.flatnonzero(~matches.any(axis=0)))
    taken = stand_ins.sum(axis=0) > 0
    rest = found.multiply(~taken).tocsr()
    rest.eliminate_zeros()
    left = np.flatnonzero(np.diff(rest.indptr))
    # A piece of a taught object is not right, but it looks too much like one to be called wrong.
    ground = sheet.shares[:, 0] * sheet.segmented.regions.area
    stray = (found @ ground > 0.9 * sizes) & sheet.complete
    known = np.r_[(stray | (specimen >= 0))[left], np.ones(len(missed), bool)]
    groups = sparse.vstack([rest[left], stand_ins], format="csr")
    return groups, np.r_[specimen[left], missed], known


def _disjoint_groups(sheet: Sheet, specimens: NDArray) -> tuple[NDArray, Groups]:
    """Give each region to one of some specimens. Returns those that get any, and their groups.

    Specimens that are smaller than a region can all claim the same one. A taught one then wins.
    """
    owners = np.zeros(sheet.segmented.regions.count, int)
    for specimen in specimens[np.argsort(sheet.right[specimens], kind="stable")]:
        owners[sheet.groups[[specimen]].indices] = specimen + 1
    kept = np.unique(owners[owners > 0]) - 1
    return kept, groups_of(owners)[kept]


def _prior(bodies: Bodies, groups: Groups, build: Build) -> NDArray:
    """Score groups by their regions' membership, less as their size leaves the examples' range."""
    least, usual, most = np.log(size_limits(build))
    area = np.log(groups @ bodies.regions.area)
    beyond = np.maximum((area - usual) / (least - usual), (area - usual) / (most - usual))
    return bodies.evidence(groups) * np.maximum(1 - beyond**4 / 2, 0)


def _profile(bodies: Bodies, groups: Groups) -> NDArray:
    """Describe groups for the verdict: their mean appearance, then their evidence and form."""
    weighted = groups.multiply(bodies.regions.area).tocsr()
    looks = weighted @ bodies.segmented.appearance / weighted.sum(axis=1)[:, None]
    return np.c_[looks, bodies.evidence(groups) / 0.3, bodies.forms(groups)]


def _learn_verdict(profiles: NDArray, errors: NDArray, bodies: list[Bodies]) -> KernelRidge:
    # A few objects say little of how much each feature varies, but all regions together do.
    looks = Standardiser.fit(np.vstack([some(each.segmented.appearance, 200) for each in bodies]))
    count = profiles.shape[1] - len(looks.mean)
    form = np.full(count, np.sqrt(count / profiles.shape[1]) / 2)
    standardiser = Standardiser(profiles.mean(axis=0), np.r_[looks.spread / 2, form])
    return KernelRidge.fit(profiles, errors, 0.05, standardiser)
