"""Refitting and pruning all the points of one output at once, by Newton's method.

Loops over a cover visit all 64 rows of each word, with no branch, so that they vectorise.
"""

import numpy as np

from ruleml.kernels.bits import popcount
from ruleml.kernels.jit import kernel
from ruleml.kernels.logistic import MAX_STEP, ONE, Prior, Scores, penalty, rivals


@kernel
def _covered_sum(cover: np.ndarray, amounts: np.ndarray, lanes: np.ndarray) -> float:
    for bit in range(64):
        lanes[bit] = 0.0
    for word in range(len(cover)):
        bits = cover[word]
        if bits:
            for bit in range(len(lanes)):
                amount = amounts[np.uint64(64 * word + bit)]
                lanes[bit] += amount if bits >> np.uint64(bit) & ONE else 0.0
    total = 0.0
    for bit in range(64):
        total += lanes[bit]
    return total


@kernel
def _overlaps(
    covers: np.ndarray, rules: np.ndarray, curvatures: np.ndarray, sums: np.ndarray
) -> None:
    """The curvature that each two rules have in common, to a few digits.

    Each binary digit of the curvatures is a bit set, so a sum takes only counts of bits.
    """
    n_words, largest = covers.shape[1], 1e-300
    n_digits = 24 if n_words <= 8 else 10
    for row in range(len(curvatures)):
        largest = max(largest, curvatures[row])
    digits = np.empty((n_digits + 1, n_words), np.uint64)
    rounded, both = np.empty(len(curvatures), np.int64), digits[n_digits]
    unit, running, given = largest / ((1 << n_digits) - 2), 0.0, 0
    for row in range(len(curvatures)):  # what rounding takes from one row goes to the next
        running += curvatures[row] / unit
        rounded[row], given = int(running) - given, int(running)
    for digit in range(n_digits):
        for word in range(n_words):
            bits = 0
            for bit in range(64):
                bits |= (rounded[np.uint64(64 * word + bit)] >> digit & 1) << bit
            digits[digit, word] = bits
    for a in range(len(rules)):
        for b in range(a + 1):
            first, second, total = covers[rules[a]], covers[rules[b]], 0
            for word in range(n_words):
                both[word] = first[word] & second[word]
            for digit in range(n_digits):
                count = 0
                for word in range(n_words):
                    count += popcount(both[word] & digits[digit, word])
                total += count << digit
            sums[a, b] = sums[b, a] = unit * total


@kernel
def _try_step(
    scores: Scores,
    output: int,
    covers: np.ndarray,
    rules: np.ndarray,
    heads: np.ndarray,
    step: np.ndarray,
    prior: Prior,
    allowance: float,
    factors: np.ndarray,
) -> bool:
    """Add `step` to an output's points, unless that raises the loss by more than `allowance`."""
    weights, odds, truth = scores.weights, scores.odds[output], scores.truth[output]
    totals, rise = scores.totals[min(output, len(scores.totals) - 1)], 0.0
    factor = np.exp(step[0])
    for row in range(len(factors)):
        factors[row] = factor
    for at in range(1, len(rules)):
        points, factor = heads[rules[at], output], np.exp(step[at])
        rise += penalty(points + step[at], prior)[0] - penalty(points, prior)[0]
        for word in range(covers.shape[1]):
            bits = covers[rules[at], word]
            if bits:
                for bit in range(64):
                    inside = bits >> np.uint64(bit) & ONE
                    factors[np.uint64(64 * word + bit)] *= factor if inside else 1.0
    if allowance < np.inf:
        for row in range(len(weights)):
            ratio = 1 + odds[row] / totals[row] * (factors[row] - 1)
            x = (ratio / factors[row] if truth[row] else ratio) - 1
            rise += weights[row] * (x - x * x * (0.5 - x / 3) if abs(x) < 0.1 else np.log(1 + x))
        if not rise <= allowance:
            return False
    for row in range(len(weights)):
        others = totals[row] - odds[row]
        if others < 1e-6 * totals[row]:
            others = rivals(scores, output, row)
        odds[row] *= factors[row]
        totals[row] = others + odds[row]
    for at in range(len(rules)):
        heads[rules[at], output] += step[at]
    return True


@kernel
def refit(
    scores: Scores,
    output: int,
    covers: np.ndarray,
    rules: np.ndarray,
    heads: np.ndarray,
    prior: Prior,
    prices: np.ndarray,
) -> int:
    """Take a Newton step on the points that `rules` give an output. The first is the intercept.

    Then set to 0 the points that save less than their price once the others make up for them.
    Returns how many.
    """
    weights, odds, truth = scores.weights, scores.odds[output], scores.truth[output]
    totals, n_rules = scores.totals[min(output, len(scores.totals) - 1)], len(rules)
    work = np.empty((3, 64 * covers.shape[1]), np.float64)
    inverse = np.empty((n_rules + 2, n_rules), np.float64)
    residuals, curvatures, lanes = work[0], work[1], work[2, :64]
    slopes, step = inverse[-1], inverse[-2]
    for row in range(len(weights)):
        chance = odds[row] / totals[row]
        residuals[row] = weights[row] * (truth[row] - chance)
        curvatures[row] = weights[row] * chance * (1 - chance)
    for row in range(len(weights), len(residuals)):
        residuals[row] = curvatures[row] = 0.0
    if n_rules > 2:
        _overlaps(covers, rules, curvatures, inverse)
    for a in range(n_rules):
        if n_rules <= 2:
            inverse[a, a] = inverse[a, 0] = inverse[0, a] = _covered_sum(
                covers[rules[a]], curvatures, lanes
            )
        _, slope, curvature = penalty(heads[rules[a], output], prior)
        slopes[a] = _covered_sum(covers[rules[a]], residuals, lanes) - (slope if a else 0.0)
        inverse[a, a] += curvature if a else 0.01
    for pivot in range(n_rules):  # Gauss-Jordan inversion in place
        scale, inverse[pivot, pivot] = 1 / inverse[pivot, pivot], 1.0
        for b in range(n_rules):
            step[b] = inverse[pivot, b] = inverse[pivot, b] * scale
        for a in range(n_rules):
            if a != pivot:
                scale, inverse[a, pivot] = inverse[a, pivot], 0.0
                for b in range(n_rules):
                    inverse[a, b] -= scale * step[b]
    largest = 0.0
    for a in range(n_rules):
        step[a] = 0.0
        for b in range(n_rules):
            step[a] += inverse[a, b] * slopes[b]
        largest = max(largest, abs(step[a]))
    scale = min(1.0, MAX_STEP / largest)
    for _ in range(6):
        for a in range(n_rules):
            step[a] *= scale
        largest, scale = largest * scale, 0.5
        allowance = 0.0 if largest > 0.7 else np.inf  # a short step is safe
        if _try_step(scores, output, covers, rules, heads, step, prior, allowance, work[2]):
            break
    n_dropped = 0
    while True:
        weakest, deficit = 0, 0.0
        for a in range(1, n_rules):
            if heads[rules[a], output]:
                lack = prices[a] - 0.5 * heads[rules[a], output] ** 2 / inverse[a, a]
                if lack > deficit:
                    weakest, deficit = a, lack * 1.0001
        if not weakest:
            return n_dropped
        points = heads[rules[weakest], output]
        for a in range(n_rules):
            step[a] = -points * (inverse[a, weakest] / inverse[weakest, weakest])
        if _try_step(scores, output, covers, rules, heads, step, prior, prices[weakest], work[2]):
            n_dropped += 1
            for b in range(n_rules):
                step[b] = inverse[weakest, b]
            for a in range(n_rules):
                scale = step[a] / step[weakest]
                for b in range(n_rules):
                    inverse[a, b] -= scale * step[b]
            for a in range(n_rules):
                inverse[a, weakest] = inverse[weakest, a] = 0.0
        prices[weakest] = 0.0
