"""Sets of rows as bits: row `i` is bit `i % 64` of word `i // 64`. Spare bits are 0."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic


@intrinsic
def popcount(context: Any, word: Any) -> Any:
    """In a kernel, the number of bits set in a uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def lowest_bit(context: Any, word: Any) -> Any:
    """In a kernel, the position of the lowest bit set in a uint64 (64 if there is none)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.uint64), generate


def pack(flags: np.ndarray) -> np.ndarray:
    """Booleans along the last axis, as uint64 words."""
    n_rows = flags.shape[-1]
    packed = np.zeros((*flags.shape[:-1], -(-n_rows // 64) * 8), np.uint8)
    packed[..., : -(-n_rows // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack(words: np.ndarray, n_rows: int) -> np.ndarray:
    """The reverse of `pack`."""
    as_bytes = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, count=n_rows, bitorder="little").view(np.bool_)
