"""Which rows match which patterns, and the points that they earn.

`values` is always a (columns, rows) float64 array, and `scores` a (rows, outputs) int64 array.
"""

import numpy as np

from ruleml.kernels.bits import lowest_bit
from ruleml.kernels.jit import kernel

# How a pattern stands to those before it.
INDEPENDENT, OPENS_LIST, CONTINUES_LIST = 0, 1, 2


@kernel
def match_tests(
    values: np.ndarray, tests: np.ndarray, bounds: np.ndarray, members: np.ndarray, bits: np.ndarray
) -> None:
    """Set `bits[t]` to the rows that pass test `t`.

    `tests[t]` is (column, whether missing passes, start, stop). If `start < stop`, then
    `members[start:stop]` says which category codes pass, its last entry serving all unseen ones.
    Otherwise a value passes if `bounds[t, 0] <= value <= bounds[t, 1]`.
    """
    n_rows = values.shape[1]
    for t in range(len(tests)):
        column, missing_passes = values[tests[t, 0]], tests[t, 1] != 0
        start, unseen = tests[t, 2], tests[t, 3] - 1
        low, high = bounds[t, 0], bounds[t, 1]
        for w in range(bits.shape[1]):
            chunk = column[64 * w : n_rows]
            size = min(64, len(chunk))
            word = np.uint64(0)
            if start <= unseen:
                for i in range(size):
                    code = chunk[i]
                    passes = (
                        members[min(start + int(code), unseen)] if code >= 0 else missing_passes
                    )
                    word |= np.uint64(passes) << np.uint64(i)
            else:
                for i in range(size):
                    x = chunk[i]
                    passes = ((x >= low) & (x <= high)) | ((x != x) & missing_passes)
                    word |= np.uint64(passes) << np.uint64(i)
            bits[t, w] = word


@kernel
def match_patterns(
    test_bits: np.ndarray,
    starts: np.ndarray,
    tests: np.ndarray,
    roles: np.ndarray,
    n_rows: int,
    bits: np.ndarray,
) -> None:
    """Set `bits[p]` to the rows that pass `tests[starts[p]:starts[p + 1]]`.

    In a list, a row goes only to the first pattern that it matches. The last row of `test_bits`
    is scratch space, for the rows that the current list has yet to match.
    """
    n_words = bits.shape[1]
    waiting = test_bits[-1]
    for p in range(len(roles)):
        matched = bits[p]
        for w in range(n_words):
            matched[w] = ~np.uint64(0)
        if n_rows % 64:
            matched[-1] >>= np.uint64(64 - n_rows % 64)
        if roles[p] == OPENS_LIST:
            for w in range(n_words):
                waiting[w] = matched[w]
        for t in range(starts[p], starts[p + 1]):
            passed = test_bits[tests[t]]
            for w in range(n_words):
                matched[w] &= passed[w]
        if roles[p] != INDEPENDENT:
            for w in range(n_words):
                matched[w] &= waiting[w]
                waiting[w] &= ~matched[w]


@kernel
def add_rule_points(
    bits: np.ndarray,
    starts: np.ndarray,
    outputs: np.ndarray,
    points: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Give the rows of `bits[r]` the points `starts[r]:starts[r + 1]`."""
    for r in range(len(bits)):
        for h in range(starts[r], starts[r + 1]):
            output, gain = outputs[h], points[h]
            for w in range(bits.shape[1]):
                word = bits[r, w]
                while word:
                    scores[64 * w + lowest_bit(word), output] += gain
                    word &= word - np.uint64(1)
