"""Generated tables whose true rules are known, and tables that hold nothing but noise."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import softmax

# Each term has its log-odds, the columns that it reads, and the rows on which it holds.
Term = tuple[float, set[str], Callable[[pd.DataFrame], pd.Series]]
CONCEPTS: dict[str, list[Term]] = {
    "additive": [
        (1.0, {"x0"}, lambda X: X.x0 > 30),
        (-0.9, {"x1"}, lambda X: X.x1 > 70),
        (0.8, {"x2"}, lambda X: X.x2 > 20),
        (0.7, {"x3"}, lambda X: X.x3 > 50),
        (-0.8, {"x4"}, lambda X: X.x4 > 15),
        (0.6, {"x5"}, lambda X: X.x5 > 80),
        (0.9, {"c0"}, lambda X: X.c0 == "a"),
        (-0.7, {"c1"}, lambda X: X.c1 == "b"),
    ],
    "mixed": [
        (1.0, {"x0"}, lambda X: X.x0 > 30),
        (-0.9, {"x1"}, lambda X: X.x1 > 70),
        (0.8, {"c0"}, lambda X: X.c0 == "a"),
        (2.0, {"x2", "x3"}, lambda X: (X.x2 > 60) & (X.x3 <= 40)),
        (-2.0, {"x4", "c1"}, lambda X: (X.x4 > 50) & X.c1.isin(["a", "b"])),
        (2.5, {"x5", "x6", "x7"}, lambda X: (X.x5 > 50) & (X.x6 > 50) & (X.x7 <= 50)),
    ],
}


def planted(
    concept: str, n_rows: int, seed: int, n_classes: int = 2
) -> tuple[pd.DataFrame, np.ndarray]:
    """Twelve numbers from 0 to 100, four columns of six letters, and a class drawn by the terms.

    The terms go to the classes after the first in turn, whose log-odds have a mean of -1.
    """
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(0, 100, (n_rows, 12)).round()).add_prefix("x")
    X = X.join(pd.DataFrame(random.choice([*"abcdef"], (n_rows, 4))).add_prefix("c"))
    scores = np.zeros((n_classes, n_rows))
    for place, (log_odds, _, holds) in enumerate(CONCEPTS[concept]):
        scores[1 + place % (n_classes - 1)] += log_odds * holds(X).to_numpy()
    scores[1:] -= scores[1:].mean(axis=1, keepdims=True) + 1
    return X, (random.random(n_rows) > softmax(scores, axis=0).cumsum(axis=0)[:-1]).sum(axis=0)


# The rows, the columns, and how to draw the target of n rows.
NOISE: dict[str, tuple[int, int, Callable[[np.random.Generator, int], np.ndarray]]] = {
    "plain": (500, 10, lambda random, n: random.integers(2, size=n)),
    "wide": (100, 2000, lambda random, n: random.integers(2, size=n)),
    "rare": (2000, 10, lambda random, n: random.random(n) < 0.01),
    "10 classes": (500, 10, lambda random, n: random.integers(10, size=n)),
    "20 classes": (500, 10, lambda random, n: random.integers(20, size=n)),
    "10 labels": (500, 10, lambda random, n: random.random((n, 10)) < 0.3),
}


def noise(kind: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Uniform columns, and a target that has nothing to do with them."""
    (n_rows, n_columns, draw), random = NOISE[kind], np.random.default_rng(seed)
    return random.random((n_rows, n_columns)), draw(random, n_rows)


def noise_bags(n_bags: int, seed: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Bags of five uniform instances, and two classes that have nothing to do with them."""
    random = np.random.default_rng(seed)
    return list(random.random((n_bags, 5, 4))), random.integers(2, size=n_bags)
