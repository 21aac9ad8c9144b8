"""What an object class has learned, in words: its relations, and the features that judge it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from ..images import Image
from ..objects.apprentice import CoreDetector, Detector, Fuzzy, PaperSearch
from ..objects.neighbours import FuzzyNeighbours
from ..objects.structure import RELATIONS, DecisionTree, Structure

_COLOUR_CONE = ("hue (red to cyan)", "hue (green to blue)", "brightness")
_AFTER_COLOUR = (
    *("place (y)", "place (x)", "orientation (upright)", "orientation (diagonal)", "area"),
    *("aspect ratio", "form factor", "roundness", "compactness", "extent"),
    *("coarseness", "contrast"),
)
"""The columns of `PaperFeatures`."""


def relations(structure: Structure) -> list[str]:
    """Return each arrangement that a decision tree accepts, as its tests joined by "and"."""
    tree = structure.classifier
    if tree is None:
        return ["Any arrangement"] if len(structure.names) > 1 else []
    if not isinstance(tree, DecisionTree):
        return [f"As {tree.name} decides"]
    pairs = list(combinations(structure.names, 2))

    def accepted(node: int, tests: tuple[str, ...]) -> Iterator[str]:
        if tree.low[node] < 0:
            yield from [", and ".join(dict.fromkeys(tests))] if tree.accepts[node] else []
            return
        pair, relation = divmod(int(tree.attribute[node]), len(RELATIONS))
        for child, words in zip((tree.high, tree.low), RELATIONS[relation], strict=True):
            yield from accepted(child[node], (*tests, words.format(*pairs[pair])))

    return list(accepted(0, ()))


def chosen_features(classifier: Fuzzy, image: Image) -> str:
    """Name the features that a classifier selected. `image` gives the channels' names."""
    if not isinstance(classifier, FuzzyNeighbours):
        return f"as {classifier.name} decides"
    names = [*(_COLOUR_CONE if image.rgb else image.channel_names), *_AFTER_COLOUR]
    return ", ".join(names[column] for column in np.flatnonzero(classifier.weights))


def learned_sections(detector: Detector | CoreDetector, image: Image) -> dict[str, list[str]]:
    """Return lines of text under headings, for each level that has learned anything."""
    if isinstance(detector, CoreDetector):
        return {"Source": ["Cores that grow to their rims, as your outlines taught them"]}

    def features(classifiers: Mapping[str, Fuzzy]) -> list[str]:
        return [f"{name}: {chosen_features(each, image)}" for name, each in classifiers.items()]

    sections = {"Relations of the parts": relations(detector.whole)}
    for part, structure in detector.parts.items():
        sections[f"Relations of the areas of {part}"] = relations(structure)
    if isinstance(search := detector.search, PaperSearch):
        sections["Features chosen for regions"] = features({**search.parts, **search.areas})
    sections["Features chosen for whole areas"] = features(detector.areas)
    return {heading: lines for heading, lines in sections.items() if lines}
