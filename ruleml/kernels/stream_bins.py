"""A streaming leaf's label counts by column and bin, and the best split that they offer."""

# Sized integers spare numba its checks for negative indices, and mypy takes them for no int.
# mypy: disable-error-code="assignment"

from typing import NamedTuple

import numpy as np

from ruleml.kernels.jit import borrowing_kernel, kernel

# Counts are mostly small whole numbers, and logarithms would take most of the time.
_X_LOG_X = np.arange(4096) * np.log(np.maximum(np.arange(4096), 1))


class Bins(NamedTuple):
    """Column `j` has the bins `starts[j]:starts[j + 1]`, and the last is for missing values.

    A value falls in the first bin whose edge is not below it. The last two edges are infinite. A
    tally has the weight of each class or label, and then the weight of all rows.
    """

    starts: np.ndarray  # int64
    edges: np.ndarray  # float64
    categorical: np.ndarray  # bool, by column
    tallies: np.ndarray  # float64, by bin. Zeros are left out: they are the rest of `total`
    total: np.ndarray  # float64 tally
    squares: np.ndarray  # float64 tally of the squared weights


class Batch(NamedTuple):
    """Row `r` has the labels `labels[label_starts[r]:label_starts[r + 1]]`."""

    values: np.ndarray  # float64 (columns, rows)
    weights: np.ndarray  # float64
    label_starts: np.ndarray  # int64
    labels: np.ndarray  # int32


@kernel
def choose_gaps(values: np.ndarray, skipped: np.ndarray, most: int) -> tuple:
    """Up to `most` gaps in each sorted column, near its quantiles: their columns and two ends."""
    n_columns, n_rows = values.shape
    owners, n_chosen = np.empty(n_columns * most, np.int64), 0
    below, above = np.empty(len(owners)), np.empty(len(owners))
    for column in range(n_columns):
        n_gaps, due = 0, 0
        for row in range(1, 0 if skipped[column] else n_rows):
            n_gaps += values[column, row - 1] < values[column, row]
        for row in range(1, n_rows if n_gaps else 0):
            low, high = values[column, row - 1], values[column, row]
            if low < high and (n_gaps <= most or row * most >= due * n_rows):
                owners[n_chosen], below[n_chosen], above[n_chosen] = column, low, high
                n_chosen, due = n_chosen + 1, row * most // n_rows + 1
    return owners[:n_chosen], below[:n_chosen], above[:n_chosen]


@borrowing_kernel
def _bin_of(bins: Bins, column: int, x: float) -> int:
    first, missing = bins.starts[column], bins.starts[column + 1] - 1
    n_left = missing - first
    while n_left > 1:
        half = n_left >> 1
        first += half & -np.int64(bins.edges[np.uint64(first + half - 1)] < x)
        n_left -= half
    return first if x == x else missing


@borrowing_kernel
def tally_rows(tally: np.ndarray, batch: Batch, rows: np.ndarray) -> None:
    """Add some rows to one tally."""
    for row in rows:
        tally[-1] += batch.weights[row]
        for place in range(batch.label_starts[row], batch.label_starts[row + 1]):
            tally[batch.labels[place]] += batch.weights[row]


@kernel
def bin_rows(bins: Bins, batch: Batch, rows: np.ndarray) -> None:
    """Add some rows to the tallies of their bins."""
    tally_rows(bins.total, batch, rows)
    found, last = np.empty(len(batch.values), np.uint32), np.uint32(len(bins.total) - 1)
    for row in rows:
        n_found, weight = 0, batch.weights[row]
        bins.squares[last] += weight**2
        for column in range(len(found)):
            x = batch.values[column, np.uint64(row)]
            if x != 0:
                found[n_found] = _bin_of(bins, column, x)
                n_found += 1
        for index in range(n_found):
            bins.tallies[found[index], last] += weight
        for place in range(batch.label_starts[row], batch.label_starts[row + 1]):
            label = np.uint32(batch.labels[place])
            bins.squares[label] += weight**2
            for index in range(n_found):
                bins.tallies[found[index], label] += weight


@borrowing_kernel
def _x_log_x(x: float) -> float:
    whole = np.uint32(min(max(x, 0.0), len(_X_LOG_X) - 1))
    return _X_LOG_X[whole] if whole >= x else x * np.log(x)


@borrowing_kernel
def entropy(tally: np.ndarray, multilabel: bool) -> float:
    """The rows' weight times their entropy in nats: of the class, or summed over the labels."""
    weight, width = tally[-1], len(tally)
    total = _x_log_x(weight) * (width - 1 if multilabel else 1)
    for k in range(width - 1):
        total -= _x_log_x(tally[k]) + (_x_log_x(weight - tally[k]) if multilabel else 0.0)
    return total


@kernel
def best_split(bins: Bins, multilabel: bool, read: np.ndarray) -> tuple:
    """The best test's column, bin, side for missing values and gain, and the next column's gain.

    A test sends left the bins up to its own, or in a categorical column just its own. The bin
    before the missing one stands for "is present". Only the places `read` of each tally count.
    """
    tallies, width, weight = bins.tallies, len(read), bins.total[-1]
    total, zeros, present = np.empty(width), np.empty(width), np.empty(width)
    left, right, noise = np.empty(width), np.empty(width), 1e-9 * weight
    for k in range(width):
        total[k] = bins.total[read[k]]
    whole, best, runner_up = entropy(total, multilabel), (-1, -1, False, 0.0), 0.0
    for column in range(len(bins.categorical)):
        first, missing = np.uint32(bins.starts[column]), np.uint32(bins.starts[column + 1] - 1)
        zero_bin, n_zeros = _bin_of(bins, column, 0.0), weight
        for b in range(first, missing + 1):
            n_zeros -= tallies[b, -1]
        if n_zeros > weight - noise:
            continue
        for k in range(width):
            zeros[k], present[k] = total[k] * (n_zeros > noise), 0.0
            for b in range(first, missing + 1 if n_zeros > noise else 0):
                zeros[k] -= tallies[b, read[k]]
        has_gaps, keeps = tallies[missing, -1] > 0, 1.0 - bins.categorical[column]
        for b in range(first, missing):
            is_last = b == missing - 1
            if not (has_gaps if is_last else tallies[b, -1] > 0 or b == zero_bin):
                continue
            for k in range(width):
                present[k] = present[k] * keeps + tallies[b, read[k]] + zeros[k] * (b == zero_bin)
            for missing_left in range(2 if has_gaps and not is_last else 1):
                for k in range(width):
                    gaps = tallies[missing, read[k]]
                    left[k] = total[k] - gaps if is_last else present[k] + gaps * missing_left
                    right[k] = total[k] - left[k]
                if min(left[-1], right[-1]) <= noise:
                    continue
                gain = whole - entropy(left, multilabel) - entropy(right, multilabel)
                if column != best[0]:
                    runner_up = max(runner_up, min(gain, best[3]))
                if gain > best[3] + noise:
                    # With no missing value to learn from, one goes where most rows go.
                    side = missing_left == 1 if has_gaps else left[-1] >= right[-1]
                    best = (column, np.int64(b), side, gain)
    return best[0], best[1], best[2], best[3], runner_up
