"""From the search's literals to the model's patterns, and from one binned table to another."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from ruleml.data.binning import Binned
from ruleml.data.columns import Column, Kind
from ruleml.engine.search import Literals
from ruleml.kernels.patterns import ABOVE, AT_MOST, EQUAL, OR_MISSING, UNEQUAL
from ruleml.model import ColumnCondition, Interval, Membership, Pattern, Presence, Truth


def to_patterns(binned: Binned, patterns: Sequence[Literals]) -> list[Pattern]:
    """Patterns in the user's terms, which match the same training rows as the literals."""
    literals = np.array([literal for pattern in patterns for literal in pattern], np.int64)
    levels, is_cut = literals >> 3, literals & 3 <= ABOVE
    numbers = binned.index.level_value[levels]
    numbers[is_cut] = binned.cuts_above(levels[is_cut])
    places = binned.index.level_column[levels].tolist()
    tests = {
        literal: (place, binned.columns[place].decode(number))
        for literal, place, number in zip(literals.tolist(), places, numbers.tolist(), strict=True)
    }
    return [
        Pattern(
            condition
            for place, group in groupby(pattern, lambda literal: tests[literal][0])
            for condition in _conditions(binned.columns[place], [(g, tests[g][1]) for g in group])
        )
        for pattern in patterns
    ]


def _conditions(column: Column, tests: list[tuple[int, Any]]) -> list[ColumnCondition]:
    """The conditions for one column's literals and their values, which are None for missing."""
    name, conditions = column.name, list[ColumnCondition]()
    if members := [value for literal, value in tests if literal & 3 == EQUAL]:
        values = tuple(value for value in members if value is not None)
        or_missing = None in members
        if not values:
            conditions.append(Presence(name, missing=True))
        elif column.kind is Kind.BOOLEAN:
            conditions.append(Truth(name, values[0], or_missing))
        else:
            conditions.append(Membership(name, values, or_missing=or_missing))
    for literal, value in tests:
        test, or_missing = literal & 3, bool(literal & OR_MISSING)
        if test == AT_MOST:
            conditions.append(Interval(name, high=value, or_missing=or_missing))
        elif test == ABOVE:
            conditions.append(Interval(name, low=value, or_missing=or_missing))
        elif test == UNEQUAL and value is None:
            conditions.append(Presence(name, missing=False))
        elif test == UNEQUAL and column.kind is Kind.BOOLEAN:
            conditions.append(Truth(name, not value, or_missing))
        elif test == UNEQUAL:
            conditions.append(Membership(name, (value,), negated=True, or_missing=or_missing))
    return conditions


def carry_over(literals: Literals, source: Binned, destination: Binned) -> Literals:
    """The same pattern for other rows of one table, or nothing if they lack one of its values."""
    carried = set()
    for literal in literals:
        column = source.index.level_column[literal >> 3]
        value = source.index.level_value[literal >> 3]
        first, stop = destination.column_levels[column : column + 2]
        values = destination.index.level_value[first:stop]
        level = np.searchsorted(values, value, "right") - 1
        if literal & 3 <= ABOVE:
            exists = 0 <= level < len(values) - 2
        else:
            exists = np.isnan(value) or values[level] == value
        if not exists:
            return ()
        carried.add(int(first + level) << 3 | literal & 7)
    return tuple(sorted(carried))
