"""What version 1 had learned, in today's terms.

Its vote is today's. Beside that it had a table of scores by each pixel's colour, which becomes a
pixel model that looks at colour alone.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from ....classify.classifier import Classifier
from ....classify.contest import Contest
from ....classify.corrections import Corrections
from ....classify.covers import Hypothesis
from ....classify.edges import Guide
from ....classify.memory import Memory
from ....classify.paper import Clustering, CoverModel
from ....classify.pixel_model import PixelModel
from ....classify.sample import Sample
from ....classify.society import Member, Society
from ....classify.trees import Tree
from ....classify.uncertainty import Uncertainty
from ....classify.vote import Vote, Voters
from ....features.metrics import Projection
from ....features.normalisation import Normalisation
from ....features.pixel_features import components, feature_levels
from ....features.resolution import Resolution
from ....features.store import Recipe
from ..records import LARGEST, require, require_range

COLOUR = "pixel"
CODE_LEVELS, CODE_RANGE = (32, 16, 8), 3.0
"""A colour's three principal components were cut into so many levels, over so many spreads."""
NOVELTY_SLOPE, NOVELTY_MOST = 40, 1.5
RAMPS, CANDIDATE_RAMPS = 24, 400


def memory(old: dict) -> Memory:
    """It has no example pixels, and its own points must stand for the images that they lay on."""
    _require_fields(old, "features revisions marks negative low span pixel_size downsample")
    cells = {name: each.astype("f4") for name, each in old["features"].items() if name != COLOUR}
    marks = np.unique(old["marks"], return_inverse=True)[1]
    order = np.lexsort((marks, old["negative"]))
    beside = np.empty_like(order)
    beside[order] = np.roll(order, 1)
    return Memory(
        revisions=old["revisions"],
        normalisation=Normalisation(old["low"], old["span"], bands=None),
        resolution=Resolution(old["pixel_size"], old["downsample"]),
        cells=cells,
        marks=marks,
        negative_cells=old["negative"],
        pixels=np.zeros((0, 0), np.float32),
        areas=np.zeros(0, np.float32),
        negative_pixels=np.zeros(0, bool),
        surroundings=Sample(
            cells,
            {name: each[beside] for name, each in cells.items()},
            np.zeros((len(marks), 0), np.float32),
        ),
    )


def classifier(old: dict) -> Classifier:
    _require_fields(old, "society spread values hypotheses vote shades")
    _require_fields(
        old["vote"], "points identities coefficients contests vouches thresholds curves"
    )
    vote, count = old["vote"], len(old["vote"]["curves"])
    require_range(vote["contests"], 0, count - 1, "classifier", "vote", "contests")
    require_range(vote["vouches"], -1, count - 1, "classifier", "vote", "vouches")
    require_range(vote["coefficients"], -LARGEST, LARGEST, "classifier", "vote", "coefficients")
    society, numbers = _society(old["society"]), np.unique(vote["contests"]).tolist()
    covers = None
    if old["spread"] == "covers":
        trees = {name: Tree(**tree) for name, tree in old["society"]["trees"].items()}
        covers = CoverModel(Clustering(trees), tuple(Hypothesis(**h) for h in old["hypotheses"]))
    fills = old["spread"] == "everything" and numbers[0] == 0
    return Classifier(society, tuple(_contest(old, society, n) for n in numbers), fills, covers)


def _require_fields(old: dict, names: str) -> None:
    for name in sorted(old.keys() ^ set(names.split())):
        require(False, "is unknown" if name in old else "is missing", name)


def _society(old: dict) -> Society:
    _require_fields(old, "recipe guide members pixel_weight trees affinity kinship tiles crowd")
    scaling, total = old["recipe"]["scaling"], sum(member["weight"] for member in old["members"])
    recipe = Recipe(
        old["recipe"]["revisions"],
        old["recipe"]["patch_size"],
        Normalisation(**scaling, bands=None),
    )
    members = tuple(
        Member(each["name"], each["step"], each["weight"] / total, Projection(**each["projection"]))
        for each in sorted(old["members"], key=lambda member: member["step"])
    )
    affinity = np.hstack(list(old["affinity"].values())).astype(np.float32)
    reference = _points(old["crowd"], members)
    # The neighbours were not kept. They only serve to smooth the votes of parts of the society.
    beside = (np.roll(reference, 1, axis=0) + reference) * np.float32(0.5)
    mixing, axes = components(recipe.channels), old["guide"]["axes"]
    spare = [n if n < len(axes) else 0 for n in range(3)]
    arrays = (mixing @ old["guide"]["centre"], axes[spare] @ np.linalg.pinv(mixing))
    guide = (
        Guide(*(a.astype(np.float32) for a in arrays)) if axes.any() else Guide.fit(reference[:0])
    )
    return Society(recipe, members, guide, affinity, reference, beside, reference[:, :0])


def _points(by_model: dict, members: tuple[Member, ...]) -> NDArray[np.float32]:
    return np.hstack([by_model[member.name] for member in members]).astype(np.float32)


def _contest(old: dict, society: Society, number: int) -> Contest:
    vote, total = old["vote"], 1 - old["society"]["pixel_weight"]
    labels = np.flatnonzero(vote["contests"] == number)
    points, coefficients = _points(vote["points"], society.members), vote["coefficients"][:, labels]
    positive, used = vote["vouches"] == number, coefficients.any(axis=1)
    landmark = (vote["identities"] < len(society.reference)) & ~positive
    rows, added = np.flatnonzero((positive | used) & ~landmark), np.flatnonzero(used & landmark)
    scores = society.likeness(points[rows], points) @ coefficients
    own = np.where(positive[rows], scores.argmax(axis=1), coefficients[rows].argmin(axis=1))
    voters = Voters(points[rows], own, ~positive[rows], np.arange(len(rows)))
    sure, around, never = (vote["thresholds"][number] / total).tolist()
    slope = float(vote["curves"][number, 0])
    return Contest(
        tuple(old["values"][label] for label in labels),
        Vote(voters, points[added], coefficients[[*rows, *added]] * np.float32(total)),
        vote_weight=1.0,
        pixel_model=_colour_model(old, labels),
        corrections=Corrections.none(points.shape[1], len(labels)),
        uncertainty=Uncertainty(
            limit=1 - sure,
            trust=slope,
            firmness=NOVELTY_SLOPE * total,
            most_against=NOVELTY_MOST,
            expanse=sure - around,
            odd_spot=sure - never,
            doubtful=1 - never,
        ),
    )


def _colour_model(old: dict, labels: NDArray) -> PixelModel:
    """Fit the scores by colour with some ramps on a pixel's own colour and on that around it."""
    society, vote, random = old["society"], old["vote"], np.random.default_rng(0)
    axes, centre = society["guide"]["axes"], society["guide"]["centre"]
    if not society["pixel_weight"] or not axes.any():
        return PixelModel.empty(len(labels))
    marked, count = vote["points"][COLOUR], len(axes)
    seen = np.vstack([society["crowd"][COLOUR], np.resize(marked, (1024, 3))])[:, :count]
    # Between labels lie mixtures of their colours, and that is where borders are drawn.
    other, shares = random.permutation(seen), random.random((3, len(seen), 1))
    own = np.vstack([seen, seen + shares[0] * (other - seen)])
    around = np.vstack([seen + shares[1] ** 2 * (other - seen), seen + shares[2] * (other - seen)])

    # With fewer than three channels, wider views of the first component filled the places.
    wider = np.hstack([(own[:, :1] + around[:, :1]) / 2, around[:, :1]])[:, : 3 - count]
    views = np.hstack([own, wider]).clip(-CODE_RANGE, CODE_RANGE)
    kernel = (1 + 0.47 / 8 * cdist(views, marked) / 3**0.5) ** -8 * society["pixel_weight"]
    # The table of shades only moved scores within a cell: its mean there was taken off.
    shades = old["shades"][_codes(views)] - old["shades"][_codes(np.hstack([around, wider]))]
    targets = (kernel @ vote["coefficients"] + shades)[:, labels]

    # Ramps, which are pairs of hinges, stay bounded on colours far outside the table.
    inputs, slopes = np.hstack([own, around]), random.normal(size=(2 * count, CANDIDATE_RAMPS))
    slopes[:count, 1::4] = slopes[count:, ::2] = 0
    slopes *= random.uniform(0.3, 2.5, CANDIDATE_RAMPS) / np.linalg.norm(slopes, axis=0)
    middles = inputs[random.integers(len(inputs), size=CANDIDATE_RAMPS)]
    offsets = 0.5 - (slopes.T * middles).sum(axis=1)
    ramps = (inputs @ slopes + offsets).clip(0, 1)
    chosen = _most_useful(ramps, targets)
    design = np.insert(ramps[:, chosen], RAMPS, 1, axis=1)
    heights = np.linalg.solve(design.T @ design + np.eye(RAMPS + 1), design.T @ targets)

    from_components = axes @ np.linalg.pinv(components(len(centre)))
    weights = block_diag(from_components, from_components).T @ slopes[:, chosen]
    hidden = np.pad(weights, [(len(feature_levels(len(centre))) - len(weights), 0), (0, 0)])
    offsets = offsets[chosen] - np.tile(axes @ centre, 2) @ slopes[:, chosen]
    output = np.vstack([heights[:-1], -heights[:-1]])
    arrays = (np.tile(hidden, 2), np.hstack([offsets, offsets - 1]), output, heights[-1])
    return PixelModel(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def _codes(views: NDArray) -> NDArray[np.intp]:
    digits = ((views / CODE_RANGE + 1) / 2 * CODE_LEVELS).astype(int)
    return np.ravel_multi_index(tuple(digits.T), CODE_LEVELS, mode="clip")


def _most_useful(columns: NDArray, targets: NDArray) -> list[int]:
    """Choose `RAMPS` columns by forward selection for least squares."""
    columns, chosen = (columns - columns.mean(axis=0)).astype(np.float32), []
    gram, fits = (columns.T @ columns).astype(float), targets.T @ columns
    for _ in range(RAMPS):
        squares = gram.diagonal().clip(0) + 0.1
        chosen.append(best := int((np.square(fits).sum(axis=0) / squares).argmax()))
        overlap = gram[best] / squares[best]
        gram, fits = gram - np.outer(gram[best], overlap), fits - np.outer(fits[:, best], overlap)
    return chosen
