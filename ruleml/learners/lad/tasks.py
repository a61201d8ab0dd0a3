"""A LAD model is one or more tasks. Each is learned as a discriminant and becomes a rule group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from deap.tools import Logbook

from ruleml.data.binning import Binned
from ruleml.data.target import Target
from ruleml.data.training import Training
from ruleml.engine.learning import Learner, Problem
from ruleml.engine.literals import carry_over, to_patterns
from ruleml.engine.sampling import Sample
from ruleml.engine.search import Literals, PatternSearch
from ruleml.engine.settings import Settings
from ruleml.engine.support import support_set
from ruleml.kernels.patterns import tally
from ruleml.learners.running import with_progress
from ruleml.model import Evidence, Pattern, Rule, cover

# Points in one unit of log-odds. Labels get more, because ties would spoil their ranking.
SCALE, LABEL_SCALE = 10, 100


class Task(NamedTuple):
    """Scores to learn. Classes and labels go by their place in the target."""

    outputs: Sequence[int]
    settings: Settings
    experts: Sequence[Pattern] = ()
    settled: Sequence[int] = ()  # classes whose rows take no part

    def takes(self, target: Target) -> np.ndarray:
        """Flags for the rows that take part."""
        if not self.settled:
            return np.ones(target.n_rows, bool)
        open_classes = np.ones(len(target.classes), bool)
        open_classes[list(self.settled)] = False
        return open_classes[target.codes]


@dataclass
class Solution:
    """A task's patterns and their log-odds. `heads` has the intercept, the experts', then ours."""

    task: Task
    patterns: list[Literals]
    heads: np.ndarray
    scale: int
    logbook: Logbook
    worths: list[float] = field(default_factory=list)  # of our patterns, if their number is limited

    @property
    def starts(self) -> list[int]:
        """The intercepts in points. With one output, the half point makes "above 0" the cut."""
        return (
            np.rint(self.scale * self.heads[0] + 0.5 * (len(self.task.outputs) == 1))
            .astype(int)
            .tolist()
        )


def scale_for(target: Target) -> int:
    return LABEL_SCALE if target.multilabel else SCALE


def pose(task: Task, sample: Sample, seed: int) -> Problem:
    """The task's own rows, truth and limits."""
    binned, target, counts, weights, inflation = sample
    settings, takes = task.settings, task.takes(target)
    if target.multilabel:
        truth = target.matrix[:, task.outputs].T.toarray("C").view(np.uint8)
    else:
        truth = (np.array(task.outputs)[:, None] == target.codes).view(np.uint8)
    allowed = support_set(binned, truth, takes, seed) if settings.support_set else None
    least = settings.least_support(counts.sum())
    search = PatternSearch(binned, counts * takes, settings.max_conditions, least, allowed)
    exclusive = len(truth) > 1 and not target.multilabel
    return Problem(search, truth, weights * takes, exclusive, inflation)


def solve(
    task: Task,
    sample: Sample,
    seed: int,
    earlier: tuple[Solution, Binned] | None = None,
    each: Callable[..., Any] = map,
    verbose: Any = False,
) -> Solution:
    """Learn a task, going on from an `earlier` solution on another sample if there is one."""
    fixed = cover(task.experts, sample.binned.table) if task.experts else ()
    learner = Learner(pose(task, sample, seed), task.settings, seed, fixed, each)
    if earlier is not None:
        solution, source = earlier
        learner.logbook.extend(solution.logbook)
        patterns = [carry_over(literals, source, sample.binned) for literals in solution.patterns]
        learner.adopt(patterns, solution.heads)
    most_rules: Any = task.settings.max_rules
    for _ in with_progress(learner.learn(), most_rules, "Rules", verbose):
        pass
    model = learner.model
    worths = [] if most_rules is None else list(map(learner.worth, model.learned))
    patterns = [model.patterns[rule] for rule in model.learned]
    heads = model.heads[: model.n_rules + 1].copy()
    return Solution(task, patterns, heads, scale_for(sample.target), learner.logbook, worths)


def to_rules(
    solutions: Sequence[Solution], binned: Binned, classes: Sequence[Any]
) -> list[list[Rule]]:
    """Each solution's rules with whole points: the experts' first, then by output and strength."""
    patterns = iter(to_patterns(binned, [p for solution in solutions for p in solution.patterns]))
    groups = []
    for solution in solutions:
        task, points = (
            solution.task,
            np.rint(solution.scale * solution.heads[1:]).astype(int),
        )
        bodies = [*task.experts, *(next(patterns) for _ in solution.patterns)]
        n_experts, leads = len(task.experts), points.argmax(axis=1).tolist()
        strongest = points.max(axis=1).tolist()
        ours = [rule for rule in range(n_experts, len(points)) if points[rule].any()]
        ours.sort(key=lambda rule: (strongest[rule] <= 0, leads[rule], -abs(strongest[rule])))
        names = [classes[output] for output in task.outputs]
        groups.append(
            [Rule(bodies[rule], _head(names, points[rule])) for rule in (*range(n_experts), *ours)]
        )
    return groups


def _head(names: Sequence[Any], points: np.ndarray) -> dict[Any, int]:
    given = [(names[output], int(points[output])) for output in points.nonzero()[0].tolist()]
    return dict(sorted(given, key=lambda item: -item[1]))


def with_evidence(
    tasks: Sequence[Task],
    groups: Sequence[Sequence[Rule]],
    training: Training,
    each: Callable[..., Any],
) -> list[list[Rule]]:
    """Count each rule's training rows, among those that take part in its task."""
    table, target, weights, _ = training
    patterns = [rule.pattern for rules in groups for rule in rules]
    if not patterns:
        return [[] for _ in groups]
    step = 2**18
    blocks = [table.take(slice(at, at + step)) for at in range(0, table.n_rows, step)]
    covers = iter(np.hstack(list(each(lambda block: cover(patterns, block), blocks))))
    starts, labels = (
        target.matrix.indptr.astype(np.int64),
        target.matrix.indices.astype(np.int32),
    )

    def counted(rule: Rule, rows: np.ndarray, weights: np.ndarray) -> Rule:
        counts = np.zeros(len(target.classes))
        total = tally(rows, starts, labels, weights, counts)
        found: dict[Any, float] = {
            target.classes[place]: counts[place] for place in counts.nonzero()[0]
        }
        if target.multilabel:
            found = {label: count for label, count in found.items() if label in rule.points}
        return Rule(rule.pattern, rule.points, Evidence(total, found))

    return [
        list(
            each(
                counted,
                rules,
                [next(covers) for _ in rules],
                [weights * task.takes(target)] * len(rules),
            )
        )
        for task, rules in zip(tasks, groups, strict=True)
    ]
