"""The measures of a ranking of labels that scikit-learn lacks. For both, less is better.

Rows with no label have nothing to rank, and are left out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ruleml.data.target import check_weights, learn_target


def one_error(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """The share of rows whose top-ranked label is wrong. Labels that tie at the top share the row.

    >>> one_error([[1, 0, 0], [0, 1, 1]], [[0.2, 0.7, 0.1], [0.1, 0.3, 0.9]])
    0.5
    """
    truth, scores, weights = _labelled_rows(y_true, y_score, sample_weight)
    top = scores == scores.max(axis=1, keepdims=True)
    return float(np.average((top & ~truth).sum(axis=1) / top.sum(axis=1), weights=weights))


def scaled_coverage(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """The steps down the ranking that reach all of a row's labels, as a share of the labels.

    It is scikit-learn's `coverage_error`, less 1, over the number of labels. Ties count against it.

    >>> scaled_coverage([[1, 0, 0, 0], [0, 1, 1, 0]], [[9, 1, 2, 3], [5, 9, 1, 0]])
    0.25
    """
    truth, scores, weights = _labelled_rows(y_true, y_score, sample_weight)
    lowest = np.where(truth, scores, np.inf).min(axis=1, keepdims=True)
    return float(np.average((scores >= lowest).sum(axis=1) - 1, weights=weights) / truth.shape[1])


@dataclass(frozen=True)
class _Scorer:
    """The negative of a measure. `make_scorer` would take two labels for two classes."""

    measure: Callable[..., float]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        scoring = getattr(estimator, "predict_proba", None) or estimator.decision_function
        scores = scoring(X)
        if isinstance(scores, list):  # scikit-learn's forests give one array a label
            scores = np.column_stack(
                [s @ c for s, c in zip(scores, estimator.classes_, strict=True)]
            )
        return -self.measure(y, scores, sample_weight=sample_weight)


one_error_scorer = _Scorer(one_error)
scaled_coverage_scorer = _Scorer(scaled_coverage)


def _labelled_rows(y_true: Any, y_score: Any, sample_weight: Any) -> tuple[np.ndarray, ...]:
    target, scores = learn_target(y_true), np.asarray(y_score, np.float64)
    if not target.multilabel:
        raise ValueError("This measure ranks labels, so y_true must be a 0/1 matrix of them.")
    if scores.shape != target.matrix.shape:
        raise ValueError(
            f"y_score has the shape {scores.shape}, and y_true {target.matrix.shape}. "
            "Give one score for each row and label."
        )
    if np.isnan(scores).any():
        raise ValueError(
            f"y_score is NaN in row {np.argwhere(np.isnan(scores))[0, 0]}. Give it numbers."
        )
    truth, weights = target.matrix.toarray(), check_weights(sample_weight, len(scores))
    kept = truth.any(axis=1) & (weights > 0)
    if not kept.any():
        raise ValueError("No row of y_true has a label, so there is no ranking to measure.")
    return truth[kept], scores[kept], weights[kept]
