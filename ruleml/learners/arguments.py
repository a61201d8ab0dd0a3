"""What learners make of `sample_weight` and `random_state`."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def as_counts(weights: np.ndarray) -> np.ndarray:
    """Weights in units of rows. Those that average under 1 are shares, and are scaled up to it."""
    return weights / min(1.0, weights.mean())


def own_random(random_state: Any) -> np.random.RandomState:
    """With None, a fresh generator: scikit-learn's choice would draw on NumPy's global state."""
    return np.random.RandomState() if random_state is None else check_random_state(random_state)
