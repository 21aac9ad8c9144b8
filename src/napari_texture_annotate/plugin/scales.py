"""The working scale, as it bears on slides in the window."""

from __future__ import annotations

import math
from dataclasses import replace

from ..features.resolution import OVERVIEW_PIXELS, Resolution, working_scale
from ..images import Image
from ..project.state import State
from .session import Session

VAST_PIXELS = 4 * OVERVIEW_PIXELS


def is_vast(state: State, image: Image) -> bool:
    """Tell whether a plane, or its region, is too large to be labelled whole without being asked.

    That is so for a slide with fine marks, of which only the part in view is labelled.
    """
    region = state.regions.get(image.name)
    sides = [axis.stop - axis.start for axis in region.bounds] if region else image.sizes[0]
    return math.prod(sides) * math.prod(working_scale(state).zoom(image)) > VAST_PIXELS


def step_for(density: float) -> int:
    """Return the step at which an element is one or two pixels on screen."""
    return 2 ** max(math.ceil(math.log2(density)), 0)


def mark_step(session: Session) -> int:
    """Return how coarse a patch or a shape is if it is marked at this zoom: 1 except on slides."""
    image, flat = session.image, session.flat
    if image is None or flat is None:
        return 1
    coarsest = Resolution.overview(replace(session.state.settings, downsample=None), [image])
    return min(step_for(flat.in_view(session.viewer)[1]), int(coarsest.downsample))


def as_zoomed(session: Session) -> State:
    """Return the state, pinned to the scale that suits the zoom unless it has a fixed one."""
    state = session.state
    if state.settings.downsample or state.memories or session.image is None:
        return state
    if (step := mark_step(session)) == working_scale(state).downsample:
        return state
    return replace(state, settings=replace(state.settings, downsample=step))
