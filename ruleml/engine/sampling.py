"""The rows on which patterns are searched: all of them or, of a large table, telling samples.

Each sample of a large table favours the rows on which the models so far were most wrong, and
weights them back. Rare groups and the rows next to a cut thus all get in.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ruleml.data.binning import Binned, balanced_mass, bin_table
from ruleml.data.target import Target
from ruleml.data.training import Training
from ruleml.model import RuleModel

MOST_ROWS, LEAST_ROWS = 2**16, 2**14
MOST_CELLS = 2**22
# The size of each sample in turn, as a part of the most rows.
STAGES = (0.25, 0.4, 0.8)


class Sample(NamedTuple):
    binned: Binned
    target: Target
    counts: np.ndarray  # the sample weight that each row stands for
    weights: np.ndarray  # the same in the loss, with the class weights
    inflation: float = 1.0  # the variance of a gradient, as a multiple of that on all rows


class Sampler:
    """Draws one sample for each of `stages`. `weights` are those of the loss."""

    def __init__(
        self,
        training: Training,
        weights: np.ndarray,
        max_bins: int,
        seed: int,
        each: Callable[..., Any],
    ) -> None:
        self.table, self.target, self.counts, _ = training
        self.weights, self.max_bins, self.seed, self.each = (
            weights,
            max_bins,
            seed,
            each,
        )
        n_rows, stored = self.table.n_rows, self.table.sparse
        width = len(self.table.columns) if stored is None else stored.nnz / n_rows
        cells = max(width, len(self.target.classes) / 4, 1)
        self.most_rows = min(max(MOST_CELLS / cells, LEAST_ROWS), MOST_ROWS)
        self.is_whole = n_rows <= self.most_rows
        self.stages = (1.0,) if self.is_whole else STAGES
        self.chances = np.zeros(n_rows)

    def draw(self, stage: float, model: RuleModel | None) -> Sample:
        """The next sample, given the model from the one before."""
        mass = balanced_mass(self.target, self.weights)
        if self.is_whole:
            return Sample(
                bin_table(self.table, mass, self.max_bins),
                self.target,
                self.counts,
                self.weights,
            )
        appeal = errors = mass
        if model is not None:
            errors = self.weights * self._errors(model)
            appeal = mass / mass.sum() + 2 * errors / (errors.sum() + 1e-100)
        # Chances only rise, and the draws stay, so each sample holds the one before.
        chances = self.chances = np.maximum(self.chances, _chances(appeal, stage * self.most_rows))
        rows = np.flatnonzero(own_stream(self.seed).random(len(chances)) < chances)
        inflation = (errors**2 / chances).sum() / (errors**2).sum() if errors.any() else 1.0
        boost, target = 1 / chances[rows], self.target.take(rows)
        binned = bin_table(self.table.take(rows), mass[rows] * boost, self.max_bins, self.each)
        return Sample(
            binned,
            target,
            self.counts[rows] * boost,
            self.weights[rows] * boost,
            inflation,
        )

    def _errors(self, model: RuleModel) -> np.ndarray:
        """How far each row's probabilities are from the truth."""
        table, step = self.table.narrow(model.schema), int(self.most_rows)

        def block(start: int) -> np.ndarray:
            rows = slice(start, start + step)
            probabilities = model.predict_proba(table.take(rows))
            return np.abs(probabilities - self.target.matrix[rows].toarray()).sum(axis=1)

        return np.concatenate(list(self.each(block, range(0, table.n_rows, step))))


def own_stream(seed: int) -> np.random.Generator:
    """Not `default_rng(seed)`, from which a column of the user's may well have been drawn."""
    return np.random.default_rng([seed, 0x1AD])


def _chances(appeal: np.ndarray, size: float) -> np.ndarray:
    """Chances of at most 1, otherwise in proportion to `appeal`, that add up to about `size`."""
    chances = appeal
    for _ in range(4):
        chances = np.minimum(chances * (size / chances.sum()), 1)
    return chances
