"""A picture as PNG or PDF, through matplotlib's renderers and without pyplot."""

import io
import threading
from functools import cache
from typing import Any

from matplotlib import rc_context, rcParamsDefault
from matplotlib.artist import Artist
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from ruleml.explainers.drawing.shapes import Block, Line, Shape
from ruleml.explainers.drawing.typeface import Typeface

_CSS_DPI = 96
_CODES = {"M": Path.MOVETO, "L": Path.LINETO, "Q": Path.CURVE3, "C": Path.CURVE4}
# A user's own style must not crop or distort the page. Hinted text would outgrow its measure.
_SETTINGS: Any = {
    **{
        key: value for key, value in rcParamsDefault.items() if key.startswith(("savefig.", "pdf."))
    },
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "pdf.fonttype": 42,
    "text.hinting": "none",
}
_SETTINGS_LOCK = threading.Lock()


def to_bytes(page: Block, face: Typeface, format: str, zoom: float) -> bytes:
    """`zoom` is the pixels of a PNG to one of the page."""
    buffer = io.BytesIO()
    with _SETTINGS_LOCK, rc_context(_SETTINGS):
        figure = Figure((page.width / _CSS_DPI, page.height / _CSS_DPI), frameon=False)
        figure.add_artist(_Painter(page, face))
        undated = {"CreationDate": None} if format == "pdf" else None
        figure.savefig(buffer, format=format, dpi=_CSS_DPI * zoom, metadata=undated)
    return buffer.getvalue()


class _Painter(Artist):
    """Paints all marks itself: far faster than an artist for each, and no text is read as TeX."""

    def __init__(self, page: Block, face: Typeface) -> None:
        super().__init__()
        self.page, self.face = page, face

    def draw(self, renderer: Any) -> None:
        zoom = renderer.points_to_pixels(72 / _CSS_DPI)
        for x, y, mark in self.page.marks():
            pen = renderer.new_gc()
            if isinstance(mark, Line):
                height = y if renderer.flipy() else self.page.height - y
                self._write(renderer, pen, mark, x * zoom, height * zoom, zoom)
            else:
                place = Affine2D().translate(x, y - self.page.height).scale(zoom, -zoom)
                _trace(renderer, pen, mark, place)
            pen.restore()

    def _write(self, renderer: Any, pen: Any, line: Line, x: float, y: float, zoom: float) -> None:
        for span in line.spans:
            pen.set_foreground(span.color)
            for text, font, ems in self.face.runs(span):
                if text.strip():
                    renderer.draw_text(pen, x, y, text, _font(font, line.size), 0)
                x += ems * line.size * zoom


def _trace(renderer: Any, pen: Any, shape: Shape, place: Affine2D) -> None:
    points = [point for _, step in shape.steps for point in step or [(0, 0)]]
    codes = [
        _CODES.get(command, Path.CLOSEPOLY)
        for command, step in shape.steps
        for _ in step or [(0, 0)]
    ]
    pen.set_snap(False)
    pen.set_linewidth(shape.thickness * 72 / _CSS_DPI if shape.stroke else 0)
    if shape.stroke:
        pen.set_foreground(shape.stroke)
    if shape.dashed:
        pen.set_dashes(0, [3.75, 3])
    renderer.draw_path(pen, Path(points, codes), place, to_rgba(shape.fill) if shape.fill else None)


@cache
def _font(file: str, size: float) -> FontProperties:
    return FontProperties(fname=file, size=size * 72 / _CSS_DPI)
