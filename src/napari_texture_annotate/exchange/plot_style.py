"""How plots look: their words, axes, colours and legends."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's, which colour-blind readers tell apart."""
_DASHES = ("solid", "dashed", "dotted", "dashdot")
POINTS = 8
_LETTER, _LINE, MARGINS = 1.65, 3.6, 18
"""In millimetres: a letter's usual width, a line's height, and the width beside the axes."""
_LONGEST_NAME = 48


def text_style(size: int = POINTS) -> dict[str, Any]:
    """Return the style of words, in which neither dollar signs nor backslashes mean anything."""
    from .drawing import font_families

    plain = {"parse_math": False, "usetex": False, "color": "black"}
    return plain | {"fontsize": size, "fontfamily": font_families()}


def plain_axes(figure: Figure) -> Axes:
    """Return axes that look the same under any style that another plugin has set."""
    from matplotlib.ticker import FuncFormatter

    axes, words = figure.add_subplot(facecolor="white"), text_style()
    axes.grid(False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set(color="black", linewidth=0.6)
    axes.tick_params(colors="black", width=0.6, length=3, labelsize=POINTS)
    axes.tick_params(labelfontfamily=words["fontfamily"])
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value, 12) + 0:,.10g}"))
        axis.get_major_ticks(1)[0].label1.set_usetex(False)  # The others copy the first.
    axes.locator_params(nbins=5)
    return axes


def name_groups(axes: Axes, sizes: Mapping[str, int], room: float) -> None:
    """Write each group's name and n under its `room` of millimetres: upright if its words fit."""
    names, letters = [shortened(group) for group in sizes], int(room / _LETTER)
    counts = [f"n = {n:,}" for n in sizes.values()]
    if max(map(len, [*counts, *" ".join(names).split()])) <= letters:
        lines = [[*textwrap.wrap(name, letters), n] for name, n in zip(names, counts, strict=True)]
        axes.set_xticks(range(len(names)), map("\n".join, lines), **text_style())
        _heighten(axes, _LINE * (max(map(len, lines)) - 2))
        return
    step = math.ceil(_LINE / room)
    words = [f"{name} ({n})" for name, n in zip(names, counts, strict=True)][::step]
    turned: dict[str, Any] = {"ha": "right", "va": "center", "rotation_mode": "anchor"}
    axes.set_xticks(range(0, len(names), step), words, **text_style(), rotation=90, **turned)
    _heighten(axes, _LETTER * max(map(len, words)) - 2 * _LINE)


def _heighten(axes: Axes, millimetres: float) -> None:
    figure: Any = axes.figure
    figure.set_figheight(figure.get_figheight() + millimetres / 25.4)


def add_legend(axes: Axes, keys: Mapping[str, Any]) -> None:
    columns = 2 if max(map(len, keys)) <= 24 else 1
    _heighten(axes, _LINE * (math.ceil(len(keys) / columns) - 1))
    # Named afterwards, since matplotlib leaves out names that start with an underscore.
    legend = axes.figure.legend(
        list(keys.values()),
        ["group"] * len(keys),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=POINTS - 1,
    )
    for words, name in zip(legend.get_texts(), keys, strict=True):
        words.set(text=shortened(name), **text_style(POINTS - 1))


def line_styles() -> Any:
    return cycle({"color": c, "linestyle": d, "lw": 1.4} for d in _DASHES for c in _COLOURS)


def shortened(name: str) -> str:
    name = "".join(each if each.isprintable() else " " for each in name)
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
