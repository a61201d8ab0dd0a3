"""What every classifier makes of a failed fit, and of `verbose`."""

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

from tests.estimators import ESTIMATORS, each

classifier = each([estimator for estimator in ESTIMATORS if is_classifier(estimator)])


def data_for(classifier, n_rows=64):
    X = np.random.default_rng(0).random((n_rows, 3))
    y = np.column_stack([X[:, 0] > 0.5, X[:, 1] > 0.5])
    return (
        list(X[:, None]) if classifier._takes_bags else X
    ), y if classifier._takes_labels else y[:, 0]


def test_a_failed_fit_changes_nothing(classifier):
    X, y = data_for(classifier)
    narrower = [row[..., :2] for row in X]
    with pytest.raises(ValueError, match="inconsistent lengths"):
        classifier.fit(narrower, y[1:])
    with pytest.raises(NotFittedError):
        classifier.predict(narrower)
    before = classifier.fit(X, y).predict_proba(X)
    with pytest.raises(ValueError, match="inconsistent lengths"):
        classifier.fit(narrower, y[1:])
    np.testing.assert_array_equal(classifier.predict_proba(X), before)


def test_verbose_shows_a_bar_that_ends_full(classifier, capsys):
    X, y = data_for(classifier)
    classifier.set_params(verbose=True).fit(X, y).predict(X)
    assert "━" * 30 in capsys.readouterr().err
