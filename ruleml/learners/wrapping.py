"""Passing sample weights on to the classifier inside a meta-estimator, with their meaning."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from ruleml.data.weights import effective_weights


def check_takes_weights(estimator: Any, frequency_weights: bool) -> None:
    """Refuse a base classifier that would not read weights as the meta-estimator means them."""
    name = type(estimator).__name__
    if not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(
            f"{name}.fit takes no sample_weight. Leave it out, or use another estimator."
        )
    if getattr(estimator, "frequency_weights", False) and not frequency_weights:
        raise ValueError(
            f"Give frequency_weights=True to the estimator that wraps {name}, since that one "
            "takes in the weights."
        )


def fit_clone(
    estimator: Any, X: Any, y: Any, weights: np.ndarray | None, frequency_weights: bool
) -> Any:
    """A clone of `estimator`, fitted with the weights if there are any.

    scikit-learn's classifiers read weights as counts, so they get them in units of evidence. Ours
    ignore the scale of weights unless they are told that these are counts.
    """
    estimator = clone(estimator)
    if weights is None:
        return estimator.fit(X, y)
    if frequency_weights:
        names = [n for n in estimator.get_params() if n.rpartition("__")[2] == "frequency_weights"]
        estimator.set_params(**dict.fromkeys(names, True))
    return estimator.fit(X, y, sample_weight=effective_weights(weights, frequency_weights))
