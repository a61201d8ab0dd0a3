import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.datasets import load_iris, make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

import ruleml
from ruleml import LabelEnhancer, LIEMLClassifier
from ruleml.learners.calibration import fit_sigmoid, fit_temperature
from ruleml.learners.enhancement.low_rank import FEATURE_SCALE, enhance
from ruleml.learners.enhancement.regression import Kernel, Loss, regress
from tests.frames import messy_frame


def planted(n_rows, seed=0):
    """Features and numerical labels that share three hidden factors."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n_rows, 3))
    X = factors @ rng.normal(size=(3, 12)) + rng.normal(0, 0.1, (n_rows, 12))
    return X, factors @ rng.normal(size=(3, 6))


def test_enhancement_reaches_the_papers_fixed_point():
    X, U = planted(30)
    (n, d), t, y, mu, lam = X.shape, 6, np.sign(U).T, 5e-3, 1.0
    Z, tau = np.vstack([y, FEATURE_SCALE * X.T, np.ones(n)]), min(3.8 * t * n / lam, d * n)
    for _ in range(3000):
        Z[:t] += tau * lam / (t * n) * y * expit(-y * Z[:t])
        Z[t:-1] -= tau / (d * n) * (Z[t:-1] - FEATURE_SCALE * X.T)
        left, values, right = np.linalg.svd(Z, full_matrices=False)
        Z = left * np.maximum(values - tau * mu, 0) @ right
        Z[-1] = FEATURE_SCALE
    alpha = mu * t * np.sqrt(n) / lam
    ours = enhance(X, y.T, np.ones(n), alpha, lam, None, np.random.RandomState(0))
    assert_allclose(ours, Z[:t].T, rtol=0.02)  # ours stops once steps are small


def test_enhancement_recovers_hidden_degrees():
    X, U = planted(300)
    labels = LabelEnhancer().fit_transform(X, U > 0)
    assert (np.sign(labels) == np.sign(U)).mean() > 0.98
    for found, true in zip(labels.T, U.T, strict=True):
        assert np.corrcoef(found, true)[0, 1] > np.corrcoef(true > 0, true)[0, 1] + 0.1


def test_flowers_near_another_species_get_the_lowest_degrees():
    X, y = load_iris(return_X_y=True)
    degrees, petals = LabelEnhancer().fit_transform(X, y)[y == 2, 2], X[y == 2, 2:].sum(axis=1)
    assert np.corrcoef(degrees, petals)[0, 1] > 0.5


def test_the_enhancer_takes_raw_frames_and_names_its_output():
    X, y = messy_frame(100)
    X, Y = X.set_axis(range(100, 200)), pd.get_dummies(y)
    labels = LabelEnhancer().set_output(transform="pandas").fit_transform(X, Y)
    assert list(labels.columns) == list(Y.columns)
    assert labels.index.equals(X.index)
    assert_allclose(LabelEnhancer().fit_transform(X, y), labels)


def test_the_enhancer_takes_sparse_data_and_weights():
    X, Y = make_multilabel_classification(40, 150, length=10, random_state=0)
    assert_allclose(
        LabelEnhancer().fit_transform(sparse.csr_array(X), sparse.csr_array(Y)),
        LabelEnhancer().fit_transform(X, Y),
        atol=1e-6,
    )
    repeats = np.arange(40) % 3
    weighted = LabelEnhancer(frequency_weights=True).fit_transform(X, Y, repeats)
    repeated = LabelEnhancer().fit_transform(X.repeat(repeats, 0), Y.repeat(repeats, 0))
    assert_allclose(weighted.repeat(repeats, 0), repeated, atol=1e-6)
    assert np.isnan(weighted[repeats == 0]).all()


def test_the_regression_minimises_the_papers_objective():
    rng = np.random.default_rng(0)
    X, U = rng.normal(size=(15, 2)), rng.normal(size=(15, 2))
    signs, K = np.sign(U), rbf_kernel(X, gamma=0.5)

    def objective(coefficients, intercepts):
        f = K @ coefficients + intercepts
        errors = np.maximum(np.linalg.norm(U - f, axis=1) - 0.5, 0)
        wrong = np.maximum(-signs * f, 0).sum()
        return np.vdot(coefficients, K @ coefficients) / 2 + errors @ errors + 0.1 * wrong

    best = minimize(lambda v: objective(v[2:].reshape(15, 2), v[:2]), np.zeros(32)).fun
    model, _ = regress(
        X, U, signs, np.ones(15), np.ones(15), Kernel(X, 0.5, np.arange(15)), Loss(1, 0.5, 0.1)
    )
    coefficients = model.coefficients[np.argsort(model.kernel.rows)]
    assert objective(coefficients, model.intercepts) == pytest.approx(best, rel=2e-3)


def test_leaving_a_row_out_is_exact_for_squared_loss():
    X, U = planted(20)
    kernel, loss = Kernel(X, 0.02, np.arange(20)), Loss(1, 0, 0)
    _, unseen = regress(X, U, np.sign(U), np.ones(20), np.ones(20), kernel, loss)
    model, _ = regress(X[1:], U[1:], np.sign(U[1:]), np.ones(19), np.ones(19), kernel, loss)
    assert_allclose(unseen[:1], model(X[:1]), atol=1e-6)


def test_few_landmarks_keep_memory_linear_and_accuracy_high():
    X, U = planted(4500)
    tracemalloc.start()
    clf = LIEMLClassifier(max_landmarks=100).fit(X[:4000], U[:4000] > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 * 8 / 5
    assert (clf.predict(X[4000:]) == (U[4000:] > 0)).mean() > 0.95


def test_probabilities_are_calibrated():
    X, Y = make_multilabel_classification(1300, random_state=0)
    probabilities = LIEMLClassifier().fit(X[:300], Y[:300]).predict_proba(X[300:])
    for low in (0, 0.25, 0.5, 0.75):
        band = (low <= probabilities) & (probabilities < low + 0.25)
        assert Y[300:][band].mean() == pytest.approx(probabilities[band].mean(), abs=0.07)


def test_calibration_agrees_with_logistic_regression():
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=(3000, 1)), rng.integers(1, 4, 3000)
    truth = rng.random((3000, 1)) < expit(2 * scores - 1)
    line = LogisticRegression(C=1e6).fit(scores, truth.ravel(), weights)
    expected = [line.coef_.item(), line.intercept_.item()]
    assert_allclose(fit_sigmoid(scores, truth, weights), expected, atol=0.02)
    line.set_params(fit_intercept=False).fit(scores, truth.ravel(), weights)
    factor = fit_temperature(np.hstack([0 * scores, scores]), truth.ravel() * 1, weights)
    assert factor == pytest.approx(line.coef_.item(), abs=0.02)
    assert fit_sigmoid(-scores, truth, weights)[0] > 0


def test_an_explanation_names_similar_training_rows():
    X, U = planted(30)
    clf = LIEMLClassifier().fit(X, U > 0, sample_weight=np.arange(30) > 3)
    explanation = ruleml.explain(clf, X[[17]])[0]
    facts = {"row": 17, "similarity": pytest.approx(1), "labels": list(np.flatnonzero(U[17] > 0))}
    assert explanation.reasons[0].facts == facts
    assert_array_equal(explanation.prediction, np.flatnonzero(clf.predict(X[[17]])))
    with pytest.raises(TypeError, match="distill"):
        ruleml.export(clf, "python")


def test_only_identifiers_and_constant_labels():
    X = pd.DataFrame({"id": [f"case-{i}" for i in range(200)]})
    assert LIEMLClassifier().fit(X, [[0, 1]] * 200).predict(X[:1]).tolist() == [[0, 1]]
