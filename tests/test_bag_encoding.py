"""BagEncoder's numbers and names, and BagClassifier's estimators and explanations."""

import json
import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import ruleml
from ruleml.data.table import learn_table
from ruleml.kernels.bits import unpack
from ruleml.learners.bags import encoder as encoder_module
from ruleml.learners.bags.ridge import RegionRidge
from ruleml.model import Pattern, cover
from ruleml.model.parsing import parse_pattern
from tests.bags import marked_bags, molecules
from tests.frames import messy_frame

BAGS, Y, MARKS = marked_bags()
NEW, NEW_Y, NEW_MARKS = marked_bags(24, seed=1)


@pytest.mark.parametrize("encoding", ["path", "terminal"])
def test_each_column_counts_the_instances_that_match_its_name(encoding):
    X, _ = messy_frame(3500)
    ends = np.array([0, 1, 3, 1024, 3400, 3500])  # bags end at, within and beyond blocks
    bags = [X[start:stop] for start, stop in pairwise(ends)]
    encoder = ruleml.BagEncoder(encoding, values="counts", n_estimators=6, max_depth=4)
    counts = encoder.fit(bags[-1:]).transform(bags)
    names, table = encoder.get_feature_names_out(), learn_table(X)
    patterns = [
        Pattern() if name.startswith("always") else parse_pattern(name, table.schema)
        for name in names
    ]
    matches = unpack(cover(patterns, table), 3500)
    expected = np.add.reduceat(matches, ends[:-1], axis=1, dtype=int).T
    assert sparse.issparse(counts) and len(set(names)) == len(names)
    np.testing.assert_array_equal(counts.toarray(), expected)
    np.testing.assert_array_equal(counts.indices, sparse.csr_array(expected).indices)
    shares = encoder.set_params(values="shares").transform(bags).toarray()
    np.testing.assert_array_equal(shares, expected / np.diff(ends)[:, None])


def test_limits_on_the_trees_hold():
    encoded = ruleml.BagEncoder("terminal", n_estimators=7, max_depth=2).fit_transform(BAGS)
    assert 7 * 2 < encoded.shape[1] <= 7 * 4
    np.testing.assert_allclose(encoded.sum(axis=1), 7)
    assert ruleml.BagEncoder("terminal", max_samples=3).fit_transform(BAGS).shape[1] == 300


def test_kmeans_counts_planted_clusters():
    centres, random = np.array([[0, 0], [9, 0], [0, 9000]]), np.random.default_rng(0)
    counts = random.integers(1, 6, (20, 3))
    bags = [np.repeat(centres, row, axis=0) + random.random((row.sum(), 2)) for row in counts]
    encoder = ruleml.BagEncoder("kmeans", values="counts", n_clusters=3)
    assert sorted(encoder.fit_transform(bags).toarray().T.tolist()) == sorted(counts.T.tolist())
    assert encoder.get_feature_names_out().tolist() == ["cluster 0", "cluster 1", "cluster 2"]
    assert encoder.fit([np.ones((9, 2))]).transform(bags).shape == (20, 1)


def test_set_output_gives_a_frame_that_a_pipeline_can_read():
    encoder = ruleml.BagEncoder(n_estimators=20, max_depth=2, sparse_output=False)
    pipeline = make_pipeline(encoder, LogisticRegression(C=100)).set_output(transform="pandas")
    assert pipeline.fit(BAGS, Y).score(NEW, NEW_Y) > 0.9
    assert pipeline[-1].feature_names_in_.tolist() == encoder.get_feature_names_out().tolist()


@pytest.mark.parametrize("encoding", ["path", "terminal"])
def test_bag_tree_gives_each_nodes_share(encoding):
    classifier = ruleml.BagClassifier(encoding=encoding, n_estimators=3, max_depth=3).fit(BAGS, Y)
    tree, shares = classifier.bag_tree(BAGS[3], tree=2)
    table = learn_table(BAGS[3])
    patterns = [Pattern(tree.path(node)) for node in range(tree.n_nodes)]
    np.testing.assert_allclose(shares, unpack(cover(patterns, table), 5).mean(axis=1))
    with pytest.raises(ValueError, match="no tree 3"):
        classifier.bag_tree(BAGS[3], tree=3)


def test_large_input_is_never_copied_whole(monkeypatch):
    instances = np.random.default_rng(0).normal(size=(200_000, 20))
    bags = np.split(instances, 200)
    encoder = ruleml.BagEncoder(n_estimators=10, max_samples=2000)
    expected = encoder.fit_transform(bags)
    monkeypatch.setattr(encoder_module, "_RUN_CELLS", 2**16)
    tracemalloc.start()
    encoded = encoder.fit_transform(bags)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < instances.nbytes / 4 + 12 * encoded.nnz
    assert (encoded != expected).nnz == 0


def test_a_column_that_the_sample_missed_does_no_harm(monkeypatch):
    monkeypatch.setattr(encoder_module, "_RUN_CELLS", 16)
    bags = [bag.assign(remark=None if number else "rare") for number, bag in enumerate(BAGS)]
    encoded = ruleml.BagEncoder(n_estimators=3, max_samples=10).fit_transform(bags)
    assert encoded.shape[0] == 60


def test_the_ridge_agrees_with_scikit_learns_on_the_scaled_matrix():
    encoded = ruleml.BagEncoder(n_estimators=10).fit_transform(BAGS)
    truth, dense = Y[:, None] == np.unique(Y), encoded.toarray()
    dense = dense[:, dense.std(axis=0) > 0]
    scaled = (dense - dense.mean(axis=0)) / dense.std(axis=0) ** 0.75
    scaled = np.c_[scaled / np.linalg.norm(scaled, axis=1, keepdims=True), np.ones(60)]
    reference = Ridge(0.3, fit_intercept=False).fit(scaled, truth - 1 / 3).predict(scaled) + 1 / 3
    estimates = RegionRidge(encoded, truth, np.ones(60)).estimates(encoded)
    np.testing.assert_allclose(estimates, reference, atol=0.01)


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(20),
        LinearSVC(),
        HistGradientBoostingClassifier(max_iter=10, learning_rate=0.5, min_samples_leaf=3),
    ],
    ids=["labels at once", "no probabilities", "dense only"],
)
def test_any_classifier_learns_classes_and_labels(estimator):
    classifier = ruleml.BagClassifier(estimator, n_estimators=20, max_depth=2).fit(BAGS, Y)
    assert classifier.score(NEW, NEW_Y) > 0.9
    assert classifier.explain(NEW)[3].instances == [NEW_MARKS[3]]
    assert hasattr(classifier, "predict_proba") == hasattr(estimator, "predict_proba")
    classifier.fit(BAGS, pd.get_dummies(Y))
    assert classifier.score(NEW, pd.get_dummies(NEW_Y)) > 0.8
    assert ((classifier.decision_function(NEW) > 0) == classifier.predict(NEW)).all()
    assert not hasattr(estimator, "classes_") and estimator.random_state is None


def test_weights_are_refused_if_the_estimator_takes_none():
    with pytest.raises(ValueError, match="takes no sample_weight"):
        ruleml.BagClassifier(KNeighborsClassifier()).fit(BAGS, Y, sample_weight=np.ones(60))


@pytest.mark.parametrize("encoding", ["path", "terminal", "kmeans"])
def test_what_an_explanation_says_is_true(encoding):
    bags, counts = molecules(120, [0, 0, 2, 3])
    classifier = ruleml.BagClassifier(encoding=encoding, n_estimators=40, n_clusters=20)
    classifier.fit(bags, counts > 0)
    encoded = classifier.encoder_.transform(bags).toarray()
    number = int(np.argmax(counts))
    bag, why = bags[number], classifier.explain(bags)[number]
    reason = next(reason for reason in why.reasons if reason.instances)
    rest = bag.drop(bag.index[reason.instances])
    now, without = classifier.predict_proba([bag, rest])[:, 1]
    assert why.probability == pytest.approx(now)
    assert reason.facts["effect"] == pytest.approx(now - without) and now > without
    shares = encoded[:, reason.facts["feature"]]
    assert reason.facts["class_mean"] == pytest.approx(shares[counts > 0].mean(), abs=1e-6)
    assert reason.facts["other_mean"] == pytest.approx(shares[counts == 0].mean(), abs=1e-6)
    assert shares[number] == len(reason.instances) / len(bag)
    assert json.dumps(why.to_dict()) and reason.facts["region"] in str(why)


def test_an_absence_can_be_the_reason():
    classifier = ruleml.BagClassifier(n_estimators=30).fit(BAGS, Y == "ant")
    assert any(r.text.startswith("No instance has") for r in classifier.explain(NEW)[7].reasons)


def test_calls_that_need_rules_say_where_to_find_them():
    with pytest.raises(TypeError, match="BagRuleClassifier"):
        ruleml.export(ruleml.BagClassifier(n_estimators=2).fit(BAGS, Y), "python")
