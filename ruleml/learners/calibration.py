"""From scores to probabilities, by one rising curve that keeps every ranking.

Both fits use Platt's softened targets, so that scores which separate the data stay finite.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, log_softmax

_LEAST_SLOPE = 0.05
_MOST_STEPS = 30
Derivatives = tuple[float, np.ndarray, np.ndarray]  # a loss, its gradient and its Hessian


def fit_sigmoid(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The slope and shift that make (rows, labels) scores the log-odds of boolean `truth`."""
    masses, scores, truth = np.repeat(weights, scores.shape[1]), scores.ravel(), truth.ravel()
    positive, negative = masses[truth].sum(), masses[~truth].sum()
    targets = np.where(truth, (positive + 1) / (positive + 2), 1 / (negative + 2))
    inputs = np.stack([scores, np.ones(len(scores))])

    def derivatives(line: np.ndarray) -> Derivatives:
        logits = line @ inputs
        shares = expit(logits)
        loss = masses @ (np.logaddexp(0, logits) - targets * logits)
        curvatures = masses * shares * (1 - shares)
        return loss, inputs @ (masses * (shares - targets)), inputs * curvatures @ inputs.T

    slope, shift = _minimise(derivatives, np.array([_LEAST_SLOPE, 0.0]))
    return float(slope), float(shift)


def fit_temperature(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> float:
    """The factor by which the softmax of (rows, classes) scores best predicts the classes."""
    doubt = 1 / (weights.sum() + 2)
    aimed = (1 - doubt) * scores[np.arange(len(codes)), codes] + doubt * scores.mean(axis=1)
    scores = scores - aimed[:, None]

    def derivatives(factor: np.ndarray) -> Derivatives:
        logs = log_softmax(factor * scores, axis=1)
        shares = np.exp(logs)
        means = (shares * scores).sum(axis=1)
        variances = (shares * scores**2).sum(axis=1) - means**2
        loss = weights @ (factor * scores[:, 0] - logs[:, 0])
        return loss, np.array([weights @ means]), np.array([[weights @ variances]])

    return float(_minimise(derivatives, np.array([_LEAST_SLOPE]))[0])


def _minimise(derivatives: Callable[[np.ndarray], Derivatives], point: np.ndarray) -> np.ndarray:
    """Newton's method with halved steps, for a point whose first entry is a slope."""
    loss, gradient, hessian = derivatives(point)
    step = None
    for _ in range(_MOST_STEPS):
        if step is None:
            step = np.linalg.solve(hessian + 1e-9 * np.eye(len(point)), gradient)
            if point[0] - step[0] < _LEAST_SLOPE:
                step[0] = point[0] - _LEAST_SLOPE
                step[1:] = (gradient[1:] - hessian[1:, 0] * step[0]) / (hessian[-1, -1] + 1e-9)
        if np.abs(step).max() < 1e-5:
            break
        trial = derivatives(point - step)
        if trial[0] < loss:
            point, step, (loss, gradient, hessian) = point - step, None, trial
        else:
            step = step / 2
    return point
