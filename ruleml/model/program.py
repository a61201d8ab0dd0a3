"""A model's groups, compiled to steps that fill in scores."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from ruleml.data.columns import Schema
from ruleml.kernels.bits import unpack
from ruleml.kernels.matching import CONTINUES_LIST, INDEPENDENT, OPENS_LIST, add_rule_points
from ruleml.kernels.routing import add_leaf_points, find_leaves
from ruleml.model.conditions import ScoreTest
from ruleml.model.literals import OutputName
from ruleml.model.matcher import Matcher, Reader, Rows
from ruleml.model.rules import Output, RuleGroup
from ruleml.model.tree import Tree

Group = RuleGroup | Tree


class _RuleStep:
    """Consecutive groups of rules, none of which reads a score that another of them changes."""

    def __init__(
        self,
        groups: Sequence[RuleGroup],
        schema: Schema,
        reader: Reader,
        outputs: dict[OutputName, int],
    ) -> None:
        rules = [rule for group in groups for rule in group.rules]
        roles = [
            (CONTINUES_LIST if index else OPENS_LIST) if group.first_match else INDEPENDENT
            for group in groups
            for index in range(len(group.rules))
        ]
        self.match = Matcher([rule.pattern for rule in rules], schema, reader.places, roles)
        read = set().union(*map(scores_read, groups))
        self.reads = [(reader.score_places[name], outputs[name]) for name in read]
        self.starts = np.cumsum([0, *(len(rule.points) for rule in rules)], dtype=np.int64)
        self.outputs = np.array([outputs[name] for r in rules for name in r.points], np.int64)
        self.points = np.array([gain for r in rules for gain in r.points.values()], np.int64)

    def run(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        for place, output in self.reads:
            values[place] = scores[:, output]
        bits = self.match(values)
        add_rule_points(bits, self.starts, self.outputs, self.points, scores)
        return bits

    def fired(self, bits: np.ndarray, n_rows: int) -> tuple[np.ndarray, ...]:
        return np.nonzero(unpack(bits, n_rows))

    @property
    def n_rules(self) -> int:
        return len(self.starts) - 1


class _TreeStep:
    def __init__(self, tree: Tree, columns: np.ndarray, outputs: np.ndarray) -> None:
        self.tree, self.columns, self.outputs = tree, columns, outputs

    def run(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        leaves, heads = np.empty(len(scores), np.int32), self.tree.heads
        find_leaves(self.tree.splits, self.columns, values, leaves)
        add_leaf_points(leaves, heads.starts, heads.outputs, heads.points, self.outputs, scores)
        return leaves

    def fired(self, leaves: np.ndarray, n_rows: int) -> tuple[np.ndarray, ...]:
        return np.searchsorted(self.tree.leaves, leaves), np.arange(n_rows)

    @property
    def n_rules(self) -> int:
        return len(self.tree.leaves)


class Program:
    """Runs groups on data. It keeps no state between calls, so threads may share it."""

    def __init__(
        self, groups: Sequence[Group], outputs: Sequence[Output], schema: Schema, bags: bool
    ) -> None:
        self.starts = np.array([[output.start for output in outputs]], np.int64)
        rules = [rule for group in groups if isinstance(group, RuleGroup) for rule in group.rules]
        self.reader = Reader((c for rule in rules for c in rule.pattern), schema, bags)
        index = {output.name: place for place, output in enumerate(outputs)}
        self.steps: list[_RuleStep | _TreeStep] = []
        # A forest's trees share their tuples of columns and outputs, which can be long.
        columns: dict[int, np.ndarray] = {}
        heads: dict[int, np.ndarray] = {}
        for run in _runs(groups):
            if isinstance(run, list):
                self.steps.append(_RuleStep(run, schema, self.reader, index))
                continue
            if id(run.columns) not in columns:
                places = [schema.index.get(column.name, 0) for column in run.columns]
                columns[id(run.columns)] = np.array(places, np.int64)
            if id(run.outputs) not in heads:
                heads[id(run.outputs)] = np.array([index[name] for name in run.outputs], np.int64)
            self.steps.append(_TreeStep(run, columns[id(run.columns)], heads[id(run.outputs)]))

    def score_blocks(self, data: Rows) -> Iterator[np.ndarray]:
        """The (rows, outputs) scores of one block of rows after another."""
        for values in self.reader.blocks(data, self.starts.size):
            scores = self.starts.repeat(values.shape[1], axis=0)
            for step in self.steps:
                step.run(values, scores)
            yield scores

    def firing(self, data: Rows) -> sparse.csr_array:
        """A boolean (rows, rules) matrix of the rules that give each row points."""
        blocks = []
        for values in self.reader.blocks(data, self.starts.size):
            scores = self.starts.repeat(values.shape[1], axis=0)
            places, n_rules = [np.zeros((2, 0), np.int64)], 0
            for step in self.steps:
                rules, rows = step.fired(step.run(values, scores), len(scores))
                places.append(np.stack([rows, rules + n_rules]))
                n_rules += step.n_rules
            rows, rules = np.hstack(places)
            flags = np.ones(len(rows), bool)
            blocks.append(sparse.csr_array((flags, (rows, rules)), (len(scores), n_rules)))
        return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")


def scores_read(group: Group) -> set[OutputName]:
    """The outputs whose scores a group's conditions test."""
    if isinstance(group, Tree):
        return set()
    return {c.output for rule in group.rules for c in rule.pattern if isinstance(c, ScoreTest)}


def _runs(groups: Sequence[Group]) -> list[list[RuleGroup] | Tree]:
    runs: list[list[RuleGroup] | Tree] = []
    for group in groups:
        if isinstance(group, Tree):
            runs.append(group)
        elif runs and isinstance(runs[-1], list) and not scores_read(group):
            runs[-1].append(group)
        else:
            runs.append([group])
    return runs
