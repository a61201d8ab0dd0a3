"""Counting the training rows behind rules."""

import numpy as np

from ruleml.kernels.bits import lowest_bit
from ruleml.kernels.jit import borrowing_kernel


@borrowing_kernel
def count_covered(
    covers: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add each covered row's weight to `counts[cover]`: under each of its labels, and at the end.

    `labels[starts[row]:starts[row + 1]]` are a row's labels.
    """
    for at in range(len(covers)):
        total = 0.0
        for word in range(covers.shape[1]):
            left = covers[at, word]
            while left:
                row = 64 * word + lowest_bit(left)
                left &= left - np.uint64(1)
                total += weights[row]
                for place in range(starts[row], starts[row + 1]):
                    counts[at, labels[place]] += weights[row]
        counts[at, -1] += total
