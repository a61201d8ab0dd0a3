"""The classifier that `BagClassifier` uses unless it is given another."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.utils import Tags

from ruleml.learners.bags.ridge import RegionRidge

_N_TREES = 50
_TREE_REGIONS = 3000
_TREE_SHARE = 1 / 3
# The trees read a dense matrix, so with very many bags they get fewer regions.
_MOST_TREE_CELLS = 2**26
# Estimates bend away from 0 and 1 within about this distance.
_SOFTNESS = 0.05


class RegionBlend(ClassifierMixin, BaseEstimator):
    """A ridge regression on all regions, averaged with extra trees on the most telling ones.

    The regression adds up weak evidence from thousands of regions. The trees catch what is sharp or
    joint: "any at all", "both this and that".
    """

    def __init__(self, random_state: Any = 0, n_jobs: int | None = None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: csr_array, y: np.ndarray, sample_weight: Any = None) -> "RegionBlend":
        """`y` has two or more classes, or is a 0/1 matrix of labels that all vary.

        Weights count bags, as in scikit-learn.
        """
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.multilabel_ = y.ndim == 2
        self.classes_ = np.arange(y.shape[1]) if self.multilabel_ else np.unique(y)
        truth = y if self.multilabel_ else y[:, None] == self.classes_
        if truth.shape[1] == 2 and not self.multilabel_:
            truth = truth[:, 1:]
        self.ridge_ = RegionRidge(X, truth, weights)

        strength = np.zeros(X.shape[1])
        for output in range(truth.shape[1]):
            np.maximum(strength, np.abs(self.ridge_.profile.correlations(output)), out=strength)
        n_regions = max(1, min(_TREE_REGIONS, _MOST_TREE_CELLS // len(y)))
        self.telling_ = np.sort(np.argsort(-strength.round(6), kind="stable")[:n_regions])
        trees = ExtraTreesClassifier(_N_TREES, random_state=self.random_state, n_jobs=self.n_jobs)
        # Light bags must share a leaf with others, since weights do nothing in a pure one.
        trees.set_params(min_weight_fraction_leaf=min(0.99 / weights.sum(), 0.5))
        trees.fit(self._telling(X, "F"), y, sample_weight)
        self.trees_ = trees.set_params(n_jobs=None)  # threads would add up votes in any order
        return self

    def predict_proba(self, X: csr_array) -> np.ndarray:
        """A (bags, classes) or (bags, labels) array."""
        linear = self.ridge_.estimates(X)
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

    def _telling(self, X: csr_array, order: str) -> np.ndarray:
        return X[:, self.telling_].astype(np.float32).toarray(order)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags
