"""Reading a pattern: the part of a rule after "if"."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from fractions import Fraction
from typing import Any, assert_never

from ruleml.data.columns import (
    PERIOD_FORMS,
    Bound,
    Column,
    Kind,
    Schema,
    Value,
    period_number,
    plain_number,
    to_number,
)
from ruleml.model.column_checks import check_condition, find_column
from ruleml.model.column_conditions import (
    ColumnCondition,
    Contains,
    Interval,
    Membership,
    Presence,
    Special,
    Truth,
)
from ruleml.model.conditions import Condition, InstanceCount, Pattern, ScoreTest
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
        self.read_output, self.given = read_output, schema
        self.columns = {column.name: column for column in schema.columns} if schema else {}
        # Columns whose kind is open, since the text has only asked whether they are missing.
        self.untyped: set[str] = set()

    @property
    def schema(self) -> Schema:
        return replace(self.given or Schema((), width=0), columns=tuple(self.columns.values()))

    def known(self, name: str) -> Column | None:
        """A column whose kind is settled. With a schema, any other is an error."""
        if name not in self.columns and self.given:
            find_column(name, self.given)
        return None if name in self.untyped else self.columns.get(name)

    def declare(self, column: Column) -> Column:
        self.untyped.discard(column.name)
        self.columns[column.name] = column
        return column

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
        # A quoted name before a sign is a slip, for which `name` has the remedy.
        text_first = cursor.sees("TEXT") and cursor.peek(2).kind in ("word", "name")
        if text_first or any(map(cursor.sees, ("NUMBER", "INSTANT", "CLOCK"))):
            left = cursor.peek(), cursor.value(), cursor.expect(*_ORDERINGS)
        if cursor.sees("not"):
            cursor.fail('Write the opposite test, such as "x <= 3", "x != 3" or "x is false".')
        token, name = cursor.peek(), cursor.name()
        with cursor.blaming(token):
            column = self.known(name)
        condition: ColumnCondition
        if left or any(map(cursor.sees, _ORDERINGS)):
            condition, column = _interval(cursor, name, column, left)
        elif verb := cursor.accept("contains", "does not contain"):
            phrase = cursor.quoted("text", 'a word in "quotes"')
            condition = Contains(name, phrase, negated=verb != "contains")
        else:
            condition = _equality(cursor, name, column)
        if isinstance(condition, Presence):
            if name not in self.columns:
                self.declare(Column(name, Kind.NUMBER, -1))
                self.untyped.add(name)
            return condition
        column = self.declare(column or Column(name, _kind_tested(condition), -1))
        check_condition(condition, column)
        if isinstance(condition, Interval):
            low, high = (_as_printed(bound, column) for bound in (condition.low, condition.high))
            condition = replace(condition, low=low, high=high)
        missing = cursor.accept("or missing", "or is missing")
        return replace(condition, or_missing=True) if missing else condition


def as_bound(value: Value, column: Column) -> Bound:
    """A threshold from a value as it is written."""
    return column.level(value) if isinstance(value, str) else value


def _share(cursor: Cursor) -> Fraction:
    return Fraction(cursor.percentage())


def _interval(
    cursor: Cursor, name: str, column: Column | None, left: tuple[Token, Value, str] | None
) -> tuple[Interval, Column]:
    """From `3 < x`, `x <= 5` or `3 < x <= 5`, with the signs either way round."""
    sides = [(left[2][0] == "<", left[2], left[0], left[1])] if left else []
    if sign := cursor.accept(*_ORDERINGS):
        sides.append((sign[0] == ">", sign, cursor.peek(), cursor.value()))
    ends: dict[str, Any] = {}
    column = column or Column(name, _kind_of(sides[0][3]), -1)
    for is_low, sign, token, value in sides:
        end = "low" if is_low else "high"
        if end in ends:
            cursor.fail("Both signs must point the same way, as in 200 < x < 750.", token)
        has_levels = column.kind is Kind.ORDERED or column.kind in PERIOD_FORMS
        if isinstance(value, bool) or (isinstance(value, str) and not has_levels):
            cursor.fail(
                "Expected a number, or a date such as 2024-01-31, with no quotes. To compare "
                'categories, list their order, as in: Order of grade: "A", "B", "C"',
                token,
            )
        with cursor.blaming(token):
            ends |= {end: as_bound(value, column), f"{end}_closed": "=" in sign}
    return Interval(name, **ends), column


def _equality(cursor: Cursor, name: str, column: Column | None) -> ColumnCondition:
    test = cursor.accept("is not", "is", "not in", "in", "=", "!=") or cursor.expected(
        "a test such as >, <=, =, in, is or contains (a name with spaces goes in `backticks`)"
    )
    negated = "not" in test or test == "!="
    if test.startswith("is") and (word := cursor.accept("missing", "present")):
        return Presence(name, (word == "missing") != negated)
    if is_set := test.endswith("in"):
        cursor.expect("{")
        values = cursor.listed(cursor.value)
        cursor.expect("}")
    else:
        values = [cursor.value()]
    first, kind = values[0], column.kind if column else None
    if isinstance(first, bool) and not is_set:
        return Truth(name, first != negated)
    if column and len(codes := [v for v in column.special if v in values]) == len(set(values)):
        return Special(name, tuple(codes), negated)
    if not (is_set or negated or kind is Kind.CODE):
        if column and kind in PERIOD_FORMS:
            level = as_bound(first, column)
            return Interval(name, level, level, low_closed=True)
        if not isinstance(first, str):
            return Interval(name, first, first, low_closed=True)
    categories = [v for v in values if isinstance(v, str | int | float) and not isinstance(v, bool)]
    if len(categories) < len(values):
        raise ValueError(
            'Only "texts" and numbers can be listed or excluded. Use < and > on dates and times.'
        )
    whole = (plain_number(value) if isinstance(value, float) else value for value in categories)
    return Membership(name, tuple(whole), negated)


def _kind_tested(condition: Interval | Membership | Truth | Special | Contains) -> Kind:
    match condition:
        case Interval():
            return _kind_of(condition.bounds[0])
        case Membership():
            return Kind.TEXT if isinstance(condition.values[0], str) else Kind.CODE
        case Truth():
            return Kind.BOOLEAN
        case Special():
            return Kind.NUMBER
        case Contains():
            return Kind.WORDS
        case _:
            assert_never(condition)


def _kind_of(bound: Value | Bound) -> Kind:
    """The kind of column that a threshold suggests."""
    if isinstance(bound, str):
        periods = (kind for kind in PERIOD_FORMS if period_number(kind, bound) is not None)
        return next(periods, Kind.TEXT)
    if isinstance(bound, datetime):
        return Kind.UTC_DATETIME if bound.tzinfo else Kind.DATETIME
    kinds = {date: Kind.DATE, time: Kind.TIME, timedelta: Kind.DURATION}
    return kinds.get(type(bound), Kind.NUMBER)


def _as_printed(bound: Bound | None, column: Column) -> Bound | None:
    """One spelling for each threshold: 3.0 is 3, and midnight in a column of dates is a date."""
    return None if bound is None else column.bound(to_number(bound))
