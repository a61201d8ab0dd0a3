from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from ruleml.data.binning import balanced_mass, bin_table
from ruleml.data.table import learn_table
from ruleml.data.target import learn_target


def mixed_frame(n_rows=300, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "real": random.normal(size=n_rows),
            "count": random.poisson(1, n_rows) - 1.0,
            "positive": random.random(n_rows) + 1,
            "colour": random.choice(["red", "green", "blue", "grey"], n_rows),
            "rarely known": np.where(random.random(n_rows) < 0.2, "yes", None),
            "flag": pd.array(random.random(n_rows) < 0.5, dtype="boolean"),
            "constant": 7.0,
        }
    )
    return frame.mask(random.random(frame.shape) < 0.1)


@pytest.mark.parametrize("max_bins", [2, 8, 500])
def test_each_row_is_in_the_bin_of_its_value(max_bins):
    table = learn_table(mixed_frame())
    binned = bin_table(table, np.ones(table.n_rows), max_bins)
    index, members = binned.index, binned.sums(np.eye(table.n_rows))
    for j in range(len(table.columns)):
        values = table.values(j)
        levels = index.level_value[binned.column_levels[j] : binned.column_levels[j + 1]]
        np.testing.assert_array_equal(levels, np.unique(np.append(values, np.nan)))
        for at in range(index.column_bins[j], index.column_bins[j + 1]):
            held = index.level_value[index.bin_levels[at] : index.bin_levels[at + 1]]
            expected = np.isnan(values) if np.isnan(held[0]) else np.isin(values, held)
            np.testing.assert_array_equal(members[at], expected)
    assert index.column_bins[1] <= max_bins + 3


def test_a_rare_class_gets_bins_of_its_own():
    x = np.arange(1.0, 1001)
    mass = balanced_mass(learn_target(x > 990), np.ones(1000))
    index = bin_table(learn_table(x[:, None]), mass).index
    assert (index.level_value[index.bin_levels[:-1]] > 990).sum() >= 4


def test_sparse_and_dense_data_give_the_same_bins():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 6)) * (random.random((200, 6)) < 0.4)
    X[::17, 2] = np.nan
    dense, sparse = (bin_table(learn_table(x), np.ones(200), 8).index for x in (X, csr_array(X)))
    for name in ("level_value", "bin_levels", "entries", "row_entries", "implicit"):
        np.testing.assert_array_equal(getattr(dense, name), getattr(sparse, name))


@pytest.mark.parametrize("width", [1, 3, 20])
def test_threads_bin_as_one_does(width):
    X = np.random.default_rng(0).integers(-2, 60, (300, width)).astype(float)
    X[X > 55] = np.nan
    table, mass = learn_table(X), np.ones(300)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_equal(
            bin_table(table, mass, 8, pool.map).index, bin_table(table, mass, 8).index
        )
