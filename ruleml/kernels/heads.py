"""The points that an association rule gives its labels, which are never negative.

`truth` and `chances` are (labels, rows) arrays. `chances` is what the rules so far predict.
"""

import numpy as np

from ruleml.kernels.bits import lowest_bit
from ruleml.kernels.itemsets import covered_part
from ruleml.kernels.jit import kernel

_LONGEST_STEP = 2.5
_LEAST_CHANCE = 1e-12


@kernel
def _members(cover: np.ndarray, n_rows: int) -> np.ndarray:
    rows, n_found = np.empty(n_rows, np.uint32), 0
    for word in range(len(cover)):
        left = cover[word]
        while left:
            rows[n_found] = 64 * word + lowest_bit(left)
            left &= left - np.uint64(1)
            n_found += 1
    return rows[:n_found]


@kernel
def _solve(
    now: np.ndarray, weights: np.ndarray, rows: np.ndarray, right: float, least: float, most: float
) -> float:
    """The log-odds, within bounds, to add so that the rows' chances sum to `right`."""
    points = 0.0
    for _ in range(12):
        factor, mean, variance = np.exp(points), 0.0, 0.1
        for row in rows:
            chance = now[row] * factor / (1 + now[row] * (factor - 1))
            mean += weights[row] * chance
            variance += weights[row] * chance * (1 - chance)
        step = (right - mean) / variance
        step = min(max(step, -_LONGEST_STEP, least - points), _LONGEST_STEP, most - points)
        points += step
        if abs(step) < 0.1:
            break
    return points


@kernel
def fit_head(
    truth: np.ndarray,
    chances: np.ndarray,
    weights: np.ndarray,
    cover: np.ndarray,
    labels: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
    doubt: float,
    label_price: float,
    min_support: float,
    min_confidence: float,
) -> float:
    """Set `new` to the best log-odds for `labels` in the rows of `cover`, which now get `old`.

    Returns the log loss that they save, less `label_price` for each label that is kept.
    `doubt` of the rows with a label count as being without it. That keeps points finite and,
    unlike a ridge, never rewards spreading them over near copies of one rule.
    """
    rows, saved, size = _members(cover, len(weights)), 0.0, 0.0
    for row in rows:
        size += weights[row]
    part = covered_part(size / weights.sum())
    for at in range(len(labels)):
        has, now = truth[labels[at]], chances[labels[at]]
        right = mean = variance = new[at] = 0.0
        for row in rows:
            right += weights[row] * has[row]
        if right * (1 + 1e-9) < max(min_support, min_confidence * size):
            continue
        for row in rows:
            mean += weights[row] * now[row]
            variance += weights[row] * now[row] * (1 - now[row])
        right -= doubt
        excess = right - mean
        if not old[at] and excess * abs(excess) <= 2 * part * label_price * variance:
            continue
        points = old[at] + _solve(now, weights, rows, right, -old[at], np.inf)
        gain = points * (right + doubt)
        with_rule, without = np.exp(points - old[at]) - 1, np.exp(-old[at]) - 1
        for row in rows:
            gain -= weights[row] * np.log((1 + now[row] * with_rule) / (1 + now[row] * without))
        gain = gain / (1.0 if old[at] else part) - doubt * points
        if gain > label_price:
            new[at], saved = points, saved + gain - label_price
    return saved


@kernel
def shift(
    chances: np.ndarray, cover: np.ndarray, label: int, points: float, exclusive: bool
) -> None:
    """Add log-odds to a label in the rows of `cover`. `exclusive` classes keep their sum of 1."""
    rows, now, factor = _members(cover, chances.shape[1]), chances[label], np.exp(points)
    scales = np.empty(len(rows))
    for at in range(len(rows)):
        scales[at] = 1 / (1 + now[rows[at]] * (factor - 1))
        now[rows[at]] = min(
            max(now[rows[at]] * factor * scales[at], _LEAST_CHANCE), 1 - _LEAST_CHANCE
        )
    for other in range(len(chances) if exclusive else 0):
        if other != label:
            for at in range(len(rows)):
                chances[other, rows[at]] = min(
                    chances[other, rows[at]] * scales[at], 1 - _LEAST_CHANCE
                )


@kernel
def fit_rest(
    has: np.ndarray,
    now: np.ndarray,
    weights: np.ndarray,
    rest: np.ndarray,
    doubt: float,
    most: float,
) -> float:
    """The best log-odds, up to `most`, to add for one label in the rows that a rule leaves out."""
    rows, right = _members(rest, len(weights)), doubt
    for row in rows:
        right += weights[row] * has[row]
    return _solve(now, weights, rows, right, -np.inf, most)
