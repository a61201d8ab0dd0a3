"""How likely it is that a column goes with the labels by more than chance."""

import numpy as np
from scipy.special import chdtrc
from scipy.stats import false_discovery_control

from ruleml.data.binning import bin_table
from ruleml.data.training import Training
from ruleml.data.weights import design_effects
from ruleml.kernels.projection import g_statistics
from ruleml.learners.association.mining import Transactions
from ruleml.learners.thresholds import varying_labels


def column_reliability(
    data: Transactions, training: Training, rows: np.ndarray, frequency_weights: bool
) -> np.ndarray:
    """For each column, 1 minus the false discovery rate at which it passes for a real effect.

    Among thousands of columns some items look strong by chance, and a query picks just those. So a
    column is judged by its best item, with allowance for the other cuts, categories, labels and
    columns that were tried. `rows` is the set of all the training rows.
    """
    table, target, weights, _ = training
    varies = varying_labels(target)
    n_outcomes = max(varies.sum() - (not target.multilabel), 1)
    scales = np.full(varies.sum(), data.limits.unit)
    if not frequency_weights:
        tallies = (np.append(target.totals(w)[varies], w.sum()) for w in (weights, weights**2))
        scales /= design_effects(*tallies)
    by_item, best = np.zeros(len(data.items)), np.zeros(len(table.columns))
    g_statistics(data.bits, data.planes, data.labels[varies], rows, scales, by_item)
    np.maximum.at(best, data.items.columns, by_item)
    binned = bin_table(table, np.ones(table.n_rows))
    n_values = np.diff(binned.column_levels) - 1  # the last level is for missing values
    n_tests = np.maximum(n_values - 1, 1)
    # Neighbouring cuts are nearly the same test. Miller and Siegmund (1982) give this number.
    n_cuts = np.minimum(n_tests, 1 + best * np.log(n_tests))
    n_tests = np.where(binned.index.ordered, n_cuts, n_tests)
    p_values = -np.expm1(-chdtrc(1, best) * n_tests * n_outcomes)
    reliability, tested = np.zeros(len(best)), np.unique(data.items.columns)
    reliability[tested] = 1 - false_discovery_control(p_values[tested])
    return reliability
