"""What sample weights mean.

By default they say how much each row matters, so only their ratios count. With
`frequency_weights=True` they count repeated rows, and larger weights are more evidence.
"""

import numpy as np

_MANTISSA_BITS = 30


def relative_weights(weights: np.ndarray) -> np.ndarray:
    """The weights with a mean of 1.

    They are rounded to nine digits, so that the rounding errors of their scale do not break a tie.

    >>> relative_weights(np.array([0.1, 0.3])).tolist()
    [0.5, 1.5]
    """
    if weights.min() == weights.max():
        return np.ones(len(weights))
    weights = weights / weights.max()
    return rounded_weights(weights / weights.mean())


def rounded_weights(weights: np.ndarray) -> np.ndarray:
    """The weights to nine significant digits."""
    mantissas, exponents = np.frexp(weights)
    return np.ldexp(np.rint(mantissas * 2**_MANTISSA_BITS), exponents - _MANTISSA_BITS)


def effective_weights(weights: np.ndarray, frequency_weights: bool) -> np.ndarray:
    """The weights in units of evidence, for a learner that treats them as counts of rows.

    Unless they are counts, they are scaled to add up to Kish's effective sample size: the number
    of equally weighted rows that would estimate a mean as precisely.

    >>> effective_weights(np.array([1.0, 1.0, 0.0]) * 7, frequency_weights=False).tolist()
    [1.0, 1.0, 0.0]
    """
    return weights if frequency_weights else weights * (weights.sum() / (weights @ weights))
