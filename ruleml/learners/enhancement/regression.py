"""LIEML's second step: multi-output support vector regression with an RBF kernel."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from ruleml.data.numeric import Matrix
from ruleml.learners.running import with_progress

_BLOCK_ROWS = 1024
_MOST_STEPS = 100
_TOLERANCE = 1e-3
# The sign penalty's corner is rounded over this distance, which bounds its curvature.
_ROUNDING = 0.1


class Kernel(NamedTuple):
    """The similarity `exp(-gamma * distance²)` of any row to each of some landmark rows."""

    landmarks: Matrix
    gamma: float
    rows: np.ndarray  # the landmarks' places in the training data

    def __call__(self, rows: Matrix) -> np.ndarray:
        exponents = safe_sparse_dot(rows, self.landmarks.T, dense_output=True)
        exponents -= row_norms(rows, squared=True)[:, None] / 2
        exponents -= row_norms(self.landmarks, squared=True) / 2
        exponents *= 2 * self.gamma
        return np.exp(exponents, out=exponents)


class KernelModel(NamedTuple):
    """Outputs that are weighted sums of similarities."""

    kernel: Kernel
    coefficients: np.ndarray
    intercepts: np.ndarray

    def __call__(self, rows: Matrix) -> np.ndarray:
        blocks = gen_batches(rows.shape[0], _BLOCK_ROWS) if rows.shape[0] else [slice(0)]
        sums = [self.kernel(rows[block]) @ self.coefficients for block in blocks]
        return np.vstack(sums) + self.intercepts


class Loss(NamedTuple):
    """A row's loss: `C * max(0, |error| - epsilon)² + sign_penalty * sum(max(0, -sign * f))`."""

    C: float
    epsilon: float
    sign_penalty: float

    @property
    def curvature(self) -> float:
        """The greatest second derivative in any direction."""
        return 2 * self.C + self.sign_penalty / _ROUNDING

    def gradient(self, outputs: np.ndarray, targets: np.ndarray, signs: np.ndarray) -> np.ndarray:
        errors = outputs - targets
        lengths = np.maximum(row_norms(errors), self.epsilon + 1e-300)[:, None]
        wrong = np.clip(-signs * outputs / _ROUNDING, 0, 1)
        return (
            2 * self.C * (1 - self.epsilon / lengths) * errors - self.sign_penalty * signs * wrong
        )


def mean_squared_distance(features: Matrix, weights: np.ndarray) -> float:
    """Between two rows drawn at random."""
    shares = weights / weights.sum()
    centre = features.T @ shares
    return float(2 * (shares @ row_norms(features, squared=True) - centre @ centre))


def regress(
    features: Matrix,
    targets: np.ndarray,
    signs: np.ndarray,
    weights: np.ndarray,
    left_out: np.ndarray,
    kernel: Kernel,
    loss: Loss,
    verbose: bool = False,
) -> tuple[KernelModel, np.ndarray]:
    """Minimise the loss plus half the squared norm of the function.

    Each step bounds the loss by a square of fixed curvature. That makes it a ridge regression on
    corrected targets, and one factorisation serves all steps and all labels.

    Also returns each row's outputs as they would be, about, had the fit not seen `left_out` of
    that row's weight.
    """
    kernel, basis = _independent(kernel)
    coordinates = np.empty((len(weights), len(basis)))
    blocks = list(gen_batches(len(weights), _BLOCK_ROWS))
    for block in with_progress(blocks, len(blocks), "Kernel", verbose):
        coordinates[block] = _divide(kernel(features[block]), basis)
    shares = weights / weights.sum()
    centre = shares @ coordinates
    coordinates -= centre
    gram = np.eye(len(basis)) / loss.curvature
    for block in blocks:
        weighted = coordinates[block] * np.sqrt(weights[block, None])
        gram += weighted.T @ weighted
    whitener = linalg.cholesky(gram, lower=True, check_finite=False)
    for block in blocks:
        coordinates[block] = _divide(coordinates[block], whitener)

    outputs = targets
    for _ in with_progress(range(_MOST_STEPS), _MOST_STEPS, "Regression", verbose):
        corrected = outputs - loss.gradient(outputs, targets, signs) / loss.curvature
        slopes, means = coordinates.T @ (corrected * weights[:, None]), shares @ corrected
        before, outputs = outputs, coordinates @ slopes + means
        if np.abs(outputs - before).max() <= _TOLERANCE:
            break

    slopes = linalg.solve_triangular(whitener, slopes, trans="T", lower=True)
    coefficients = linalg.solve_triangular(basis, slopes, trans="T", lower=True)
    leverage = left_out * (row_norms(coordinates, squared=True) + 1 / weights.sum())
    leverage = np.minimum(leverage, 0.999)[:, None]
    unseen = (outputs - leverage * corrected) / (1 - leverage)
    return KernelModel(kernel, coefficients, means - centre @ slopes), unseen


def _independent(kernel: Kernel) -> tuple[Kernel, np.ndarray]:
    """Without the landmarks that the others span; and the Cholesky factor of those that stay."""
    factor, order, rank, _ = linalg.lapack.dpstrf(kernel(kernel.landmarks), tol=1e-10, lower=True)
    kept = order[:rank] - 1
    return Kernel(kernel.landmarks[kept], kernel.gamma, kernel.rows[kept]), np.tril(
        factor[:rank, :rank]
    )


def _divide(rows: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return linalg.solve_triangular(factor, rows.T, lower=True, check_finite=False).T
