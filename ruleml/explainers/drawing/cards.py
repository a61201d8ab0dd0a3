"""Nodes as cards. Cards of one kind share their columns, so that the eye can run down them."""

from collections.abc import Sequence
from math import inf

from ruleml.explainers.drawing.diagram import Bars, Entry, Mix, Node, Span, State, Text
from ruleml.explainers.drawing.palette import (
    BORDER,
    HIGHLIGHT,
    INK,
    LINE,
    MUTED,
    PAPER,
    TRACK,
    tint,
)
from ruleml.explainers.drawing.shapes import Block, Shape, box, route, stack
from ruleml.explainers.drawing.typeface import Typeface

HEADING, BODY, SMALL = 14.0, 12.0, 10.5  # type sizes
DARKEST_SHADE = 0.6

_PAD = 12.0
_RADIUS = 8.0
_WIDEST_BODY = 380.0
_WIDEST_BARS = 190.0
_WIDEST_SMALL_CARD = 210.0


class Cards:
    """Makes the card of each of a diagram's nodes."""

    def __init__(self, nodes: Sequence[Node], face: Typeface) -> None:
        self.face = face
        entries = [entry for node in nodes for entry in node.entries]
        tests = [node for node in nodes if node.kind == "test"]
        self.number_width = self._widest([[[Span(str(e.number))]] for e in entries], SMALL)
        points = self._widest([[[Span(e.points, bold=True)]] for e in entries], BODY)
        self.points_width = points and points + 14
        self.indent = _PAD + self.number_width + 8 + (points and self.points_width + 10)
        self.body_width = max(
            self._widest([entry.body for entry in entries], BODY, _WIDEST_BODY),
            self._widest([d for entry in entries for d in entry.details], SMALL, _WIDEST_BODY),
            self._widest([test.heading for test in tests], HEADING, _WIDEST_BODY)
            - self.indent
            + _PAD,
            self._widest([e for test in tests for e in test.ending], SMALL, _WIDEST_BODY)
            - self.indent
            + _PAD,
            120,
        )
        with_bars: list[Entry | Node] = [*entries, *tests]
        captions = [card.bars.caption for card in with_bars if card.bars]
        self.bars_width = max(110, self._widest(captions, SMALL, _WIDEST_BARS)) if captions else 0
        self.width = (
            self.indent + self.body_width + (self.bars_width and self.bars_width + 20) + _PAD
        )
        self.small_widths = {
            family: self._small_width([node for node in nodes if _family(node) == family])
            for family in set(map(_family, nodes))
        }

    def card(self, node: Node) -> Block:
        if node.kind == "test":
            card = self._test(node)
        elif node.kind == "rule":
            line = self._entry(node.entries[0])
            card = _framed(line, HIGHLIGHT if node.state is State.ACTIVE else PAPER, node.state)
        else:
            card = self._small(node)
        card.name, card.tip = node.name, node.tip
        return card.faded() if node.state is State.IDLE else card

    def _test(self, node: Node) -> Block:
        room = self.indent + self.body_width - _PAD
        title = stack(
            [self.face.set(node.heading, HEADING, room), self._lines(node.details, room, BODY)]
        )
        head = self._across([(_PAD, title)], node.bars, 9)
        closed = not (node.entries or node.ending)
        corners = [_RADIUS, _RADIUS, _RADIUS * closed, _RADIUS * closed]
        head.items.insert(
            0, (0, 0, Shape(box(self.width, head.height, corners), tint(node.color, 0.13)))
        )
        parts = [head]
        for entry in node.entries:
            line = self._entry(entry)
            if entry.state is State.ACTIVE:
                line.items.insert(0, (0, 0, Shape(box(self.width, line.height), HIGHLIGHT)))
            parts.append(
                line.faded() if entry.state is State.IDLE and node.state is State.ACTIVE else line
            )
        if node.ending:
            parts.append(
                self._across([(_PAD, self._lines(node.ending, self.width - 2 * _PAD))], None, 6)
            )
        for part in parts[2:]:
            part.put(Shape(route((0, 0), (self.width, 0)), stroke=TRACK))
        return _framed(stack(parts), PAPER, node.state)

    def _entry(self, entry: Entry) -> Block:
        number = self.face.set([[Span(str(entry.number), MUTED)]], SMALL, inf)
        body = self.face.set(entry.body, BODY, self.body_width)
        cells = [
            (_PAD + self.number_width - number.width, number),
            (self.indent, stack([body, self._lines(entry.details, self.body_width)], 2)),
        ]
        if entry.points:
            points = self.face.set([[Span(entry.points, bold=True)]], BODY, inf)
            pill = Block(self.points_width, 22).put(
                Shape(box(self.points_width, 22, 6), tint(entry.color, 0.22))
            )
            pill.put(points, (pill.width - points.width) / 2, (pill.height - points.height) / 2)
            cells.insert(1, (_PAD + self.number_width + 8, pill))
        line = self._across(cells, entry.bars, 7)
        line.tip = entry.tip
        return line

    def _across(self, cells: list[tuple[float, Block]], bars: Bars | None, pad: float) -> Block:
        """A full-width line of cells, centred on each other, with any bars at the right."""
        if bars:
            cells = [
                *cells,
                (self.width - _PAD - self.bars_width, self._bars(bars, self.bars_width)),
            ]
        line = Block(self.width, max(cell.height for _, cell in cells) + 2 * pad)
        for x, cell in cells:
            line.put(cell, x, (line.height - cell.height) / 2)
        return line

    def _small(self, node: Node) -> Block:
        """An answer, an output or a node of a tree. A leaf has its answer at its right."""
        width, is_answer = self.small_widths[_family(node)], _family(node) != "tree"
        content = stack(
            [
                self.face.set(node.heading, _heading_size(node), width),
                self._lines(node.details, width),
                self._bars(node.bars, width) if node.bars else Block(),
            ],
            3,
        )
        ending = stack(
            [self.face.set(text, SMALL if i else BODY, 230) for i, text in enumerate(node.ending)]
        )
        card = Block(width + 2 * _PAD, max(content.height, ending.height) + 16)
        card.put(content, _PAD, (card.height - content.height) / 2)
        fill = tint(node.color, 0.16) if is_answer else PAPER
        if node.shade is not None:
            fill = tint(node.color, DARKEST_SHADE * node.shade)
        elif node.state is State.ACTIVE and not is_answer:
            fill = HIGHLIGHT
        if node.ending:
            room = max(ending.width + 2 * _PAD, 0)
            color = tint(node.color, 0.16) if node.kind == "leaf" else tint(TRACK, 0.5)
            card.put(Shape(box(room, card.height, [0, _RADIUS, _RADIUS, 0]), color), card.width, 0)
            card.put(ending, card.width + _PAD, (card.height - ending.height) / 2)
            card.width += room
        border = tint(node.color, 0.7) if is_answer or node.kind == "leaf" else BORDER
        return _framed(card, fill, node.state, border)

    def _bars(self, bars: Bars, width: float) -> Block:
        drawn = [mix_bar(bars.mix, width)] if bars.mix else []
        drawn += [] if bars.coverage is None else [coverage_bar(bars.coverage, width)]
        return stack([self.face.set(bars.caption, SMALL, width), *drawn], 2)

    def _lines(self, texts: Sequence[Text], width: float, size: float = SMALL) -> Block:
        return stack([self.face.set(text, size, width) for text in texts], 2)

    def _small_width(self, nodes: Sequence[Node]) -> float:
        lesser = [text for node in nodes for text in node.details]
        lesser += [node.bars.caption for node in nodes if node.bars]
        return max(
            self._widest(
                [node.heading for node in nodes], _heading_size(nodes[0]), _WIDEST_SMALL_CARD
            ),
            self._widest(lesser, SMALL, _WIDEST_SMALL_CARD),
            24,
        )

    def _widest(self, texts: Sequence[Text], size: float, limit: float = inf) -> float:
        """A width in which each text wraps as it does within the limit."""
        widest = max((self.face.set(text, size, limit).width for text in texts), default=0.0)
        return widest and widest + 0.5


def mix_bar(mix: Mix, width: float) -> Block:
    """Coloured parts on a grey track, which stands for all the rest."""
    bar, left = Block(width, 8).put(Shape(box(width, 8, 3), TRACK)), 0.0
    for color, share in mix:
        if (length := min(share * width, width - left)) > 0:
            start, end = 3 * (left == 0), 3 * (left + length > width - 1)
            bar.put(Shape(box(length, 8, [start, end, end, start]), color), left, 0)
            left += length
    return bar


def coverage_bar(share: float, width: float) -> Block:
    bar = Block(width, 3).put(Shape(box(width, 3, 1.5), TRACK))
    return bar.put(Shape(box(max(1.5, share * width), 3, 1.5), MUTED)) if share else bar


def _framed(content: Block, fill: str, state: State, border: str = BORDER) -> Block:
    outline, active = box(content.width, content.height, _RADIUS), state is State.ACTIVE
    card = Block(content.width, content.height)
    card.put(Shape(outline, tint(LINE, 0.16)), 0, 2).put(Shape(outline, fill)).put(content)
    return card.put(
        Shape(outline, stroke=INK if active else border, thickness=1.6 if active else 1)
    )


def _family(node: Node) -> str:
    """Small cards of one family are equally wide."""
    if node.kind in ("branch", "leaf", "cut"):
        return "tree"
    return node.name if node.name == "otherwise" else node.kind


def _heading_size(node: Node) -> float:
    return BODY if _family(node) == "tree" else 13.0
