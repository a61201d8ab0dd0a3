"""Sending rows down a tree that is kept in flat arrays."""

# Sized integers spare numba its checks for negative indices, and mypy takes them for no int.
# mypy: disable-error-code="arg-type, assignment"

from typing import Any, NamedTuple

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from ruleml.kernels.jit import borrowing_kernel, kernel

_DENSEST_SPARSE = 0.05
_SMALLEST_GROUP = 8
_CACHE_LINE = 64
_BYTES_A_ROW = 256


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


@intrinsic
def _touch(typing_context: Any, array: Any, index: Any) -> Any:
    """Bring an item into the cache. The compiler would drop a plain load that nothing uses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        first_byte = builder.bitcast(builder.gep(data, arguments[1:]), cgutils.voidptr_t)
        builder.load_atomic(first_byte, "monotonic", 1)

    return types.void(array, index), generate


@borrowing_kernel
def _warm(array: np.ndarray, n_rows: int) -> None:
    """Read an array in order if the rows will read much of it at random, which is far slower."""
    if array.nbytes < _BYTES_A_ROW * n_rows:
        for index in range(0, len(array), _CACHE_LINE // array.itemsize):
            _touch(array, index)


@borrowing_kernel
def _warm_splits(splits: Splits, n_rows: int) -> None:
    _warm(splits.column, n_rows)
    _warm(splits.left, n_rows)
    _warm(splits.right, n_rows)
    _warm(splits.threshold, 2 * n_rows)


@borrowing_kernel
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


@borrowing_kernel
def goes_left(splits: Splits, node: int, x: float) -> bool:
    """Whether a row whose tested value is `x` leaves an inner node to the left."""
    cut = splits.threshold[node]
    if x != x:
        return splits.missing_left[node]
    if cut == cut:
        return x <= cut
    start, stop = splits.category_starts[node], splits.category_starts[node + 1]
    return has_category(splits.categories, np.int64(start), np.int64(stop), x)


@borrowing_kernel
def _descend(
    splits: Splits, places: np.ndarray, values: np.ndarray, nodes: np.ndarray, moving: np.ndarray
) -> None:
    """Take each row from its node to a leaf. `moving` is scratch space.

    All rows take one step before any takes the next. Their steps do not depend on each other and
    have no branch to mispredict, so the processor works on many at once.
    """
    column, threshold, left, right = splits.column, splits.threshold, splits.left, splits.right
    n_rows = len(nodes)
    for row in range(n_rows):
        moving[row] = row
    while n_rows:
        n_inner = np.uint32(0)
        for index in range(n_rows):
            moving[n_inner] = row = moving[np.uint32(index)]
            n_inner = np.uint32(n_inner + (column[np.uint32(nodes[row])] >= 0))
        n_rows = np.int64(n_inner)
        for index in range(n_rows):
            row = moving[np.uint32(index)]
            node = np.uint32(nodes[row])
            x, cut = values[np.uint32(places[np.uint32(column[node])]), row], threshold[node]
            # A choice between two children would compile to a branch. One between arrays does not.
            child = (left if x <= cut else right)[node]
            if (x != x) | (cut != cut):
                child = left[node] if goes_left(splits, np.int64(node), x) else right[node]
            nodes[row] = child


@kernel
def find_leaves(splits: Splits, places: np.ndarray, values: np.ndarray, leaves: np.ndarray) -> None:
    """Set each row's leaf. The tree's column `j` is `values[places[j]]`."""
    leaves[:] = 0
    _warm_splits(splits, len(leaves))
    _descend(splits, places, values, leaves, np.empty(len(leaves), np.uint32))


@kernel
def find_sparse_leaves(
    splits: Splits, places: np.ndarray, values: np.ndarray, stored: tuple, leaves: np.ndarray
) -> None:
    """Set each row's leaf, given also the values that are not 0, by columns.

    Trees of sparse data are thousands of tests deep, and nearly all rows stay together at each
    test. So rows travel in groups along the way of the zeros, and only those that leave a group are
    touched. A group is named after the node at which it began. Small groups finish row by row.
    """
    starts, rows, numbers = stored
    groups, sizes = np.empty(len(leaves), np.uint32), np.empty(len(leaves), np.int32)
    ends, n_groups = np.empty(len(splits.column), np.int32), 1
    leaves[:], groups[0], sizes[0] = 0, 0, len(leaves)
    _warm_splits(splits, len(leaves))
    while n_groups:
        n_groups -= 1
        node, group, size = groups[n_groups], np.int32(groups[n_groups]), sizes[n_groups]
        while size >= _SMALLEST_GROUP and splits.column[node] >= 0:
            place = np.uint32(places[np.uint32(splits.column[node])])
            zero_left, n_leaving = goes_left(splits, np.int64(node), 0.0), 0
            left, right = splits.left[node], splits.right[node]
            onward, other = (left, right) if zero_left else (right, left)
            for entry in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
                row = np.uint32(rows[entry])
                if leaves[row] == group and (
                    goes_left(splits, np.int64(node), numbers[entry]) != zero_left
                ):
                    leaves[row] = other
                    n_leaving += 1
            if n_leaving:
                groups[n_groups], sizes[n_groups] = other, n_leaving
                n_groups += 1
            node, size = np.uint32(onward), size - n_leaving
        ends[group] = node
    for row in range(len(leaves)):
        leaves[row] = ends[leaves[row]]
    _descend(splits, places, values, leaves, groups)


class Router:
    """Sends a (columns, rows) block of values down any number of trees."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.stored = values, None
        flags, (n_columns, n_rows) = values != 0, values.shape
        if np.count_nonzero(flags) < _DENSEST_SPARSE * values.size:
            cells = np.flatnonzero(flags)
            starts = np.searchsorted(cells, np.arange(n_columns + 1) * n_rows)
            self.stored = starts, (cells % n_rows).astype(np.int32), values.ravel()[cells]

    def leaves(self, splits: Splits, places: np.ndarray, out: Any = None) -> np.ndarray:
        """Each row's leaf. The tree's column `j` is the block's `places[j]`."""
        leaves = np.empty(self.values.shape[1], np.int32) if out is None else out
        if self.stored is None:
            find_leaves(splits, places, self.values, leaves)
        else:
            find_sparse_leaves(splits, places, self.values, self.stored, leaves)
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
    for array in (starts, outputs, points):
        _warm(array, len(leaves))
    # Fetching all the bounds first lets the cache misses overlap.
    bounds = np.empty((len(leaves), 2), np.uint32)
    for row in range(len(leaves)):
        leaf = np.uint32(leaves[row])
        bounds[row, 0], bounds[row, 1] = starts[leaf], starts[leaf + np.uint32(1)]
    for row in range(len(leaves)):
        for h in range(bounds[row, 0], bounds[row, 1]):
            scores[row, np.uint32(places[np.uint32(outputs[h])])] += points[h]
