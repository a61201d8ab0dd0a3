"""scikit-learn's own checks, on every estimator of tables. Those of bags have a suite apart."""

import pytest
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.estimators import ON_TABLES, each

estimator_of_tables = each(ON_TABLES)

WEIGHTS_AS_REPEATS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")],
    "weights say how much rows matter, and count repeated rows only with frequency_weights=True",
)


@parametrize_with_checks(
    ON_TABLES, expected_failed_checks=lambda _: WEIGHTS_AS_REPEATS, xfail_strict=False
)
def test_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("check", WEIGHTS_AS_REPEATS)
def test_frequency_weights_pass_the_checks_on_repeated_rows(estimator_of_tables, check):
    estimator = estimator_of_tables.set_params(frequency_weights=True)
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)
