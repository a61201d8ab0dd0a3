"""Code words: the labels on which boosting runs, for data with one class a row."""

from numbers import Integral
from typing import Any

import numpy as np

_DRAWS = 50


def code_words(output_code: Any, n_classes: int, random: np.random.RandomState) -> np.ndarray:
    """A boolean (classes, bits) matrix in which every bit varies."""
    if output_code is None:
        words = np.eye(n_classes, dtype=bool)[:, int(n_classes == 2) :]
    elif isinstance(output_code, Integral):
        words = _random_words(n_classes, int(output_code), random)
    else:
        words = _checked(np.asarray(output_code), n_classes)
    return words[:, words.any(axis=0) & ~words.all(axis=0)]


def distances(words: np.ndarray) -> np.ndarray:
    """For each pair of words, the number of bits in which they differ."""
    differing = words.astype(np.float64) @ ~words.T
    return (differing + differing.T)[np.triu_indices(len(words), 1)]


def _random_words(n_classes: int, n_bits: int, random: np.random.RandomState) -> np.ndarray:
    """Of some random codes, the one whose closest words are furthest apart."""
    needed = (n_classes - 1).bit_length()
    if n_bits < needed:
        raise ValueError(
            f"output_code={n_bits} is too few bits for {n_classes} classes. Give {needed} or more."
        )

    def draw() -> np.ndarray:
        # The first bits spell each class's number, so that no two words are the same.
        numbers = random.permutation(n_classes)[:, None] >> np.arange(needed) & 1
        halves = random.random((n_classes, n_bits - needed)).argsort(axis=0) % 2
        return np.hstack([numbers, halves]) > 0

    return max(
        (draw() for _ in range(_DRAWS)), key=lambda code: distances(code).min(initial=n_bits)
    )


def _checked(code: np.ndarray, n_classes: int) -> np.ndarray:
    if code.ndim != 2 or len(code) != n_classes:
        raise ValueError(
            f"output_code has the shape {code.shape}. Give one row of bits for each of the "
            f"{n_classes} classes, in their sorted order."
        )
    if not (np.isin(code, (0, 1)).all() or np.isin(code, (-1, 1)).all()):
        raise ValueError("output_code may hold only 0 and 1, or only -1 and 1.")
    if not distances(code > 0).all():
        raise ValueError("output_code gives two classes the same word. Make its rows differ.")
    return code > 0
