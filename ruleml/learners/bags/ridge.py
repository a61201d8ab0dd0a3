"""A linear model of encoded bags."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from ruleml.learners.bags.profile import Profile

_RIDGE = 0.3
_TOLERANCE = 3e-3
_MOST_ITERATIONS = 200


class RegionRidge:
    """A ridge regression of (bags, outputs) 0/1 `truth`, which adds up weak evidence.

    It sees each region centred and divided by its standard deviation to the power 3/4: rare regions
    count nearly as much as common ones. Each bag is then scaled to length 1. None of that is
    carried out on the matrix, which stays sparse.
    """

    def __init__(self, encoded: csr_array, truth: np.ndarray, weights: np.ndarray) -> None:
        self.profile = profile = Profile.of(encoded, truth, weights)
        self.stress = profile.deviation**-1.5  # the square of each region's factor
        roots = np.sqrt(weights)[:, None]
        scales = roots / self._lengths(encoded)

        def slopes(duals: np.ndarray) -> np.ndarray:
            scaled = scales * duals
            centred = encoded.T @ scaled - np.outer(profile.mean, scaled.sum(axis=0))
            return centred * self.stress[:, None]

        def product(duals: np.ndarray) -> np.ndarray:
            found = slopes(duals)
            fitted = scales * (encoded @ found - profile.mean @ found) + roots * (roots.T @ duals)
            return fitted + _RIDGE * duals

        # There are far fewer bags than regions, so the unknowns are one coefficient a bag.
        duals = _conjugate_gradients(product, roots * (truth - profile.priors))
        self.slopes, self.starts = slopes(duals), profile.priors + roots.T @ duals

    def estimates(self, encoded: csr_array) -> np.ndarray:
        """Rough probabilities, which may stray outside 0 to 1."""
        centred = encoded @ self.slopes - self.profile.mean @ self.slopes
        return centred / self._lengths(encoded) + self.starts

    def _lengths(self, encoded: csr_array) -> np.ndarray:
        mean, stress = self.profile.mean, self.stress
        squares = csr_array((encoded.data**2, encoded.indices, encoded.indptr), encoded.shape)
        centre = mean**2 @ stress
        lengths = squares @ stress - 2 * (encoded @ (mean * stress)) + centre
        return np.sqrt(np.maximum(lengths, 1e-9 * centre + 1e-300))[:, None]


def _conjugate_gradients(
    product: Callable[[np.ndarray], np.ndarray], goals: np.ndarray
) -> np.ndarray:
    """Solve `product(x) = goals` for all columns at once: SciPy's solver takes one at a time."""
    solution, residual, direction = np.zeros(goals.shape), goals.copy(), goals.copy()
    error = first_error = (goals**2).sum(axis=0)
    for _ in range(_MOST_ITERATIONS):
        if (error <= _TOLERANCE**2 * first_error).all():
            break
        moved = product(direction)
        step = error / ((direction * moved).sum(axis=0) + 1e-300)
        solution += step * direction
        residual -= step * moved
        error, previous = (residual**2).sum(axis=0), error
        direction = residual + error / (previous + 1e-300) * direction
    return solution
