"""The search for AdaBoost.MH's weak hypothesis.

With t labels, a row or a bin has 2t *masses*: the weights of the pairs in which each label is
present, then of those in which it is absent. A true weight is a mass times its column's `scale`,
so that a round only has to touch the rows on one side of its split.
"""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.jit import kernel
from ruleml.kernels.levels import Index

# A gain must beat another by this factor, so that rounding never breaks a tie.
CLEARLY = 1 + 1e-7


class Stumps(NamedTuple):
    """Each stump splits off the bins from `first` to `last`, and `extra` unless that is -1."""

    first: np.ndarray
    last: np.ndarray
    extra: np.ndarray


class Judge(NamedTuple):
    """What it takes to value a split."""

    scale: np.ndarray
    total: np.ndarray  # the masses of all rows
    whole: np.ndarray  # by label: what a split must stay under, which includes its price
    smoothing: float


@kernel
def add_rows(
    index: Index, rows: np.ndarray, masses: np.ndarray, total: np.ndarray, sums: np.ndarray
) -> None:
    """Add `masses[i]` to the bins of `rows[i]`. `total` is what each column's bins then hold."""
    row_entries, entries, width = index.row_entries, index.entries, len(total)
    for place in range(len(rows)):
        for at in range(row_entries[rows[place]], row_entries[rows[place] + 1]):
            target = entries[at]
            for k in range(width):
                sums[target, k] += masses[place, k]
    for column in range(len(index.ordered)):
        first, stop = index.column_bins[column], index.column_bins[column + 1]
        implicit = first
        while index.bin_levels[implicit] != index.implicit[column]:
            implicit += 1
        rest = sums[implicit]
        for k in range(width):
            rest[k] = total[k]
        for at in range(first, stop):
            if at != implicit:
                for k in range(width):
                    rest[k] -= sums[at, k]


@kernel
def reweigh(
    masses: np.ndarray,
    rows: np.ndarray,
    factors: np.ndarray,
    total: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Multiply the masses of `rows`, keep up their `total`, and note the `changes`."""
    for place in range(len(rows)):
        row = rows[place]
        for k in range(len(total)):
            change = masses[row, k] * (factors[k] - 1)
            changes[place, k] = change
            masses[row, k] *= factors[k]
            total[k] += change


@kernel
def split_gain(side: np.ndarray, relevant: np.ndarray, judge: Judge, gains: np.ndarray) -> float:
    """The weight saved by giving `side` and the rest their own outputs, by label and in all.

    A block with weights W+ and W- is left with 2 sqrt(W+ W-). The stump abstains for a label to
    which it is not relevant, or for which it does not pay its price.
    """
    scale, total, whole, smoothing = judge
    n_labels = len(gains)
    for label in range(n_labels):
        other = n_labels + label
        present, absent = side[label] * scale[label], side[other] * scale[other]
        inside = (present + smoothing) * (absent + smoothing)
        outside = (total[label] * scale[label] - present + smoothing) * (
            total[other] * scale[other] - absent + smoothing
        )
        gain = whole[label] - 2 * (np.sqrt(inside) + np.sqrt(outside))
        gains[label] = gain if (gain > 0) & relevant[label] else 0.0
    summed = 0.0
    for label in range(n_labels):
        summed += gains[label]
    return summed


@kernel
def best_stump(
    stumps: Stumps,
    relevant: np.ndarray,
    allowed: np.ndarray,
    sums: np.ndarray,
    within: np.ndarray,
    both_sides: bool,
    judge: Judge,
    best_side: np.ndarray,
) -> tuple[float, int, bool]:
    """The best split of the rows that `sums` counts and `within` totals, against all other rows.

    Returns its gain, its stump (or -1), and whether it keeps the rows that the stump leaves.
    `best_side` gets the masses of the rows that the stump splits off.
    """
    width, n_labels = len(within), len(allowed)
    run, side, rest = np.empty(width), np.empty(width), np.empty(width)
    gains, heeded = np.empty(n_labels), np.empty(n_labels, np.bool_)
    best, choice, negated, first, reached = 0.0, -1, False, -1, 0
    for stump in range(len(stumps.first)):
        if stumps.first[stump] != first:
            first = reached = stumps.first[stump]
            for k in range(width):
                run[k] = 0.0
        while reached <= stumps.last[stump]:
            for k in range(width):
                run[k] += sums[reached, k]
            reached += 1
        extra = stumps.extra[stump]
        for k in range(width):
            side[k] = run[k] + sums[extra, k] if extra >= 0 else run[k]
        for label in range(n_labels):
            heeded[label] = relevant[stump, label] & allowed[label]
        gain, other = split_gain(side, heeded, judge, gains), 0.0
        if both_sides:
            for k in range(width):
                rest[k] = within[k] - side[k]
            other = split_gain(rest, heeded, judge, gains)
        if max(gain, other) > best * CLEARLY:
            best, choice, negated = max(gain, other), stump, other > gain * CLEARLY
            for k in range(width):
                best_side[k] = side[k]
    return best, choice, negated


@kernel
def move_cut(
    index: Index,
    last_bin: int,
    inside: np.ndarray,
    masses: np.ndarray,
    kept: np.ndarray,
    sign: float,
    relevant: np.ndarray,
    judge: Judge,
) -> tuple[float, int]:
    """The gain and level of the best cut within `last_bin` and the next bin.

    `kept` has the masses of the `inside` rows below the bins' edge (`sign` 1) or above it (-1).
    """
    edge = index.bin_levels[last_bin + 1]
    side, gains = np.empty(len(kept)), np.empty(len(relevant))
    best, cut = 0.0, edge - 1
    for direction in (-1, 1):
        for k in range(len(kept)):
            side[k] = kept[k]
        start = edge if direction > 0 else edge - 1
        stop = index.bin_levels[last_bin + 2] - 1 if direction > 0 else index.bin_levels[last_bin]
        for level in range(start, stop, direction):
            for at in range(index.level_rows[level], index.level_rows[level + 1]):
                row = index.rows[at]
                if inside[row]:
                    for k in range(len(kept)):
                        side[k] += direction * sign * masses[row, k]
            gain = split_gain(side, relevant, judge, gains)
            if gain > best * CLEARLY:
                best, cut = gain, level if direction > 0 else level - 1
    return best, cut
