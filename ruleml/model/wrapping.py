"""Statements laid out as lines of a readable width, broken where `statements` joins them again."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ruleml.model.literals import QUOTED

LINE_WIDTH = 120

_BEFORE_COMMENT = "  # "
_WIDEST_ALIGNED_TEXT = 76
_WIDEST_ALIGNED_COMMENT = 60
# From the best place for a break to the worst. Each matches the space that the break replaces.
_BREAKS = [re.compile(f"{QUOTED}|({space})") for space in (" (?=then )", " (?=and )", "(?<=,) ")]


class Statement(NamedTuple):
    """`indent` is that of its further lines."""

    text: str
    comment: str = ""
    indent: int = 4


def lay_out(statements: Sequence[Statement], width: int = LINE_WIDTH) -> list[str]:
    """The lines, with comments in one column. A comment that does not fit goes underneath."""
    commented = [statement for statement in statements if statement.comment]
    texts = [len(s.text) for s in commented if len(s.text) <= _WIDEST_ALIGNED_TEXT]
    comments = [len(s.comment) for s in commented if len(s.comment) <= _WIDEST_ALIGNED_COMMENT]
    room = LINE_WIDTH - len(_BEFORE_COMMENT) - max(comments, default=0)
    column = min(max(texts, default=0), room)
    lines: list[str] = []
    for text, comment, indent in statements:
        lines += _wrapped(text, " " * indent, width)
        if not comment:
            continue
        beside = f"{lines[-1]:<{column}}{_BEFORE_COMMENT}{comment}"
        if len(beside) <= LINE_WIDTH:
            lines[-1] = beside
        else:
            lines += _comment_lines(comment, " " * indent + "# ")
    return lines


def _wrapped(text: str, indent: str, width: int) -> list[str]:
    if len(text) <= width:
        return [text]
    lines: list[str] = []
    for piece in _pieces(text, width - len(indent), _BREAKS):
        if lines and len(lines[-1]) + len(piece) < width and not piece.startswith("then "):
            lines[-1] += f" {piece}"
        else:
            lines.append(indent + piece if lines else piece)
    return lines


def _pieces(text: str, width: int, breaks: Sequence[re.Pattern[str]]) -> Iterator[str]:
    """The text cut at the best breaks, and at worse ones only where a piece is still too long."""
    if len(text) <= width or not breaks:
        yield text
        return
    start = 0
    for stop in [*(m.start() for m in breaks[0].finditer(text) if m[1]), len(text)]:
        yield from _pieces(text[start:stop], width, breaks[1:])
        start = stop + 1


def _comment_lines(comment: str, lead: str) -> list[str]:
    """Only single spaces are broken, since joining the lines puts back one."""
    lines: list[str] = []
    for word in re.split(r"(?<=\S) (?=\S)", comment):
        if lines and len(lines[-1]) + len(word) < LINE_WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(lead + word)
    return lines
