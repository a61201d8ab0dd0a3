"""The splits of a binned table among which boosting chooses."""

import numpy as np

from ruleml.data.binning import Binned
from ruleml.kernels.boosting import Stumps
from ruleml.kernels.patterns import ABOVE, AT_MOST, EQUAL, OR_MISSING


class Candidates:
    """Every cut between two bins, every category against the rest, and every "is missing".

    `literals[i]` describes the rows that stump `i` splits off. A cut in a column with gaps comes
    twice, once with the gaps on each side.
    """

    def __init__(self, binned: Binned) -> None:
        index, bins = binned.index, np.arange(binned.n_bins)
        column = index.level_column[index.bin_levels[:-1]]
        first, missing = index.column_bins[column], index.column_bins[column + 1] - 1
        counts = binned.sums(np.ones((binned.table.n_rows, 1)))[:, 0]
        self.binned, self.gapped = binned, counts[index.column_bins[1:] - 1] > 0
        gapped, varies = self.gapped[column], (counts > 0) & (counts < binned.table.n_rows)
        is_cut = index.ordered[column] & (bins < missing - 1)
        is_value = varies & (~index.ordered[column] | (bins == missing))
        # Of two values one says it all; keeping the second keeps "is true".
        is_value &= gapped | (bins != first) | (missing - first > 2)
        last, with_gaps = np.nonzero(np.column_stack([is_cut | is_value, is_cut & gapped]))
        cuts = is_cut[last]
        self.stumps = Stumps(
            np.where(cuts, first[last], last), last, np.where(with_gaps, missing[last], -1)
        )
        self.columns = column[last]
        levels = index.bin_levels[last + 1] - 1
        self.literals = levels << 3 | with_gaps * OR_MISSING | np.where(cuts, AT_MOST, EQUAL)

    def __len__(self) -> int:
        return len(self.literals)

    def sums(self, amounts: np.ndarray) -> np.ndarray:
        """Add up a (rows, k) array over the rows that each stump splits off."""
        by_bin, (first, last, extra) = self.binned.sums(amounts), self.stumps
        running = np.cumsum(by_bin, axis=0)
        gaps = by_bin[extra] * (extra >= 0)[:, None]
        return running[last] - running[first] + by_bin[first] + gaps

    def column_of(self, literal: int) -> int:
        return int(self.binned.index.level_column[literal >> 3])

    def negate(self, literal: int) -> int:
        """The literal that holds on just the other training rows."""
        on_value = not np.isnan(self.binned.index.level_value[literal >> 3])
        return (
            literal ^ 1 ^ (OR_MISSING if on_value and self.gapped[self.column_of(literal)] else 0)
        )

    def rows(self, literal: int) -> np.ndarray:
        """Flags for the training rows on which a literal holds."""
        values = self.binned.table.values(self.column_of(literal))
        value, test, gaps = (
            self.binned.index.level_value[literal >> 3],
            literal & 3,
            np.isnan(values),
        )
        if np.isnan(value):
            return gaps == (test == EQUAL)
        holds = values <= value if test <= ABOVE else values == value
        return np.where(gaps, bool(literal & OR_MISSING), holds != bool(test & 1))
