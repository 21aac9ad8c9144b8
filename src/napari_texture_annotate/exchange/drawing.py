"""Turning a matplotlib figure into SVG and PNG, without reading or changing any shared setting."""

from __future__ import annotations

import io
import re
import threading
from functools import cache
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

POINTS_IN_INCH = 72
PRINT_DPI = 300
LOCK = threading.RLock()
"""matplotlib's font and layout caches are shared, and not safe for threads."""

_JOURNAL_FONTS = ("Arial", "Liberation Sans", "Helvetica", "DejaVu Sans")
_OTHER_SCRIPTS = ("Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS", "Noto Sans CJK JP")
_ANCHORS = {"left": ("start", 0), "center": ("middle", 0.5), "right": ("end", 1)}


@cache
def font_families() -> list[str]:
    """Return the installed fonts that journals take, and then those for other scripts."""
    installed = {font.name for font in fontManager.ttflist}
    return [name for name in (*_JOURNAL_FONTS, *_OTHER_SCRIPTS) if name in installed]


def to_png(figure: Figure, dpi: float = PRINT_DPI) -> bytes:
    figure.set_dpi(dpi)
    FigureCanvasAgg(figure).print_png(file := io.BytesIO())
    return file.getvalue()


def to_svg(figure: Figure) -> bytes:
    """Return SVG whose words can be edited. The same figure gives the same bytes."""
    figure.set_dpi(POINTS_IN_INCH)
    width, height = figure.get_size_inches() * POINTS_IN_INCH
    renderer = _TextRenderer(width, height, file := io.StringIO(), metadata={"Date": None})
    figure.draw(renderer)
    renderer.finalize()
    text = file.getvalue()
    for number, name in enumerate(re.findall(r'<(?:clipPath|path) id="(\w{11})"', text)):
        text = text.replace(name, f"shape{number}")  # matplotlib's names are random.
    return text.encode()


class _TextRenderer(RendererSVG):
    """matplotlib keeps text as text only by a setting that all plugins share."""

    def draw_text(  # type: ignore[override]
        self, gc: Any, x: float, y: float, s: str, prop: Any, angle: float, ismath: Any, mtext: Any
    ) -> None:
        # Anchored as it was aligned, so that it stays in place under another font.
        anchor, part = _ANCHORS[mtext.get_horizontalalignment() if mtext else "center"]
        width = self.get_text_width_height_descent(s, prop, False)[0]
        attributes = {
            "transform": f"translate({x:.2f} {y:.2f}) rotate({-angle:g})",
            "x": f"{part * width:.2f}",
            "text-anchor": anchor,
            "font-family": "Arial, Helvetica, sans-serif",
            "font-size": f"{prop.get_size_in_points():g}",
            "fill": to_hex(gc.get_rgb()),
        }
        self.writer.element("text", s, attrib=attributes)
