"""The rules for one query, mined from the items that it has. `itemsets` describes the arrays.

`labels` is a (words, labels) array of bit sets, and only the rows in the set `given` count.
"""

import numpy as np

from ruleml.kernels.itemsets import Limits, count_items, keep_best
from ruleml.kernels.jit import kernel

_SWEEPS = 30
_LEAST_INTERACTION = 0.1


@kernel
def label_shifts(
    bits: np.ndarray,
    planes: np.ndarray,
    label_sets: np.ndarray,
    given: np.ndarray,
    sizes: np.ndarray,
    shifts: np.ndarray,
) -> None:
    """Count each item's rows, and sum the squares of the labels' excess counts in them."""
    total, counts = count_items(bits, planes, given, given, sizes), np.empty(len(sizes), np.int64)
    for label in range(len(label_sets)):
        prior = count_items(bits, planes, given, label_sets[label], counts) / total
        for item in range(len(sizes) if prior else 0):
            shifts[item] += (counts[item] - prior * sizes[item]) ** 2


@kernel
def g_statistics(
    bits: np.ndarray,
    planes: np.ndarray,
    label_sets: np.ndarray,
    given: np.ndarray,
    scales: np.ndarray,
    statistics: np.ndarray,
) -> None:
    """For each item, the largest G-statistic of its two-by-two tables with the labels.

    `scales` has, for each label, the rows of evidence that one count stands for.
    """
    sizes, counts = np.empty(len(statistics), np.int64), np.empty(len(statistics), np.int64)
    total = count_items(bits, planes, given, given, sizes)
    for label in range(len(label_sets)):
        having = count_items(bits, planes, given, label_sets[label], counts)
        whole = _entropy(having, total)
        for item in range(len(sizes)):
            inside = _entropy(counts[item], sizes[item])
            outside = _entropy(having - counts[item], total - sizes[item])
            statistics[item] = max(statistics[item], 2 * scales[label] * (whole - inside - outside))


@kernel
def _entropy(having: int, total: int) -> float:
    """The number of rows times the entropy of a label that some of them have."""
    if having == 0 or having == total:
        return 0.0
    return -having * np.log(having / total) - (total - having) * np.log1p(-having / total)


@kernel
def first_items(
    ranked: np.ndarray,
    has: np.ndarray,
    families: np.ndarray,
    reliable: np.ndarray,
    chosen: np.ndarray,
) -> int:
    """Choose the first `ranked` items that the query has: one a family, then two, and so on.

    Items that are not `reliable` get only the places that the others leave.
    """
    seen, n_chosen, n_spare = np.zeros(families[-1], np.int64), 0, len(chosen)
    for item in ranked:
        n_spare -= has[item] and reliable[item]
    for turn in range(len(chosen)):
        before = n_chosen
        for family in range(len(seen)):
            seen[family] = 0
        for item in ranked:
            if has[item]:
                if seen[families[item]] == turn and (reliable[item] or n_spare > 0):
                    n_spare -= not reliable[item]
                    chosen[n_chosen] = item
                    n_chosen += 1
                    if n_chosen == len(chosen):
                        return n_chosen
                seen[families[item]] += 1
        if n_chosen == before:
            break
    return n_chosen


@kernel
def _interaction(
    both: np.ndarray, first: np.ndarray, second: np.ndarray, whole: np.ndarray, price: float
) -> float:
    """How far a label's confidence under two rules is from what their separate effects add up to.

    Each argument is a tally. A label counts only if its chi-square is above `price`.
    """
    n_both, n_first, n_second = both[-1], first[-1] - both[-1], second[-1] - both[-1]
    n_neither = whole[-1] - first[-1] - n_second
    if min(n_first, n_second, n_neither) < 1e-9 * whole[-1]:
        return 0.0
    harmonic, best = 1 / (1 / n_both + 1 / n_first + 1 / n_second + 1 / n_neither), 0.0
    for label in range(len(both) - 1):
        joint = both[label]
        contrast = abs(
            joint / n_both
            - (first[label] - joint) / n_first
            - (second[label] - joint) / n_second
            + (whole[label] - first[label] - second[label] + joint) / n_neither
        )
        best = max(best, contrast)
    # A quarter is the most that a label's variance can be.
    return harmonic * best / (n_both + 10) if harmonic * best**2 > 0.25 * price else 0.0


@kernel
def mine_query(
    bits: np.ndarray,
    planes: np.ndarray,
    labels: np.ndarray,
    given: np.ndarray,
    whole: np.ndarray,
    limits: Limits,
    n_singles: int,
    width: int,
    partners: int,
    bodies: np.ndarray,
    covers: np.ndarray,
    tallies: np.ndarray,
) -> int:
    """Join the first `n_singles` of `bodies`, level by level, into longer rules. Count them all.

    A longer rule is kept only if its two parts interact. `whole` is the tally of all the rows.
    `covers[r]` gets a rule's rows, and `tallies[r]` the weight of each label in them, then of all.
    """
    n_words, n_labels = labels.shape
    counts, trial = np.zeros(n_labels, np.int64), np.zeros(n_labels + 1)
    gains, keys = np.zeros(width), np.zeros((width, 2), np.int64)
    first, n_rules = 0, n_singles
    for depth in range(limits.max_conditions):
        for rule in range(first, n_rules):
            for word in range(n_words):
                covers[rule, word] = given[word]
                for item in bodies[rule, : depth + 1]:
                    covers[rule, word] &= bits[word, item]
            tallies[rule, -1] = limits.unit * count_items(
                labels, planes, covers[rule], given, counts
            )
            for label in range(n_labels):
                tallies[rule, label] = limits.unit * counts[label]
        if depth + 1 == limits.max_conditions:
            break
        bar, n_partners = _LEAST_INTERACTION, min(n_singles, partners)
        for at in range(width):
            gains[at], keys[at, 0] = 0.0, -1
        for parent in range(first, n_rules if depth else n_partners):
            for single in range(n_partners if depth else parent):
                trial[-1] = limits.unit * count_items(
                    labels, planes, covers[parent], covers[single], counts
                )
                if trial[-1] < limits.min_support:
                    continue
                for label in range(n_labels):
                    trial[label] = limits.unit * counts[label]
                gain = _interaction(trial, tallies[parent], tallies[single], whole, limits.price)
                if gain > bar:
                    key = parent * n_singles + single
                    bar = max(bar, keep_best(gains, keys, round(gain, 6), key, key))
        first = n_rules
        for at in range(width):
            if gains[at]:
                parent, single = keys[at, 1] // n_singles, keys[at, 1] % n_singles
                for place in range(depth + 1):
                    bodies[n_rules, place] = bodies[parent, place]
                bodies[n_rules, depth + 1] = bodies[single, 0]
                n_rules += 1
    return n_rules


@kernel
def vote_weights(
    covers: np.ndarray,
    planes: np.ndarray,
    unit: float,
    total: float,
    caution: np.ndarray,
    weights: np.ndarray,
) -> None:
    """How far each rule should pull the estimate from the prior toward its own confidence.

    These are the weights, none negative, that a ridge regression on the rules gives their
    confidences. So rules that cover the same rows share one vote.
    """
    n_rules, n_words = covers.shape
    by_word, counts = np.empty((n_words, n_rules), np.uint64), np.empty(n_rules, np.int64)
    for rule in range(n_rules):
        for word in range(n_words):
            by_word[word, rule] = covers[rule, word]
    overlaps, sizes, lack = np.empty((n_rules, n_rules)), np.empty(n_rules), np.empty(n_rules)
    for rule in range(n_rules):
        sizes[rule] = unit * count_items(by_word, planes, covers[rule], covers[rule], counts)
        for other in range(n_rules):
            overlaps[rule, other] = unit * counts[other]
    for rule in range(n_rules):
        for other in range(n_rules):
            overlaps[rule, other] -= sizes[rule] / total * sizes[other]
        overlaps[rule, rule] += caution[rule]
        lack[rule], weights[rule] = 1 - sizes[rule] / total, 0.0
    for _ in range(_SWEEPS):
        for rule in range(n_rules):
            step = max(lack[rule] / overlaps[rule, rule], -weights[rule])
            if step:
                weights[rule] += step
                for other in range(n_rules):
                    lack[other] -= step * overlaps[rule, other]
    for rule in range(n_rules):
        weights[rule] *= sizes[rule]
