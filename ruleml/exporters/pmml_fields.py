"""PMML's elements and derived fields, among them those that read dates and times."""

import re
from collections.abc import Callable
from xml.etree.ElementTree import Comment, Element, indent, tostring

from ruleml.data.columns import Column, Kind
from ruleml.exporters.names import refuse_characters

_NOT_IN_XML = "\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff"
_TIME = r"(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:\.(\d{1,6})(\d*))?)?)?"
_ZONE = r"(?:Z|([+-]\d\d):(\d\d))"
_TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")


class Field(str):
    """In a formula, the name of a field and not a constant."""


def element(tag: str, *children: Element, **attributes: str) -> Element:
    for text in attributes.values():
        if not text.isprintable():
            refuse_characters(text, _NOT_IN_XML, "XML")
    made = Element(tag, attributes)
    made.extend(children)
    return made


def comment(text: str) -> Element:
    return Comment(f" {re.sub('-(?=-)', '- ', text)} ")  # type: ignore[return-value]


def document(root: Element) -> str:
    indent(root)
    # An XML parser may hand over plain text in pieces, of which PMML4S keeps only the last.
    text = re.sub(
        r">([^<>\n]+)</Constant>", r"><![CDATA[\1]]></Constant>", tostring(root, "unicode")
    )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def derived(name: str, formula: tuple) -> Element:
    """A number that a (function, *arguments) formula gives."""
    return element(
        "DerivedField", _expression(formula), name=name, optype="continuous", dataType="double"
    )


def time_fields(column: Column, result: str, new_name: Callable[[str], str]) -> list[Element]:
    """Fields that turn a column's ISO 8601 text into `result`, in microseconds since 1970.

    PMML's own dates have no zones, and not all its engines read them.
    """
    fields, text, zoned = [], Field(column.name), column.kind is Kind.UTC_DATETIME
    layout = f"^{_TIME}{_ZONE * zoned}$"

    def define(part: str, formula: tuple) -> Field:
        name = Field(new_name(f"{column.name} {part}"))
        fields.append(derived(name, ("if", ("isNotMissing", text), formula)))
        return name

    def read(part: str, groups: str) -> Field:
        return define(part, ("replace", text, layout, groups))

    year, month, day, hour, minute, second = (
        read(part, f"0${group}") for group, part in enumerate(_TIME_PARTS, 1)
    )
    # Years that begin in March end with their leap day.
    early = define("is before March", _quotient(("-", 14, month), 12))
    year = define("year from March", ("-", year, early))
    leap_days = ("+", ("-", _quotient(year, 4), _quotient(year, 100)), _quotient(year, 400))
    month_days = _quotient(("-", ("*", ("+", month, ("*", early, 12)), 153), 457), 5)
    days = ("+", ("+", ("*", year, 365), leap_days), ("+", month_days, ("-", day, 719469)))
    minutes: tuple = ("+", ("*", define("days", days), 1440), ("+", ("*", hour, 60), minute))
    if zoned:
        zone = read("zone as hhmm", "$9$10.0")
        minutes = ("-", minutes, ("-", zone, ("*", _quotient(("+", zone, 50), 100), 40)))
    # Thresholds are whole microseconds, so half of one stands for any finer part.
    finer = ("/", ("ceil", read("finer part", "0.$8")), 2)
    fraction = ("+", ("floor", ("+", ("*", read("fraction", "0.$7"), 10**6), 0.5)), finer)
    whole = ("*", ("+", ("*", minutes, 60), second), 10**6)
    return [*fields, derived(result, ("if", ("isNotMissing", text), ("+", whole, fraction)))]


def _quotient(dividend: object, divisor: int) -> tuple:
    return ("floor", ("/", dividend, divisor))


def _expression(formula: object) -> Element:
    if isinstance(formula, tuple):
        return element("Apply", *map(_expression, formula[1:]), function=formula[0])
    if isinstance(formula, Field):
        return element("FieldRef", field=formula)
    constant = element("Constant", dataType="string" if isinstance(formula, str) else "double")
    constant.text = str(formula)
    return constant
