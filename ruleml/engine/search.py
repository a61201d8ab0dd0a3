"""The search for one pattern on any binned table, given what each row has at stake."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ruleml.data.binning import Binned
from ruleml.kernels.bits import pack
from ruleml.kernels.patterns import Goal, improve

Literals = tuple[int, ...]

LONGEST_PATTERN = 32
MAX_STEPS = 32
# Cuts whose gains differ by less than this many nats are about equally good.
TEMPERATURE = 0.6


class Stakes(NamedTuple):
    """Each row's gradient and curvature of a loss, in the search's fixed-point form."""

    amounts: np.ndarray
    active: np.ndarray  # the rows that have any
    unit: float
    gradient: float  # of all rows; the intercept is taken to absorb it
    curvature: float
    ridge: float

    @classmethod
    def of(cls, gradients: np.ndarray, curvatures: np.ndarray, ridge: float) -> "Stakes":
        """Stakes in a loss of the caller's. A pattern should cover the positive gradients."""
        unit = 2.0**29 / (np.abs(gradients).sum() + curvatures.sum() + 1e-100)
        amounts = ((gradients * unit).astype(np.int64) << 32) + (curvatures * unit).astype(np.int64)
        return cls(amounts, pack(amounts != 0), unit, 0.0, np.inf, ridge)


class Found(NamedTuple):
    gain: float  # the loss that the pattern saves, less the price of its literals
    literals: Literals
    cover: np.ndarray


class PatternSearch:
    """Finds patterns of at most `max_conditions` that cover `min_support` of the `counts`.

    `allowed` marks the levels that may be tested. It can be shared among threads.
    """

    def __init__(
        self,
        binned: Binned,
        counts: np.ndarray,
        max_conditions: int | None = None,
        min_support: float = 0,
        allowed: np.ndarray | None = None,
    ) -> None:
        self.binned, self.counts, self.min_support = binned, counts, min_support
        self.capacity = min(max_conditions or LONGEST_PATTERN, LONGEST_PATTERN)
        self.allowed = np.ones(len(binned.index.level_value), bool) if allowed is None else allowed
        self.all_rows = pack(counts > 0)
        unit = 2.0 ** np.floor(60 - np.log2(counts.sum() or 1))
        self._sizes = (counts * unit).astype(np.int64)
        self._min_size = int(min(min_support * unit, 2**62))

    def climb(
        self,
        stakes: Stakes,
        price: float,
        start: Literals = (),
        thrift: float = 0.0,
        max_steps: int = MAX_STEPS,
        banned: Sequence[int] = (),
    ) -> Found:
        """The pattern reached from `start` by changing one literal at a time. It may be empty.

        Each literal must earn `price`, and the share `thrift` of the pattern's gain. No
        literal is added on the `banned` columns.
        """
        amounts, active, unit, gradient, curvature, ridge = stakes
        goal = Goal(
            ridge * unit,
            gradient,
            curvature,
            price * unit,
            TEMPERATURE * unit,
            self._min_size,
        )
        literals, cover = np.empty(self.capacity, np.int64), self.all_rows.copy()
        literals[: len(start)] = start
        allowed, firsts = (
            self.allowed.copy() if banned else self.allowed,
            self.binned.column_levels,
        )
        for column in banned:
            allowed[firsts[column] : firsts[column + 1]] = False
        if self._min_size:
            active = self.all_rows
        gain, length = improve(
            self.binned.index, amounts, self._sizes, active, allowed, goal, thrift, max_steps,
            literals, len(start), cover,
        )  # fmt: skip
        return Found(gain / unit, tuple(sorted(literals[:length].tolist())), cover)

    def among(self, rows: np.ndarray) -> "PatternSearch":
        """The same search on only the flagged rows."""
        counts = self.counts * rows
        return PatternSearch(self.binned, counts, self.capacity, self.min_support, self.allowed)

    def cover(self, literals: Literals) -> np.ndarray:
        """The bit set of the rows that match."""
        nothing = Stakes(self._sizes, np.zeros_like(self.all_rows), 1.0, 0.0, 1.0, 1.0)
        return self.climb(nothing, 0.0, literals, max_steps=0).cover
