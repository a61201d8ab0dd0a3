import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine, make_multilabel_classification

from benchmarks.boosting import fault_data
from ruleml import AdaBoostMHClassifier
from ruleml.learners.boosting.relevance import _shares_among_agreeing
from tests.frames import messy_frame


def textbook(X, Y, rounds, smoothing):
    """AdaBoost.MH by brute force, from the labels' priors on: each round's stump, and f."""

    def sides(block):
        return [(weights * (signs == sign))[block].sum(axis=0) + smoothing for sign in (1, -1)]

    def z(stump):
        above = X[:, stump[0]] > stump[1]
        return sum(np.sqrt(np.prod(sides(block), axis=0)).sum() for block in (above, ~above))

    signs, f, chosen = 2 * Y - 1, np.zeros(Y.shape), []
    stumps = [(j, cut) for j in range(X.shape[1]) for cut in np.unique(X[:, j])[:-1]]
    above = np.ones(len(X), bool)
    for number in range(rounds + 1):
        weights = np.exp(-signs * f)
        if number:
            chosen.append(min(stumps, key=z))
            above = X[:, chosen[-1][0]] > chosen[-1][1]
        for block in (above, ~above):
            f[block] += np.log(np.divide(*sides(block))) / 2
    return chosen, f


def test_it_is_the_textbook_algorithm():
    X, Y = make_multilabel_classification(300, 6, n_classes=3, length=20, random_state=0)
    options = {"learning_rate": 1, "min_gain": 0, "smoothing": 1e-3, "masking": None}
    clf = AdaBoostMHClassifier(6, **options).fit(X, Y)
    stumps, f = textbook(X, Y, 6, 1e-3)
    # A rule is written from its rarer side, and the rules on one column stand together.
    found = [str(rule.pattern).replace("<=", ">") for rule in clf.model_.rules]
    assert sorted(found) == sorted({f"x{j} > {cut:.0f}" for j, cut in stumps})
    assert_allclose(clf.decision_function(X), 2 * f, atol=0.05)  # points are rounded


@pytest.mark.parametrize("max_conditions", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_the_model_has_the_loss_that_training_saw(seed, max_conditions):
    X, y = messy_frame(300, seed)
    rng = np.random.default_rng(seed)
    X = X.assign(member=X["member"].astype("boolean").mask(rng.random(300) < 0.1))
    Y = pd.get_dummies(y).to_numpy() ^ (rng.random((300, 3)) < 0.1)
    weights = rng.integers(1, 4, 300)
    clf = AdaBoostMHClassifier(max_conditions=max_conditions, min_gain=0.1).fit(X, Y, weights)
    margins = (2 * Y - 1) * clf.model_.scores(X) / 200
    assert clf.losses_[-1] == pytest.approx(np.average(np.exp(-margins).mean(1), weights=weights))
    assert np.average((margins <= 0).mean(axis=1), weights=weights) <= clf.losses_[-1]
    assert (np.diff(clf.losses_) < 1e-6).all()
    patterns = [rule.pattern for rule in clf.model_.rules]
    assert len(set(patterns)) == len(patterns) <= len(clf.losses_)
    if max_conditions == 1:  # stumps come up again and again, and must merge
        assert len(patterns) < len(clf.losses_)


def test_patterns_learn_what_stumps_cannot():
    X = np.random.default_rng(0).random((600, 4))
    y = (X[:, 0] > 0.3) ^ (X[:, 1] > 0.4)
    stumps, pairs = (AdaBoostMHClassifier(max_conditions=n).fit(X[:400], y[:400]) for n in (1, 2))
    assert stumps.score(X[400:], y[400:]) < 0.85
    assert pairs.score(X[400:], y[400:]) > 0.97


def test_noise_yields_few_rules_at_a_high_price():
    rng = np.random.default_rng(0)
    X, y = rng.random((500, 5)), rng.random(500) < 0.3
    clf = AdaBoostMHClassifier(min_gain=10).fit(X, y)
    assert not clf.model_.rules
    assert_allclose(clf.predict_proba(X)[:, 1], y.mean(), atol=0.01)


def test_weights_that_are_shares_give_the_same_rules():
    X, y = load_wine(return_X_y=True)
    plain, shared = (AdaBoostMHClassifier().fit(X, y, np.full(178, w)) for w in (1, 1 / 178))
    assert_array_equal(plain.model_.scores(X), shared.model_.scores(X))


@pytest.mark.parametrize("masking", ["in-round", "multi-pass"])
def test_masking_recognises_unseen_combinations(masking):
    X, Y, X_new, Y_new = fault_data(seed=50)
    plain, masked = (AdaBoostMHClassifier(masking=m).fit(X, Y) for m in (None, masking))
    assert 1 - masked.score(X_new, Y_new) < (1 - plain.score(X_new, Y_new)) / 2
    assert masked.score(X, Y) > 0.99


@pytest.mark.parametrize("max_conditions", [1, 2])
def test_no_rule_holds_one_faults_symptom_against_another(max_conditions):
    X, Y, *_ = fault_data(seed=50, disjoint=True)
    owners = {f"x{j}": fault for fault, j in np.argwhere(Y.T @ X > 100)}
    for rule in AdaBoostMHClassifier(max_conditions=max_conditions).fit(X, Y).model_.rules:
        for column in set(rule.pattern.columns) & set(owners):
            assert list(rule.points) == [owners[column]]


def test_nothing_is_masked_where_no_rows_can_tell():
    X, y = load_wine(return_X_y=True)
    masked, plain = (
        AdaBoostMHClassifier(masking=m).fit(X, np.eye(3)[y]) for m in ("in-round", None)
    )
    assert str(masked.model_) == str(plain.model_)


def test_shares_among_agreeing_rows():
    rng = np.random.default_rng(0)
    truth, weights = rng.random((200, 11)) < 0.15, rng.random(200) + 0.5
    shares = _shares_among_agreeing(truth, weights)
    for label in range(11):
        others = np.delete(truth, label, axis=1)
        agree = (others[:, None] == others).all(axis=2) * weights
        assert_allclose(shares[:, label], agree @ truth[:, label] / agree.sum(axis=1))


@pytest.mark.parametrize("code", [7, [[1, 1, -1], [1, -1, 1], [-1, -1, -1]]])
def test_output_codes_decode_the_boosted_bits(code):
    X, y = load_wine(return_X_y=True)
    clf = AdaBoostMHClassifier(output_code=code).fit(X, y)
    bits = AdaBoostMHClassifier(masking=None).fit(X, clf.code_words_[y])
    new = X * np.random.default_rng(0).normal(1, 0.2, X.shape)
    agreement = bits.model_.scores(new) @ (2 * clf.code_words_ - 1).T
    # The two fits may place bins, and so a few cuts, differently.
    assert (clf.predict(new) == agreement.argmax(axis=1)).mean() > 0.95
    assert clf.score(X, y) == 1


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (1, "Give 2 or more"),
        ([[0, 1], [1, 0]], "each of the 3 classes"),
        ([[0, 1], [1, 0], [1, 0]], "same word"),
        ([[0, 1], [1, 0], [-1, 1]], "only 0 and 1"),
    ],
)
def test_a_bad_code_is_refused(code, message):
    with pytest.raises(ValueError, match=message):
        AdaBoostMHClassifier(output_code=code).fit(*load_wine(return_X_y=True))


def test_labels_take_no_code():
    with pytest.raises(ValueError, match="one class a row"):
        AdaBoostMHClassifier(output_code=4).fit(np.eye(3), np.eye(3))


def test_only_constant_labels():
    clf = AdaBoostMHClassifier().fit(np.eye(4), [[0, 1]] * 4)
    assert clf.predict(np.eye(4)).tolist() == [[0, 1]] * 4


def test_verbose_shows_progress(capsys):
    AdaBoostMHClassifier(3, verbose=True).fit(*load_wine(return_X_y=True))
    assert "Boosting" in capsys.readouterr().err
