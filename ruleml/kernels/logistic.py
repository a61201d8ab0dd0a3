"""The log loss of a weighted sum of patterns, whose covers are bit sets.

An output's probability is its `odds` over its `totals`. Classes share one row of totals (softmax);
labels have a row each, which includes the 1 of "no" (sigmoid). Both are kept up to date under
each change of points, so a change costs only the rows that it covers.
"""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.bits import lowest_bit
from ruleml.kernels.jit import kernel

ONE = np.uint64(1)
MAX_STEP = 3.0


class Scores(NamedTuple):
    truth: np.ndarray  # (outputs, rows)
    weights: np.ndarray
    odds: np.ndarray  # (outputs, rows): the exponential of the score
    totals: np.ndarray  # (1 or outputs, rows)


class Prior(NamedTuple):
    """A penalty on points: a ridge near 0 that turns linear beyond `knee`.

    Under a plain ridge, it would pay to split a strong rule's points among near copies of it.
    """

    ridge: float
    knee: float


@kernel
def penalty(points: float, prior: Prior) -> tuple[float, float, float]:
    """Its value, slope and curvature."""
    root = np.sqrt(1 + (points / prior.knee) ** 2)
    ridge = prior.ridge
    return ridge * points**2 / (1 + root), ridge * points / root, ridge / root**2


@kernel
def gradients(
    scores: Scores,
    head: np.ndarray,
    prior: Prior,
    cover: np.ndarray,
    draws: np.ndarray,
    budget: float,
    amounts: np.ndarray,
    active: np.ndarray,
) -> tuple[float, float, float, float]:
    """Each row's stake in getting the points `head`, which the rows of `cover` have now.

    The gradient is taken without the points, and the curvature is the gradient's change on
    getting them. A row of small stake and error is kept only if its draw is low, and then stands
    for the others; about `budget` rows are kept at most. Returns the fixed-point unit of `amounts`,
    their total gradient and curvature, and the ridge along `head`.
    """
    weights, n_rows = scores.weights, len(scores.weights)
    shared = len(scores.totals) < len(head)
    work = np.empty((5, n_rows), np.float64)
    residual, change, moved, growth, inside = work[0], work[1], work[2], work[3], work[4]
    for row in range(n_rows):
        residual[row] = change[row] = moved[row] = growth[row] = inside[row] = 0.0
    for word in range(len(cover)):
        left = cover[word]
        while left:
            inside[64 * word + lowest_bit(left)] = 1.0
            left &= left - ONE
    misses = growth  # written as that is read for the last time
    # `change` holds the mean points now, and `moved` the mean points once the row changes sides.
    ridge = 1e-12
    for output in range(len(head)):
        points = head[output]
        if points == 0:
            continue
        ridge += points * penalty(points, prior)[1]
        up, down = np.exp(points), np.exp(-points)
        odds, truth = scores.odds[output], scores.truth[output]
        totals = scores.totals[0 if shared else output]
        for row in range(n_rows):
            now = odds[row] / totals[row]
            then = now * (down if inside[row] else up)
            residual[row] += points * truth[row]
            change[row] += points * now
            moved[row] += points * (then if shared else then / (1 + then - now + 1e-12))
            growth[row] += (then - now) * shared
    for row in range(n_rows):
        then = moved[row] / (1 + growth[row] + 1e-12)
        misses[row] = weights[row] * abs(residual[row] - change[row])
        residual[row] = weights[row] * (residual[row] - (then if inside[row] else change[row]))
        change[row] = weights[row] * abs(then - change[row])
    slope, curvature, stake, missed = 0.0, 1e-200, 1e-200, 1e-200
    for row in range(n_rows):
        slope += residual[row]
        curvature += change[row]
        stake += abs(residual[row])
        missed += misses[row]
    stake += curvature + abs(slope)
    unit, centre, by_stake, by_miss = 2.0**29 / stake, slope / curvature, 1 / stake, 0.5 / missed
    for row in range(n_rows):
        gradient = residual[row] - centre * change[row]
        appeal = max((abs(gradient) + change[row]) * by_stake, misses[row] * by_miss)
        chance = min(budget * appeal + 1e-200, 1.0)
        scale = unit / chance if chance > draws[row] else 0.0
        amounts[row] = (np.int64(gradient * scale) << 32) + np.int64(change[row] * scale)
    total = 1
    for word in range(len(active)):
        bits = np.uint64(0)
        for row in range(np.uint64(64 * word), np.uint64(min(64 * word + 64, n_rows))):
            bits |= np.uint64(amounts[row] != 0) << (row & np.uint64(63))
            total += amounts[row]
        active[word] = bits
    return unit, float(total >> 32), float(total & 0xFFFFFFFF), ridge


@kernel
def rivals(scores: Scores, output: int, row: int) -> float:
    """A row's total less one output's odds, for where subtracting would lose the digits."""
    if len(scores.totals) == len(scores.odds):
        return 1.0
    total = 0.0
    for other in range(len(scores.odds)):
        if other != output:
            total += scores.odds[other, row]
    return total


@kernel
def shift(scores: Scores, output: int, cover: np.ndarray, points: float) -> None:
    """Add points to one output of the covered rows."""
    odds, totals = scores.odds[output], scores.totals[min(output, len(scores.totals) - 1)]
    factor = np.exp(points)
    for word in range(len(cover)):
        left = cover[word]
        while left:
            row = 64 * word + lowest_bit(left)
            left &= left - ONE
            others = totals[row] - odds[row]
            if others < 1e-6 * totals[row]:
                others = rivals(scores, output, row)
            odds[row] *= factor
            totals[row] = others + odds[row]


@kernel
def fit_head(
    scores: Scores, cover: np.ndarray, head: np.ndarray, prior: Prior, price: float, lead: int
) -> float:
    """Refit a rule's points, which its rows have now. Return the loss that the rule saves.

    The output `lead` has points for free; each other one must save `price`.
    """
    n_outputs, weights = len(head), scores.weights
    shared = len(scores.totals) < n_outputs
    rows, n_rows = np.empty(len(weights), np.uint32), 0
    for word in range(len(cover)):
        left = cover[word]
        while left:
            rows[n_rows] = 64 * word + lowest_bit(left)
            left &= left - ONE
            n_rows += 1
    chances, saved = np.empty(n_rows, np.float64), 0.0
    for turn in range(n_outputs):
        output = (lead + turn) % n_outputs
        odds, truth = scores.odds[output], scores.truth[output]
        totals = scores.totals[0 if shared else output]
        hits = mean = square = 0.0
        for at in range(n_rows):
            row = rows[at]
            chance = chances[at] = odds[row] / totals[row]
            hits += weights[row] * truth[row]
            mean += weights[row] * chance
            square += weights[row] * chance * chance
        old = points = head[output]
        if turn and not old and (hits - mean) ** 2 < price * (mean - square + prior.ridge):
            continue
        for _ in range(8):
            _, slope, curvature = penalty(points, prior)
            step = (hits - mean - slope) / (mean - square + curvature)
            points += min(max(step, -MAX_STEP), MAX_STEP)
            if abs(step) < 0.1:
                break
            factor, mean, square = np.exp(points - old), 0.0, 0.0
            for at in range(n_rows):
                chance = chances[at] * factor / (1 + chances[at] * (factor - 1))
                mean += weights[rows[at]] * chance
                square += weights[rows[at]] * chance * chance
        gain = points * hits - penalty(points, prior)[0]
        with_rule, without = np.exp(points - old), np.exp(-old)
        for at in range(n_rows):
            chance, rest = chances[at], max(1 - chances[at], 0.0)
            gain -= weights[rows[at]] * np.log(
                (rest + chance * with_rule) / (rest + chance * without)
            )
        if turn and gain < price:
            points = 0.0
        else:
            saved += gain - (price if turn else 0.0)
        if points != old:
            shift(scores, output, cover, points - old)
            head[output] = points
    return saved
