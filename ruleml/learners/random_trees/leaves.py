"""What leaves remember of the labels."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from ruleml.kernels.leaf_counts import count_labels
from ruleml.model import Heads

LabelSets = dict[tuple[int, ...], int]  # the code of each set of labels
_TYPES = (np.int32, np.int32, np.int32, np.float64, np.float64)


@dataclass(frozen=True)
class Tally:
    """Some rows' weights and outputs, ready to be counted in the leaves of any tree.

    Leaves also get the mean number of the outputs that `counted` flags, if it flags any.
    """

    weights: np.ndarray
    starts: np.ndarray
    outputs: np.ndarray
    counted: np.ndarray

    @classmethod
    def of(cls, matrix: csr_array, weights: np.ndarray, counted: np.ndarray) -> "Tally":
        return cls(
            weights, matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), counted
        )

    def added_to(self, heads: Heads, leaves: np.ndarray, rows: np.ndarray | None) -> Heads:
        """New heads, which also count the `rows` (None for all) that reach `leaves`."""
        rows = np.arange(len(leaves)) if rows is None else rows
        n_nodes, added = len(heads.rows), (self.starts[rows + 1] - self.starts[rows]).sum()
        room = len(heads.outputs) + added + n_nodes
        new = tuple(map(np.empty, (n_nodes + 1, room, room, room, n_nodes), _TYPES))
        labels = self.starts, self.outputs, self.counted
        count_labels(tuple(heads), leaves, rows, self.weights, *labels, new)
        starts, *entries, totals = new
        return Heads._make([starts, *(array[: starts[-1]].copy() for array in entries), totals])


def empty_heads(n_nodes: int) -> Heads:
    """The heads of a tree that has counted no row, read-only like those of a `Tree`."""
    heads = Heads._make(map(np.zeros, (n_nodes + 1, 0, 0, 0, n_nodes), _TYPES))
    for array in heads:
        array.flags.writeable = False
    return heads


def label_set_matrix(labels: csr_array, known: LabelSets) -> tuple[csr_array, LabelSets]:
    """Each row's set of labels as one class, and the sets that are known with these rows."""
    labels, known = labels.sorted_indices(), dict(known)
    places, starts = labels.indices.tolist(), labels.indptr.tolist()
    codes = [
        known.setdefault(tuple(places[start:stop]), len(known)) for start, stop in pairwise(starts)
    ]
    parts = np.ones(len(codes), bool), codes, np.arange(len(codes) + 1)
    return csr_array(parts, shape=(len(codes), len(known))), known
