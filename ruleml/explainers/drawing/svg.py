"""A picture as SVG, whose text stays text and whose rules have tooltips."""

from collections.abc import Iterator
from html import escape

from ruleml.explainers.drawing.shapes import Block, Line, Shape

# Verdana is about as wide as DejaVu Sans, by which the text was measured, and the rest narrower.
_FONTS = "'DejaVu Sans', Verdana, Helvetica, Arial, sans-serif"


def to_svg(page: Block, label: str) -> str:
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{page.width}" height="{page.height}" '
        f'viewBox="0 0 {page.width} {page.height}" role="img" aria-label="{escape(label)}" '
        f'font-family="{_FONTS}" text-rendering="geometricPrecision" '
        'style="max-width:100%;height:auto">'
    )
    return "\n".join([opening, *_elements(page, 0, 0), "</svg>\n"])


def _elements(block: Block, x: float, y: float) -> Iterator[str]:
    grouped = bool(block.name or block.tip)
    if grouped:
        yield f'<g data-node="{block.name}">' if block.name else "<g>"
    if block.tip:
        yield f"<title>{escape(block.tip, quote=False)}</title>"
    for dx, dy, item in block.items:
        if isinstance(item, Block):
            yield from _elements(item, x + dx, y + dy)
        else:
            yield (
                _text(item, x + dx, y + dy)
                if isinstance(item, Line)
                else _path(item, x + dx, y + dy)
            )
    if grouped:
        yield "</g>"


def _text(line: Line, x: float, y: float) -> str:
    spans = ""
    for span in line.spans:
        weight = ' font-weight="bold"' if span.bold else ""
        spans += f'<tspan fill="{span.color}"{weight}>{escape(span.text, quote=False)}</tspan>'
    place = f'x="{x:.1f}" y="{y:.1f}" font-size="{line.size:g}"'
    return f'<text {place} xml:space="preserve">{spans}</text>'


def _path(shape: Shape, x: float, y: float) -> str:
    steps = "".join(
        command + " ".join(f"{round(x + dx, 1):g},{round(y + dy, 1):g}" for dx, dy in points)
        for command, points in shape.steps
    )
    style = f'fill="{shape.fill or "none"}"'
    if shape.stroke:
        style += f' stroke="{shape.stroke}" stroke-width="{shape.thickness:.2g}"'
    if shape.dashed:
        style += ' stroke-dasharray="5 4"'
    return f'<path d="{steps}" {style}/>'
