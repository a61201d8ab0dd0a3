"""The project's label-blind trees, grown as suits an encoding: many, shallow, on one sample."""

from dataclasses import replace
from typing import Any

import numpy as np

from ruleml.data.table import Table
from ruleml.kernels.random_growth import Sample
from ruleml.learners.random_trees.growth import (
    Grower,
    in_shares,
    kind_codes,
    short_cuts,
    tree_seeds,
)
from ruleml.model import Splits

# Cuts anywhere in a node's range set outliers apart. So that skewed columns are also cut where
# their values crowd, every fourth tree cuts between two of the node's instances.
_RANKED_EVERY = 4
# Up to this many values, even a sample of mostly zeros is read column by column.
_MOST_DENSE_CELLS = 2**23


class RegionGrower(Grower):
    """Every column that varies in a node has the same chance, as in the bag-encoding paper.

    A large sparse sample is the exception: its columns are drawn among the stored entries.
    """

    def all_splits(self, n_trees: int, seed: int, n_jobs: int | None) -> list[Splits]:
        kinds = kind_codes(self.table.columns)
        sample = self._even_sample(self.table, kinds)
        grown = in_shares(
            lambda seeds: [self._open_tree(sample, *one) for one in seeds],
            list(enumerate(tree_seeds(seed, n_trees), 1)),
            n_jobs,
        )
        # Shortening the cuts tree by tree would take longer than growing the trees.
        trees, aboves = zip(*grown, strict=True)
        columns = np.concatenate([splits.column for splits in trees])
        cuts = np.concatenate([splits.threshold for splits in trees])
        at = np.flatnonzero((columns >= 0) & (cuts < np.inf))
        cuts[at] = short_cuts(cuts[at], np.concatenate(aboves)[at], kinds[columns[at]])
        parts = np.split(cuts, np.cumsum(list(map(len, aboves[:-1]))))
        return [tree._replace(threshold=part) for tree, part in zip(trees, parts, strict=True)]

    def _open_tree(self, sample: Sample, number: int, seed: int) -> tuple[Splits, Any]:
        grower = self if number % _RANKED_EVERY else replace(self, by_rank=1.0)
        splits, above, _ = grower._grow(sample, seed)
        return splits, above[: len(splits.column)]

    def _even_sample(self, table: Table, kinds: np.ndarray) -> Sample:
        counts = np.array([len(column.categories) for column in table.columns], np.int32)
        is_small = table.n_rows * len(kinds) <= _MOST_DENSE_CELLS
        # A table with any categories is always read by columns.
        return self._sample(None, kinds, counts + is_small)._replace(n_categories=counts)
