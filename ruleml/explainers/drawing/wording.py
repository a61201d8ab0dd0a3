"""Names, values and conditions as styled text. Style does the work of the printout's quoting."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import assert_never

from ruleml.data.columns import Value
from ruleml.explainers.drawing.diagram import NEW_LINE, Phrase, Span, Text
from ruleml.explainers.drawing.palette import MUTED
from ruleml.model import (
    Condition,
    Contains,
    Helper,
    InstanceCount,
    Interval,
    Membership,
    OutputName,
    Pattern,
    Presence,
    ScoreTest,
    Special,
    Truth,
)
from ruleml.model.column_conditions import LARGEST_SHOWN_SET
from ruleml.model.literals import count_text, is_bare_value, value_text

_LONGEST_NAME = 80
_MOST_VALUES = 10
_MOST_CONDITIONS = 12
_MOST_TERMS = 20


def name_text(name: OutputName) -> str:
    """A column, class or label as its owner wrote it, in quotes only if part would not show."""
    if isinstance(name, Helper):
        return f"[{name_text(name.name)}]"
    if isinstance(name, tuple):
        return shorten(" + ".join(map(name_text, name)), 2 * _LONGEST_NAME) or "no label"
    shows = isinstance(name, str) and name.isprintable() and name.strip() == name != ""
    return shorten(str(name) if shows else value_text(name))


def class_name(name: OutputName, target: str, full: bool = False) -> str:
    """A class, after the target's name if it is a bare value or if `full`."""
    named = is_bare_value(name) or (full and isinstance(name, str))
    return f"{shorten(name_text(target), 40)} = {name_text(name)}" if named else name_text(name)


def shorten(text: str, longest: int = _LONGEST_NAME) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[-longest // 3 :]}"


def signed(points: int) -> str:
    return f"{points:+}".replace("-", "−")


def number(points: int) -> str:
    return signed(points).removeprefix("+")


def sum_text(lead: str, start: int, gains: Sequence[int], total: int) -> Text:
    """As in "This row: −32 + 61 = 29"."""
    terms = [f"{signed(gain)[0]} {abs(gain)}" for gain in gains]
    spelled = 0 < len(terms) <= _MOST_TERMS
    steps = [[Span(text)] for text in ([lead, number(start), *terms] if spelled else [lead])]
    return [
        *steps,
        [Span("= " if spelled else "" if terms else "stays at "), Span(number(total), bold=True)],
    ]


def words(sentence: str, color: str = MUTED, bold: bool = False) -> list[Phrase]:
    """A sentence that may break at any space."""
    return [[Span(word, color, bold)] for word in sentence.split()]


def pattern_text(pattern: Pattern, whole: bool = False) -> list[Phrase]:
    """Conditions joined by "and", each a phrase so that lines break between them.

    A long pattern or set ends with a count of the rest. With `whole`, only a very long set does.
    """
    phrases: list[Phrase] = []
    shown = pattern.conditions if whole else pattern.conditions[:_MOST_CONDITIONS]
    for place, condition in enumerate(shown):
        first, *rest = _condition(condition, len(pattern) == 1, whole)
        phrases += [NEW_LINE] if place and isinstance(condition, InstanceCount) else []
        phrases += [[Span("and ", MUTED), *first] if place else first, *rest]
    if hidden := len(pattern) - len(shown):
        phrases.append([Span(f"and {count_text(hidden, 'more condition')}", MUTED)])
    return phrases or [[Span("always")]]


def value_words(value: Value | None) -> str:
    return "missing" if value is None else shorten(value_text(value))


def values_line(values: Mapping[str, str]) -> Text:
    """As in "age is 61, income is missing"."""
    shown = list(values.items())[:_MOST_CONDITIONS]
    return [
        [Span(f"{name} is ", MUTED), Span(value), Span("," * (place < len(shown)), MUTED)]
        for place, (name, value) in enumerate(shown, 1)
    ]


def _condition(condition: Condition, alone: bool, whole: bool) -> list[Phrase]:
    if isinstance(condition, InstanceCount):
        amount = str(replace(condition, pattern=Pattern())).removesuffix(" any values")
        if not condition.pattern:
            return [[Span(amount.rpartition(" ")[0], bold=True)], [Span("in all")]]
        inner = pattern_text(condition.pattern, whole)
        inner[0] = [Span("(", MUTED), *inner[0]]
        inner[-1] = [*inner[-1], Span(")", MUTED)]
        return [[Span(amount, bold=True)], *inner]
    if isinstance(condition, ScoreTest):
        test = f" {'>' if condition.above else '≤'} {number(condition.points)}"
        return [[Span(f"score of {name_text(condition.output)}"), Span(test, bold=True)]]
    name = Span(name_text(condition.column))
    match condition:
        case Presence():
            return [[name, Span(" is missing" if condition.missing else " is present", bold=True)]]
        case Interval():
            spans = _interval(condition, name)
        case Special() if condition.size == 1:
            code = value_text(condition.values[0])
            spans = [name, Span(f" is {'not ' * condition.negated}{code}", bold=True)]
        case Membership() | Special():
            fits = whole and condition.size <= LARGEST_SHOWN_SET
            spans = _membership(condition, name, condition.size if fits else _MOST_VALUES)
        case Truth():
            spans = [name, Span(f" is {value_text(condition.value)}", bold=True)]
        case Contains():
            verb = "does not contain" if condition.negated else "contains"
            spans = [name, Span(f" {verb} {value_words(condition.phrase)}", bold=True)]
        case _:
            assert_never(condition)
    if not condition.or_missing:
        return [spans]
    if alone:
        return [spans, [Span("or missing", MUTED)]]
    return [[Span("(", MUTED), *spans, Span(" or missing)", MUTED)]]


def _interval(interval: Interval, name: Span) -> list[Span]:
    texts = [shorten(value_text(bound)) for bound in interval.bounds]
    upper = Span(f" {'≤' if interval.high_closed else '<'} {texts[-1]}", bold=True)
    if interval.is_point:
        return [name, Span(f" = {texts[0]}", bold=True)]
    if interval.high is None:
        return [name, Span(f" {'≥' if interval.low_closed else '>'} {texts[0]}", bold=True)]
    if interval.low is None:
        return [name, upper]
    return [Span(f"{texts[0]} {'≤' if interval.low_closed else '<'} ", bold=True), name, upper]


def _membership(membership: Membership | Special, name: Span, most: int) -> list[Span]:
    listed = ", ".join(shorten(value_text(value)) for value in membership.values[:most])
    if len(membership.values) == 1:
        return [name, Span(f" {'≠' if membership.negated else '='} {listed}", bold=True)]
    hidden = len(membership.values) - most
    return [
        name,
        Span(f" {'not in' if membership.negated else 'in'} {{{listed}", bold=True),
        Span(f" and {hidden:,} more" if hidden > 0 else "", MUTED),
        Span("}", bold=True),
    ]
