"""Counting labels in the leaves of a tree."""

import numpy as np

from ruleml.kernels.jit import kernel

# A leaf shares out this many points: a label that all its rows have gets them all.
POINTS_A_TREE = 1000
# Its mean number of labels is given in tenths.
POINTS_A_LABEL = 10


@kernel
def count_labels(
    old: tuple,
    leaves: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    label_starts: np.ndarray,
    labels: np.ndarray,
    counted: np.ndarray,
    new: tuple,
) -> None:
    """Fill the heads `new` with the counts of `old` and those of `rows`, which reach `leaves`.

    A row's labels are `labels[label_starts[row]:label_starts[row + 1]]`. A leaf that has any of the
    labels that `counted` flags ends with an entry for one more output: their mean number.
    """
    old_starts, old_outputs, _, old_counts, old_totals = old
    starts, outputs, points, counts, totals = new
    first, following = np.full(len(totals), -1, np.int32), np.empty(len(rows), np.int32)
    for index in range(len(rows) - 1, -1, -1):
        following[index], first[leaves[index]] = first[leaves[index]], index
    entry_of, n_entries = np.full(len(counted), -1, np.int64), 0
    for node in range(len(totals)):
        start, total = n_entries, old_totals[node]
        for entry in range(old_starts[node], old_starts[node + 1]):
            if old_counts[entry] > 0:
                outputs[n_entries], counts[n_entries] = old_outputs[entry], old_counts[entry]
                entry_of[old_outputs[entry]] = n_entries
                n_entries += 1
        index = first[node]
        while index >= 0:
            row, index = rows[index], following[index]
            total += weights[row]
            for place in range(label_starts[row], label_starts[row + 1]):
                label = labels[place]
                if entry_of[label] < start:
                    outputs[n_entries], counts[n_entries], entry_of[label] = label, 0.0, n_entries
                    n_entries += 1
                counts[entry_of[label]] += weights[row]
        n_labels = 0.0
        for entry in range(start, n_entries):
            points[entry] = int(counts[entry] / total * POINTS_A_TREE + 0.5)
            n_labels += counts[entry] * counted[outputs[entry]]
        if n_labels > 0:
            outputs[n_entries], counts[n_entries] = len(counted), 0.0
            points[n_entries] = int(n_labels / total * POINTS_A_LABEL + 0.5)
            n_entries += 1
        starts[node], starts[node + 1], totals[node] = start, n_entries, total
