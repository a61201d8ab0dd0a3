"""Where cards go, and the arrows between them. Each layout leaves its arrows free lanes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import inf, sqrt
from statistics import fmean

from ruleml.explainers.drawing.cards import SMALL, Cards
from ruleml.explainers.drawing.diagram import Diagram, Edge, Span, State
from ruleml.explainers.drawing.palette import INK, LINE, MUTED, tint
from ruleml.explainers.drawing.shapes import (
    Block,
    Point,
    Shape,
    arrowhead,
    bend,
    route,
    toward,
)
from ruleml.explainers.drawing.typeface import Typeface

_STEP_GAP = 36.0  # between a step and the next, for the arrow
_CARD_GAP = 10.0
_DOWN_LANE = 40.0  # from the left edge of a card to the arrow under it
_TALLEST_COLUMN = 1150.0
_WIDEST_RIBBON = 40.0


class Board:
    """Cards at their places, over the arrows."""

    def __init__(self, diagram: Diagram, face: Typeface) -> None:
        self.diagram, self.face = diagram, face
        maker = Cards(diagram.nodes, face)
        self.cards = {node.name: maker.card(node) for node in diagram.nodes}
        self.places: dict[str, Point] = {}
        self.lanes = Block()

    def edges(self, kind: str) -> list[Edge]:
        return [edge for edge in self.diagram.edges if edge.kind == kind and edge.drawn]

    def middle(self, name: str) -> float:
        return self.places[name][1] + self.cards[name].height / 2

    def right(self, name: str) -> float:
        return self.places[name][0] + self.cards[name].width

    def bottom(self, name: str) -> float:
        return self.places[name][1] + self.cards[name].height

    def label(self, edge: Edge) -> Block:
        active = edge.state is State.ACTIVE
        text = self.face.set([[Span(edge.label, INK if active else MUTED, active)]], SMALL, inf)
        return text.faded() if edge.state is State.IDLE else text

    def arrow(self, edge: Edge, *points: Point) -> None:
        color = {State.PLAIN: LINE, State.ACTIVE: INK, State.IDLE: tint(LINE, 0.45)}[edge.state]
        shaft = route(*points[:-1], toward(points[-1], points[-2], 6))
        self.lanes.put(Shape(shaft, None, color, 2.2 if color == INK else 1.4, edge.dashed))
        self.lanes.put(Shape(arrowhead(points[-2], points[-1], 8), color))

    def down_arrow(self, edge: Edge, gutter: float = 0.0) -> None:
        """To the next step: under this one or, by way of a gutter, atop the next column."""
        (x, _), (next_x, next_y) = self.places[edge.source], self.places[edge.target]
        lane = min(_DOWN_LANE, self.cards[edge.target].width / 2)
        start, end = (x + lane, self.bottom(edge.source)), (next_x + lane, next_y - 1)
        low, high = start[1] + _STEP_GAP, next_y - 24
        turns = [(start[0], low), (gutter, low), (gutter, high), (end[0], high)] if gutter else []
        self.arrow(edge, start, *turns, end)
        self.lanes.put(self.label(edge), start[0] + 10, start[1] + 7)
        self.lanes.height = max(self.lanes.height, low + 2 if gutter else 0)

    def finish(self) -> Block:
        whole = Block().put(self.lanes)
        for name, card in self.cards.items():
            whole.put(card, *self.places[name])
        whole.width = max(map(self.right, self.cards))
        whole.height = max(self.lanes.height, *map(self.bottom, self.cards))
        return whole


def lay_out(diagram: Diagram, face: Typeface) -> Block:
    board = Board(diagram, face)
    {"ladder": _ladder, "network": _network, "tree": _tree}[diagram.layout](board)
    return board.finish()


def _ladder(board: Board) -> None:
    """Steps from top to bottom, each with its answer at the right. A long one wraps in columns."""
    cards, exits = board.cards, {edge.source: edge for edge in board.edges("yes")}
    steps = [*exits, "otherwise"]
    reach = max((board.label(edge).width + 36 for edge in exits.values()), default=0)
    widths = [cards[step].width + reach + cards[edge.target].width for step, edge in exits.items()]
    pitch = max(widths, default=0) + 56
    heights = {step: cards[step].height for step in steps}
    heights |= {step: max(heights[step], cards[edge.target].height) for step, edge in exits.items()}
    total = sum(heights.values()) + _STEP_GAP * len(exits)
    n_columns = 1 if total <= _TALLEST_COLUMN else max(1, round(sqrt(1.2 * total / pitch)))
    top, passed, column = 26.0 * (n_columns > 1), 0.0, 0
    y = top
    for step in steps:
        if (
            step in exits
            and passed + heights[step] / 2 > total * (column + 1) / n_columns
            and y > top
        ):
            column, y = column + 1, top
        board.places[step] = column * pitch, y + (heights[step] - cards[step].height) / 2
        if edge := exits.get(step):
            left, middle = board.right(step), board.middle(step)
            board.places[edge.target] = left + reach, middle - cards[edge.target].height / 2
            board.arrow(edge, (left, middle), (left + reach - 1, middle))
            label = board.label(edge)
            board.lanes.put(label, left + (reach - 6 - label.width) / 2, middle - label.height - 3)
        y, passed = y + heights[step] + _STEP_GAP, passed + heights[step] + _STEP_GAP
    for edge in board.edges("no"):
        left = board.places[edge.target][0]
        board.down_arrow(edge, left - 28 if left > board.places[edge.source][0] else 0.0)


def _network(board: Board) -> None:
    """Rules at the left and, if they are many, at the right too, with the outputs between."""
    cards, nodes, links = board.cards, board.diagram.nodes, board.edges("no")
    rules = [node.name for node in nodes if node.kind == "rule"]
    outputs = [node.name for node in nodes if node.kind == "output"]
    tall = sum(cards[name].height + _CARD_GAP for name in rules) > _TALLEST_COLUMN * 0.8
    sides = [rules[::2], rules[1::2]] if tall and not links else [rules]
    linked = {edge.source for edge in links}
    gaps = {
        name: _STEP_GAP if name in linked else _CARD_GAP * (2 if links else 1) for name in cards
    }
    height = max(
        sum(cards[n].height + gaps[n] for n in names) - gaps[names[-1]]
        for names in [*sides, outputs]
        if names
    )
    arrows = board.edges("points")
    reach = min(220.0, 80.0 + 4 * len(arrows))
    middle = cards[rules[0]].width + reach if rules else 0.0
    for x, names in zip((0, middle + cards[outputs[0]].width + reach), sides, strict=False):
        slack = height - sum(cards[n].height + gaps[n] for n in names) + _CARD_GAP
        y = max(0.0, slack / 2) if not links else 0.0
        for name in names:
            board.places[name], y = (x, y), y + cards[name].height + gaps[name]
    sources = defaultdict(list)
    for edge in arrows:
        sources[edge.target].append(board.middle(edge.source))
    wishes = {name: fmean(sources[name]) if sources[name] else height for name in outputs}
    if any(len(sources[name]) and len(arrows) > len(rules) for name in outputs):
        wishes = {name: (i + 0.5) * height / len(outputs) for i, name in enumerate(outputs)}
    for name, y in _spread(wishes, cards, height).items():
        board.places[name] = middle, y
    _curves(board, arrows)
    for edge in links:
        board.down_arrow(edge)


def _spread(
    wishes: Mapping[str, float], cards: Mapping[str, Block], height: float
) -> dict[str, float]:
    """Tops for cards in one column, centred as near to their wishes as their neighbours allow."""
    tops, floor = {}, 0.0
    for name in sorted(wishes, key=wishes.__getitem__):
        tops[name] = max(floor, wishes[name] - cards[name].height / 2)
        floor = tops[name] + cards[name].height + _CARD_GAP
    for name in reversed(tops):
        tops[name] = min(tops[name], height - cards[name].height)
        height = tops[name] - _CARD_GAP
    return tops


def _curves(board: Board, arrows: Sequence[Edge]) -> None:
    """Curves from rules to outputs, fanned out along each output's side so that few cross."""
    arriving = defaultdict(list)
    for edge in sorted(arrows, key=lambda edge: board.middle(edge.source)):
        arriving[edge.target, board.places[edge.source][0] == 0].append(edge)
    curves = []
    for (target, from_left), edges in arriving.items():
        step = min(7.0, (board.cards[target].height - 16) / len(edges))
        for place, edge in enumerate(edges):
            y = board.middle(target) + step * (place - (len(edges) - 1) / 2)
            if from_left:
                ends = board.right(edge.source), board.places[target][0]
            else:
                ends = board.places[edge.source][0], board.right(target)
            start = ends[0], board.middle(edge.source)
            color = tint(
                edge.color, {State.PLAIN: 0.8, State.ACTIVE: 1, State.IDLE: 0.2}[edge.state]
            )
            thickness = 1 + (2 if edge.dashed else 4) * edge.weight
            steps = [("M", [start]), bend(start, (ends[1], y))]
            curves.append(
                (
                    edge.state is not State.IDLE,
                    not edge.dashed,
                    Shape(steps, None, color, thickness, edge.dashed),
                )
            )
    for *_, curve in sorted(curves, key=lambda ranked: ranked[:2]):
        board.lanes.put(curve)


def _tree(board: Board) -> None:
    """The root at the left. Every subtree has a band of the page to itself."""
    cards, nodes = board.cards, board.diagram.nodes
    branches = defaultdict(list)
    for edge in board.edges("branch"):
        branches[edge.source].append(edge)
    pitch = max((cards[name].width for name in branches), default=0) + 56
    bands: dict[str, float] = {}
    for node in reversed(nodes):
        below = sum(bands[edge.target] for edge in branches.get(node.name, ()))
        bands[node.name] = max(below, cards[node.name].height + _CARD_GAP)
    corners = {nodes[0].name: (0.0, 0.0)}
    for node in nodes:
        x, y = corners[node.name]
        for edge in branches.get(node.name, ()):
            corners[edge.target], y = (x + pitch, y), y + bands[edge.target]
    for node in reversed(nodes):
        (x, top), height = corners[node.name], cards[node.name].height
        middles = [board.middle(edge.target) for edge in branches.get(node.name, ())]
        wish = fmean(middles) - height / 2 if middles else top
        board.places[node.name] = (
            x,
            max(top, min(wish, top + bands[node.name] - _CARD_GAP - height)),
        )
    for source, edges in branches.items():
        widths = [max(1.5, _WIDEST_RIBBON * edge.weight) for edge in edges]
        top = board.middle(source) - sum(widths) / 2
        for edge, width in zip(edges, widths, strict=True):
            _ribbon(board, edge, top, width)
            top += width


def _ribbon(board: Board, edge: Edge, top: float, width: float) -> None:
    """A band as wide as its rows, striped by class."""
    left, right = board.right(edge.source) - 4, board.places[edge.target][0] + 4
    drop = board.middle(edge.target) - width / 2 - top
    strength = {State.PLAIN: 0.5, State.ACTIVE: 0.85, State.IDLE: 0.2}[edge.state]
    start, end = (left, top + width / 2), (right, top + drop + width / 2)
    if width < 3 or edge.dashed:
        color = max(edge.mix, key=lambda part: part[1])[0] if edge.mix else LINE
        color = INK if edge.state is State.ACTIVE else tint(color, strength + 0.1)
        board.lanes.put(
            Shape([("M", [start]), bend(start, end)], None, color, min(width, 3), edge.dashed)
        )
        return
    rest = 1 - sum(share for _, share in edge.mix)
    for color, share in [*edge.mix, (tint(LINE, 0.6), rest)]:
        if share > 1e-6:
            middle = top + share * width / 2
            start, end = (left, middle), (right, middle + drop)
            half = share * width / 2
            a, b = (left, middle - half), (right, middle + drop - half)
            c, d = (right, middle + drop + half), (left, middle + half)
            steps = [("M", [a]), bend(a, b), ("L", [c]), bend(c, d), ("Z", [])]
            board.lanes.put(Shape(steps, tint(color, strength), tint(color, strength), 0.6))
            top += share * width
