"""A model's groups, compiled to steps that fill in scores."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ruleml.data.columns import Column, Schema
from ruleml.kernels.bits import unpack
from ruleml.kernels.matching import CONTINUES_LIST, INDEPENDENT, OPENS_LIST, add_rule_points
from ruleml.kernels.routing import Router, add_leaf_points
from ruleml.model.conditions import ScoreTest
from ruleml.model.literals import OutputName
from ruleml.model.matcher import Matcher, Reader, Rows
from ruleml.model.rules import Output, Rule, RuleGroup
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
    """Consecutive trees."""

    def __init__(
        self, trees: Sequence[Tree], schema: Schema, outputs: dict[OutputName, int]
    ) -> None:
        self.trees = trees
        # A forest's trees share their tuples of columns and outputs, which can be long.
        self.columns = {
            key: _places(columns, read, schema) for key, (columns, read) in read_by(trees).items()
        }
        self.outputs = {
            key: np.array([outputs[name] for name in names], np.int64)
            for key, names in {id(tree.outputs): tree.outputs for tree in trees}.items()
        }

    def run(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        router, found = Router(values), np.empty((len(self.trees), len(scores)), np.int32)
        for tree, leaves in zip(self.trees, found, strict=True):
            router.leaves(tree.splits, self.columns[id(tree.columns)], leaves)
            add_leaf_points(leaves, *tree.heads[:3], self.outputs[id(tree.outputs)], scores)
        return found

    def fired(self, found: np.ndarray, n_rows: int) -> tuple[np.ndarray, ...]:
        rules, first = [], 0
        for tree, leaves in zip(self.trees, found, strict=True):
            rules.append(first + np.searchsorted(tree.leaves, leaves))
            first += len(tree.leaves)
        return np.concatenate(rules), np.tile(np.arange(n_rows), len(found))

    @property
    def n_rules(self) -> int:
        return sum(len(tree.leaves) for tree in self.trees)


class Program:
    """Runs groups on data. It keeps no state between calls, so threads may share it."""

    def __init__(
        self, groups: Sequence[Group], outputs: Sequence[Output], schema: Schema, bags: bool
    ) -> None:
        self.starts = np.array([[output.start for output in outputs]], np.int64)
        rules = [rule for group in groups if isinstance(group, RuleGroup) for rule in group.rules]
        self.reader = Reader((c for rule in rules for c in rule.pattern), schema, bags)
        index = {output.name: place for place, output in enumerate(outputs)}
        self.steps: list[_RuleStep | _TreeStep] = [
            _TreeStep(run, schema, index)
            if isinstance(run[0], Tree)
            else _RuleStep(run, schema, self.reader, index)
            for run in _runs(groups)
        ]

    def score_blocks(self, data: Rows) -> Iterator[np.ndarray]:
        """The (rows, outputs) scores of one block of rows after another."""
        for values in self.reader.blocks(data, self.starts.size):
            scores = self.starts.repeat(values.shape[1], axis=0)
            for step in self.steps:
                step.run(values, scores)
            yield scores

    def firing(self, data: Rows) -> sparse.csr_array:
        """A boolean (rows, rules) matrix of the rules that give each row points."""
        blocks = list(self.firing_blocks(data))
        return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")

    def firing_blocks(self, data: Rows) -> Iterator[sparse.csr_array]:
        for values in self.reader.blocks(data, self.starts.size):
            scores = self.starts.repeat(values.shape[1], axis=0)
            places, n_rules = [np.zeros((2, 0), np.int64)], 0
            for step in self.steps:
                rules, rows = step.fired(step.run(values, scores), len(scores))
                places.append(np.stack([rows, rules + n_rules]))
                n_rules += step.n_rules
            rows, rules = np.hstack(places)
            flags = np.ones(len(rows), bool)
            yield sparse.csr_array((flags, (rows, rules)), (len(scores), n_rules))


def read_by(trees: Sequence[Tree]) -> dict[int, tuple[tuple[Column, ...], list[int]]]:
    """By its id, each tuple of columns that trees share, and the places in it that they test."""
    sharing: dict[int, list[Tree]] = {}
    for tree in trees:
        sharing.setdefault(id(tree.columns), []).append(tree)
    read = {key: np.concatenate([t.read_places for t in same]) for key, same in sharing.items()}
    return {
        key: (same[0].columns, np.flatnonzero(np.bincount(read[key])).tolist())
        for key, same in sharing.items()
    }


def _places(columns: tuple[Column, ...], read: list[int], schema: Schema) -> np.ndarray:
    places = np.zeros(len(columns), np.int64)
    places[read] = [schema.index[columns[place].name] for place in read]
    return places


def heads_of(group: Group) -> Iterable[Rule]:
    """A group's rules, for their heads alone: those of a tree come without their conditions."""
    return map(group.head, group.leaves) if isinstance(group, Tree) else group.rules


def scores_read(group: Group) -> set[OutputName]:
    """The outputs whose scores a group's conditions test."""
    if isinstance(group, Tree):
        return set()
    return {c.output for rule in group.rules for c in rule.pattern if isinstance(c, ScoreTest)}


def _runs(groups: Sequence[Group]) -> list[list[Any]]:
    """Consecutive groups of one type. A group that reads scores starts a new run."""
    runs: list[list[Any]] = []
    for group in groups:
        if runs and type(runs[-1][0]) is type(group) and not scores_read(group):
            runs[-1].append(group)
        else:
            runs.append([group])
    return runs
