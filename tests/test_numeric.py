import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import sparse

from ruleml.data.numeric import learn_numeric
from ruleml.data.table import learn_table, match_table


def encoded(train, new=None, weights=None):
    table = learn_table(train)
    coding = learn_numeric(table, weights)
    return coding.encode(table if new is None else match_table(new, table.schema))


def test_categories_and_gaps_become_flags():
    train = pd.DataFrame({"c": ["a", "b", None, "a"], "x": [0, 8, 8, 0], "b": [True, False] * 2})
    new = pd.DataFrame({"c": ["b", "unseen", None], "x": [4, None, 16], "b": [True, False, None]})
    expected = [[0.5, 1, 0, 1, 0], [0.5, 0, 0, 0, 0], [2, 0.5, 0, 0, 1]]
    assert_allclose(encoded(train, new), expected)


def test_a_new_gap_is_the_median_or_the_commonest_category():
    train = pd.DataFrame({"c": [*"abbbc"], "x": [1, 2, 3, 4, 900], "b": [True] * 4 + [False]})
    new = pd.DataFrame({"c": [None, "b"], "x": [None, 3], "b": [None, True]})
    assert_allclose(*encoded(train, new))


def test_sparse_stays_sparse_and_equals_dense():
    rng = np.random.default_rng(0)
    train, new = rng.normal(size=(2, 50, 6)) * (rng.random((2, 50, 6)) < 0.3)
    train[:, 2] = 100 + rng.random(50)
    train[3, 0], train[4, 1], new[5, 0], new[6, 3] = np.nan, np.inf, np.nan, -np.inf
    matrix = encoded(sparse.csr_array(train), sparse.csr_array(new))
    assert sparse.issparse(matrix)
    assert np.isfinite(matrix.data).all()
    assert_allclose(matrix.toarray(), encoded(train, new))


def test_units_and_origin_do_not_matter():
    x = np.arange(1.0, 21)[:, None] ** 2
    for changed in (x * 1e-200, x * 1e200, x + 1.7e9):
        assert_allclose(encoded(changed), encoded(x), atol=1e-6)


def test_weights_act_as_repeats():
    X, repeats = np.array([[1.0], [2], [7], [np.nan]]), np.array([3, 1, 2, 1])
    assert_allclose(encoded(X, X, repeats * 1.0), encoded(X.repeat(repeats, axis=0), X))


def test_many_categories_give_a_sparse_matrix():
    frame = pd.DataFrame({"c": [f"c{i % 300}" for i in range(3000)]})
    matrix = encoded(frame)
    assert matrix.shape == (3000, 300)
    assert matrix.nnz == 3000
