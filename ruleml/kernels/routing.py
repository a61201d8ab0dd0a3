"""Sending rows down a tree that is kept in flat arrays."""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.jit import kernel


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
def find_leaves(splits: Splits, places: np.ndarray, values: np.ndarray, leaves: np.ndarray) -> None:
    """Set each row's leaf. The tree's column `j` is `values[places[j]]`."""
    column, threshold, missing_left, left, right, category_starts, categories = splits
    for row in range(len(leaves)):
        node = 0
        while column[node] >= 0:
            x, cut = values[places[column[node]], row], threshold[node]
            if x != x:
                goes_left = missing_left[node]
            elif cut == cut:
                goes_left = x <= cut
            else:
                start, stop = category_starts[node], category_starts[node + 1]
                goes_left = has_category(categories, start, stop, x)
            node = left[node] if goes_left else right[node]
        leaves[row] = node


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
