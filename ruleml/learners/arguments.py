"""What learners make of `sample_weight` and `random_state`."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def row_weight(mean_weight: float) -> float:
    """The weight that counts as one row. Weights that average under 1 are shares."""
    return min(1.0, mean_weight)


def as_counts(weights: np.ndarray) -> np.ndarray:
    """Weights in units of rows."""
    return weights / row_weight(weights.mean())


def own_random(random_state: Any) -> np.random.RandomState:
    """With None, a fresh generator: scikit-learn's choice would draw on NumPy's global state."""
    return np.random.RandomState() if random_state is None else check_random_state(random_state)


def draw_seeds(random_state: Any, count: int) -> list[int]:
    """A seed for each task, so that it does not matter which worker does it."""
    return own_random(random_state).randint(2**62, size=count, dtype=np.int64).tolist()
