"""Columns, and the float64 form in which kernels see their values.

A number is itself, false and true are 0 and 1, a category is its place in `Column.categories`,
an instant is microseconds since 1970, and a missing value is NaN.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from functools import cached_property

import numpy as np

Category = str | int | float
Value = Category | bool | date

LARGEST_EXACT_INTEGER = 2**53
MICROSECONDS_A_DAY = 86_400_000_000
_EPOCH = datetime(1970, 1, 1)


class Kind(StrEnum):
    """What a column holds. The values are the words of the printout."""

    NUMBER = "number"
    INTEGER = "integer"
    BOOLEAN = "boolean"
    TEXT = "text"
    CODE = "code"  # categories written as numbers
    DATE = "date"
    DATETIME = "datetime"
    UTC_DATETIME = "utc_datetime"

    @property
    def is_numeric(self) -> bool:
        return self in (Kind.NUMBER, Kind.INTEGER)

    @property
    def is_categorical(self) -> bool:
        return self in (Kind.TEXT, Kind.CODE)

    @property
    def is_temporal(self) -> bool:
        return self in (Kind.DATE, Kind.DATETIME, Kind.UTC_DATETIME)


@dataclass(frozen=True)
class Column:
    """A named column. `position` finds it in an array: it counts from 0, and is -1 if unknown."""

    name: str
    kind: Kind
    position: int
    categories: tuple[Category, ...] = ()

    @cached_property
    def codes(self) -> dict[Category, int]:
        """Each known category's code."""
        return {category: code for code, category in enumerate(self.categories)}

    def decode(self, number: float) -> Value | None:
        """The user's value behind a float64, or None for a missing one."""
        if math.isnan(number):
            return None
        if self.kind.is_categorical:
            return self.categories[int(number)]
        if self.kind is Kind.BOOLEAN:
            return bool(number)
        if self.kind.is_temporal:
            instant = _EPOCH + timedelta(microseconds=math.floor(number))
            if self.kind is Kind.DATE and number % MICROSECONDS_A_DAY == 0:
                return instant.date()
            return instant.replace(tzinfo=UTC) if self.kind is Kind.UTC_DATETIME else instant
        return plain_number(number)


@dataclass(frozen=True)
class Schema:
    """Some or all of a table's `width` columns. `named` is false if the table was an array."""

    columns: tuple[Column, ...]
    width: int
    named: bool = True

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.index[name]]

    @cached_property
    def index(self) -> dict[str, int]:
        """Each name's place in `columns`."""
        return {column.name: index for index, column in enumerate(self.columns)}

    @cached_property
    def positions(self) -> np.ndarray:
        return np.array([column.position for column in self.columns], np.intp)

    @cached_property
    def unplaced(self) -> list[str]:
        """The columns that only a name can find."""
        return [column.name for column in self.columns if column.position < 0]

    @cached_property
    def kinds(self) -> frozenset[Kind]:
        return frozenset(column.kind for column in self.columns)

    def keep(self, names: Iterable[str]) -> "Schema":
        """Only the named columns, in their present order."""
        kept = sorted({self.index[name] for name in names})
        return Schema(tuple(self.columns[index] for index in kept), self.width, self.named)


def plain_number(number: float) -> int | float:
    """A whole number as an int, so that it prints with no decimal point."""
    number = float(number)
    return int(number) if number.is_integer() and abs(number) <= LARGEST_EXACT_INTEGER else number


def to_number(value: float | date) -> float:
    """The float64 form of a number, a date or an instant."""
    if not isinstance(value, date):
        return float(value)
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    epoch = _EPOCH.replace(tzinfo=UTC) if value.tzinfo else _EPOCH
    return float((value - epoch) // timedelta(microseconds=1))
