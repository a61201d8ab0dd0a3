"""Sending rows down a tree that is kept in flat arrays."""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.jit import kernel

_ROWS_ABREAST = 256
_DENSEST_SPARSE = 0.05


class Splits(NamedTuple):
    """A tree's nodes. The root is node 0, and a child comes after its parent.

    A row goes left if its value is at most `threshold`. Where that is NaN the column is
    categorical, and the row goes left if its code is among the node's sorted
    `categories[category_starts[node]:category_starts[node + 1]]`.
    """

    column: np.ndarray  # int32; -1 at a leaf
    threshold: np.ndarray  # float64; infinity sends all present values left
    missing_left: np.ndarray  # bool
    left: np.ndarray  # int32
    right: np.ndarray  # int32
    category_starts: np.ndarray  # int32, one more than there are nodes
    categories: np.ndarray  # int32


@kernel
def has_category(categories: np.ndarray, start: int, stop: int, code: float) -> bool:
    """Whether the sorted `categories[start:stop]` hold `code`."""
    while start < stop:
        middle = (start + stop) // 2
        if categories[middle] == code:
            return True
        if categories[middle] < code:
            start = middle + 1
        else:
            stop = middle
    return False


@kernel
def goes_left(splits: Splits, node: int, x: float) -> bool:
    """Whether a row whose tested value is `x` leaves an inner node to the left."""
    cut = splits.threshold[node]
    if x != x:
        return splits.missing_left[node]
    if cut == cut:
        return x <= cut
    start, stop = splits.category_starts[node], splits.category_starts[node + 1]
    return has_category(splits.categories, np.int64(start), np.int64(stop), x)


@kernel
def find_leaves(splits: Splits, places: np.ndarray, values: np.ndarray, leaves: np.ndarray) -> None:
    """Set each row's leaf. The tree's column `j` is `values[places[j]]`.

    All rows take one step before any takes the next. Their steps do not depend on each other and
    hardly branch, so the processor works on many at once.
    """
    column, threshold, left, right = splits.column, splits.threshold, splits.left, splits.right
    moving = np.empty(_ROWS_ABREAST, np.uint32)
    for start in range(0, len(leaves), _ROWS_ABREAST):
        n_moving = min(_ROWS_ABREAST, len(leaves) - start)
        for index in range(n_moving):
            moving[index], leaves[start + index] = start + index, 0
        while n_moving and column[0] >= 0:
            n_inner = np.uint32(0)
            for index in range(n_moving):
                row = moving[np.uint32(index)]
                node = np.uint32(leaves[row])
                x, cut = values[np.uint32(places[np.uint32(column[node])]), row], threshold[node]
                plain = (x == x) & (cut == cut)
                is_left = x <= cut if plain else goes_left(splits, np.int64(node), x)
                child = right[node] + (left[node] - right[node]) * is_left
                leaves[row], moving[n_inner] = child, row
                n_inner = np.uint32(n_inner + (column[np.uint32(child)] >= 0))
            n_moving = np.int64(n_inner)


@kernel
def find_sparse_leaves(
    splits: Splits, places: np.ndarray, stored: tuple, leaves: np.ndarray
) -> None:
    """Set each row's leaf, reading only the values that are not 0, by columns.

    Trees of sparse data are thousands of tests deep, and nearly all rows stay together at each
    test. So rows travel in groups along the way of the zeros, and only those that leave a group are
    touched. A group is named after the node at which it began.
    """
    starts, rows, values = stored
    groups, sizes = np.empty(len(leaves), np.int32), np.empty(len(leaves), np.int32)
    ends, n_groups = np.empty(len(splits.column), np.int32), 1
    leaves[:], groups[0], sizes[0] = 0, 0, len(leaves)
    while n_groups:
        n_groups -= 1
        node = group = groups[n_groups]
        size = sizes[n_groups]
        while size and splits.column[node] >= 0:
            place, zero_left = places[splits.column[node]], goes_left(splits, np.int64(node), 0.0)
            left, right, n_leaving = splits.left[node], splits.right[node], 0
            other = right if zero_left else left
            for entry in range(starts[place], starts[place + 1]):
                row = np.uint32(rows[np.uint64(entry)])
                if leaves[row] == group and (
                    goes_left(splits, np.int64(node), values[entry]) != zero_left
                ):
                    leaves[row] = other
                    n_leaving += 1
            if n_leaving:
                groups[n_groups], sizes[n_groups] = other, n_leaving
                n_groups += 1
            node, size = left if zero_left else right, size - n_leaving
        ends[group] = node
    for row in range(len(leaves)):
        leaves[row] = ends[leaves[row]]


class Router:
    """Sends a (columns, rows) block of values down any number of trees."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.stored = values, None
        flags, (n_columns, n_rows) = values != 0, values.shape
        if np.count_nonzero(flags) < _DENSEST_SPARSE * values.size:
            cells = np.flatnonzero(flags)
            starts = np.searchsorted(cells, np.arange(n_columns + 1) * n_rows)
            self.stored = starts, (cells % n_rows).astype(np.int32), values.ravel()[cells]

    def leaves(self, splits: Splits, places: np.ndarray) -> np.ndarray:
        """Each row's leaf. The tree's column `j` is the block's `places[j]`."""
        leaves = np.empty(self.values.shape[1], np.int32)
        if self.stored is None:
            find_leaves(splits, places, self.values, leaves)
        else:
            find_sparse_leaves(splits, places, self.stored, leaves)
        return leaves


@kernel
def add_leaf_points(
    leaves: np.ndarray,
    starts: np.ndarray,
    outputs: np.ndarray,
    points: np.ndarray,
    places: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Give each row its leaf's points. The tree's output `o` is `scores[:, places[o]]`."""
    for row in range(len(leaves)):
        for h in range(starts[leaves[row]], starts[leaves[row] + 1]):
            scores[row, places[outputs[h]]] += points[h]
