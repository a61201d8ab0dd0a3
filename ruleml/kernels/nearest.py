"""Nearest neighbours among weighted rows, whatever the order of those that tie."""

import numpy as np

from ruleml.kernels.jit import kernel

# Squared distances this close, relative to their size, are tied: rounding must not pick a row.
_TIE = 1e-9


@kernel
def fill_places(
    products: np.ndarray, norms: np.ndarray, weights: np.ndarray, k: int, first_row: int
) -> None:
    """Replace each query's dot products with the places, of `k`, that each training row fills.

    `norms` are the training rows' squared lengths. Rows that tie for the last places share them.
    If `first_row` is not -1, the queries are the training rows from there on, and each leaves out
    one copy of itself.
    """
    n_rows = len(weights)
    distances, masses = np.empty(n_rows + 1), np.empty(n_rows + 1)
    for query in range(len(products)):
        line, own = products[query], first_row + query if first_row >= 0 else -1
        # A sorted list of the nearest rows so far, cut off where they fill the places.
        length, held, radius = 0, 0.0, np.inf
        for row in range(n_rows):
            distance = line[row] = norms[row] - 2 * line[row]
            if distance >= radius:
                continue
            at, mass = length, max(weights[row] - (row == own), 0.0)
            while at and distances[at - 1] > distance:
                distances[at], masses[at] = distances[at - 1], masses[at - 1]
                at -= 1
            distances[at], masses[at], length, held = distance, mass, length + 1, held + mass
            while held - masses[length - 1] >= k - _TIE:
                length, held = length - 1, held - masses[length - 1]
            if held >= k - _TIE:
                radius = distances[length - 1]
        radius = distances[length - 1]
        slack, inside, tied = _TIE * (1 + abs(radius)), 0.0, 0.0
        for row in range(n_rows):
            if line[row] <= radius + slack:
                mass = max(weights[row] - (row == own), 0.0)
                inside += mass * (line[row] < radius - slack)
                tied += mass * (line[row] >= radius - slack)
        share = min((k - inside) / tied, 1.0) if tied else 0.0
        for row in range(n_rows):
            if line[row] > radius + slack:
                line[row] = 0.0
            else:
                mass = max(weights[row] - (row == own), 0.0)
                line[row] = mass if line[row] < radius - slack else mass * share
