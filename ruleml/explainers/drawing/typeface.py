"""Measuring and wrapping text in DejaVu Sans, which comes with matplotlib."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby, pairwise, repeat
from pathlib import Path

from ruleml.explainers.drawing.diagram import NEW_LINE, Phrase, Span, Text
from ruleml.explainers.drawing.shapes import Block, Line

_LEADING = 1.4
# In ems: room for a glyph that a viewer takes from a font of its own, even an emoji.
_UNKNOWN_WIDTH = 1.25
# Ever smaller parts, each after its spaces: words (a sign stays with its value), the pieces of a
# long name, and letters.
_BREAKS = (r"( *)((?:[<>≤≥=≠] )?[^ ]+)", r"()([^_/-]+[_/-]*|[_/-]+)", r"()(.)")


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
        for piece, joint in self._pieces(text, width / size):
            joined = []
            if joint != "\n":
                joined = _merged([*lines[-1], lines[-1][-1]._replace(text=joint), *piece])
            if joined and self._ems(joined) * size <= width:
                lines[-1] = joined
            else:
                lines.append(_merged(piece))
        block = Block(height=len(lines) * size * _LEADING)
        for number, spans in enumerate(lines):
            line = Line(spans, size, self._ems(spans) * size)
            block.put(line, 0, (number * _LEADING + 1.05) * size)
            block.width = max(block.width, line.width)
        return block

    def runs(self, span: Span) -> Iterator[tuple[str, str, float]]:
        """A span's stretches in one font: the text, the font's file and the width in ems."""
        for font, characters in groupby(span.text, lambda c: self._font(c, span.bold)):
            text = "".join(characters)
            yield text, font or _dejavu(span.bold), self._ems([span._replace(text=text)])

    def _pieces(self, text: Text, ems: float) -> Iterator[tuple[Phrase, str]]:
        """Phrases, or the parts of those too long for a line, each with what joins it on."""
        for before, phrase in pairwise([NEW_LINE, *text]):
            if spelled := [span._replace(text=self._spell(span)) for span in phrase if span.text]:
                joint = " " if before and self._ems(spelled) <= ems else "\n"
                yield from self._parts(spelled, joint, ems, _BREAKS)

    def _parts(
        self, phrase: Phrase, joint: str, ems: float, breaks: Sequence[str]
    ) -> Iterator[tuple[Phrase, str]]:
        if not breaks or self._ems(phrase) <= ems:
            yield phrase, joint
            return
        letters = [span._replace(text=c) for span in phrase for c in span.text]
        for part in re.finditer(breaks[0], "".join(span.text for span in phrase)):
            spans = _merged(letters[slice(*part.span(2))])
            yield from self._parts(spans, part[1] if part.start() else joint, ems, breaks[1:])

    def longest_word(self, text: Text, size: float) -> float:
        parts = (part for phrase in text for part, _ in self._parts(phrase, "", 0, _BREAKS[:1]))
        return size * max(map(self._ems, parts), default=0)

    def _spell(self, span: Span) -> str:
        if not self.embed or span.text.isascii():
            return span.text
        lacking = {c for c in span.text if self._font(c, span.bold) is None}
        self.missing |= lacking
        return "".join(ascii(c)[1:-1] if c in lacking else c for c in span.text)

    def _ems(self, phrase: Phrase) -> float:
        return sum(self._measure(span.text, span.bold) for span in phrase)

    def _measure(self, text: str, bold: bool) -> float:
        if (text, bold) not in self._widths:
            width = sum(map(_kerning(_dejavu(bold)).get, pairwise(text), repeat(0.0)))
            for character in text:
                font = self._font(character, bold)
                width += _advances(font)[ord(character)] if font else _UNKNOWN_WIDTH
            self._widths[text, bold] = width
        return self._widths[text, bold]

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
def _kerning(font: str) -> dict[tuple[str, str], float]:
    """The ems by which pairs of ASCII characters move apart."""
    from fontTools.ttLib import TTFont

    with TTFont(font, lazy=True) as face:
        letters = {glyph: chr(code) for code, glyph in face.getBestCmap().items() if code < 128}
        return {
            (letters[first], letters[second]): shift / face["head"].unitsPerEm
            for (first, second), shift in face["kern"].kernTables[0].kernTable.items()
            if first in letters and second in letters
        }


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
