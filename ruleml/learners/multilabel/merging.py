"""Members' models, rewritten as parts of one model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ruleml.model import (
    Condition,
    Decision,
    Evidence,
    Group,
    Heads,
    Link,
    Output,
    OutputName,
    Pattern,
    Rule,
    RuleGroup,
    RuleModel,
    ScoreTest,
    Tree,
    Truth,
)


class Translation(NamedTuple):
    """New names for a member's classes.

    A class in `points` gives its points, times a factor, to an output. One in `counts` is counted
    as evidence under that name. A boolean column in `scores` stands for that test of a score.
    """

    points: Mapping[Any, tuple[OutputName, float]]
    counts: Mapping[Any, OutputName]
    scores: Mapping[str, ScoreTest]

    @classmethod
    def renaming(cls, answers: tuple[OutputName, ...]) -> "Translation":
        return cls(
            {code: (name, 1) for code, name in enumerate(answers)}, dict(enumerate(answers)), {}
        )

    def group(self, group: Group) -> Group:
        plain = all(factor == 1 for _, factor in self.points.values()) and not self.scores
        if isinstance(group, Tree) and plain:
            return self._tree(group)
        return RuleGroup([self.rule(rule) for rule in group.rules], group.first_match)

    def rule(self, rule: Rule) -> Rule:
        pattern = Pattern(map(self._condition, rule.pattern)) if self.scores else rule.pattern
        return Rule(pattern, self.sums(rule.points), self.evidence(rule.evidence))

    def sums(self, points: Mapping[Any, int]) -> dict[OutputName, int]:
        sums: dict[OutputName, int] = {}
        for old, gain in points.items():
            if old in self.points:
                name, factor = self.points[old]
                sums[name] = sums.get(name, 0) + round(factor * gain)
        return sums

    def evidence(self, evidence: Evidence | None) -> Evidence | None:
        if evidence is None:
            return None
        counts = {self.counts[old]: n for old, n in evidence.counts.items() if old in self.counts}
        return Evidence(evidence.rows, counts)

    def _condition(self, condition: Condition) -> Condition:
        if isinstance(condition, Truth) and condition.column in self.scores:
            return replace(self.scores[condition.column], above=condition.value)
        return condition

    def _tree(self, tree: Tree) -> Tree:
        heads, stays = tree.heads, np.array([old in self.points for old in tree.outputs])
        kept = stays[heads.outputs]
        starts = np.append(0, np.cumsum(kept))[heads.starts]
        places = (np.cumsum(stays) - 1)[heads.outputs[kept]]
        names = tuple(self.points[old][0] for old in tree.outputs if old in self.points)
        heads = Heads(starts, places, heads.points[kept], heads.counts[kept], heads.rows)
        return replace(tree, outputs=names, heads=heads)


class Score(NamedTuple):
    """An output, the groups that give it points, and the link that makes it a probability."""

    output: Output
    groups: list[Group]
    link: Link


def as_score(
    model: RuleModel,
    name: OutputName,
    counts: Mapping[Any, OutputName],
    scale: int | None = None,
    scores: Mapping[str, ScoreTest] | None = None,
) -> Score:
    """A model of the classes 0 and 1, as one score for 1. `scale` gives it another scale."""
    first, starts = model.outputs[0], {output.name: output.start for output in model.outputs}
    signs = {1: 1} if model.link is Link.FREQUENCY else {0: -1, 1: 1}
    factor = (scale or first.scale) / first.scale
    translation = Translation(
        {old: (name, sign * factor) for old, sign in signs.items()}, counts, scores or {}
    )
    # Where the test is for 0, class 1 takes a score of 0 too.
    tie = model.decision is Decision.FIRST_POSITIVE and first.name == 0
    output = Output(name, translation.sums(starts)[name] + tie, scale or first.scale)
    link = Link.FREQUENCY if model.link is Link.FREQUENCY else Link.SIGMOID
    return Score(output, list(map(translation.group, model.groups)), link)


def renamed(model: RuleModel, answers: tuple[OutputName, ...], **fields: Any) -> RuleModel:
    """A model of the classes 0, 1, ..., with those called `answers`, and other `fields` set."""
    translation = Translation.renaming(answers)
    outputs = [
        replace(
            output,
            name=translation.counts[output.name],
            evidence=translation.evidence(output.evidence),
        )
        for output in model.outputs
    ]
    groups, evidence = (
        list(map(translation.group, model.groups)),
        translation.evidence(model.evidence),
    )
    return replace(model, outputs=outputs, groups=groups, evidence=evidence, **fields)
