"""The few values of each column that stand for all others, as far as a model can tell."""

import math
from collections import defaultdict
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ruleml.data.columns import MICROSECONDS_A_DAY, Column, Kind, Value, to_number
from ruleml.data.table import Table
from ruleml.model import Interval, RuleModel, Tree


class Ranges(NamedTuple):
    """A column's ranges or categories, with the least and the greatest plain value in each.

    A category is its own range, and the last one stands for all that were never seen.
    """

    least: np.ndarray
    greatest: np.ndarray
    tests_missing: bool  # whether a rule asks for a missing value by name


def column_ranges(model: RuleModel, only_plain: bool = True) -> list[Ranges]:
    """One entry for each column of the model's schema.

    With `only_plain`, integers stay whole and dates stay days, so a range with none is left out.
    """
    # A boundary is a threshold, and whether the threshold itself lies on its lower side.
    boundaries: dict[str, set[tuple[float, bool]]] = defaultdict(set)
    missing: set[str] = set()
    for group in model.groups:
        if isinstance(group, Tree):
            inner = group.splits.column >= 0
            tests = group.splits.column[inner].tolist(), group.splits.threshold[inner].tolist()
            for place, cut in zip(*tests, strict=True):
                if math.isfinite(cut):
                    boundaries[group.columns[place].name].add((cut, True))
            continue
        for condition in (c for rule in group.rules for c in rule.pattern.column_conditions()):
            if condition.or_missing:
                missing.add(condition.column)
            if isinstance(condition, Interval):
                ends = (
                    (condition.low, not condition.low_closed),
                    (condition.high, condition.high_closed),
                )
                boundaries[condition.column] |= {
                    (to_number(b), s) for b, s in ends if b is not None
                }
    return [
        Ranges(
            *_ranges(column, sorted(boundaries[column.name]), only_plain), column.name in missing
        )
        for column in model.schema.columns
    ]


def as_table(model: RuleModel, rows: np.ndarray) -> Table:
    """A (rows, columns) array in the float64 form, as data for the model."""
    return Table(model.schema, len(rows), dense=rows, positions=np.arange(rows.shape[1]))


def user_value(column: Column, number: float) -> Value | None:
    """`Column.decode`, with a made-up category for the code of unseen ones."""
    if not column.kind.is_categorical or not number >= len(column.categories):
        return column.decode(number)
    if column.kind is Kind.CODE:
        return math.floor(max(map(float, column.categories), default=-1)) + 1
    other = "something else"
    while other in column.codes:
        other += " again"
    return other


def _ranges(
    column: Column, boundaries: list[tuple[float, bool]], only_plain: bool
) -> tuple[np.ndarray, np.ndarray]:
    if column.kind.is_categorical or column.kind is Kind.BOOLEAN:
        codes = np.arange(2.0 if column.kind is Kind.BOOLEAN else len(column.categories) + 1.0)
        return codes, codes
    if not boundaries:
        return np.zeros(1), np.zeros(1)
    kind, ends = column.kind, [(-math.inf, True), *boundaries, (math.inf, False)]
    whole = only_plain and kind in (Kind.INTEGER, Kind.DATE)
    least, greatest = [], []
    for (low, low_is_out), (high, high_is_in) in pairwise(ends):
        if whole:
            unit = MICROSECONDS_A_DAY if kind is Kind.DATE else 1
            first = (np.floor(low / unit) + 1 if low_is_out else np.ceil(low / unit)) * unit
            last = (np.floor(high / unit) if high_is_in else np.ceil(high / unit) - 1) * unit
        else:
            first = _beside(low, high, kind) if low_is_out else low
            last = high if high_is_in else _beside(high, low, kind)
        first, last = (last if math.isinf(first) else first), (first if math.isinf(last) else last)
        if first <= last:
            least.append(first)
            greatest.append(last)
    return np.array(least), np.array(greatest)


def _beside(cut: float, towards: float, kind: Kind) -> float:
    """A short value just past `cut`, and less than half way to the next one."""
    if math.isinf(cut):
        return cut
    exact = Decimal(repr(cut)).normalize()
    digits = min(int(exact.as_tuple().exponent), exact.adjusted() - 2, 0)
    step = Decimal(10) ** (6 if kind.is_temporal else digits)
    while step > abs(towards - cut) / 2 and step > math.ulp(cut):
        step /= 10
    beside = float(exact + step if towards > cut else exact - step)
    return beside if beside != cut else math.nextafter(cut, towards)
