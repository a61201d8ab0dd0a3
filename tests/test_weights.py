"""What every estimator makes of weights: how much rows matter, or else how often they repeat."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from ruleml import BagClassifier, HoeffdingTreeClassifier, RandomDecisionTreesClassifier
from ruleml.multilabel import BinaryRelevance, Pairwise, PrunedSets
from tests.estimators import CLASSIFIERS, ESTIMATORS, each, named, rows_for

WEIGHTED = [e for e in ESTIMATORS if has_fit_parameter(e, "sample_weight")]
estimator = each(WEIGHTED)
classifier = each([e for e in WEIGHTED if is_classifier(e)])
table_classifier = each(CLASSIFIERS)
streamer = each([e for e in WEIGHTED if hasattr(e, "partial_fit")])
class_weighter = each(
    [e for e in WEIGHTED if is_classifier(e) and "class_weight" in e.get_params()]
)
rule_finder = each(named("LADClassifier", "HierarchicalLADClassifier"))


def noisy_cut(n_rows, seed=0):
    """One cut decides the class, and a fifth of the rows have the other."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 4))
    return X, (X[:, 0] > 0.5) ^ (rng.random(n_rows) < 0.2)


def rare_risk(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 4))
    return X, rng.random(n_rows) < np.where(X[:, 0] > 0.8, 0.04, 0.004)


def fitted(estimator, X, y, weights=None):
    return clone(estimator).fit(rows_for(estimator, X), y, sample_weight=weights)


def outputs(estimator, X):
    """The numbers that it gives for some rows."""
    for method in ("predict_proba", "transform"):
        if hasattr(estimator, method):
            found = getattr(estimator, method)(rows_for(estimator, X))
            return found.toarray() if hasattr(found, "toarray") else found
    return estimator.numerical_labels_


def text(estimator, X):
    """What a user reads, with its evidence."""
    if hasattr(estimator, "model_"):
        return str(estimator.model_)
    return str(estimator.explain(rows_for(estimator, X))[0]) if is_classifier(estimator) else ""


def test_whatever_takes_weights_can_take_counts(estimator):
    assert inspect.signature(type(estimator)).parameters["frequency_weights"].default is False
    with pytest.raises(ValueError, match="frequency_weights"):
        fitted(estimator.set_params(frequency_weights="yes"), *noisy_cut(20))


def test_the_scale_of_weights_changes_nothing(estimator):
    (X, y), weights = noisy_cut(200), np.random.default_rng(1).lognormal(0, 0.5, 200)
    if estimator._takes_labels:
        y = np.column_stack([y, X[:, 1] > 0.3, X[:, 2] > 0.9])
    expected = fitted(estimator, X, y, weights)
    for factor in (10, 1e-6, 1e9):
        scaled = fitted(estimator, X, y, weights * factor)
        assert_array_equal(outputs(scaled, X), outputs(expected, X))
        assert text(scaled, X) == text(expected, X)


def test_equal_weights_give_the_unweighted_model(estimator):
    X, y = noisy_cut(200)
    plain, tens = fitted(estimator, X, y), fitted(estimator, X, y, np.full(200, 10))
    assert_array_equal(outputs(tens, X), outputs(plain, X))
    assert text(tens, X) == text(plain, X)


def test_survey_weights_give_about_the_unweighted_model(classifier):
    (X, y), (new, y_new) = noisy_cut(1000), noisy_cut(1000, seed=1)
    plain = fitted(classifier, X, y)
    survey = fitted(classifier, X, y, np.random.default_rng(2).uniform(50, 150, 1000))
    assert log_loss(y_new, outputs(survey, new)) < 1.04 * log_loss(y_new, outputs(plain, new))
    if hasattr(plain, "model_"):
        assert len(survey.model_.rules) <= 1.5 * len(plain.model_.rules) + 2


def test_heavy_rows_are_not_memorised(classifier):
    (X, y), (new, y_new) = noisy_cut(1000), noisy_cut(1000, seed=1)
    heavy = fitted(classifier, X, y, np.where(np.arange(1000) < 100, 1000, 10))
    # The light rows hardly matter, so the model should be about as good as one without them.
    alone = fitted(classifier, X[:100], y[:100])
    assert log_loss(y_new, outputs(heavy, new)) < 1.1 * log_loss(y_new, outputs(alone, new))


def test_weights_decide_between_rows_that_disagree(classifier):
    X, y = np.array([[0], [0], [1], [1]] * 50), [0, 1, 0, 1] * 50
    weighted = fitted(classifier, X, y, [9, 1, 1, 9] * 50)
    assert_array_equal(weighted.predict(rows_for(classifier, X)), X[:, 0])


def test_balanced_weights_bring_out_a_rare_class(table_classifier):
    (X, y), (new, y_new) = rare_risk(6000), rare_risk(3000, seed=1)
    balanced = fitted(table_classifier, X, y, compute_sample_weight("balanced", y))
    assert balanced_accuracy_score(y_new, balanced.predict(new)) > 0.6


def test_balanced_weights_give_the_one_true_rule(rule_finder):
    (new, y_new), recalls = rare_risk(50_000, seed=99), []
    for seed in range(3):  # with so few rows of the rare class, one table may misplace the cut
        X, y = rare_risk(6000, seed)
        rules = rule_finder.fit(X, y, compute_sample_weight("balanced", y)).model_.rules
        assert {name for rule in rules for name in rule.pattern.columns} == {"x0"}
        recalls.append(balanced_accuracy_score(y_new, rule_finder.predict(new)))
    assert np.mean(recalls) > 0.72


def test_class_weight_is_a_weight_for_each_row_of_the_class(class_weighter):
    X, y = noisy_cut(300)
    expected = outputs(fitted(class_weighter, X, y, np.where(y, 3, 1)), X)
    for factor in (1, 1000):
        class_weighter.set_params(class_weight={False: factor, True: 3 * factor})
        assert_allclose(outputs(fitted(class_weighter, X, y), X), expected, atol=1e-6)


def test_four_rows_with_counts_give_the_model_of_the_repeated_rows(classifier):
    X, y, counts = np.array([[0], [0], [1], [1]]), np.array([0, 1, 0, 1]), [90, 10, 20, 80]
    repeated = fitted(classifier, X.repeat(counts, axis=0), y.repeat(counts))
    counted = fitted(classifier.set_params(frequency_weights=True), X, y, counts)
    assert_array_equal(counted.predict(rows_for(classifier, X)), X[:, 0])
    assert_allclose(outputs(counted, X), outputs(repeated, X), atol=1e-6)
    if hasattr(repeated, "model_"):
        assert str(counted.model_) == str(repeated.model_)


def streamed(streamer, X, y, weights):
    streamer = clone(streamer)
    for rows in np.split(np.arange(len(y)), 3):
        streamer.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
    return streamer


def test_the_scale_of_a_stream_changes_nothing(streamer):
    X, y = noisy_cut(600)
    weights = np.random.default_rng(1).uniform(1, 2, 600) * np.repeat([1, 3, 0.5], 200)
    expected = streamed(streamer, X, y, weights).model_
    assert len(expected.rules) > 1 and expected.evidence.rows == pytest.approx(600)
    for factor in (10, 1e-6, 1e9):
        scaled = streamed(streamer, X, y, weights * factor).model_
        assert list(scaled.groups[0].rules) == list(expected.groups[0].rules)


def test_a_batch_of_heavy_rows_matters_more(streamer):
    X, y = np.zeros((90, 1)), np.repeat([0, 1, 0], 30)
    streamer.partial_fit(X[:30], y[:30], classes=[0, 1], sample_weight=np.full(30, 0.002))
    streamer.partial_fit(X[30:60], y[30:60], sample_weight=np.full(30, 0.016))
    streamer.partial_fit(X[60:], y[60:], sample_weight=np.full(30, 0.002))
    assert_allclose(streamer.predict_proba(X[:1]), [[0.2, 0.8]], atol=2e-3)
    assert streamer.model_.rules[0].evidence.counts == pytest.approx({0: 18, 1: 72})


def test_counts_in_a_stream_are_repeated_rows(streamer):
    (X, y), counts = noisy_cut(300), np.tile([1, 0, 7, 4], 75)
    rows = np.arange(300).repeat(counts)
    repeated = streamed(streamer, X[rows], y[rows], np.ones(len(rows)))
    counted = streamed(streamer.set_params(frequency_weights=True), X, y, counts)
    assert_array_equal(counted.predict_proba(X), repeated.predict_proba(X))
    assert str(counted.model_) == str(repeated.model_)


def test_a_stream_keeps_to_one_kind_of_weight(streamer):
    X, y = noisy_cut(20)
    with pytest.raises(ValueError, match="Changing frequency_weights"):
        streamer.partial_fit(X, y).set_params(frequency_weights=True).partial_fit(X, y)


@pytest.mark.parametrize("Wrapper", [BinaryRelevance, Pairwise, BagClassifier])
@pytest.mark.parametrize(("are_counts", "total"), [(False, 32), (True, 4000)])
def test_another_librarys_classifier_gets_weights_as_evidence(Wrapper, are_counts, total):
    class Recording(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            totals.append(sample_weight.sum())
            return super().fit(X, y, sample_weight)

    totals, wrapper = [], Wrapper(Recording(), frequency_weights=are_counts)
    fitted(wrapper, *noisy_cut(40), [50, 150] * 20)
    assert totals == pytest.approx([total])


@pytest.mark.parametrize("are_counts", [False, True])
def test_our_classifier_in_a_wrapper_is_told_what_weights_mean(are_counts):
    tree, data = HoeffdingTreeClassifier(), (*noisy_cut(40), [1, 3] * 20)
    for base in (tree, CalibratedClassifierCV(tree)):
        (member,) = fitted(BinaryRelevance(base, frequency_weights=are_counts), *data).members_
        inner = getattr(member.estimator, "estimator", member.estimator)
        assert inner.frequency_weights is are_counts and tree.frequency_weights is False


@pytest.mark.parametrize("Wrapper", [BinaryRelevance, BagClassifier])
def test_counts_are_declared_on_the_wrapper(Wrapper):
    wrapper = Wrapper(RandomDecisionTreesClassifier(frequency_weights=True))
    with pytest.raises(ValueError, match="to the estimator that wraps"):
        fitted(wrapper, *noisy_cut(20), np.ones(20))


@pytest.mark.parametrize(("are_counts", "n_sets"), [(False, 2), (True, 3)])
def test_only_a_count_makes_one_rows_set_of_labels_frequent(are_counts, n_sets):
    X, Y = np.zeros((41, 1)), np.array([[1, 0], [0, 1]] * 20 + [[1, 1]])
    pruned = PrunedSets(LogisticRegression(), frequency_weights=are_counts)
    assert len(pruned.fit(X, Y, [1] * 40 + [10]).members_[0].answers) == n_sets
