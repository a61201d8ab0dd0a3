"""The classifier that `BagClassifier` uses unless it is given another."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.utils import Tags

from ruleml.learners.bags.profile import Profile

_RIDGE = 0.3
_N_TREES = 50
_TREE_REGIONS = 3000
_TREE_SHARE = 1 / 3
# The trees read a dense matrix, so with very many bags they get fewer regions.
_MOST_TREE_CELLS = 2**26
# Estimates bend away from 0 and 1 within about this distance.
_SOFTNESS = 0.05
_TOLERANCE = 1e-3
_MOST_ITERATIONS = 200


class RegionBlend(ClassifierMixin, BaseEstimator):
    """A ridge regression on all regions, averaged with extra trees on the most telling ones.

    The regression adds up weak evidence from thousands of regions. It sees each region centred and
    divided by the root of its standard deviation, and each bag scaled to length 1. The trees catch
    what is sharp or joint: "any at all", "both this and that".
    """

    def __init__(self, random_state: Any = 0, n_jobs: int | None = None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: csr_array, y: np.ndarray, sample_weight: Any = None) -> "RegionBlend":
        """`y` has two or more classes, or is a 0/1 matrix of labels that all vary."""
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.multilabel_ = y.ndim == 2
        self.classes_ = np.arange(y.shape[1]) if self.multilabel_ else np.unique(y)
        truth = y if self.multilabel_ else y[:, None] == self.classes_
        if truth.shape[1] == 2 and not self.multilabel_:
            truth = truth[:, 1:]
        profile = Profile.of(X, truth, weights)
        self.mean_, self.stress_, self.priors_ = profile.mean, 1 / profile.deviation, profile.priors
        self._fit_ridge(X, truth - profile.priors, weights)

        strength = np.zeros(X.shape[1])
        for output in range(truth.shape[1]):
            np.maximum(strength, np.abs(profile.correlations(output)), out=strength)
        n_regions = max(1, min(_TREE_REGIONS, _MOST_TREE_CELLS // len(y)))
        self.telling_ = np.sort(np.argsort(-strength.round(6), kind="stable")[:n_regions])
        trees = ExtraTreesClassifier(_N_TREES, random_state=self.random_state, n_jobs=self.n_jobs)
        trees.fit(self._telling(X, "F"), y, sample_weight)
        self.trees_ = trees.set_params(n_jobs=None)  # threads would add up votes in any order
        return self

    def predict_proba(self, X: csr_array) -> np.ndarray:
        """A (bags, classes) or (bags, labels) array."""
        linear = (X @ self.slopes_ - self.mean_ @ self.slopes_) / self._lengths(X) + self.starts_
        votes = self.trees_.predict_proba(self._telling(X, "C"))
        if self.multilabel_:
            votes = np.column_stack([label[:, 1] for label in votes])
        estimates = _TREE_SHARE * votes[:, -linear.shape[1] :] + (1 - _TREE_SHARE) * linear
        yes, no = (np.logaddexp(0, side / _SOFTNESS) + 1e-12 for side in (estimates, 1 - estimates))
        if self.multilabel_:
            return yes / (yes + no)
        odds = np.hstack([no, yes]) if yes.shape[1] == 1 else yes
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, X: csr_array) -> np.ndarray:
        chances = self.predict_proba(X)
        return (chances > 0.5).astype(int) if self.multilabel_ else self.classes_[chances.argmax(1)]

    def _fit_ridge(self, X: csr_array, targets: np.ndarray, weights: np.ndarray) -> None:
        """Solve for one coefficient a bag. Centring stays implicit, so `X` stays sparse."""
        roots = np.sqrt(weights)[:, None]
        scales = roots / self._lengths(X)

        def slopes(duals: np.ndarray) -> np.ndarray:
            scaled = scales * duals
            return (X.T @ scaled - np.outer(self.mean_, scaled.sum(0))) * self.stress_[:, None]

        def product(duals: np.ndarray) -> np.ndarray:
            found = slopes(duals)
            fitted = scales * (X @ found - self.mean_ @ found) + roots * (roots.T @ duals)
            return fitted + _RIDGE * duals

        duals = _conjugate_gradients(product, roots * targets)
        self.slopes_, self.starts_ = slopes(duals), self.priors_ + roots.T @ duals

    def _lengths(self, X: csr_array) -> np.ndarray:
        squares = csr_array((X.data**2, X.indices, X.indptr), X.shape) @ self.stress_
        pull = self.mean_ * self.stress_
        floor = 1e-9 * (self.mean_ @ pull) + 1e-300
        return np.sqrt(np.maximum(squares - 2 * (X @ pull) + self.mean_ @ pull, floor))[:, None]

    def _telling(self, X: csr_array, order: str) -> np.ndarray:
        return X[:, self.telling_].astype(np.float32).toarray(order)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags


def _conjugate_gradients(product: Callable[[np.ndarray], np.ndarray], goals: Any) -> np.ndarray:
    """Solve `product(x) = goals` for all columns at once: SciPy's solver takes one at a time."""
    solution, residual, direction = np.zeros(goals.shape), goals.copy(), goals.copy()
    error = first_error = (goals**2).sum(axis=0)
    for _ in range(_MOST_ITERATIONS):
        if (error <= _TOLERANCE**2 * first_error).all():
            break
        moved = product(direction)
        step = error / ((direction * moved).sum(axis=0) + 1e-300)
        solution += step * direction
        residual -= step * moved
        error, previous = (residual**2).sum(axis=0), error
        direction = residual + error / (previous + 1e-300) * direction
    return solution
