"""Measuring and wrapping text in DejaVu Sans, which comes with matplotlib."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path

from ruleml.explainers.drawing.diagram import Phrase, Span, Text
from ruleml.explainers.drawing.shapes import Block, Line

_LEADING = 1.4
# In ems: room for a glyph that a viewer takes from a font of its own, even an emoji.
_UNKNOWN_WIDTH = 1.25


class Typeface:
    """Sets the text of one picture.

    An SVG leaves glyphs to its viewer. A PNG or a PDF must `embed` them: those that DejaVu lacks
    come from the machine's other fonts or, failing that, are spelled as escapes and kept in
    `missing`.
    """

    def __init__(self, embed: bool) -> None:
        self.embed = embed
        self.missing: set[str] = set()
        self._widths: dict[tuple[str, bool], float] = {}

    def set(self, text: Text, size: float, width: float) -> Block:
        """Text wrapped to a width. The block is as wide as its longest line."""
        lines: list[list[Span]] = []
        used = width
        for piece, joint in self._pieces(text, width / size):
            needed = self._ems(piece) * size
            joined = used + needed + self._ems([Span(joint)]) * size
            if lines and joined <= width:
                lines[-1] += [lines[-1][-1]._replace(text=joint), *piece]
            else:
                lines.append(list(piece))
            used = self._ems(lines[-1]) * size
        block = Block(height=len(lines) * size * _LEADING)
        for number, spans in enumerate(lines):
            line = Line(_merged(spans), size, self._ems(spans) * size)
            block.put(line, 0, (number * _LEADING + 1.05) * size)
            block.width = max(block.width, line.width)
        return block

    def runs(self, span: Span) -> Iterator[tuple[str, str, float]]:
        """A span's stretches in one font: the text, the font's file and the width in ems."""
        for font, characters in groupby(span.text, lambda c: self._font(c, span.bold)):
            text = "".join(characters)
            yield text, font or _dejavu(span.bold), self._ems([span._replace(text=text)])

    def _pieces(self, text: Text, ems: float) -> Iterator[tuple[Phrase, str]]:
        """Phrases, or the words or letters of those too long, each with what joins it on."""
        for phrase in text:
            phrase = [span._replace(text=self._spell(span)) for span in phrase if span.text]
            if self._ems(phrase) <= ems:
                yield from [(phrase, " ")] if phrase else []
                continue
            letters = [span._replace(text=c) for span in phrase for c in span.text]
            whole = "".join(letter.text for letter in letters)
            # A long name breaks best after a separator, and an operator stays with its value.
            for word in re.finditer(r"( *)((?:[<>≤≥=≠] )?[^ _/]*[_/]*)", whole):
                joint, spans = word[1] if word.start() else " ", letters[slice(*word.span(2))]
                parts = [spans] if self._ems(spans) <= ems else [[span] for span in spans]
                yield from ((part, "" if i else joint) for i, part in enumerate(parts) if part)

    def _spell(self, span: Span) -> str:
        if not self.embed or span.text.isascii():
            return span.text
        lacking = {c for c in span.text if self._font(c, span.bold) is None}
        self.missing |= lacking
        return "".join(ascii(c)[1:-1] if c in lacking else c for c in span.text)

    def _ems(self, phrase: Phrase) -> float:
        total = 0.0
        for span in phrase:
            for character in span.text:
                if (key := (character, span.bold)) not in self._widths:
                    font = self._font(*key)
                    self._widths[key] = _advances(font)[ord(character)] if font else _UNKNOWN_WIDTH
                total += self._widths[key]
        return total

    def _font(self, character: str, bold: bool) -> str | None:
        for font in (_dejavu(bold), _dejavu(False)):
            if ord(character) in _advances(font):
                return font
        return _other_font(character) if self.embed else None


def _merged(spans: Phrase) -> list[Span]:
    return [
        Span("".join(span.text for span in alike), *style)
        for style, alike in groupby(spans, lambda span: (span.color, span.bold))
    ]


@cache
def _dejavu(bold: bool) -> str:
    import matplotlib

    return str(Path(matplotlib.get_data_path(), "fonts/ttf", f"DejaVuSans{'-Bold' * bold}.ttf"))


@cache
def _advances(font: str) -> dict[int, float]:
    """The width, in ems, of every character of a font."""
    from fontTools.ttLib import TTFont

    with TTFont(font, fontNumber=0, lazy=True) as face:
        metrics, em = face["hmtx"], face["head"].unitsPerEm
        return {code: metrics[glyph][0] / em for code, glyph in (face.getBestCmap() or {}).items()}


@cache
def _other_font(character: str) -> str | None:
    from matplotlib.ft2font import FT2Font

    for font in _installed_fonts():
        with suppress(OSError, RuntimeError):  # a font that FreeType cannot open
            if (face := FT2Font(font)).get_char_index(ord(character)) and face.scalable:
                return font
    return None


@cache
def _installed_fonts() -> list[str]:
    """Plain sans-serif faces first. A "last resort" font draws the very boxes to be avoided."""
    from matplotlib.font_manager import findSystemFonts

    names = {font: Path(font).stem.lower() for font in findSystemFonts()}
    usable = (font for font, name in names.items() if not re.search("lastresort|color", name))
    return sorted(usable, key=lambda f: ("sans" not in names[f], "regular" not in names[f], f))
