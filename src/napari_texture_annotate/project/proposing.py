"""Proposing outlines on a project's images."""

from __future__ import annotations

from os import PathLike, fspath
from statistics import median
from typing import Literal, get_args

from numpy.typing import ArrayLike

from ..errors import InputError, unknown
from ..objects.lessons import PlaneTag
from ..objects.proposing.prompt import Prompt, Proposal, as_points
from ..parallel import Progress, silent
from .collection import check_plane
from .state import State

Outliner = Literal["edges", "sam"]


def prompt_for(
    state: State,
    image: str,
    inside: ArrayLike | None = None,
    *,
    outside: ArrayLike | None = None,
    loop: ArrayLike | None = None,
    kind: str | None = None,
    plane: int | None = None,
    step: int = 1,
) -> Prompt:
    source = state.image(image)
    points = as_points(inside, "inside"), as_points(outside, "outside"), as_points(loop, "loop")
    plane = check_plane(source, plane)
    if kind is None:
        return Prompt(source, plane, *points, step=step)
    area = _usual_area(state, kind)
    here = [s.pixels for s in state.objects.on(PlaneTag(image, plane, kind)) if not s.rejected]
    return Prompt(source, plane, *points, area, step, here)


def propose(
    prompt: Prompt,
    outliner: Outliner = "edges",
    weights: str | PathLike | None = None,
    progress: Progress = silent,
) -> Proposal:
    if outliner not in get_args(Outliner):
        raise unknown("outliner", outliner, get_args(Outliner))
    from ..objects.proposing import clicks, edges, sam  # A dock should not wait for SciPy.

    if outliner == "sam":
        pixels = sam.outline(prompt, None if weights is None else fspath(weights), progress)
    else:
        pixels = edges.outline(prompt)
    if (pixels := clicks.beside_neighbours(prompt, pixels)) is None:
        raise InputError("No outline was found there. Draw a loop around the object, or paint it.")
    return Proposal(pixels, prompt.image, prompt.plane)


def encode(prompt: Prompt, weights: str | None = None, progress: Progress = silent) -> None:
    """Do ahead of time the slow part of SAM's answer to prompts near this one."""
    from ..objects.proposing import sam

    sam.encode(prompt, weights, progress)


def _usual_area(state: State, kind: str) -> float | None:
    lessons = state.objects
    lessons.object_class(kind)
    family = {root := lessons.root(kind), *lessons.among(root)}
    areas = [s.pixels.area for s in lessons.specimens if s.kind in family and not s.rejected]
    return median(areas) if areas else None
