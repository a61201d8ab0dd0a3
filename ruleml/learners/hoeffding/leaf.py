"""A leaf of a streaming tree: what it has counted, and what it watches in order to split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ruleml.data.columns import Column, Kind
from ruleml.kernels.stream_bins import Batch, Bins, bin_rows, tally_rows
from ruleml.learners.random_trees.growth import kind_codes, short_cuts

_MOST_BINS = 16


@dataclass(eq=False)
class Leaf:
    """A leaf always counts labels, and while it is awake it also watches for a split.

    To do so it first holds a few rows to place its bins by, and from then on counts by bin.
    """

    tally: np.ndarray  # the weight of each class or label, and then that of all rows
    depth: int = 0
    held: list[Batch] | None = None
    bins: Bins | None = None
    waited: float = 0.0  # rows since it last looked for a split
    patience: float = 0.0  # the weight up to which it keeps bins that offer no split

    def add(self, batch: Batch, rows: np.ndarray) -> None:
        tally_rows(self.tally, batch, rows)
        if self.bins is not None:
            bin_rows(self.bins, batch, rows)
        elif self.held is not None:
            self.held.append(_take(batch, rows))

    def place_bins(self, starts: np.ndarray, edges: np.ndarray, columns: Sequence[Column]) -> None:
        """Count the held rows by bin, and let go of them."""
        categorical = np.array([column.kind.is_categorical for column in columns], bool)
        tallies = np.zeros((len(edges), len(self.tally)))
        self.bins = Bins(starts, edges, categorical, tallies, np.zeros(len(self.tally)))
        for batch in self.held or ():
            bin_rows(self.bins, batch, np.arange(len(batch.weights)))
        self.held = None


def bin_edges(values: np.ndarray, columns: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
    """`Bins.starts` and `Bins.edges` for a (columns, rows) sample: short cuts near its quantiles.

    Each known category has a bin, and a column that is constant so far is cut above its value.
    """
    values = np.sort(values, axis=1)
    n_categories = np.array([len(column.categories) for column in columns], np.int64)
    gaps = (values[:, :-1] < values[:, 1:]) & (n_categories == 0)[:, None]
    n_gaps, (owners, places) = gaps.sum(axis=1), np.nonzero(gaps)
    quantiles = owners * _MOST_BINS + (places + 1) * _MOST_BINS // values.shape[1]
    kept = (n_gaps[owners] < _MOST_BINS) | (np.diff(quantiles, prepend=-1) > 0)
    owners, places = owners[kept], places[kept]
    kinds = kind_codes(columns)
    cuts = short_cuts(values[owners, places], values[owners, places + 1], kinds[owners])

    constant = np.flatnonzero((n_gaps == 0) & (n_categories == 0))
    levels = np.nan_to_num(values[constant, 0], posinf=0, neginf=0)
    levels *= [columns[j].kind is not Kind.BOOLEAN for j in constant]
    levels = np.where([columns[j].kind.is_temporal for j in constant], np.floor(levels), levels)
    coded, ends = np.repeat(np.arange(len(columns)), n_categories), np.arange(2 * len(columns)) // 2
    codes = np.arange(len(coded)) - np.searchsorted(coded, coded)

    owners = np.concatenate([owners, constant, coded, ends])
    edges = np.concatenate([cuts, levels, codes, np.full(len(ends), np.inf)])
    order = np.argsort(owners, kind="stable")
    return np.searchsorted(owners[order], np.arange(len(columns) + 1)), edges[order]


def _take(batch: Batch, rows: np.ndarray) -> Batch:
    sizes = batch.label_starts[rows + 1] - batch.label_starts[rows]
    starts = np.concatenate([[0], np.cumsum(sizes)])
    places = np.arange(starts[-1]) + np.repeat(batch.label_starts[rows] - starts[:-1], sizes)
    return Batch(batch.values.take(rows, axis=1), batch.weights[rows], starts, batch.labels[places])
