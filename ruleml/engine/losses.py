"""The losses that rules can be fitted to.

A loss keeps the training rows' current scores. Selection changes one output at a time, so a loss
only has to say what that output's loss is while the others hold still.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import xlogy

from ruleml.kernels.bits import pack
from ruleml.kernels.losses import LOGISTIC, POISSON, SQUARED, RowLoss, row_derivatives, row_sums


class LossSummary(NamedTuple):
    """Sums over all rows and outputs."""

    value: float
    variance: float  # of the gradient, as the residuals themselves estimate it
    hessian: float


class Loss(ABC):
    """`y_true` is (outputs, rows). A row of weight 0 takes no part.

    `copies` is the number of independent rows that each stands for, under frequency weights.
    """

    kind: ClassVar[int]
    # Whether adding a constant to all of a row's scores changes nothing.
    is_shift_invariant: ClassVar[bool] = False

    def __init__(
        self, y_true: np.ndarray, weights: np.ndarray, copies: np.ndarray | float = 1.0
    ) -> None:
        self.n_outputs, self.n_rows = y_true.shape
        self.y_true, self.weights = padded(y_true), padded(weights)
        self.all_rows = pack(self.weights > 0)
        self.total = float(weights.sum())
        self.means = y_true @ weights / self.total
        self._inverse_copies = padded(np.ones(self.n_rows) / copies)
        self._no_offsets = np.zeros_like(self.weights)
        self.spreads = self._spreads().tolist()
        self.starts = self._constant_scores()
        self.reset(self.starts[:, None])

    @abstractmethod
    def _constant_scores(self) -> np.ndarray:
        """Each output's score in the model with no rule."""

    def _spreads(self) -> np.ndarray:
        """By output, the target's standard deviation as a part of that of two equal classes."""
        return np.ones(self.n_outputs)

    def reweighted(self, weights: np.ndarray) -> "Loss":
        """The same rows' loss under other weights, which are scaled to the same total."""
        weights = weights * (self.weights[: self.n_rows] > 0)
        return type(self)(self.y_true[:, : self.n_rows], weights * (self.total / weights.sum()))

    def reset(self, scores: np.ndarray) -> None:
        """Replace all the scores."""
        self.scores = np.empty_like(self.y_true)
        self.scores[:] = scores

    def update(self, output: int, scores: np.ndarray) -> None:
        """Replace one output's scores."""
        self.scores[output] = scores

    def of_output(self, output: int) -> RowLoss:
        return RowLoss(self.kind, self.y_true[output], self.weights, self._no_offsets)

    def derivatives(self, output: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weighted residual, which is its negative gradient, and its Hessian."""
        residuals, hessians = np.empty((2, len(self.weights)), np.float32)
        row_derivatives(self.of_output(output), self.scores[output], residuals, hessians)
        return residuals, hessians

    def summary(self) -> LossSummary:
        sums = np.zeros(3)
        for output, scores in enumerate(self.scores):
            row_sums(self.of_output(output), scores, self._inverse_copies, self.all_rows, sums)
        return LossSummary(*sums.tolist())

    def _smoothed_means(self) -> np.ndarray:
        """Half a row on each side keeps the log of a share finite."""
        return (self.means * self.total + 0.5) / (self.total + 1)


class LogisticLoss(Loss):
    """Log loss with one output for two classes, or with one for each label."""

    kind = LOGISTIC

    def _constant_scores(self) -> np.ndarray:
        shares = self._smoothed_means()
        return np.log(shares / (1 - shares))

    def _spreads(self) -> np.ndarray:
        shares = self._smoothed_means()
        return 2 * np.sqrt(shares * (1 - shares))


class SoftmaxLoss(LogisticLoss):
    """Log loss with one output for each of three or more classes."""

    is_shift_invariant = True

    def _constant_scores(self) -> np.ndarray:
        return np.log(self._smoothed_means())

    def reset(self, scores: np.ndarray) -> None:
        super().reset(scores)
        self._odds = np.exp(self.scores, dtype=np.float64)
        self._total_odds = self._odds.sum(axis=0)
        self._latest: tuple[int, RowLoss] | None = None

    def update(self, output: int, scores: np.ndarray) -> None:
        super().update(output, scores)
        if self._latest and self._latest[0] != output:
            self._latest = None
        others = self._other_odds(output)
        np.exp(scores, out=self._odds[output], dtype=np.float64)
        self._total_odds = others + self._odds[output]

    def of_output(self, output: int) -> RowLoss:
        """One class against the rest is a logistic loss, with the others' odds as an offset."""
        if self._latest is None or self._latest[0] != output:
            offsets = -np.log(self._other_odds(output)).astype(np.float32)
            self._latest = output, RowLoss(self.kind, self.y_true[output], self.weights, offsets)
        return self._latest[1]

    def summary(self) -> LossSummary:
        # A mistake shows in two classes' sums: the true one's and the predicted one's.
        return LossSummary(*(part / 2 for part in super().summary()))

    def _other_odds(self, output: int) -> np.ndarray:
        # Past this ratio the subtraction has no digits left.
        return np.maximum(self._total_odds - self._odds[output], 1e-13 * self._total_odds)


class SquaredLoss(Loss):
    """Half the squared error. The penalty's constants suit a target of about unit variance."""

    kind = SQUARED

    def _constant_scores(self) -> np.ndarray:
        return self.means


class PoissonLoss(Loss):
    """Half the Poisson deviance. A score is the log of a mean, so rules give factors."""

    kind = POISSON

    def _constant_scores(self) -> np.ndarray:
        return np.log(self._smoothed_means())

    def summary(self) -> LossSummary:
        summary = super().summary()
        perfect = float(((self.y_true - xlogy(self.y_true, self.y_true)) @ self.weights).sum())
        return summary._replace(value=summary.value - perfect)


def classification_loss(
    y_true: np.ndarray, weights: np.ndarray, exclusive: bool, copies: np.ndarray | float = 1.0
) -> Loss:
    """The log loss for `exclusive` classes, or else for labels. One output means two classes."""
    kind = SoftmaxLoss if exclusive and len(y_true) > 1 else LogisticLoss
    return kind(y_true, weights, copies)


def padded(values: np.ndarray) -> np.ndarray:
    """Values by row as the kernels take them: float32, with zeros up to a multiple of 64 rows."""
    n_rows = values.shape[-1]
    if not n_rows % 64:
        return np.ascontiguousarray(values, np.float32)
    result = np.zeros((*values.shape[:-1], -(-n_rows // 64) * 64), np.float32)
    result[..., :n_rows] = values
    return result
