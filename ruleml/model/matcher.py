"""Patterns, compiled to the arrays that the matching kernels read."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ruleml.data.bags import Bags
from ruleml.data.columns import Schema
from ruleml.data.table import Table
from ruleml.kernels.bits import unpack
from ruleml.kernels.matching import INDEPENDENT, match_patterns, match_tests
from ruleml.model.conditions import (
    SHARE_PARTS,
    Condition,
    InstanceCount,
    Interval,
    Membership,
    Pattern,
    Presence,
    ScoreTest,
    Truth,
)

Rows = Table | Bags

# Blocks of rows bound the memory of a prediction, sparse ones too, and stay in the CPU's caches.
_BLOCK_CELLS = 2**20
_BLOCK_ROWS = 4096


class Matcher:
    """Finds the rows of a block of values that match each of some patterns.

    A condition on a column reads the column's row of the block. `places` gives the row for any
    other: it holds the score that is tested, or 1 for a bag that passes.
    """

    def __init__(
        self,
        patterns: Sequence[Pattern],
        schema: Schema,
        places: Mapping[Condition, int] | None = None,
        roles: Sequence[int] | None = None,
    ) -> None:
        numbers: dict[Condition, int] = {}
        listed = [numbers.setdefault(c, len(numbers)) for pattern in patterns for c in pattern]
        self.pattern_tests = np.array(listed, np.int64)
        self.starts = np.cumsum([0, *map(len, patterns)], dtype=np.int64)
        self.roles = np.array([INDEPENDENT] * len(patterns) if roles is None else roles, np.int64)
        self.tests = np.zeros((len(numbers), 4), np.int64)
        self.bounds = np.array([_span(condition) for condition in numbers], float).reshape(-1, 2)
        members, start = [np.zeros(0, bool)], 0
        for test, condition in zip(self.tests, numbers, strict=True):
            if isinstance(condition, ScoreTest | InstanceCount):
                test[0] = (places or {})[condition]
                continue
            test[:2] = schema.index[condition.column], condition.or_missing
            if isinstance(condition, Membership):
                codes = schema[condition.column].codes
                passes = np.full(len(codes) + 1, condition.negated)
                passes[[codes[value] for value in condition.values]] = not condition.negated
                members.append(passes)
                test[2:] = start, (start := start + len(passes))
        self.members = np.concatenate(members)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """A bit set of rows for each pattern."""
        n_rows = values.shape[1]
        n_words = -(-n_rows // 64)
        test_bits = np.empty((len(self.tests) + 1, n_words), np.uint64)
        bits = np.empty((len(self.roles), n_words), np.uint64)
        match_tests(values, self.tests, self.bounds, self.members, test_bits)
        match_patterns(test_bits, self.starts, self.pattern_tests, self.roles, n_rows, bits)
        return bits


class Reader:
    """Turns tables or bags into the blocks of values that some conditions need."""

    def __init__(self, conditions: Iterable[Condition], schema: Schema, bags: bool) -> None:
        conditions = dict.fromkeys(conditions)
        self.counts = [
            condition for condition in conditions if isinstance(condition, InstanceCount)
        ]
        self.instances = Matcher([count.pattern for count in self.counts], schema)
        tests = [condition for condition in conditions if isinstance(condition, ScoreTest)]
        scores = dict.fromkeys(test.output for test in tests)
        first = len(self.counts) if bags else len(schema.columns)
        self.score_places = {output: first + index for index, output in enumerate(scores)}
        self.places: dict[Condition, int] = {test: self.score_places[test.output] for test in tests}
        self.places.update({count: index for index, count in enumerate(self.counts)})
        self.width = first + len(scores)

    def blocks(self, data: Rows, cells_a_row: int = 0) -> Iterator[np.ndarray]:
        """At least one block, each but the last with a multiple of 64 rows."""
        step = max(64, min(_BLOCK_ROWS, _BLOCK_CELLS // (self.width + cells_a_row + 1)) // 64 * 64)
        for start in range(0, data.n_rows or 1, step):
            if isinstance(data, Table):
                yield data.block(start, start + step, len(self.score_places))
            else:
                yield self._bag_block(data.instances, data.starts[start : start + step + 1])

    def _bag_block(self, instances: Table, starts: np.ndarray) -> np.ndarray:
        sizes = np.diff(starts)
        counts = np.zeros((len(self.counts), len(sizes)), np.int64)
        step = max(64, _BLOCK_CELLS // (len(instances.columns) + len(self.counts) + 1))
        for first in range(starts[0], starts[-1], step):
            stop = min(first + step, starts[-1])
            matched = unpack(self.instances(instances.block(first, stop)), stop - first)
            bags = slice(np.searchsorted(starts, first, "right") - 1, np.searchsorted(starts, stop))
            offsets = np.maximum(starts[bags] - first, 0)
            counts[:, bags] += np.add.reduceat(matched, offsets, axis=1, dtype=np.int64)
        block = np.empty((self.width, len(sizes)))
        for index, test in enumerate(self.counts):
            parts, unit = (SHARE_PARTS, sizes) if test.share else (1, 1)
            block[index] = counts[index] * parts >= int(test.at_least * parts) * unit
            if test.below is not None:
                block[index] *= counts[index] * parts < int(test.below * parts) * unit
        return block


def cover(patterns: Sequence[Pattern], data: Rows) -> np.ndarray:
    """For each pattern, the bit set of the rows or bags that match it.

    The data's schema must know every category that the patterns list. They cannot test scores.
    """
    bags = isinstance(data, Bags)
    table = data.instances if isinstance(data, Bags) else data
    table = table.narrow(table.schema.keep(name for p in patterns for name in p.columns))
    reader = Reader((c for pattern in patterns for c in pattern), table.schema, bags)
    matcher = Matcher(patterns, table.schema, reader.places)
    rows = Bags(table, data.starts) if isinstance(data, Bags) else table
    return np.hstack([matcher(values) for values in reader.blocks(rows)])


def _span(condition: Condition) -> tuple[float, float]:
    """The least and the greatest value that pass."""
    match condition:
        case Interval():
            return condition.span
        case Truth():
            return condition.value, condition.value
        case Presence(missing=False):
            return -math.inf, math.inf
        case ScoreTest():
            points = condition.points
            return (points + 1, math.inf) if condition.above else (-math.inf, points)
        case InstanceCount():
            return 1, 1
    return math.inf, -math.inf
