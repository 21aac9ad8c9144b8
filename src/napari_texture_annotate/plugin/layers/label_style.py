"""How labels are named and coloured on layers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

from napari.utils.colormaps import CyclicLabelColormap

from ...project.annotating import PALETTE
from ...project.project import Project
from ...project.state import Example, Label, State

if TYPE_CHECKING:
    from ..session import Session

NEGATIVE_SHADE = 0.35
"""A negative example has its label's colour, at this brightness."""


def label_of(state: State, value: int) -> Label:
    """Return the label with this value or, if there is none, the one that a stroke would make."""
    labels = state.labels.values()
    if existing := next((label for label in labels if label.value == value), None):
        return existing
    name = next(name for n in count(value) if (name := f"label {n}") not in state.labels)
    return Label(name, value, min(PALETTE, key=[label.colour for label in labels].count))


def ensure_label(project: Project, value: int) -> Label:
    """Return the label with this value, adding it if need be."""
    label = label_of(project.state, value)
    if label.name not in project.labels:
        project.add_label(label.name, value, colour=label.colour)
    return label


def signed_value(marking: Example | Session) -> int:
    """Return what layers hold for an example, or the next one: minus the value for a negative."""
    return -marking.value if marking.negative else marking.value


def cleared(label: Label) -> Label:
    return replace(label, colour="transparent")


def example_colour(label: Label, negative: bool) -> str:
    shade = NEGATIVE_SHADE if negative else 1
    return "#" + bytes(round(part * shade) for part in bytes.fromhex(label.colour[1:])).hex()


def colormap(colours: Mapping[int, str]) -> CyclicLabelColormap:
    """Give these values their colours, in the shortest cycle that tells them apart.

    napari's direct colormap would be the plain choice, but its first use compiles for seconds on
    the Qt thread.
    """
    length = next(n for n in count(2) if len({value % n for value in colours}) == len(colours))
    cycle = ["transparent"] * length
    for value, colour in colours.items():
        cycle[(value - 1) % length] = colour
    return CyclicLabelColormap(colors=["transparent", *cycle])


def layer_style(labels: Iterable[Label], zero: str = "unlabelled") -> dict[str, object]:
    """Return the colours and the names of a Labels layer that holds these labels."""
    by_value = {label.value: label for label in labels}
    names = [zero, *(label.name for label in by_value.values())]
    return {
        "colormap": colormap({value: label.colour for value, label in by_value.items()}),
        "features": {"index": [0, *by_value], "name": names},
    }
