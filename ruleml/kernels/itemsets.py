"""Mining class association rules by intersecting sets of rows.

`bits` is a (words, items) array: column `i` is the bit set of the rows that have item `i`. That
layout counts all the items in one vectorised sweep, and skips the words that a set leaves empty.
`planes[p]` is the set of the rows whose whole-number weight has bit `p`.
"""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.bits import popcount
from ruleml.kernels.jit import kernel
from ruleml.kernels.levels import Index

ONE = np.uint64(1)
# Rows are counted in a few strata of like residual: those with the label, and then the others.
N_POSITIVE_STRATA, N_STRATA = 3, 7
# Residuals are fixed-point, so that sums are exact and a weight equals as many repeated rows.
FIXED_POINT = 2.0**20


class Limits(NamedTuple):
    """What a rule must keep to. `unit` is the weight of one count."""

    unit: float
    min_support: float
    min_confidence: float
    max_conditions: int
    price: float  # of a condition, in log-likelihood


@kernel
def sharpest_cuts(
    index: Index,
    starts: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    columns: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """For each column, the levels below and above which some label is most in excess.

    `labels[starts[row]:starts[row + 1]]` are a row's labels, and `totals` is the weight of each
    label and then of all rows. `cuts[c]` gets the two levels, where there is any excess.
    """
    n_labels, rows = len(totals) - 1, index.rows
    below, rest, spread = np.empty(n_labels + 1), np.empty(n_labels + 1), np.empty(n_labels)
    for label in range(n_labels):
        spread[label] = 1 / (totals[label] * (totals[-1] - totals[label]) + 1e-9 * totals[-1] ** 2)
    for c in range(len(columns)):
        first = index.bin_levels[index.column_bins[columns[c]]]
        missing = index.bin_levels[index.column_bins[columns[c] + 1]] - 1
        for label in range(n_labels + 1):
            below[label], rest[label] = 0.0, totals[label]
        for row in rows[index.level_rows[first] : index.level_rows[missing + 1]]:
            rest[-1] -= weights[row]
            for at in range(starts[row], starts[row + 1]):
                rest[labels[at]] -= weights[row]
        most = least = 1e-12
        for level in range(first, missing - 1):
            if level == index.implicit[columns[c]]:
                for label in range(n_labels + 1):
                    below[label] += rest[label]
            for row in rows[index.level_rows[level] : index.level_rows[level + 1]]:
                below[-1] += weights[row]
                for at in range(starts[row], starts[row + 1]):
                    below[labels[at]] += weights[row]
            share, high, low = below[-1] / totals[-1], 0.0, 0.0
            for label in range(n_labels):
                excess = below[label] - share * totals[label]
                score = excess * abs(excess) * spread[label]
                high, low = max(high, score), max(low, -score)
            variance = share * (1 - share)
            if high > most * variance:
                most, cuts[c, 0] = 1.000001 * high / variance, level
            if low > least * variance:
                least, cuts[c, 1] = 1.000001 * low / variance, level


@kernel
def count_items(
    bits: np.ndarray, planes: np.ndarray, rows: np.ndarray, among: np.ndarray, counts: np.ndarray
) -> int:
    """Count the rows in both sets that have each item. Return the count of them all."""
    total = 0
    for item in range(len(counts)):
        counts[item] = 0
    for word in range(len(rows)):
        for plane in range(len(planes)):
            mask = rows[word] & among[word] & planes[plane, word]
            if mask:
                total += popcount(mask) << plane
                line = bits[word]
                for item in range(len(counts)):
                    counts[item] += popcount(line[item] & mask) << plane
    return total


@kernel
def keep_best(gains: np.ndarray, keys: np.ndarray, gain: float, family: int, key: int) -> float:
    """Enter a key in a short list, which holds one of each family. Return the gain to beat."""
    place = 0
    for at in range(len(gains)):
        if keys[at, 0] == family or gains[at] == gain:
            place = at
            break
        if gains[at] < gains[place]:
            place = at
    if gain > gains[place]:
        gains[place], keys[place, 0], keys[place, 1] = gain, family, key
    least = gains[0]
    for at in range(len(gains)):
        least = min(least, gains[at])
    return least


@kernel
def covered_part(share: float) -> float:
    """The part of a rule's gain that falls on its own rows, if it covers this share of them all.

    The other rows gain too, as the start can then be lower. A rule that covers most rows is a
    negative rule in disguise, so past 60% that credit fades, and at 80% it is gone.
    """
    return max(1 - share, min(3 * share - 1.4, 1.0))


@kernel
def _stratify(
    truth: np.ndarray,
    chances: np.ndarray,
    weights: np.ndarray,
    strata: np.ndarray,
    stakes: np.ndarray,
) -> float:
    """Sort rows into strata, each with its mean residual. Return the labelled rows' mean chance."""
    sums = np.zeros((2, N_STRATA))
    for row in range(len(truth)):
        if weights[row]:
            chance = chances[row]
            if truth[row]:
                stratum = (chance > 0.4) + (chance > 0.75)
            else:
                stratum = N_POSITIVE_STRATA + (chance > 0.03) + (chance > 0.15) + (chance > 0.45)
            strata[stratum, row >> 6] |= ONE << np.uint64(row & 63)
            sums[0, stratum] += weights[row]
            sums[1, stratum] += weights[row] * abs(truth[row] - chance)
    for stratum in range(N_STRATA):
        stakes[stratum] = 1 + int(
            FIXED_POINT * sums[1, stratum] / (sums[0, stratum] + 1e-300) + 0.37
        )
    return 1 - stakes[0] / FIXED_POINT if sums[0, 0] else 0.4


@kernel
def mine(
    bits: np.ndarray,
    columns: np.ndarray,
    planes: np.ndarray,
    truth: np.ndarray,
    chances: np.ndarray,
    weights: np.ndarray,
    limits: Limits,
    bodies: np.ndarray,
) -> None:
    """Level-wise beam search for the itemsets in whose rows a label most exceeds its `chances`.

    `bodies[k, b]` gets the items of a frequent and confident rule of length `k + 1`, or stays -1.
    Rows of weight 0 are left out.
    """
    (n_words, n_items), width = bits.shape, bodies.shape[1]
    strata, stakes = np.zeros((N_STRATA, n_words), np.uint64), np.zeros(N_STRATA, np.int64)
    doubt = 0.5 * max(_stratify(truth, chances, weights, strata, stakes), 1e-6)
    surprise, scale = -np.log(doubt), limits.unit / FIXED_POINT
    counts, sums = np.zeros(n_items, np.int64), np.zeros((4, n_items), np.int64)
    beam = np.zeros((len(bodies) + 1, width, len(bodies)), np.int64)
    reached, rows = np.zeros((len(bodies) + 1, 2, width)), np.zeros(n_words, np.uint64)
    keys, per_count = np.zeros((2, width, 2), np.int64), limits.unit / weights.sum()
    for depth in range(len(bodies)):
        # Gains are only estimated here, so a rule is reported at half its price.
        gains, to_extend, to_report = reached[depth + 1], 0.0, 0.5 * limits.price * (depth + 1)
        for at in range(width):
            keys[0, at, 0] = keys[1, at, 0] = -1
        for parent in range(width if depth else 1):
            if depth and not reached[depth, 0, parent]:
                continue
            for word in range(n_words):
                rows[word] = ~np.uint64(0)
                for item in beam[depth, parent, :depth]:
                    rows[word] &= bits[word, item]
            for part in range(4):
                for item in range(n_items):
                    sums[part, item] = 0
            total = 0
            for stratum in range(N_STRATA):
                found = count_items(bits, planes, rows, strata[stratum], counts)
                if found > 0:
                    side, stake = 0 if stratum < N_POSITIVE_STRATA else 1, stakes[stratum]
                    sizes, residuals = sums[side], sums[2 + side]
                    total += found
                    for item in range(n_items):
                        sizes[item] += counts[item]
                        residuals[item] += counts[item] * stake
            for item in range(n_items):
                right, size = sums[0, item], sums[0, item] + sums[1, item]
                unmet = scale * sums[2, item]
                expected = scale * sums[3, item] + doubt * unmet
                excess, own_part = unmet - expected, covered_part(size * per_count)
                least = own_part * min(to_extend, to_report)
                # Two bounds on the gain spare most items the logarithm.
                if excess * abs(excess) <= 2 * least * expected or unmet * surprise <= least:
                    continue
                if size == total or right * limits.unit < limits.min_support:
                    continue
                gain, family = (unmet * np.log(unmet / expected) - excess) / own_part, columns[item]
                if gain > to_extend:
                    to_extend = keep_best(gains[0], keys[0], gain, family, parent * n_items + item)
                if gain > to_report and right >= limits.min_confidence * size:
                    to_report = max(
                        to_report,
                        keep_best(gains[1], keys[1], gain, family, parent * n_items + item),
                    )
        for at in range(width):
            for side in range(2):
                if keys[side, at, 0] >= 0:
                    body = bodies[depth, at] if side else beam[depth + 1, at]
                    parent, body[depth] = divmod(keys[side, at, 1], n_items)
                    for place in range(depth):
                        body[place] = beam[depth, parent, place]
