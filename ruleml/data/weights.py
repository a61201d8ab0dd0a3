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


def row_sizes(weights: np.ndarray, frequency_weights: bool) -> np.ndarray:
    """How many rows each row counts as, when filling a leaf or a neighbourhood.

    Unless weights are counts, no row is more than one: a heavy row must not fill one alone.
    """
    return weights if frequency_weights else np.minimum(effective_weights(weights, False), 1)


def design_effects(totals: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """For each label, the factor by which weights inflate a chi-square statistic about it.

    `totals` has the weight of each label and then of all rows, and `squares` the same for squared
    weights. The factor is Σw²g² / Σwg², for residuals g. Unlike Kish's, it allows for weights that
    go with the label, as class weights do. Every label must vary.

    >>> design_effects(np.array([6.0, 12.0]), np.array([36.0, 42.0])).tolist()
    [3.5]
    """
    shares, having = totals[:-1] / totals[-1], squares[:-1]
    spread = having * (1 - shares) ** 2 + (squares[-1] - having) * shares**2
    return spread / (totals[:-1] * (1 - shares))
