"""What scikit-learn's checks ask of an estimator, for those of bags, which its own checks skip."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils import estimator_checks

import ruleml
from tests.bags import marked_bags
from tests.frames import messy_frame

CLASSIFIERS = [ruleml.BagClassifier(n_estimators=30, max_depth=4), ruleml.BagRuleClassifier()]
ENCODERS = [
    ruleml.BagEncoder(encoding, n_estimators=5, n_clusters=8)
    for encoding in ("path", "terminal", "kmeans")
]
BAGS, Y, MARKS = marked_bags()
NEW, NEW_Y, NEW_MARKS = marked_bags(24, seed=1)


@pytest.fixture(
    params=CLASSIFIERS + ENCODERS, ids=lambda e: f"{type(e).__name__}-{getattr(e, 'encoding', '')}"
)
def estimator(request):
    return clone(request.param)


@pytest.fixture(params=CLASSIFIERS, ids=lambda e: type(e).__name__)
def classifier(request):
    return clone(request.param)


def output(fitted, bags):
    return fitted.predict_proba(bags) if is_classifier(fitted) else fitted.transform(bags).toarray()


def assert_same(first, second):
    np.testing.assert_allclose(first, second, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "check",
    [
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimator_repr",
        "check_mixin_order",
        "check_valid_tag_types",
    ],
)
def test_scikit_learns_checks_that_need_no_data(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_every_parameter_is_checked(estimator):
    for name in estimator.get_params():
        with pytest.raises(ValueError, match=name):
            clone(estimator).set_params(**{name: "nonsense"}).fit(BAGS, Y)


def test_an_unfitted_estimator_says_so(estimator):
    with pytest.raises(NotFittedError):
        output(estimator, BAGS)


def test_fit_changes_nothing_that_it_is_given(estimator):
    bags, y, parameters = copy.deepcopy(BAGS), Y.copy(), estimator.get_params()
    state = np.random.get_state()[1:3]
    assert estimator.fit(bags, y) is estimator
    assert all(bag.equals(old) for bag, old in zip(bags, BAGS, strict=True))
    assert (y == Y).all() and estimator.get_params() == parameters
    np.testing.assert_equal(np.random.get_state()[1:3], state)
    assert estimator.n_features_in_ == 3 and estimator.feature_names_in_.tolist() == [*"abc"]


def test_the_result_survives_a_refit_a_pickle_and_more_jobs(estimator):
    expected = output(estimator.fit(BAGS, Y), NEW)
    fitted = pickle.dumps(estimator)
    assert_same(output(pickle.loads(fitted), NEW), expected)
    assert pickle.dumps(estimator) == fitted
    estimator.fit([bag.to_numpy()[:, :2] for bag in NEW], np.arange(24) % 2)
    assert not hasattr(estimator, "feature_names_in_")
    assert_same(output(estimator.set_params(n_jobs=2).fit(BAGS, Y), NEW), expected)


def test_order_batch_index_and_extra_columns_do_not_matter(estimator):
    expected = output(estimator.fit(BAGS, Y), NEW)
    assert_same(output(estimator, NEW[::-1]), expected[::-1])
    assert_same(output(estimator, NEW[3:4]), expected[3:4])
    assert_same(output(estimator, [bag[::-1][[*"cab"]].assign(z="?") for bag in NEW]), expected)
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        output(estimator, [bag.drop(columns="a") for bag in NEW])
    with pytest.raises(ValueError, match="2 features"):
        output(estimator, [bag.to_numpy()[:, :2] for bag in NEW])


def read_only(bag):
    array = np.array(bag)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "convert",
    [
        read_only,
        pl.from_pandas,
        lambda b: b.to_dict("records"),
        lambda b: sparse.csr_matrix(b.values),
    ],
    ids=["array", "polars", "records", "sparse"],
)
def test_the_container_does_not_matter(estimator, convert):
    expected = output(estimator.fit(BAGS, Y), NEW)
    new = tuple(map(convert, NEW))
    assert_same(output(estimator, new), expected)
    assert_same(output(estimator.fit(list(map(convert, BAGS)), Y), new), expected)


def test_messy_instances_need_no_preparation(estimator):
    X, decisions = messy_frame(360)
    X.loc[5, "income"] = np.inf
    bags = [X[start : start + 3] for start in range(0, 360, 3)]
    y = (decisions == "reject").to_numpy().reshape(-1, 3).any(axis=1)
    estimator.fit(bags, y)
    strange = [bags[0].assign(region="Atlantis"), bags[1].assign(income=None, signup=pd.NaT)]
    assert np.isfinite(output(estimator, strange)).all()
    assert not is_classifier(estimator) or estimator.score(bags, y) > 0.95


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (BAGS[0][:0], "Bag 2 is empty"),
        (BAGS[0].rename(columns={"a": "A"}), r"Bag 2 and bag 0 differ in the columns \['A', 'a'\]"),
        (BAGS[0].to_numpy(), "Bag 2 and bag 0 must both be frames"),
        (np.ones(3), "Bag 2 has the shape"),
    ],
)
def test_a_bad_bag_is_named(estimator, odd, message):
    bags = [*BAGS[:2], odd, *BAGS[3:12]]
    with pytest.raises(ValueError, match=message):
        estimator.fit(bags, Y[:12])
    with pytest.raises(ValueError, match=message):
        output(estimator.fit(BAGS[:12], Y[:12]), bags)


def test_a_plain_table_is_pointed_to_group_bags(estimator):
    with pytest.raises(ValueError, match="group_bags"):
        estimator.fit(pd.concat(BAGS), Y)


def test_a_search_finds_classes_and_explain_names_the_planted_instance(classifier):
    search = GridSearchCV(classifier, {"random_state": [0, 1]}, cv=2).fit(BAGS, Y)
    assert search.predict(NEW).tolist() == NEW_Y.tolist()
    chances = search.predict_proba(NEW)
    assert_same(chances.sum(axis=1), 1)
    assert (search.classes_[chances.argmax(axis=1)] == NEW_Y).all()
    assert (search.decision_function(NEW).argmax(axis=1) == chances.argmax(axis=1)).all()
    explanations = ruleml.explain(search.best_estimator_, NEW)
    assert [why.prediction for why in explanations] == NEW_Y.tolist()
    assert [why.instances for why in explanations] == [[mark] for mark in NEW_MARKS]


@pytest.mark.parametrize("labels", [["no", "yes"], [-1, 1], [False, True]])
def test_two_classes_keep_their_labels(classifier, labels):
    y, new_y = (np.array(labels)[(names == "bee").astype(int)] for names in (Y, NEW_Y))
    predicted = classifier.fit(BAGS, y).predict(NEW)
    assert predicted.tolist() == new_y.tolist() and type(predicted.tolist()[0]) is type(labels[0])
    assert ((classifier.decision_function(NEW) > 0) == (new_y == labels[1])).all()


def test_it_is_scored_by_cross_validation_whatever_the_global_output(classifier):
    with config_context(transform_output="pandas"):
        assert cross_val_score(classifier, BAGS, Y == "ant", cv=2, scoring="roc_auc").min() > 0.99


@pytest.mark.parametrize("names", [["ant"], ["ant", "bee"]])
def test_labels_keep_their_shape_and_constant_ones_stay(classifier, names):
    def labels(y):
        return pd.DataFrame({"none": 0, **{name: 1 * (y == name) for name in names}, "all": 1})

    classifier.fit(BAGS, labels(Y))
    np.testing.assert_array_equal(classifier.predict(NEW), labels(NEW_Y))
    chances = classifier.predict_proba(NEW)
    assert chances.shape == labels(NEW_Y).shape and ((chances > 0) & (chances < 1)).all()
    assert ruleml.explain(classifier, NEW)[0].prediction == ("ant", "all")


def test_nothing_to_learn_gives_a_constant_answer(classifier):
    assert set(classifier.fit(BAGS, ["same"] * 60).predict(NEW)) == {"same"}
    assert set(classifier.fit(BAGS[:1], [7]).predict(NEW)) == {7}
    alike = [np.ones((2, 2))] * 30
    chances = classifier.fit(alike, np.arange(30) < 9).predict_proba(alike)
    np.testing.assert_allclose(chances[:, 1], 0.3, atol=0.03)
    assert not ruleml.explain(classifier, alike)[0].prediction


def test_a_class_may_have_one_bag(classifier):
    y = np.where(np.arange(60) == 0, "lone", Y)
    assert classifier.fit(BAGS, y).score(BAGS[1:], y[1:]) > 0.95
    assert classifier.predict_proba(NEW).shape == (24, 4)


def test_weights_count_as_repeated_bags(classifier):
    bags = [np.full((2, 1), x) for x in [0, 0, 1, 1] * 10]
    y, weights = np.array([0, 1, 0, 1] * 10), np.array([9, 1, 1, 9] * 10)
    classifier.set_params(frequency_weights=True)
    weighted = classifier.fit(bags, y, sample_weight=weights).predict_proba(bags)
    assert weighted.argmax(axis=1).tolist() == [0, 0, 1, 1] * 10
    repeated = np.repeat(np.arange(40), weights)
    classifier.fit([bags[b] for b in repeated], y[repeated])
    np.testing.assert_allclose(classifier.predict_proba(bags), weighted, atol=1e-3)


def test_bags_of_weight_zero_are_absent(classifier):
    expected = classifier.fit(BAGS, Y).predict_proba(NEW)
    classifier.fit([*BAGS, BAGS[0] * 50], [*Y, "ghost"], sample_weight=[1] * 60 + [0])
    assert_same(classifier.predict_proba(NEW), expected)


def test_a_wrong_target_is_refused(classifier):
    with pytest.raises(ValueError, match="60 bags and y has 59"):
        classifier.fit(BAGS, Y[1:])
    with pytest.raises(ValueError, match="continuous"):
        classifier.fit(BAGS, np.linspace(0, 1, 60))


def test_verbose_shows_progress(estimator, capsys):
    estimator.set_params(verbose=True).fit(BAGS, Y)
    output(estimator, NEW)
    shown = capsys.readouterr()
    assert shown.err and not shown.out
