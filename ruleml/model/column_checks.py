"""Which conditions and declarations suit which kind of column."""

import math
from datetime import date, datetime, time, timedelta
from typing import assert_never

from ruleml.data.columns import (
    LARGEST_EXACT_INTEGER,
    LONGEST_DURATION,
    Bound,
    Column,
    Kind,
    Level,
    Schema,
    to_number,
)
from ruleml.data.table import did_you_mean
from ruleml.model.column_conditions import (
    ColumnCondition,
    Contains,
    Interval,
    Membership,
    Presence,
    Special,
    Truth,
)

_EXAMPLES = {
    Kind.NUMBER: "> 2.5",
    Kind.INTEGER: "> 2",
    Kind.BOOLEAN: "is true",
    Kind.TEXT: '= "a"',
    Kind.CODE: "in {1, 2}",
    Kind.DATE: "> 2024-01-31",
    Kind.DATETIME: "> 2024-01-31 09:30",
    Kind.UTC_DATETIME: "> 2024-01-31 09:30 UTC",
    Kind.ORDERED: '>= "b", with a category from its order',
    Kind.TIME: "> 18:00",
    Kind.DURATION: "> 2 days",
    Kind.MONTH: '>= "2024-03"',
    Kind.QUARTER: '>= "2024Q1"',
    Kind.WORDS: 'contains "refund"',
}


def find_column(name: str, schema: Schema) -> Column:
    if name not in schema.index:
        hint = did_you_mean(name, list(schema.index)) or " Add it to the list of columns."
        raise ValueError(f"There is no column {name!r}.{hint}")
    return schema[name]


def check_condition(condition: ColumnCondition, column: Column) -> None:
    """Raise ValueError unless the condition suits the kind of its column, and can hold."""
    kind = column.kind
    if not _suits(condition, column):
        raise ValueError(
            f"{condition} does not suit the {kind} column {column.name!r}. "
            f"Test it as in: {_EXAMPLES[kind]}"
        )
    if isinstance(condition, Special) and not set(condition.values) <= set(column.special):
        raise ValueError(f"{condition} needs its values among the column's special values.")
    if isinstance(condition, Interval):
        if kind is Kind.ORDERED and not categories_within(condition, column):
            raise ValueError(f"{condition} can never hold. Mend or remove it.")
        if column.special and condition.is_point and condition.low in column.special:
            raise ValueError(f'{condition} can never hold, as the value is special. Write "is".')


def categories_within(interval: Interval, column: Column) -> list[str]:
    """The categories of an ordered column that pass."""
    low, high = interval.span
    return [str(name) for code, name in enumerate(column.categories) if low <= code <= high]


def check_columns(schema: Schema) -> None:
    positions = [column.position for column in schema.columns if column.position >= 0]
    if len(set(positions)) < len(positions) or max(positions, default=-1) >= schema.width:
        raise ValueError("Each column needs a position of its own, under the table's width.")
    for column in schema.columns:
        check_column(column)


def check_column(column: Column) -> None:
    """Raise ValueError unless all that the column declares suits its kind."""
    name, kind = column.name, column.kind
    if column.categories:
        types = {isinstance(category, str) for category in column.categories}
        suits = kind.is_categorical and types == {kind is not Kind.CODE}
        if len(column.codes) < len(column.categories) or not suits:
            raise ValueError(f"The categories of {name!r} must differ, and suit its kind.")
    elif kind is Kind.ORDERED:
        raise ValueError(
            f'{name!r} is ordered, so it needs a line such as: Order of x: "low", "high"'
        )
    if column.special and not (kind.is_numeric and all(map(_is_exact, column.special))):
        raise ValueError(
            f"Special values are finite numbers in a column of numbers, unlike {name!r}."
        )
    if column.monotonic and (
        column.monotonic not in (-1, 1) or kind in (Kind.TEXT, Kind.CODE, Kind.WORDS)
    ):
        raise ValueError(f"{name!r} needs an order, and the direction 1 or -1, to be monotonic.")
    if (ends := column.training_range) and not (
        all(_bound_suits(end, column) for end in ends) and to_number(ends[0]) <= to_number(ends[1])
    ):
        raise ValueError(f"The range of {name!r} must run upwards, and suit its kind.")


def _suits(condition: ColumnCondition, column: Column) -> bool:
    kind = column.kind
    match condition:
        case Interval():
            return all(_bound_suits(bound, column) for bound in condition.bounds)
        case Membership():
            if kind is Kind.ORDERED:
                return all(value in column.codes for value in condition.values)
            return kind is (Kind.TEXT if isinstance(condition.values[0], str) else Kind.CODE)
        case Truth():
            return kind is Kind.BOOLEAN
        case Presence():
            return True
        case Special():
            return kind.is_numeric
        case Contains():
            return kind is Kind.WORDS
        case _:
            assert_never(condition)


def _bound_suits(bound: Bound, column: Column) -> bool:
    match kind := column.kind:
        case Kind.NUMBER | Kind.INTEGER:
            return _is_exact(bound)
        case Kind.DATE | Kind.DATETIME | Kind.UTC_DATETIME:
            if not isinstance(bound, date) or to_number(bound) > to_number(date.max):
                return False
            zoned = isinstance(bound, datetime) and bound.tzinfo is not None
            return zoned == (kind is Kind.UTC_DATETIME)
        case Kind.TIME:
            return isinstance(bound, time) and bound.tzinfo is None
        case Kind.DURATION:
            return type(bound) is timedelta and abs(to_number(bound)) <= LONGEST_DURATION
        case Kind.ORDERED | Kind.MONTH | Kind.QUARTER:
            return isinstance(bound, Level) and bound == column.level(bound.name)
        case Kind.BOOLEAN | Kind.TEXT | Kind.CODE | Kind.WORDS:
            return False
        case _:
            assert_never(kind)


def _is_exact(number: object) -> bool:
    if type(number) is int:
        return abs(number) <= LARGEST_EXACT_INTEGER
    return type(number) is float and math.isfinite(number)
