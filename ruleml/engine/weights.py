"""The weights with which rules are chosen, and those with which their points are fitted.

Weighting up a class changes its odds everywhere by one factor, and says nothing of which patterns
are real. So rules are chosen with the classes at their true frequencies, where the evidence is
strongest, and only the final points are fitted with the classes' weights.
"""

from typing import NamedTuple

import numpy as np

from ruleml.data.target import Target
from ruleml.data.weights import effective_weights


class RowWeights(NamedTuple):
    counts: np.ndarray  # the sample weights, in which limits and the printed evidence are stated
    weights: np.ndarray  # in the loss, in units of evidence
    copies: np.ndarray  # the independent rows that each stands for
    class_factors: np.ndarray | None  # by class, for the final points; None if they are all equal

    def final_weights(self, target: Target) -> np.ndarray | None:
        """The weights with the classes' factors, if they have any."""
        return (
            None if self.class_factors is None else self.weights * self.class_factors[target.codes]
        )

    def take(self, rows: np.ndarray, boosts: np.ndarray) -> "RowWeights":
        """A sample, in which each row stands for `boosts` times as many. It is no more evidence."""
        counts, weights = self.counts[rows] * boosts, self.weights[rows] * boosts
        return RowWeights(counts, weights, self.copies[rows], self.class_factors)


def row_weights(
    target: Target,
    sample_weight: np.ndarray,
    frequency_weights: bool,
    class_weight: np.ndarray | None = None,
) -> RowWeights:
    """Split sample weights, and a weight for each class, into their parts."""
    weights, ones = sample_weight, np.ones(len(sample_weight))
    factors = np.ones(len(target.classes)) if class_weight is None else class_weight
    if not (frequency_weights or target.multilabel or (weights == 1).all()):
        class_means = target.totals(weights) / np.maximum(target.totals(ones), 1)
        weights, factors = weights / class_means[target.codes], factors * class_means
    factors = np.maximum(factors / factors.max(), 1e-9)
    return RowWeights(
        sample_weight,
        effective_weights(weights, frequency_weights),
        sample_weight if frequency_weights else ones,
        None if factors.min() > 1 - 1e-6 else factors,
    )
