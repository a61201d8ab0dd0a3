"""Scores in a sentence, beside what a constant answer would get."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ruleml.cli.terminal import progress
from ruleml.cli.training import Task


def cross_validate(learn: Callable[[Task], Any], task: Task, folds: int, seed: int) -> str:
    """Predict each row with a model that never saw it.

    A counted row is held out with all its repeats, and is scored as that many rows.
    """
    from sklearn.model_selection import KFold, StratifiedKFold

    folds = min(folds, len(task.y) if task.multilabel else task.y.value_counts().max())
    if folds < 2:
        return "Too few rows to cross-validate."
    splitter = KFold if task.multilabel else StratifiedKFold
    predicted = np.array(task.y)
    with warnings.catch_warnings(action="ignore"):  # the fit on all rows has given its warnings
        splits = splitter(folds, shuffle=True, random_state=seed).split(predicted, task.y)
        for train, test in progress(splits, "Cross-validating", folds):
            predicted[test] = learn(task.take(train)).predict(task.take(test).X)
    note = " (each row with all its repeats)" if task.counted else ""
    return f"Held out{note}, over {folds} folds: {describe(task.y, predicted, task.weights)}"


def describe(y: Any, predicted: np.ndarray, weights: np.ndarray | None = None) -> str:
    truth = np.asarray(y)
    weights = np.ones(len(truth)) if weights is None else weights
    right = truth == predicted
    if truth.ndim == 1:
        totals = pd.Series(weights).groupby(truth).sum()
        recalls = pd.Series(weights * right).groupby(truth).sum() / totals
        return (
            f"accuracy {np.average(right, weights=weights):.1%}, mean recall {recalls.mean():.1%}. "
            f"Always answering {totals.index.tolist()[totals.argmax()]!r} has accuracy "
            f"{totals.max() / totals.sum():.1%}."
        )
    shares = np.sort(np.average(truth, axis=0, weights=weights))[::-1]
    hits = np.average((truth * predicted).sum(axis=1), weights=weights)
    claims = np.average(predicted.sum(axis=1), weights=weights)
    f1 = 2 * hits / (claims + shares.sum()) if hits else 0.0
    constant = (2 * shares.cumsum() / (np.arange(1, len(shares) + 1) + shares.sum())).max()
    exact = np.average(right.all(axis=1), weights=weights)
    return (
        f"micro-F1 {f1:.3f}, all labels right {exact:.1%}. "
        f"The best constant answer has micro-F1 {constant:.3f}."
    )
