"""Whether a column goes with the target by more than chance, for learners that do not select."""

import numpy as np
from scipy.special import chdtrc

from ruleml.data.binning import Binned

# The share of tables of pure noise on which such a learner finds rules.
_FALSE_ALARM_RATE = 0.03


def column_p_values(binned: Binned, best: np.ndarray, n_outcomes: int) -> np.ndarray:
    """For each column, the probability that noise gives one of its tests the G statistic `best`.

    It allows for all the column's cuts or categories, and for `n_outcomes` classes or labels.
    """
    n_values = np.diff(binned.column_levels) - 1  # the last level is for missing values
    n_tests = np.maximum(n_values - 1, 1)
    # Neighbouring cuts are nearly the same test. Miller and Siegmund (1982) give this number.
    n_cuts = np.minimum(n_tests, 1 + best * np.log(n_tests))
    n_tests = np.where(binned.index.ordered, n_cuts, n_tests)
    return -np.expm1(-chdtrc(1, best) * n_tests * n_outcomes)


def is_beyond_chance(p_values: np.ndarray) -> bool:
    """Whether any of these columns has an effect, by Simes' test."""
    ranks = np.arange(1, len(p_values) + 1)
    return bool((np.sort(p_values) * len(p_values) < _FALSE_ALARM_RATE * ranks).any())
