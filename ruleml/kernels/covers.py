"""Sums over covers. A cover is the bit set of the rows that a pattern matches.

Values are float32, with 64 entries for each word of a cover, so one vector addition serves a word.
`lanes` is always scratch space for 64 of them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ruleml.kernels.bits import lowest_bit
from ruleml.kernels.jit import borrowing_inner, borrowing_kernel, kernel

U64 = np.uint64


@intrinsic
def _add_where(context: Any, target: Any, amounts: Any, word: Any) -> Any:
    """`target[i] += amounts[i]` for each set bit `i` of `word`. `amounts` may be a scalar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), 64)

        def pointer(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            return builder.bitcast(array.data, vector.as_pointer())

        if amounts == types.float32:
            first = builder.insert_element(vector(ir.Undefined), arguments[1], ir.IntType(32)(0))
            added = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        else:
            added = builder.load(pointer(1), align=4)
        old = builder.load(pointer(0), align=4)
        mask = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), 64))
        builder.store(builder.select(mask, builder.fadd(old, added), old), pointer(0), align=4)

    return types.none(target, amounts, types.uint64), generate


@borrowing_inner
def covered_sum(cover: np.ndarray, values: np.ndarray, lanes: np.ndarray) -> float:
    """The sum of the covered rows' values."""
    for lane in range(64):
        lanes[lane] = 0
    for word in range(len(cover)):
        _add_where(lanes, values[U64(64 * word) :], cover[word])
    total = 0.0
    for lane in range(16):
        total += (lanes[lane] + lanes[lane + 16]) + (lanes[lane + 32] + lanes[lane + 48])
    return total


@kernel
def covered_sums(covers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`covered_sum` for each of the covers."""
    sums, lanes = np.empty(len(covers), np.float64), np.empty(64, np.float32)
    for at in range(len(covers)):
        sums[at] = covered_sum(covers[at], values, lanes)
    return sums


@borrowing_inner
def add_to_covered(cover: np.ndarray, amount: float, values: np.ndarray) -> None:
    """Add `amount` to the covered rows' values."""
    for word in range(len(cover)):
        _add_where(values[U64(64 * word) :], np.float32(amount), cover[word])


@borrowing_kernel
def fill_scores(covers: np.ndarray, points: np.ndarray, scores: np.ndarray) -> None:
    """Set each row's score to the sum of the points of the covers that hold it."""
    for row in range(len(scores)):
        scores[row] = 0
    for at in range(len(points)):
        if points[at]:
            add_to_covered(covers[at], points[at], scores)


@borrowing_inner
def transpose(covers: np.ndarray, by_row: np.ndarray) -> None:
    """Set bit `i` of `by_row[block, row]` if the cover `64 * block + i` holds the row."""
    for block in range(len(by_row)):
        for word in range(covers.shape[1]):
            square = by_row[block, U64(64 * word) :]
            for at in range(64):
                square[at] = (
                    covers[64 * block + at, word] if 64 * block + at < len(covers) else U64(0)
                )
            # Swap the two off-diagonal quarters, then those within each quarter, and so on.
            _swap_quarters(square, 32, U64(0x00000000FFFFFFFF))
            _swap_quarters(square, 16, U64(0x0000FFFF0000FFFF))
            _swap_quarters(square, 8, U64(0x00FF00FF00FF00FF))
            _swap_quarters(square, 4, U64(0x0F0F0F0F0F0F0F0F))
            _swap_quarters(square, 2, U64(0x3333333333333333))
            _swap_quarters(square, 1, U64(0x5555555555555555))


@borrowing_inner
def _swap_quarters(square: np.ndarray, width: int, mask: np.uint64) -> None:
    for first in range(32 // width):
        for offset in range(width):
            low, high = U64(2 * width * first + offset), U64(2 * width * first + offset + width)
            change = (square[low] >> U64(width) ^ square[high]) & mask
            square[low] ^= change << U64(width)
            square[high] ^= change


@borrowing_inner
def overlap_sums(
    cover: np.ndarray,
    among: np.ndarray,
    by_row: np.ndarray,
    values: np.ndarray,
    lanes: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each of the transposed covers, sum the values of the rows that it shares with `cover`.

    The time is in proportion to the rows of `cover` that are `among` those with a value.
    """
    n_rows = 0
    for word in range(len(cover)):
        left = cover[word] & among[word]
        while left:
            rows[n_rows] = 64 * word + lowest_bit(left)
            left &= left - U64(1)
            n_rows += 1
    for block in range(len(by_row)):
        for lane in range(64):
            lanes[lane] = 0
        for at in range(n_rows):
            _add_where(lanes, values[rows[at]], by_row[block, rows[at]])
        for lane in range(min(64, len(sums) - 64 * block)):
            sums[U64(64 * block + lane)] = lanes[lane]
