"""The compiled search and refit, against references written the slow way."""

import itertools

import numpy as np
import pytest
from ruleml.engine.discriminant import Discriminant
from ruleml.kernels.logistic import Prior
from scipy.optimize import minimize
from scipy.special import logsumexp

from ruleml.data.binning import bin_table
from ruleml.data.table import learn_table
from ruleml.engine.literals import to_patterns
from ruleml.engine.search import PatternSearch, Stakes
from ruleml.engine.support import support_set
from ruleml.kernels.bits import pack, unpack
from ruleml.model import cover
from tests.test_binning import mixed_frame


def search_on(X, **limits):
    table = learn_table(X)
    counts = np.ones(table.n_rows)
    return PatternSearch(bin_table(table, counts), counts, **limits)


def test_a_printed_pattern_covers_the_rows_that_the_search_counted():
    search, random, texts = search_on(mixed_frame()), np.random.default_rng(0), ""
    for _ in range(150):
        gradients = random.normal(size=300)
        found = search.climb(Stakes.of(gradients, np.ones(300), 1.0), price=0.05)
        [pattern] = to_patterns(search.binned, [found.literals])
        rows, texts = unpack(found.cover, 300), texts + str(pattern)
        np.testing.assert_array_equal(cover([pattern], search.binned.table)[0], found.cover)
        gain = gradients[rows].sum() ** 2 / (2 * (rows.sum() + 1))
        assert found.gain == pytest.approx(gain - 0.05 * len(found.literals), abs=0.1)
        assert 0 < pattern.size <= len(found.literals)
    assert all(
        kind in texts for kind in ("or missing", "is missing", "!=", " in {", "is true", "<=")
    )


def test_one_condition_is_the_best_of_all_cuts():
    random = np.random.default_rng(1)
    X = random.normal(size=(2000, 3))
    gradients = 30 * np.where(X[:, 1] > 0.8, 1, -0.3) + random.normal(0, 30, 2000)
    found = search_on(X, max_conditions=1).climb(Stakes.of(gradients, np.ones(2000), 1.0), 0.0)
    sides = itertools.product(X.T, (1, -1))
    sums = [np.cumsum(gradients[np.argsort(sign * x)]).clip(0) for x, sign in sides]
    assert found.gain == pytest.approx(
        (np.array(sums) ** 2 / (2 * np.arange(2, 2002))).max(), rel=1e-4
    )


@pytest.mark.parametrize("n_rows", [200, 900])
@pytest.mark.parametrize("exclusive", [True, False])
def test_refitting_reaches_the_least_penalised_loss(exclusive, n_rows):
    random = np.random.default_rng(2)
    matches = np.vstack([np.ones(n_rows, bool), random.random((4, n_rows)) < 0.4])
    noisy = random.normal(size=(3, 5)) @ matches + random.gumbel(size=(3, n_rows))
    truth = (noisy == noisy.max(axis=0) if exclusive else noisy > 0.5).astype(np.uint8)
    weights, covers = random.integers(1, 4, n_rows).astype(float), pack(matches)
    model = Discriminant(truth, weights, exclusive, covers[0], Prior(1.0, 2.0), covers[1:])
    for _ in range(100):
        model.refit()

    def loss(flat):
        heads = flat.reshape(5, 3)
        scores = heads.T @ matches
        spread = logsumexp(scores, axis=0) if exclusive else np.logaddexp(0, scores).sum(axis=0)
        penalty = 4 * (np.hypot(1, heads[1:] / 2) - 1).sum()
        return weights @ (spread - (truth * scores).sum(axis=0)) + penalty

    assert loss(model.heads[:5].ravel()) == pytest.approx(minimize(loss, np.zeros(15)).fun, abs=0.1)
    np.testing.assert_allclose(np.log(model.scores.odds), model.heads[:5].T @ matches, atol=1e-9)


def test_a_support_set_is_small_and_tells_the_classes_apart():
    X = np.random.default_rng(3).integers(1, 9, (300, 6))
    y = (X[:, 0] > 4) & (X[:, 3] <= 6)
    binned = search_on(X).binned
    levels = np.flatnonzero(support_set(binned, y[None], np.ones(300, bool), 0))
    columns, values = binned.index.level_column[levels], binned.index.level_value[levels]
    assert {(c, v) for c, v in zip(columns, values, strict=True) if v == v} == {(0, 4), (3, 6)}
