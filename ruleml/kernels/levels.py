"""A table as an index from values to rows, and from rows to bins.

A *level* is one distinct value of one column; a column's levels ascend, and its last level
stands for the missing value. A *bin* is a run of levels. Both are numbered across all columns.
One level of each column is *implicit*: it means "every row not listed elsewhere", which is how
a sparse matrix stays sparse, and how histograms skip the commonest value.
"""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.jit import kernel


class Index(NamedTuple):
    """Each `x_ys` array gives the first y of each x, and ends with the number of ys."""

    ordered: np.ndarray  # by column: numbers and dates, as against categories
    implicit: np.ndarray  # by column: its implicit level
    column_bins: np.ndarray
    bin_levels: np.ndarray
    level_rows: np.ndarray  # positions in `rows`
    level_column: np.ndarray
    level_value: np.ndarray
    rows: np.ndarray
    row_entries: np.ndarray  # positions in `entries`
    entries: np.ndarray  # each row's bins, without the implicit ones


@kernel
def find_levels(
    values: np.ndarray,
    column_rows: np.ndarray,
    implicit_value: np.ndarray,
    n_rows: int,
    index: Index,
    columns: tuple[int, int],
    level: int,
) -> int:
    """Fill in the levels of a range of columns from their listed values, sorted with NaN last.

    Returns the next free level. From level -1 it only counts, which gives threads their places.
    """
    fills, level = level >= 0, max(level, 0)
    for column in range(columns[0], columns[1]):
        at, stop = column_rows[column], column_rows[column + 1]
        unlisted = stop - at < n_rows
        index.implicit[column] = -1
        while True:
            value = values[at] if at < stop else np.nan
            if unlisted and (value >= implicit_value[column] or np.isnan(value)):
                value, unlisted = implicit_value[column], False
                index.implicit[column] = level
            if fills:
                index.level_rows[level] = at
                index.level_column[level] = column
                index.level_value[level] = value
            level += 1
            if np.isnan(value):
                break
            while at < stop and values[at] == value:
                at += 1
        if index.implicit[column] < 0:
            index.implicit[column] = level - 1
    return level


@kernel
def find_bins(mass: np.ndarray, max_bins: int, index: Index) -> int:
    """Group the levels into bins of about equal mass, list each row's bins, and count the bins."""
    rows, level_rows, value = index.rows, index.level_rows, index.level_value
    row_entries, entries = index.row_entries, index.entries
    for at in range(len(rows)):
        row_entries[rows[at] + 2] += 1
    total = 0.0
    for row in range(len(mass)):
        row_entries[row + 2] += row_entries[row + 1]
        total += mass[row]
    n_bins = level = 0
    for column in range(len(index.ordered)):
        index.column_bins[column] = n_bins
        first = last = level
        while not np.isnan(value[last]):
            last += 1
        grouped = index.ordered[column] and last - first > max_bins
        room = 0.0
        for level in range(first, last + 1):
            alone = level == index.implicit[column] or level == last or not grouped
            weight = 0.0
            for at in range(level_rows[level], level_rows[level + 1]):
                weight += mass[rows[at]]
            if alone or weight >= room:
                index.bin_levels[n_bins] = level
                n_bins += 1
                # The excess keeps rounding from deciding whether equal masses fill a bin.
                room = 0.0 if alone else 1.000001 * total / max_bins + 0.5 * weight
            room -= weight
            for at in range(level_rows[level], level_rows[level + 1]):
                entries[row_entries[rows[at] + 1]] = n_bins - 1
                row_entries[rows[at] + 1] += 1
        level = last + 1
    index.column_bins[-1] = n_bins
    index.bin_levels[n_bins] = level
    return n_bins


@kernel
def sum_by_level(index: Index, amounts: np.ndarray, sums: np.ndarray) -> None:
    """Add up the amounts of each level's listed rows."""
    for level in range(len(sums)):
        total = 0.0
        for at in range(np.uint64(index.level_rows[level]), np.uint64(index.level_rows[level + 1])):
            total += amounts[index.rows[at]]
        sums[level] = total
