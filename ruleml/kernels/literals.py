"""Literals on an `Index`, and the rows that they cover.

A *literal* is one printed comparison, as the integer `level << 3 | OR_MISSING | test`. A
*condition* is a literal, or a run of literals that list categories of one column. A *pattern* is
conditions in ascending order. Several patterns travel in one flat array, each ended by `END`.

A missing value goes with the side of a test that most rows are on, so only a test for "missing"
can draw a conclusion from a gap.
"""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.bits import popcount
from ruleml.kernels.jit import borrowing_inner, borrowing_kernel
from ruleml.kernels.levels import Index

AT_MOST, ABOVE, EQUAL, UNEQUAL, OR_MISSING = 0, 1, 2, 3, 4
END = -1
ONE = np.uint64(1)


class Majority(NamedTuple):
    """Where most rows are, in each column."""

    median: np.ndarray  # by ordered column: the lowest level that half its values are at or under
    share: np.ndarray  # by bin: of the column's values or, for its last bin, of all rows


@borrowing_inner
def missing_level(index: Index, column: int) -> int:
    return index.bin_levels[index.column_bins[column + 1] - 1]


@borrowing_inner
def lists_category(index: Index, literal: int) -> bool:
    """Whether a literal is one category of a set, as against a cut or a test for "missing"."""
    return literal & 3 >= EQUAL and not np.isnan(index.level_value[literal >> 3])


@borrowing_kernel
def condition_end(index: Index, literals: np.ndarray, start: int) -> int:
    """Where the condition that begins at `start` ends."""
    stop, column = start + 1, index.level_column[literals[start] >> 3]
    while (
        stop < len(literals)
        and literals[stop] != END
        and lists_category(index, literals[stop])
        and index.level_column[literals[stop] >> 3] == column
    ):
        stop += 1
    return stop


@borrowing_inner
def _toggle(index: Index, first: int, stop: int, bits: np.ndarray) -> None:
    """Flip the bits of the listed rows of the levels `first:stop`."""
    rows = index.rows
    for at in range(np.uint64(index.level_rows[first]), np.uint64(index.level_rows[stop])):
        bits[rows[at] >> 6] ^= ONE << np.uint64(rows[at] & 63)


@borrowing_inner
def mark(index: Index, condition: np.ndarray, bits: np.ndarray) -> None:
    """Set `bits` to the rows that pass a condition. The spare bits are arbitrary."""
    level, test = condition[0] >> 3, condition[0] & 3
    column = index.level_column[level]
    first, missing = index.bin_levels[index.column_bins[column]], missing_level(index, column)
    implicit, starts = index.implicit[column], index.level_rows
    all_listed = starts[missing + 1] - starts[first] == len(index.row_entries) - 1
    # The bits begin as those of one side, and the rows of the other side are flipped.
    if test <= ABOVE:
        flips_low = implicit > level
        if all_listed:
            flips_low = starts[level + 1] - starts[first] < starts[missing] - starts[level + 1]
        default = flips_low == (test == ABOVE)
        for word in range(len(bits)):
            bits[word] = -np.int64(default)
        _toggle(index, first if flips_low else level + 1, level + 1 if flips_low else missing, bits)
    else:
        implicit_listed = False
        for literal in condition:
            implicit_listed |= literal >> 3 == implicit and implicit != missing
        default = implicit_listed == (test == EQUAL)
        if implicit == missing and not all_listed:
            default = test == EQUAL if level == missing else condition[0] & OR_MISSING != 0
        for word in range(len(bits)):
            bits[word] = -np.int64(default)
        if default == (test == EQUAL):
            _toggle(index, first, missing, bits)
        for literal in condition:
            if literal >> 3 != missing:
                _toggle(index, literal >> 3, (literal >> 3) + 1, bits)
    if default != (test == EQUAL if level == missing else condition[0] & OR_MISSING != 0):
        _toggle(index, missing, missing + 1, bits)


@borrowing_kernel
def negate(index: Index, majority: Majority, literal: int) -> int:
    """The literal for a condition that holds on just the other rows."""
    column = index.level_column[literal >> 3]
    has_gaps = majority.share[index.column_bins[column + 1] - 1] > 0
    on_value = not np.isnan(index.level_value[literal >> 3])
    return literal ^ 1 ^ (OR_MISSING if has_gaps and on_value else 0)


@borrowing_inner
def _listed_share(index: Index, majority: Majority, condition: np.ndarray) -> float:
    """The share of the categories that a condition lists, or of the gaps."""
    column, share = index.level_column[condition[0] >> 3], 0.0
    last_bin, missing = index.column_bins[column + 1] - 1, missing_level(index, column)
    for literal in condition:  # each category has a bin to itself
        share += majority.share[last_bin - (missing - (literal >> 3))]
    return share


@borrowing_inner
def is_typical(index: Index, majority: Majority, condition: np.ndarray) -> bool:
    """Whether most rows pass a condition. Of two equal sides, "at most" and "not in" do."""
    test, column = condition[0] & 3, index.level_column[condition[0] >> 3]
    if test <= ABOVE:
        return (condition[0] >> 3 >= majority.median[column]) == (test == AT_MOST)
    return (_listed_share(index, majority, condition) > 0.500001) == (test == EQUAL)


@borrowing_kernel
def flag_typical(index: Index, majority: Majority, patterns: np.ndarray, flags: np.ndarray) -> None:
    """Flag the literals of the conditions that most rows pass."""
    start = 0
    while start < len(patterns):
        stop = start + 1
        if patterns[start] != END:
            stop = condition_end(index, patterns, start)
            flag = is_typical(index, majority, patterns[start:stop])
            for at in range(start, stop):
                flags[at] = flag
        start = stop


@borrowing_inner
def count_rows(cover: np.ndarray) -> int:
    count = 0
    for word in cover:
        count += popcount(word)
    return count
