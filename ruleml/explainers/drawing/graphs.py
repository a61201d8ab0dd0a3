"""A diagram for other programs: as a networkx graph, and as DOT."""

import json
import threading
from collections.abc import Sequence
from html import escape
from typing import Any

import graphviz

from ruleml.explainers.drawing.cards import DARKEST_SHADE
from ruleml.explainers.drawing.diagram import Bars, Diagram, Node, Span, State, Text, plain
from ruleml.explainers.drawing.palette import (
    BORDER,
    HIGHLIGHT,
    INK,
    MUTED,
    PAPER,
    TRACK,
    tint,
)
from ruleml.explainers.drawing.shapes import Line
from ruleml.explainers.drawing.typeface import Typeface
from ruleml.explainers.drawing.wording import words

_FONT = "DejaVu Sans"
_BAR_WIDTH = 120
_GRAPHVIZ_LOCK = threading.Lock()  # the library has global state


class DecisionGraph(graphviz.Digraph):
    """A `graphviz.Digraph` that a notebook shows with no Graphviz on the system."""

    def _repr_mimebundle_(
        self, include: Any = None, exclude: Any = None, **_: Any
    ) -> dict[str, str]:
        import pygraphviz

        with _GRAPHVIZ_LOCK:
            svg = pygraphviz.AGraph(string=self.source).draw(format="svg", prog="dot")
        return {"image/svg+xml": svg.decode()}


def networkx_graph(diagram: Diagram) -> Any:
    import networkx as nx

    graph = nx.DiGraph(
        title=diagram.title,
        subtitle=diagram.subtitle,
        reading=diagram.reading,
        layout=diagram.layout,
        left_out=diagram.left_out,
    )
    for node in diagram.nodes:
        label = plain(node.heading or node.entries[0].body).replace("●\N{NO-BREAK SPACE}", "")
        rules = {"rules": [entry.facts for entry in node.entries]} if node.entries else {}
        facts = _attributes(node.facts | rules, node.state, diagram)
        graph.add_node(node.name, kind=node.kind, label=label, color=node.color, **facts)
    for edge in diagram.edges:
        facts = _attributes(edge.facts, edge.state, diagram)
        graph.add_edge(
            edge.source, edge.target, kind=edge.kind, label=edge.label, drawn=edge.drawn, **facts
        )
    return graph


def _attributes(facts: dict[str, Any], state: State, diagram: Diagram) -> dict[str, Any]:
    """Lists and dicts become JSON, so that GraphML, GEXF and GML can all hold the graph."""
    flat = {
        name: json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
        for name, value in facts.items()
    }
    return flat | ({"active": state is State.ACTIVE} if diagram.verdict else {})


def dot_graph(diagram: Diagram) -> DecisionGraph:
    labels, ladder = _Labels(), diagram.layout == "ladder"
    graph = DecisionGraph(
        "decision",
        graph_attr={"fontname": _FONT, "labelloc": "t", "labeljust": "l", "pad": "0.3"},
        node_attr={"fontname": _FONT, "fontsize": "11", "shape": "plain"},
        edge_attr={"fontname": _FONT, "fontsize": "10", "fontcolor": MUTED, "arrowsize": "0.7"},
    )
    graph.attr(label=labels.title(diagram), rankdir="TB" if ladder else "LR")
    graph.attr(ranksep={"ladder": "0.4", "network": "1.6", "tree": "0.7"}[diagram.layout])
    for node in diagram.nodes:
        is_step = ladder and (node.kind != "answer" or node.name == "otherwise")
        graph.node(node.name, labels.card(node), group="steps" if is_step else None)
    for edge in (edge for edge in diagram.edges if edge.drawn):
        color = edge.color if edge.kind == "points" or edge.state is not State.ACTIVE else INK
        style = {
            "color": tint(color, 0.35) if edge.state is State.IDLE else color,
            "penwidth": f"{1.2 + 3 * edge.weight:.1f}",
            "style": "dashed" if edge.dashed else "solid",
        }
        if edge.kind in ("yes", "no"):
            graph.edge(edge.source, edge.target, f" {edge.label} ", **style)
        else:
            graph.edge(f"{edge.source}:e", f"{edge.target}:w", **style)
        if edge.kind == ("yes" if ladder else "no"):
            graph.body.append(f'\t{{rank=same; "{edge.source}"; "{edge.target}"}}\n')
    return graph


class _Labels:
    """Graphviz's HTML-like labels. It wraps no text itself."""

    def __init__(self) -> None:
        self.face = Typeface(embed=False)

    def title(self, diagram: Diagram) -> str:
        heading = [[Span(diagram.title, INK, True)], *words(diagram.subtitle)]
        keys = "; ".join(f"{_KEY_NAMES[key.symbol]}: {key.meaning}" for key in diagram.keys)
        texts = [
            words(diagram.reading, INK),
            words(diagram.left_out),
            diagram.verdict,
            diagram.classes,
            words(keys),
        ]
        rows = [
            self._cell([heading], 700, 16),
            *(self._cell([text], 700) for text in texts if text),
        ]
        return "<" + _table(rows, 'border="0" cellpadding="1"') + ">"

    def card(self, node: Node) -> str:
        active, rows = node.state is State.ACTIVE, []
        fill = HIGHLIGHT if active and node.kind in ("branch", "rule") else PAPER
        if node.shade is not None:
            fill = tint(node.color, DARKEST_SHADE * node.shade)
        elif node.kind in ("test", "answer", "output", "leaf"):
            fill = tint(node.color, 0.16)
        if node.kind == "test":
            rows.append(self._cell([node.heading, *node.details], span=2) + self._bars(node.bars))
        elif node.heading:
            rows.append(self._cell([node.heading, *node.details], 220))
            rows += [self._bars(node.bars)] if node.bars else []
        for entry in node.entries:
            paper = HIGHLIGHT if entry.state is State.ACTIVE else PAPER
            lead = [[Span(f"#{entry.number} ", MUTED)], [Span(entry.points, INK, True)]]
            cells = self._cell([lead], fill=paper) + self._cell(
                [entry.body, *entry.details], fill=paper
            )
            rows.append(cells + self._bars(entry.bars, paper))
        if node.ending:
            is_test = node.kind == "test"
            rows.append(self._cell(node.ending, span=3 if is_test else 1, fill=PAPER * is_test))
        frame = f'border="{1 + active}" color="{INK if active else BORDER}" bgcolor="{fill}"'
        return "<" + _table(rows, f'{frame} cellborder="0" cellspacing="0" cellpadding="5"') + ">"

    def _cell(
        self,
        texts: Sequence[Text],
        width: float = 360,
        size: float = 11,
        span: int = 1,
        fill: str = "",
    ) -> str:
        lines = [
            "".join(map(_span, line.spans)) + '<br align="left"/>'
            for text in texts
            for _, _, line in self.face.set(text, size, width).marks()
            if isinstance(line, Line)
        ]
        content = f'<font point-size="{size:g}">{"".join(lines)}</font>' if lines else ""
        painted = f' bgcolor="{fill}"' if fill else ""
        return f'<td align="left" colspan="{span}"{painted}>{content}</td>'

    def _bars(self, bars: Bars | None, fill: str = "") -> str:
        if bars is None:
            return self._cell([], fill=fill)
        rows = [self._cell([bars.caption], 170, 9)]
        rows += [_bar(bars.mix, 7)] if bars.mix else []
        rows += [] if bars.coverage is None else [_bar([(MUTED, bars.coverage)], 3)]
        painted = f' bgcolor="{fill}"' if fill else ""
        return (
            f"<td{painted}>" + _table(rows, 'border="0" cellspacing="0" cellpadding="1"') + "</td>"
        )


_KEY_NAMES = {
    "mix": "thick bar",
    "share": "thick bar",
    "coverage": "thin bar",
    "solid": "solid arrow",
    "dashed": "dashed arrow",
    "flow": "arrows",
    "active": "highlight",
    "shade": "shade",
}


def _table(rows: Sequence[str], attributes: str) -> str:
    return f"<table {attributes}>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _bar(parts: Sequence[tuple[str, float]], height: int) -> str:
    widths = [(color, round(share * _BAR_WIDTH)) for color, share in parts]
    widths.append((TRACK, _BAR_WIDTH - sum(width for _, width in widths)))
    cells = "".join(
        f'<td width="{width}" height="{height}" bgcolor="{color}"></td>'
        for color, width in widths
        if width > 0
    )
    size = f'fixedsize="true" width="{sum(max(0, width) for _, width in widths)}" height="{height}"'
    frame = f'align="left" {size} border="0" cellspacing="0" cellpadding="0"'
    return f"<td>{_table([cells], frame)}</td>"


def _span(span: Span) -> str:
    # Graphviz reads escapes such as \N even inside HTML-like labels.
    text = escape(span.text, quote=False).replace("\\", "\\\\").replace("]", "&#93;")
    return f'<font color="{span.color}">{f"<b>{text}</b>" if span.bold else text}</font>'
