"""Reading a pattern: the part of a rule after "if"."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime
from fractions import Fraction
from typing import Any

from ruleml.data.columns import Column, Kind, Schema, Value, plain_number, to_number
from ruleml.model.checks import check_condition, find_column
from ruleml.model.conditions import (
    ColumnCondition,
    Condition,
    InstanceCount,
    Interval,
    Membership,
    Pattern,
    Presence,
    ScoreTest,
    Truth,
)
from ruleml.model.literals import OutputName
from ruleml.model.tokens import Cursor, Token

_ORDERINGS = ("<=", "<", ">=", ">")
_COUNT_OPENINGS = (
    "at least",
    "at most",
    "exactly NUMBER",
    "under NUMBER",
    "NUMBER to",
    "no instance",
    "no instances",
)


class PatternReader:
    """Reads patterns over the columns of `schema`, or with no schema learns them from the text."""

    def __init__(
        self, schema: Schema | None, read_output: Callable[[Cursor], OutputName] | None = None
    ) -> None:
        self.schema, self.read_output = schema, read_output
        self.inferred: dict[str, Kind] = {}
        self.named: dict[str, None] = {}

    def final_schema(self) -> Schema:
        columns = (Column(name, self.inferred.get(name, Kind.NUMBER), -1) for name in self.named)
        return self.schema or Schema(tuple(columns), width=0)

    def pattern(self, cursor: Cursor, of_instance: bool = False) -> Pattern:
        start, conditions = cursor.peek(), [self._condition(cursor, of_instance)]
        while cursor.sees("and") and not (of_instance and self._leaves_instance(cursor)):
            cursor.expect("and")
            conditions.append(self._condition(cursor, of_instance))
        if cursor.sees("or"):
            cursor.fail('Conditions are joined by "and". For "or", write a rule for each side.')
        with cursor.blaming(start):
            return Pattern(conditions)

    def _leaves_instance(self, cursor: Cursor) -> bool:
        """Whether what follows "and" is about the bag again."""
        ahead = 1 + cursor.sees("(", 1)
        return any(cursor.sees(opening, ahead) for opening in (*_COUNT_OPENINGS, "score of"))

    def _condition(self, cursor: Cursor, of_instance: bool) -> Condition:
        bracketed, start = cursor.accept("("), cursor.peek()
        condition: Condition
        with cursor.blaming(start):
            if not of_instance and any(map(cursor.sees, _COUNT_OPENINGS)):
                condition = self._instance_count(cursor)
            elif not of_instance and self.read_output and cursor.accept("score of"):
                output, sign = self.read_output(cursor), cursor.expect(*_ORDERINGS)
                points = cursor.integer("whole points") - (sign in (">=", "<"))
                condition = ScoreTest(output, sign[0] == ">", points)
            else:
                condition = self._column_condition(cursor)
        if bracketed and not cursor.sees("or"):  # which the caller refuses, with the remedy
            cursor.expect(")")
        return condition

    def _instance_count(self, cursor: Cursor) -> InstanceCount:
        share = cursor.sees("NUMBER %", 2) or cursor.sees("under")
        at_least: int | Fraction = 0
        below: int | Fraction | None = None
        if share:
            if cursor.sees("at most"):
                cursor.fail('A share is bounded by "at least" and by "under".')
            at_least = _share(cursor) if cursor.accept("at least") else 0
            below = _share(cursor) if cursor.accept("and under", "under") else None
            cursor.expect("of")
        elif cursor.accept("at least"):
            at_least = cursor.integer()
        elif cursor.accept("at most"):
            below = cursor.integer() + 1
        elif cursor.accept("no"):
            below = 1
        elif cursor.accept("exactly"):
            below = (at_least := cursor.integer()) + 1
        else:
            at_least, _, below = cursor.integer(), cursor.expect("to"), cursor.integer() + 1
        cursor.expect("instances", "instance")
        cursor.expect("have", "has")
        pattern = Pattern() if cursor.accept("any values") else self.pattern(cursor, True)
        return InstanceCount(pattern, at_least, below, share)

    def _column_condition(self, cursor: Cursor) -> ColumnCondition:
        left = None
        if cursor.sees("NUMBER") or cursor.sees("INSTANT"):
            left = cursor.value(), cursor.expect(*_ORDERINGS)
        if cursor.sees("not"):
            cursor.fail('Write the opposite test, such as "x <= 3", "x != 3" or "x is false".')
        token, name = cursor.peek(), cursor.name()
        self.named[name] = None
        with cursor.blaming(token):
            kind = find_column(name, self.schema).kind if self.schema else self.inferred.get(name)
        if left or any(map(cursor.sees, _ORDERINGS)):
            condition: ColumnCondition = _interval(cursor, name, left)
        else:
            condition = _equality(cursor, name, kind)
        if isinstance(condition, Presence):
            return condition
        kind = kind or self.inferred.setdefault(name, _kind_tested(condition))
        column = Column(name, kind, -1)
        check_condition(condition, column)
        if isinstance(condition, Interval):
            low, high = (_as_printed(bound, column) for bound in (condition.low, condition.high))
            condition = replace(condition, low=low, high=high)
        missing = cursor.accept("or missing", "or is missing")
        return replace(condition, or_missing=True) if missing else condition


def _share(cursor: Cursor) -> Fraction:
    percent = cursor.number("a percentage")
    cursor.expect("%")
    return Fraction(repr(percent)) / 100


def _interval(cursor: Cursor, name: str, left: tuple[Value, str] | None) -> Interval:
    """From `3 < x`, `x <= 5` or `3 < x <= 5`, with the signs either way round."""
    sides = [(left[1][0] == "<", left[1], left[0], cursor.peek())] if left else []
    if sign := cursor.accept(*_ORDERINGS):
        token = cursor.peek()
        sides.append((sign[0] == ">", sign, cursor.value(), token))
    ends: dict[str, Any] = {}
    for is_low, sign, bound, token in sides:
        end = "low" if is_low else "high"
        if end in ends:
            cursor.fail("Both signs must point the same way, as in 200 < x < 750.", token)
        _require_ordered(cursor, bound, token)
        ends |= {end: bound, f"{end}_closed": "=" in sign}
    return Interval(name, **ends)


def _require_ordered(cursor: Cursor, bound: Value, token: Token) -> None:
    if isinstance(bound, str | bool):
        cursor.fail("Expected a number, or a date such as 2024-01-31, with no quotes.", token)


def _equality(cursor: Cursor, name: str, kind: Kind | None) -> ColumnCondition:
    test = cursor.accept("is not", "is", "not in", "in", "=", "!=") or cursor.expected(
        "a test such as >, <=, =, in or is (a name with spaces goes in `backticks`)"
    )
    negated = "not" in test or test == "!="
    if test.startswith("is") and (word := cursor.accept("missing", "present")):
        return Presence(name, (word == "missing") != negated)
    if test.endswith("in"):
        cursor.expect("{")
        values = cursor.listed(cursor.value)
        cursor.expect("}")
    else:
        values = [cursor.value()]
        if isinstance(first := values[0], bool):
            return Truth(name, first != negated)
        if not isinstance(first, str) and not negated and kind is not Kind.CODE:
            return Interval(name, first, first, low_closed=True)
    categories = [value for value in values if not isinstance(value, bool | date)]
    if len(categories) < len(values):
        raise ValueError(
            'Only "texts" and numbers can be listed or excluded. Use < and > on dates.'
        )
    whole = (plain_number(value) if isinstance(value, float) else value for value in categories)
    return Membership(name, tuple(whole), negated)


def _kind_tested(condition: Interval | Membership | Truth) -> Kind:
    if isinstance(condition, Truth):
        return Kind.BOOLEAN
    if isinstance(condition, Membership):
        return Kind.TEXT if isinstance(condition.values[0], str) else Kind.CODE
    bound = condition.bounds[0]
    if isinstance(bound, datetime):
        return Kind.UTC_DATETIME if bound.tzinfo else Kind.DATETIME
    return Kind.DATE if isinstance(bound, date) else Kind.NUMBER


def _as_printed(bound: float | date | None, column: Column) -> Any:
    """One spelling for each threshold: 3.0 is 3, and midnight in a column of dates is a date."""
    return None if bound is None else column.decode(to_number(bound))
