import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

import ruleml
from ruleml import RandomDecisionTreesClassifier as Forest
from ruleml.data.table import learn_table
from ruleml.kernels.routing import Router
from ruleml.learners.random_trees.growth import Grower
from ruleml.model import LABEL_COUNT, cover
from tests.frames import messy_frame


def awkward_frame(n_rows=200):
    rng = np.random.default_rng(0)
    return messy_frame(n_rows)[0].assign(
        extreme=rng.choice([-np.inf, -1e308, 0, 1e-300, 1e308, np.inf], n_rows),
        instant=np.datetime64("2024-01-01", "ns") + rng.integers(0, 4000, n_rows),
        many=pd.Categorical(rng.integers(0, 90, n_rows)),
    )


def thin_matrix(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.choice([-2, -0.5, 1, 1, 3.25, np.nan], (n_rows, 60))
    return np.where(rng.random(values.shape) < 0.2 / np.arange(1, 61) ** 0.7, values, 0)


def labelled(n_rows=300, seed=0):
    X = pd.DataFrame(np.random.default_rng(seed).random((n_rows, 3)), columns=[*"uvw"])
    return X, pd.DataFrame({"a": X["u"] > 0.5, "b": X["v"] > 0.7, "c": X["u"] + X["w"] > 1})


def walk(splits, row):
    node = 0
    while splits.column[node] >= 0:
        x, cut = row[splits.column[node]], splits.threshold[node]
        listed = splits.categories[splits.category_starts[node] : splits.category_starts[node + 1]]
        left = splits.missing_left[node] if np.isnan(x) else x <= cut or x in listed
        node = splits.left[node] if left else splits.right[node]
    return node


def same_splits(first, second):
    pairs = zip(first.model_.groups, second.model_.groups, strict=True)
    return all(
        np.array_equal(a, b, equal_nan=True)
        for one, other in pairs
        for a, b in zip(one.splits, other.splits, strict=True)
    )


@pytest.mark.parametrize("by_rank", [0, 1])
@pytest.mark.parametrize("X", [awkward_frame(), sparse.csr_array(thin_matrix())])
def test_growth_routing_and_a_plain_walk_agree(X, by_rank):
    table = learn_table(X)
    values, places = table.block(0, table.n_rows), np.arange(len(table.columns))
    router = Router(values)
    assert (router.stored is not None) == sparse.issparse(X)
    n_distinct = len(pd.DataFrame(values.T).drop_duplicates())
    for splits, _, leaves in Grower(table, by_rank=by_rank).trees(range(4)):
        assert leaves.tolist() == [walk(splits, row) for row in values.T]
        np.testing.assert_array_equal(router.leaves(splits, places), leaves)
        assert len(set(leaves)) == np.count_nonzero(splits.column < 0) == n_distinct


@pytest.mark.parametrize("X", [awkward_frame(), thin_matrix(200)])
def test_each_rule_counts_the_rows_that_it_covers(X):
    rng = np.random.default_rng(1)
    Y, weights = rng.random((200, 4)) < 0.3, rng.random(200) * 2
    forest = Forest(3, frequency_weights=True).fit(X, Y, weights)
    rules = list(forest.model_.rules)
    bits = cover([rule.pattern for rule in rules], forest.model_.read(X))
    covered = np.unpackbits(bits.view(np.uint8), axis=1, bitorder="little")[:, :200]
    for rule, rows in zip(rules, covered * weights, strict=True):
        assert rule.evidence.rows == pytest.approx(rows.sum())
        shares = rows @ Y / rows.sum()
        assert [rule.points.get(label, 0) for label in range(4)] == np.round(shares * 1000).tolist()
        assert rule.points.get(LABEL_COUNT, 0) == pytest.approx(shares.sum() * 10, abs=0.5)
    for tree in forest.model_.groups:
        tree.check()


def test_growth_never_looks_at_labels():
    X, Y = labelled()
    assert same_splits(Forest(5).fit(X, Y), Forest(5).fit(X, np.arange(300) % 7))
    assert not same_splits(Forest(5).fit(X, Y), Forest(5, random_state=1).fit(X, Y))


def test_thresholds_are_short():
    X, Y = labelled(100)
    cuts = np.concatenate([tree.splits.threshold for tree in Forest(5).fit(X, Y).model_.groups])
    assert np.mean(cuts == cuts.round(3)) > 0.95


@pytest.mark.parametrize("X", [thin_matrix(), thin_matrix()[:, :2] + 1])
def test_the_container_does_not_change_the_trees(X):
    y = np.arange(300) % 3
    assert same_splits(Forest(5).fit(X, y), Forest(5).fit(sparse.csc_matrix(X), y))


def test_weights_are_repeated_rows():
    X, y = messy_frame(80)
    weights = np.arange(80) % 6
    rows = np.repeat(np.arange(80), weights)
    weighted, repeated = (
        Forest(5, frequency_weights=True).fit(X, y, weights),
        Forest(5).fit(X.iloc[rows], y.iloc[rows]),
    )
    assert weighted.model_.to_text() == repeated.model_.to_text()


def test_weights_that_sum_to_one_still_grow_trees():
    X, Y = labelled()
    assert same_splits(Forest(3).fit(X, Y), Forest(3).fit(X, Y, np.full(300, 1 / 300)))


def test_limits_hold():
    X, Y = labelled()
    trees = Forest(4, max_depth=3).fit(X, Y).model_.groups
    assert max(len(tree.path(leaf)) for tree in trees for leaf in tree.leaves) == 3
    trees = Forest(4, max_samples=50).fit(X, Y).model_.groups
    assert [tree.heads.rows.sum() for tree in trees] == [50] * 4
    (tree,) = Forest(1, min_samples_split=40).fit(X, Y).model_.groups
    sizes = tree.heads.rows.copy()
    for node in range(tree.n_nodes - 1, 0, -1):
        sizes[tree.parents[node]] += sizes[node]
    assert sizes[tree.leaves].max() < 40 <= np.delete(sizes, tree.leaves).min()


def test_it_learns_digits():
    X, y = load_digits(return_X_y=True)
    assert Forest(50).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95


def test_it_finds_topics_in_sparse_text():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 10, 1200)
    X = rng.random((1200, 400)) < 0.3 / np.arange(1, 401) ** 0.5
    X[:, 300:] |= (np.arange(100) // 10 == y[:, None]) & (rng.random((1200, 100)) < 0.4)
    X = sparse.csr_array(X)
    assert Forest(50).fit(X[:900], y[:900]).score(X[900:], y[900:]) > 0.9


@pytest.mark.parametrize("decision", ["top_k", "threshold", "powerset"])
def test_each_decision_learns_and_survives_its_printout(decision):
    (X, Y), (new, truth) = labelled(400), labelled(seed=1)
    assert (Forest(30, decision=decision).fit(X, Y).predict(new) == truth).mean(axis=None) > 0.9
    small = Forest(3, decision=decision, max_depth=4).fit(X, Y)
    np.testing.assert_array_equal(ruleml.parse(str(small.model_)).predict(new), small.predict(new))


def test_top_k_takes_the_mean_number_of_labels():
    Y = np.array([[1, 1, 0, 0], [1, 0, 1, 0], [1, 1, 0, 0], [0, 0, 0, 1], [0, 1, 1, 0]])
    assert Forest(3).fit(np.ones((5, 1)), Y).predict([[1]]).tolist() == [[1, 1, 0, 0]]


@pytest.mark.parametrize("threshold", [0.1, 0.5, 0.8])
def test_the_threshold_is_on_the_probability(threshold):
    (X, Y), (new, _) = labelled(), labelled(seed=1)
    forest = Forest(10, decision="threshold", threshold=threshold).fit(X, Y)
    np.testing.assert_array_equal(forest.predict(new), forest.predict_proba(new) > threshold)


def test_powerset_gives_only_sets_that_it_has_seen():
    X, Y = labelled()
    Y["b"] = ~Y["a"]
    forest = Forest(10, decision="powerset").fit(X[Y["c"]], Y[Y["c"]])
    assert len(np.unique(forest.predict(X), axis=0)) == 2
    predicted = forest.partial_fit(X[~Y["c"]], Y[~Y["c"]]).predict(X)
    assert len(np.unique(predicted, axis=0)) == 4
    assert (predicted[:, 0] != predicted[:, 1]).all()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_partial_fit_counts_new_rows_in_the_same_leaves(container):
    X, Y = thin_matrix(5000), np.random.default_rng(1).random((5000, 3)) < 0.4
    first = Forest(2).partial_fit(container(X[:300]), Y[:300])
    before, expected = first.model_, first.predict_proba(X)
    later = pickle.loads(pickle.dumps(first)).partial_fit(container(X[300:]), Y[300:])
    assert same_splits(first, later)
    firing = later.model_.firing(X).toarray()
    counts = [[rule.evidence.counts.get(k, 0) for k in range(3)] for rule in later.model_.rules]
    np.testing.assert_array_equal(counts, firing.T.astype(int) @ Y)
    first.partial_fit(X, Y)
    np.testing.assert_array_equal(before.predict_proba(X), expected)
    assert (first.predict_proba(X) != expected).any()


def test_a_large_batch_is_sampled_across_its_blocks():
    X = np.arange(9000)[:, None]
    forest = Forest(4, max_samples=500, max_depth=6).fit(X, X[:, 0] >= 6000)
    forest.partial_fit(X, X[:, 0] >= 6000)
    assert [tree.heads.rows.sum() for tree in forest.model_.groups] == [1000] * 4
    assert (forest.predict_proba([[100], [4500], [8900]]).max(axis=1) > 0.99).all()


def test_a_label_stops_being_constant():
    X, Y = labelled()
    forest = Forest(10).partial_fit(X, Y.assign(a=False, b=True))
    assert (forest.predict(X)[:, :2] == [False, True]).all()
    for _ in range(3):
        forest.partial_fit(X, Y[["c", "b", "a"]])
    assert (forest.predict(X) == Y).mean(axis=None) > 0.9


def test_later_batches_must_match_the_first():
    X, y = messy_frame(60)
    early = y != "review"
    with pytest.raises(ValueError, match=r"(?s)'review'.*`classes`"):
        Forest(2).partial_fit(X[early], y[early]).partial_fit(X, y)
    forest = Forest(2).partial_fit(X[early], y[early], classes=["review", "reject", "accept"])
    assert forest.partial_fit(X, y).classes_.tolist() == ["accept", "reject", "review"]
    with pytest.raises(ValueError, match="not the same"):
        forest.partial_fit(X, y, classes=["accept", "reject"])
    with pytest.raises(ValueError, match="one class a row"):
        forest.partial_fit(X, np.eye(3)[np.arange(60) % 3])
    with pytest.raises(ValueError, match="new trees"):
        forest.set_params(n_estimators=3).partial_fit(X, y)
    with pytest.raises(ValueError, match="new leaves"):
        forest.set_params(decision="powerset").partial_fit(X, y)
    assert forest.model_.evidence.rows == 60 + early.sum()


def test_a_threshold_that_cannot_apply_is_refused():
    X, Y = labelled(20)
    with pytest.raises(ValueError, match="decision='threshold'"):
        Forest(threshold=0.4).fit(X, Y)
    with pytest.raises(ValueError, match="one class a row"):
        Forest(decision="threshold").fit(X, Y["a"])


@pytest.mark.parametrize(
    "X", [pd.DataFrame({"id": [f"case {n}" for n in range(30)]}), sparse.csr_array((30, 4))]
)
def test_nothing_to_split_on_gives_the_prior(X):
    forest = Forest(2).partial_fit(X, np.arange(30) < 6).partial_fit(X, np.arange(30) < 6)
    np.testing.assert_allclose(forest.predict_proba(X), [[0.8, 0.2]] * 30, atol=1e-3)


def test_a_forest_prints_a_summary():
    model = Forest(10).fit(*labelled()).model_
    assert len(str(model).splitlines()) < 12
    assert len(model.to_text().splitlines()) > len(model.rules) > 1000


def test_workers_and_the_progress_bar_change_nothing(capsys):
    X, y = messy_frame(100)
    assert same_splits(Forest(7).fit(X, y), Forest(7, n_jobs=2, verbose=True).fit(X, y))
    assert "Trees" in capsys.readouterr().err
    assert same_splits(*(Forest(5, max_samples=30, n_jobs=n).fit(X, y) for n in (1, 3)))


def test_rows_with_many_labels_make_for_smaller_samples():
    X, Y = np.arange(3000)[:, None], (np.arange(3000)[:, None] + np.arange(200)) % 2
    assert Forest(1, max_depth=1).fit(X, Y).model_.groups[0].heads.rows.sum() == 1500
    assert Forest(1, max_samples=None).fit(X, Y).model_.groups[0].heads.rows.sum() == 3000


@pytest.mark.parametrize("name", ["n_estimators", "max_depth", "min_samples_split"])
def test_a_later_batch_refuses_a_new_shape(name):
    with pytest.raises(ValueError, match=f"Changing {name}"):
        Forest(3).fit(*labelled()).set_params(**{name: 2}).partial_fit(*labelled())


def test_a_batch_that_fails_is_not_counted():
    X, Y = labelled()
    forest, twin = (Forest(3, decision="powerset").fit(X[:4], Y[:4]) for _ in range(2))
    with pytest.raises(ValueError, match="n_jobs"):
        forest.set_params(n_jobs=0).partial_fit(X, Y)
    for each in (forest, twin):
        each.set_params(n_jobs=None).partial_fit(X[4:8], Y[4:8])
    assert forest.model_.to_text() == twin.model_.to_text()
    assert forest.model_.evidence.rows == 8
