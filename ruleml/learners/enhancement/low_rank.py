"""LIEML's first step: numerical labels from a low-rank stack of labels and features."""

import numpy as np
from scipy.special import expit
from sklearn.utils.extmath import randomized_svd

from ruleml.data.numeric import Matrix
from ruleml.learners.running import with_progress

# Low rank draws small columns into line with large ones. Features must so dwarf the labels, which
# are log-odds of about 4, for the labels to follow them.
FEATURE_SCALE = 30.0
_MOST_STEPS = 500
_TOLERANCE = 1e-4


def enhance(
    features: Matrix,
    signs: np.ndarray,
    weights: np.ndarray,
    alpha: float,
    label_weight: float,
    n_components: int | None,
    random_state: np.random.RandomState,
    verbose: bool = False,
) -> np.ndarray:
    """The label columns of the Z that minimises `LabelEnhancer`'s objective, for labels of ±1."""
    n_labels, width = signs.shape[1], features.shape[1]
    # A row times the root of its weight adds to the singular values what its repeats would.
    roots = np.sqrt(weights)[:, None]
    known = np.hstack([_components(features * roots, n_components, random_state), roots])
    known *= FEATURE_SCALE
    curvature = n_labels / (max(width, 1) * label_weight)
    step = min(4.0, 1 / curvature)
    # One step restores the constant column, which is how the paper holds it in place.
    pulls = np.append(np.full(known.shape[1] - 1, step * curvature), 1.0)
    threshold = step * alpha * np.sqrt(weights.sum())

    stack = ahead = np.hstack([signs * roots, known])
    age = 0
    for _ in with_progress(range(_MOST_STEPS), _MOST_STEPS, "Enhancing", verbose):
        labels, rest = ahead[:, :n_labels], ahead[:, n_labels:]
        labels = labels + step * roots * signs * expit(-signs * labels / roots)
        shrunk = _shrink(np.hstack([labels, rest + pulls * (known - rest)]), threshold)
        gradient, change = ahead - shrunk, shrunk - stack
        if np.linalg.norm(gradient) <= _TOLERANCE * np.linalg.norm(labels):
            break
        # Nesterov's momentum, which starts afresh whenever it points uphill.
        age = 0 if np.vdot(gradient, change) > 0 else age + 1
        stack, ahead = shrunk, shrunk + age / (age + 3) * change
    return shrunk[:, :n_labels] / roots


def _components(
    matrix: Matrix, count: int | None, random_state: np.random.RandomState
) -> np.ndarray:
    """The objective is blind to rotations of the features, so the leading axes can stand in."""
    count = min(count or matrix.shape[1], *matrix.shape)
    if not count:
        return np.empty((matrix.shape[0], 0))
    left, values, _ = randomized_svd(
        matrix, count, n_iter=3, transpose=False, random_state=random_state
    )
    return left * values


def _shrink(matrix: np.ndarray, threshold: float) -> np.ndarray:
    """Lower each singular value by `threshold`, or to 0, through the smaller Gram matrix."""
    if matrix.shape[0] < matrix.shape[1]:
        return _shrink(matrix.T, threshold).T
    squares, axes = np.linalg.eigh(matrix.T @ matrix)
    kept = 1 - threshold / np.sqrt(np.maximum(squares, threshold**2))
    return matrix @ (axes * kept @ axes.T)
