"""scikit-learn's own checks, on every estimator of tables. Those of bags have a suite apart."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.estimators import ON_TABLES

# By estimator: the checks that cannot hold, and why.
EXPECTED_FAILURES = {}


def _expected_failures(estimator):
    return EXPECTED_FAILURES.get(type(estimator).__name__, {})


@parametrize_with_checks(ON_TABLES, expected_failed_checks=_expected_failures, xfail_strict=False)
def test_scikit_learn(estimator, check):
    check(estimator)
