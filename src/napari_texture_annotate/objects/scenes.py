"""The scene level: arrangements of objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from ..errors import InputError
from .apprentice import SceneDetector
from .detection import Detection
from .hierarchy import SceneClass
from .structure import Structure

_COMBINATIONS = 256
"""How many combinations of the best objects in a plane are tried."""

Cast = Sequence[Sequence[Detection]]
"""The objects in one plane, for each object class of a scene, best first."""


@dataclass(frozen=True)
class Scene:
    kind: str
    objects: tuple[Detection, ...]
    score: float
    """That of its weakest object."""
    rule: tuple[str, ...]


def learn_scene(definition: SceneClass, examples: Sequence[Cast]) -> SceneDetector:
    """Learn from the best object of each class in each example."""
    graphs = [[found[0].pixels for found in cast] for cast in examples if all(cast)]
    if not graphs:
        raise InputError(
            f"Give the scene {definition.name!r} an example in which each of its objects is "
            f"taught or found: {', '.join(definition.objects)}."
        )
    names, oriented = definition.objects, definition.oriented
    return SceneDetector(definition, Structure.fit(names, graphs, oriented, definition.classifier))


def find_scene(detector: SceneDetector, cast: Cast) -> Scene | None:
    """Return the best combination of objects that is arranged as the scene's examples are."""
    each = round(_COMBINATIONS ** (1 / len(cast)))
    combinations = product(*(found[:each] for found in cast))
    for objects in sorted(combinations, key=lambda found: -min(one.score for one in found)):
        if (rule := detector.structure.rule([one.pixels for one in objects])) is not None:
            return Scene(detector.definition.name, objects, min(o.score for o in objects), rule)
    return None
