"""The lazy learner's items, among which a gap goes with most rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ruleml.data.table import Table
from ruleml.kernels.itemsets import count_items
from ruleml.learners.association.items import MISSING, PRESENT, Items
from ruleml.learners.association.mining import Transactions
from ruleml.model import Pattern, Presence


@dataclass(frozen=True, eq=False)
class QueryItems(Items):
    """Items of which those that most values have also hold for a missing value.

    A gap then gets the typical row's rules, and `x <= 50` cannot stand for "x is present".
    """

    or_missing: np.ndarray  # by item
    had_gaps: np.ndarray  # by item: whether its column had a gap in training

    def bits(self, table: Table) -> np.ndarray:
        bits = super().bits(table)
        _add_gaps(bits, _gaps(table), self.columns, self.or_missing)
        return bits

    def implied_presence(self, item: int) -> int | None:
        """The item "is present" of the same column, if there is one and this item implies it."""
        if self.or_missing[item] or self.tests[item] in (MISSING, PRESENT):
            return None
        found = np.flatnonzero((self.columns == self.columns[item]) & (self.tests == PRESENT))
        return int(found[0]) if len(found) else None

    def pattern_for(self, items: Iterable[int], query: Table) -> Pattern:
        """It says "or missing" only where a training row or the query has a gap."""
        return Pattern(
            replace(condition, or_missing=True)
            if self.or_missing[item]
            and not isinstance(condition, Presence)
            and (self.had_gaps[item] or np.isnan(query.values(self.columns[item])[0]))
            else condition
            for item in items
            for condition in self.pattern([item]).column_conditions()
        )


def with_query_items(data: Transactions, table: Table, rows: np.ndarray) -> Transactions:
    """`data` with its bit sets changed in place. `rows` is the set of all the rows of `table`."""
    items, gaps = data.items, _gaps(table)
    sizes, n_gaps = np.empty(len(items), np.int64), np.empty(len(table.columns), np.int64)
    total = count_items(data.bits, data.planes, rows, rows, sizes)
    count_items(gaps, data.planes, rows, rows, n_gaps)
    n_gaps = n_gaps[items.columns]
    or_missing = (2 * sizes > total - n_gaps) & ~np.isin(items.tests, (MISSING, PRESENT))
    _add_gaps(data.bits, gaps, items.columns, or_missing)
    return replace(
        data, items=QueryItems(**vars(items), or_missing=or_missing, had_gaps=n_gaps > 0)
    )


def _gaps(table: Table) -> np.ndarray:
    """The rows in which each column is missing, as a (words, columns) array of bit sets."""
    width = len(table.columns)
    return Items(
        table.schema, np.arange(width), np.full(width, MISSING), np.full(width, np.nan)
    ).bits(table)


def _add_gaps(
    bits: np.ndarray, gaps: np.ndarray, columns: np.ndarray, or_missing: np.ndarray
) -> None:
    changed = np.flatnonzero(or_missing & np.take(gaps.any(axis=0), columns))
    bits[:, changed] |= gaps[:, columns[changed]]
