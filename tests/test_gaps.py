"""A gap in a column that had none in training is treated as the typical row is."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from ruleml import BagClassifier, LazyAssociativeClassifier
from ruleml.multilabel import BinaryRelevance
from tests.estimators import ESTIMATORS, rows_for

CLASSIFIERS = [
    *filter(is_classifier, ESTIMATORS),
    BinaryRelevance(LogisticRegression(max_iter=1000)),
    BinaryRelevance(DecisionTreeClassifier(max_depth=3, random_state=0)),
    BagClassifier(encoding="kmeans"),
]


@pytest.fixture(params=CLASSIFIERS, ids=lambda classifier: "".join(repr(classifier).split()))
def classifier(request):
    return clone(request.param)


def predicted(classifier, X):
    return classifier.predict(rows_for(classifier, X))


@pytest.mark.parametrize("rare", ["fraud", "suspect"])  # before "ok" in the alphabet, and after
@pytest.mark.parametrize("sign", [1, -1])
def test_a_gap_is_no_extreme_amount(classifier, rare, sign):
    X = pd.DataFrame({"amount": sign * np.arange(1000)})
    classifier.fit(rows_for(classifier, X), np.where(X["amount"].abs() >= 980, rare, "ok"))
    assert predicted(classifier, pd.DataFrame({"amount": [np.nan]})).tolist() == ["ok"]


@pytest.mark.parametrize("usual", ["card", "wire", True, False])
def test_a_gap_is_the_usual_category_or_flag(classifier, usual):
    others = [not usual] * 2 if isinstance(usual, bool) else ["cash", "gift"]
    X = pd.DataFrame({"paid": ([usual] * 8 + others) * 30})
    classifier.fit(rows_for(classifier, X), np.where(X["paid"] == usual, "ok", "fraud"))
    assert predicted(classifier, pd.DataFrame({"paid": [None]})).tolist() == ["ok"]


def test_a_blanked_skewed_column_is_about_as_its_median(classifier):
    """As with capital gains in a census: mostly 0, so that even the mean is a telling value."""
    rng = np.random.default_rng(0)
    gain = np.where(rng.random(1000) < 0.2, rng.lognormal(6, 2, 1000).round(), 0)
    X = pd.DataFrame({"gain": gain, "age": rng.integers(20, 70, 1000)})
    classifier.fit(rows_for(classifier, X), (gain > 0) | (X["age"] > 55))
    blanked, median = (predicted(classifier, X[:200].assign(gain=v)) for v in (np.nan, 0))
    assert (blanked == median).mean() > 0.95


def test_a_gap_in_sparse_data_is_filled_for_a_base_classifier():
    X = np.array([[0, 5], [0, 6], [9, 7], [0, 30]] * 5)
    wrapper = BinaryRelevance(LogisticRegression()).fit(sparse.csr_array(X), X[:, 0] > 0)
    chances = wrapper.predict_proba(sparse.csr_array([[np.nan, np.nan], [0, 6.5]]))
    np.testing.assert_allclose(*chances)


def test_a_lazy_explanation_mentions_a_gap_only_if_there_is_one():
    X = pd.DataFrame({"amount": np.arange(1000)})
    lazy = LazyAssociativeClassifier().fit(X, X["amount"] >= 980)
    gap, usual = lazy.explain(pd.DataFrame({"amount": [np.nan, 500]}))
    assert gap.rules and all(str(rule.pattern).endswith("or missing") for rule in gap.rules)
    assert usual.rules and not any("missing" in str(rule.pattern) for rule in usual.rules)


def test_a_lazy_threshold_does_not_stand_for_being_present():
    rng = np.random.default_rng(0)
    is_missing = rng.random(2000) < 0.1
    X = pd.DataFrame({"bmi": np.where(is_missing, np.nan, rng.normal(26, 4, 2000))})
    lazy = LazyAssociativeClassifier().fit(X, rng.random(2000) < np.where(is_missing, 0.8, 0.1))
    for explanation in lazy.explain(pd.DataFrame({"bmi": [20, 26, 33]})):
        wide = [str(rule.pattern) for rule in explanation.rules if rule.evidence.rows > 1000]
        assert wide[0] == "bmi is present" == str(explanation.rules[0].pattern)
        assert all(text.endswith("or missing") for text in wide[1:])
    (gap,) = lazy.explain(pd.DataFrame({"bmi": [np.nan]}))
    assert gap.prediction and str(gap.rules[0].pattern) == "bmi is missing"
