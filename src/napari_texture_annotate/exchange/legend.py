"""The table of values, names and colours that travels inside every label file."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..project.state import Label, State

LEGEND_KEY = "napari-texture-annotate/labels"
NAME_KEY = "Label name"
"""In a QuPath annotation's metadata, if its class had to be spelled otherwise."""


def result_legend(state: State, name: str) -> tuple[Label, ...]:
    """Return what the values of an image's labels mean. A background label has the value 0.

    It is left out where 0 stands for much else: another background, or what is outside a region.
    """
    plain = len(state.background) == 1 and name not in state.regions
    return tuple(
        replace(label, value=0) if label.background else label
        for label in state.labels.values()
        if plain or not label.background
    )


def legend_to_json(labels: Iterable[Label]) -> str:
    """Return ASCII text, which every container can hold whatever the names are."""
    return json.dumps(
        [
            {"value": n.value, "name": n.name, "colour": n.colour}
            | ({"background": True} if n.background else {})
            for n in labels
        ]
    )


def legend_from_json(text: str) -> list[Label]:
    return [
        Label(each["name"], each["value"], each["colour"], background="background" in each)
        for each in json.loads(text)
    ]


def qupath_class(name: str) -> str:
    """Return the nearest name that QuPath takes: it splits at colons, and no part may be blank."""
    parts = [" ".join(part.split()) for part in name.split(":")]
    return ": ".join(parts) if all(parts) else "_".join(parts) or "_"


def rgb(label: Label) -> list[int]:
    return list(bytes.fromhex(label.colour[1:]))


def palette(labels: Iterable[Label], size: int = 256) -> NDArray[np.uint8]:
    """Return the colour of each value below `size`, as (size, 3). 0 and unused ones are black."""
    colours = np.zeros((size, 3), np.uint8)
    for label in labels:
        colours[label.value] = rgb(label)
    colours[0] = 0
    return colours


def brightening_gamma(largest: int) -> float:
    """Return the gamma at which 16-bit grey up to `largest` gives 60% of full light, or more.

    Such small values would look black, and neither libtiff nor Pillow opens a 16-bit palette.
    """
    return max(math.log(largest / 2**16) / math.log(0.6), 1)
