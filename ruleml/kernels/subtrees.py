"""Totals over the subtrees of a tree."""

import numpy as np

from ruleml.kernels.jit import kernel


@kernel
def add_up_subtrees(parents: np.ndarray, amounts: np.ndarray) -> None:
    """Add each node's row of `amounts` to those of its ancestors, which come before it."""
    for node in range(len(parents) - 1, 0, -1):
        for k in range(amounts.shape[1]):
            amounts[parents[node], k] += amounts[node, k]
