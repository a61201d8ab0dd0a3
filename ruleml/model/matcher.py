"""Patterns, compiled to the arrays that the matching kernels read."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import assert_never

import numpy as np

from ruleml.data.bags import Bags
from ruleml.data.columns import Kind, Schema
from ruleml.data.table import Table
from ruleml.data.words import words_of
from ruleml.kernels.bits import pack, unpack
from ruleml.kernels.matching import INDEPENDENT, match_patterns, match_tests
from ruleml.model.column_conditions import Contains, Interval, Membership, Presence, Special, Truth
from ruleml.model.conditions import Condition, InstanceCount, Pattern, ScoreTest, as_count
from ruleml.model.literals import SHARE_PARTS

Rows = Table | Bags

# Blocks of rows bound the memory of a prediction, sparse ones too, and stay in the CPU's caches.
_BLOCK_CELLS = 2**20
_BLOCK_ROWS = 4096
_ANYTHING, _NOTHING = (-math.inf, math.inf), (math.inf, -math.inf)


class Matcher:
    """Finds the rows of a block of values that match each of some patterns.

    A condition on a column reads the column's row of the block. `places` gives the row for any
    other: it holds the score that is tested, or 1 for a text or a bag that passes.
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
        # Tests whose answer for some special values is set after the kernel has run.
        self.exceptions: list[tuple[int, tuple[float, ...], bool]] = []
        members, start = [np.zeros(0, bool)], 0
        for number, (test, condition) in enumerate(zip(self.tests, numbers, strict=True)):
            if isinstance(condition, ScoreTest):
                test[0] = (places or {})[condition]
                continue
            if isinstance(condition, InstanceCount) or (places and condition in places):
                test[0], self.bounds[number] = (places or {})[condition], 1
                continue
            test[:2] = schema.index[condition.column], condition.or_missing
            column = schema[condition.column]
            if isinstance(condition, Membership):
                codes = column.codes
                passes = np.full(len(codes) + 1, condition.negated)
                passes[[codes[value] for value in condition.values]] = not condition.negated
                members.append(passes)
                test[2:] = start, (start := start + len(passes))
            elif isinstance(condition, Special):
                self.exceptions.append((number, condition.values, not condition.negated))
            elif isinstance(condition, Interval) and column.special:
                self.exceptions.append((number, column.special, False))
            elif isinstance(condition, Interval) and column.kind is Kind.ORDERED:
                self.bounds[number, 1] = min(condition.span[1], len(column.categories) - 1)
        self.members = np.concatenate(members)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """A bit set of rows for each pattern."""
        n_rows = values.shape[1]
        n_words = -(-n_rows // 64)
        test_bits = np.empty((len(self.tests) + 1, n_words), np.uint64)
        bits = np.empty((len(self.roles), n_words), np.uint64)
        match_tests(values, self.tests, self.bounds, self.members, test_bits)
        for test, codes, passes in self.exceptions:
            coded = pack(np.isin(values[self.tests[test, 0]], codes))
            test_bits[test] = test_bits[test] | coded if passes else test_bits[test] & ~coded
        match_patterns(test_bits, self.starts, self.pattern_tests, self.roles, n_rows, bits)
        return bits


class _Phrases:
    """Runs the conditions on free text, each into a row of its own after a block's columns."""

    def __init__(self, conditions: Iterable[Condition], schema: Schema) -> None:
        tests = dict.fromkeys(c for c in conditions if isinstance(c, Contains))
        self.places: dict[Condition, int] = {c: i for i, c in enumerate(tests, len(schema.columns))}
        self.by_column: dict[int, list[Contains]] = {}
        for test in tests:
            self.by_column.setdefault(schema.index[test.column], []).append(test)

    def block(self, table: Table, start: int, stop: int, spare: int = 0) -> np.ndarray:
        block = table.block(start, stop, len(self.places) + spare)
        for j, tests in self.by_column.items():
            present = ~np.isnan(block[j])
            codes, inverse = np.unique(block[j, present].astype(np.intp), return_inverse=True)
            texts = [str(table.unseen[j][code]) for code in codes.tolist()]
            for test, found in zip(tests, _find([t.phrase for t in tests], texts), strict=True):
                block[self.places[test]] = test.or_missing
                block[self.places[test], present] = found[inverse] != test.negated
        return block


def _find(phrases: Sequence[str], texts: Sequence[str]) -> np.ndarray:
    """A (phrases, texts) array of flags. Only phrases whose first word occurs are looked for."""
    by_first_word: dict[str, list[int]] = {}
    for place, phrase in enumerate(phrases):
        by_first_word.setdefault(phrase.partition(" ")[0], []).append(place)
    found = np.zeros((len(phrases), len(texts)), bool)
    for number, words in enumerate(map(words_of, texts)):
        spaced = f" {' '.join(words)} "
        for word in by_first_word.keys() & words:
            for place in by_first_word[word]:
                found[place, number] = f" {phrases[place]} " in spaced
    return found


class Reader:
    """Turns tables or bags into the blocks of values that some conditions need."""

    def __init__(self, conditions: Iterable[Condition], schema: Schema, bags: bool) -> None:
        conditions = dict.fromkeys(conditions)
        counted = [c for c in conditions if not isinstance(c, ScoreTest)] if bags else []
        self.counts = list(map(as_count, counted))
        patterns = [count.pattern for count in self.counts]
        self.phrases = _Phrases((c for p in patterns for c in p) if bags else conditions, schema)
        self.instances = Matcher(patterns, schema, self.phrases.places)
        self.row_width = len(schema.columns) + len(self.phrases.places)
        tests = [condition for condition in conditions if isinstance(condition, ScoreTest)]
        scores = dict.fromkeys(test.output for test in tests)
        first = len(self.counts) if bags else self.row_width
        self.score_places = {output: first + index for index, output in enumerate(scores)}
        self.places: dict[Condition, int] = {test: self.score_places[test.output] for test in tests}
        self.places |= {c: i for i, c in enumerate(counted)} if bags else self.phrases.places
        self.width = first + len(scores)

    def blocks(self, data: Rows, cells_a_row: int = 0) -> Iterator[np.ndarray]:
        """At least one block, each but the last with a multiple of 64 rows."""
        step = max(64, min(_BLOCK_ROWS, _BLOCK_CELLS // (self.width + cells_a_row + 1)) // 64 * 64)
        for start in range(0, data.n_rows or 1, step):
            if isinstance(data, Table):
                yield self.phrases.block(data, start, start + step, len(self.score_places))
            else:
                yield self._bag_block(data.instances, data.starts[start : start + step + 1])

    def _bag_block(self, instances: Table, starts: np.ndarray) -> np.ndarray:
        sizes = np.diff(starts)
        counts = np.zeros((len(self.counts), len(sizes)), np.int64)
        step = max(64, _BLOCK_CELLS // (self.row_width + len(self.counts) + 1))
        for first in range(starts[0], starts[-1], step):
            stop = min(first + step, starts[-1])
            values = self.phrases.block(instances, first, stop)
            matched = unpack(self.instances(values), stop - first)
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
        case Presence():
            return _NOTHING if condition.missing else _ANYTHING
        case Special():
            return _ANYTHING if condition.negated else _NOTHING
        case ScoreTest():
            points = condition.points
            return (points + 1, math.inf) if condition.above else (-math.inf, points)
        case Membership() | Contains() | InstanceCount():
            return _NOTHING  # the matcher runs these in other ways
        case _:
            assert_never(condition)
