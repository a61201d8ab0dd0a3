"""The loss of one score a row, with its first two derivatives.

Arrays are float32, and are padded with rows of weight 0 to a multiple of 64. The exponential and
the logarithm are polynomials, because calls to the C library would keep the loops from vectorising.
"""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.covers import covered_sum
from ruleml.kernels.jit import borrowing_inner, borrowing_kernel, kernel

LOGISTIC, SQUARED, POISSON = 0, 1, 2

F = np.float32


class RowLoss(NamedTuple):
    """The loss of one output while any others hold still."""

    kind: int
    y_true: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray  # added to the scores; under softmax, this stands for the other classes


@borrowing_inner
def _exp(x: np.float32) -> np.float32:
    """exp(x) to six digits, for x clipped to ±40."""
    x = min(max(x, F(-40)), F(40))
    twos = np.floor(x * F(1.442695) + F(0.5))
    x -= twos * F(0.6931472)
    series = F(1) + x * (F(1) + x * (F(0.49999) + x * (F(0.166666) + x * (F(0.0419) + x / F(120)))))
    return series * np.int32((np.int32(twos) + np.int32(127)) << np.int32(23)).view(np.float32)


@borrowing_inner
def _log1p(x: np.float32) -> np.float32:
    """log(1 + x) to six digits, for x from 0 to 1."""
    ratio = x / (F(2) + x)
    square = ratio * ratio
    return ratio * (F(2) + square * (F(2 / 3) + square * (F(0.399) + square * F(0.32))))


@borrowing_inner
def row_losses(loss: RowLoss, scores: np.ndarray, losses: np.ndarray) -> None:
    """Each row's weighted loss."""
    kind, y_true, weights, offsets = loss
    if kind == LOGISTIC:
        for row in range(len(scores)):
            score = scores[row] + offsets[row]
            margin_loss = max(score, F(0)) - y_true[row] * score
            losses[row] = weights[row] * (margin_loss + _log1p(_exp(-abs(score))))
    elif kind == SQUARED:
        for row in range(len(scores)):
            error = y_true[row] - scores[row] - offsets[row]
            losses[row] = F(0.5) * weights[row] * error * error
    else:
        for row in range(len(scores)):
            score = scores[row] + offsets[row]
            losses[row] = weights[row] * (_exp(score) - y_true[row] * score)


@borrowing_kernel
def row_derivatives(
    loss: RowLoss, scores: np.ndarray, residuals: np.ndarray, hessians: np.ndarray
) -> None:
    """Each row's weighted residual, which is its negative gradient, and its Hessian."""
    kind, y_true, weights, offsets = loss
    if kind == LOGISTIC:
        for row in range(len(scores)):
            odds = _exp(scores[row] + offsets[row])
            no = F(1) / (F(1) + odds)
            yes = odds * no
            residuals[row] = weights[row] * (y_true[row] * no - (F(1) - y_true[row]) * yes)
            hessians[row] = weights[row] * yes * no
    elif kind == SQUARED:
        for row in range(len(scores)):
            residuals[row] = weights[row] * (y_true[row] - scores[row] - offsets[row])
            hessians[row] = weights[row]
    else:
        for row in range(len(scores)):
            mean = _exp(scores[row] + offsets[row])
            residuals[row] = weights[row] * (y_true[row] - mean)
            hessians[row] = weights[row] * mean


@kernel
def row_sums(
    loss: RowLoss, scores: np.ndarray, factors: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> None:
    """Add to `sums` the loss, the squared residuals times `factors`, and the Hessians of `rows`."""
    work = np.empty((4, len(scores)), np.float32)
    row_losses(loss, scores, work[0])
    row_derivatives(loss, scores, work[1], work[2])
    for row in range(len(scores)):
        work[1, row] *= work[1, row] * factors[row]
    for part in range(3):
        sums[part] += covered_sum(rows, work[part], work[3])
