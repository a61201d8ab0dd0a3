"""The compiled search for patterns, against references written the slow way."""

import itertools

import numpy as np
import pytest

from ruleml.data.binning import bin_table
from ruleml.data.table import learn_table
from ruleml.engine.constraints import Constraints
from ruleml.engine.literals import to_patterns
from ruleml.engine.search import PatternSearch, pattern_space, plain_goal
from ruleml.engine.support import support_set
from ruleml.kernels.bits import unpack
from ruleml.model import cover
from tests.test_binning import mixed_frame

RIDGE = 1.0


def search_on(X, **limits):
    """The binned table, and a search on it."""
    table = learn_table(X)
    counts = np.ones(table.n_rows)
    binned = bin_table(table, counts)
    return binned, PatternSearch(pattern_space(binned, counts), counts, Constraints(**limits))


def climbed(search, residuals):
    """The best pattern's gain and the pattern, where each row's Hessian is 1."""
    return search.climb(search.amounts(residuals, np.ones(len(residuals)), plain_goal(RIDGE, 0)))


def newton_gain(centred_sum, n_covered, n_rows):
    """What a rule saves, when the intercept is refitted with it."""
    return centred_sum**2 / (2 * (n_covered * (1 - n_covered / n_rows) + RIDGE))


def test_a_printed_pattern_covers_the_rows_that_the_search_counted():
    (binned, search), random, texts = search_on(mixed_frame()), np.random.default_rng(0), ""
    for _ in range(150):
        residuals = random.normal(size=300)
        gain, literals = climbed(search, residuals)
        [pattern] = to_patterns(binned, [literals])
        rows, texts = unpack(search.cover(literals), 300), texts + str(pattern)
        np.testing.assert_array_equal(cover([pattern], binned.table)[0], search.cover(literals))
        centred = residuals - residuals.mean()
        assert gain == pytest.approx(newton_gain(centred[rows].sum(), rows.sum(), 300), abs=0.01)
        assert 0 < pattern.size <= len(literals)
    for kind in ("or missing", "is missing", "!=", " in {", "is true", "<="):
        assert kind in texts


def test_one_condition_is_the_best_of_all_cuts():
    random = np.random.default_rng(1)
    X = random.normal(size=(2000, 3))
    residuals = 30 * np.where(X[:, 1] > 0.8, 1, -0.3) + random.normal(0, 30, 2000)
    gain, _ = climbed(search_on(X, max_conditions=1)[1], residuals)
    centred, sides = residuals - residuals.mean(), itertools.product(X.T, (1, -1))
    sums = np.array([np.cumsum(centred[np.argsort(sign * x)]).clip(0) for x, sign in sides])
    assert gain == pytest.approx(newton_gain(sums, np.arange(1, 2001), 2000).max(), rel=1e-3)


def test_a_support_set_is_small_and_tells_the_classes_apart():
    X = np.random.default_rng(3).integers(1, 9, (300, 6))
    y = (X[:, 0] > 4) & (X[:, 3] <= 6)
    binned, _ = search_on(X)
    levels = np.flatnonzero(support_set(binned, y[None], np.ones(300, bool), 0))
    columns, values = binned.index.level_column[levels], binned.index.level_value[levels]
    assert {(c, v) for c, v in zip(columns, values, strict=True) if v == v} == {(0, 4), (3, 6)}
