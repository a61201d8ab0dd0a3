"""A model laid out for writing: what all formats need to know, worked out once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, NamedTuple

from ruleml.data.columns import LARGEST_EXACT_INTEGER, Category, Column, Kind, Value, plain_number
from ruleml.data.target import Label
from ruleml.exporters.names import Names
from ruleml.model import (
    LABEL_COUNT,
    ColumnCondition,
    Decision,
    Group,
    InstanceCount,
    Interval,
    Membership,
    Output,
    OutputName,
    Pattern,
    RuleModel,
    Tree,
)
from ruleml.model.conditions import Bound
from ruleml.model.literals import column_text, output_text
from ruleml.model.printing import ADD_ALL, FIRST_MATCH, decision_lines, headline
from ruleml.model.program import scores_read

MOST_RULES = 1_000_000

_MOST_EXAMPLE_COLUMNS = 3
_EXAMPLES: dict[Kind, Value] = {
    Kind.NUMBER: 2.5,
    Kind.INTEGER: 1,
    Kind.BOOLEAN: True,
    Kind.TEXT: "a",
    Kind.CODE: 1,
    Kind.DATE: "2024-01-31",
    Kind.DATETIME: "2024-01-31 09:30:00",
    Kind.UTC_DATETIME: "2024-01-31 09:30:00+00:00",
}


@dataclass(eq=False)
class Entry:
    """A rule. `number` counts `model.rules` from 1, and `points` go by the names of scores."""

    model: RuleModel
    number: int
    points: dict[str, int]
    evidence: str

    @cached_property
    def pattern(self) -> Pattern:
        """Made on demand: a leaf's is costly, and formats that nest a tree's tests need none."""
        return self.model.rules[self.number - 1].pattern

    @property
    def remark(self) -> str:
        """As in "rule 3: 41 rows, 100% reject"."""
        return f"rule {self.number}: {self.evidence}" if self.evidence else f"rule {self.number}"


class Branch(NamedTuple):
    """A step in an if-else chain, which ends at a rule or at another chain."""

    conditions: Sequence[Any]
    then: "Entry | list[Branch]"


@dataclass(frozen=True, eq=False)
class Section:
    """A group of rules. It tests only scores to which earlier stages gave the last points."""

    number: int
    stage: int
    group: Group
    entries: list[Entry]

    @property
    def is_list(self) -> bool:
        """Whether order matters. A tree's rules exclude each other, so theirs does not."""
        return self.group.first_match and not isinstance(self.group, Tree)

    @property
    def title(self) -> str:
        how = FIRST_MATCH if self.is_list else ADD_ALL
        return f"Group {self.number}: {'A tree' if isinstance(self.group, Tree) else how}."

    def chain(self) -> list[Branch]:
        """A first-match group as an if-else chain. A branch with no conditions ends it."""
        if isinstance(self.group, Tree):
            return _tree_chain(self.group, self.entries)
        branches = []
        for entry in self.entries:
            branches.append(Branch(entry.pattern.conditions, entry))
            if not entry.pattern:
                break
        return branches


class Score(NamedTuple):
    """An output under a name that is plain text, and the labels for which it stands."""

    name: str
    output: Output
    labels: tuple[Label, ...]


class Plan:
    """A model with a name for each score, a number for each rule and a stage for each group."""

    def __init__(self, model: RuleModel, prefix: str) -> None:
        if len(model.rules) > MOST_RULES:
            raise ValueError(
                f"The model has {len(model.rules):,} rules, and an export takes at most "
                f"{MOST_RULES:,}. Fit fewer or smaller trees, or distill it."
            )
        self.model, self.prefix, self.columns = model, prefix, model.schema.columns
        names = Names()
        self.names: dict[OutputName, str] = {
            o.name: names.add(o.name if isinstance(o.name, str) else output_text(o.name))
            for o in model.outputs
        }
        self.scores = [Score(self.names[o.name], o, _labels(o.name)) for o in model.outputs]
        answers = self.scores[: len(model.answers)]
        # The decision chooses among `contenders`, and the labels in `always` come on top.
        self.contenders = [score for score in answers if score.output.constant is None]
        self.always = [score.labels[0] for score in answers if score.output.constant]
        self.label_count = (
            self.scores[model.output_index[LABEL_COUNT]]
            if model.decision is Decision.TOP_K
            else None
        )

    @cached_property
    def sections(self) -> list[Section]:
        sections = []
        ready: dict[OutputName, int] = {}  # the first stage that can read each score
        for index, group in enumerate(self.model.groups):
            stage = max((ready.get(name, 0) for name in scores_read(group)), default=0)
            for name in group.outputs:
                ready[name] = max(ready.get(name, 0), stage + 1)
            heads = map(group.head, group.leaves) if isinstance(group, Tree) else group.rules
            entries = [
                Entry(
                    self.model,
                    number,
                    {self.names[name]: gain for name, gain in rule.points.items()},
                    self.model.comment(rule),
                )
                for number, rule in enumerate(heads, self.model.group_starts[index] + 1)
            ]
            sections.append(Section(index + 1, stage, group, entries))
        return sections

    @property
    def n_stages(self) -> int:
        return 1 + max((section.stage for section in self.sections), default=0)

    @cached_property
    def instance_patterns(self) -> dict[Pattern, int]:
        """For bags, a number for each pattern whose instances are counted."""
        patterns = dict.fromkeys(
            condition.pattern
            for section in (self.sections if self.model.bags else ())
            for entry in section.entries
            for condition in entry.pattern
            if isinstance(condition, InstanceCount)
        )
        return {pattern: number for number, pattern in enumerate(patterns, 1)}

    @property
    def summary(self) -> list[str]:
        """Lines that say what the model is and how it decides, for the header."""
        model = self.model
        lines = [f"Exported from ruleml. It predicts {headline(model)}.", *decision_lines(model)]
        if model.decision is Decision.FIRST_POSITIVE and len(model.answers) > 2:
            lines.append(f"If none is, the answer is {model.output_text(model.answers[-1].name)}.")
        return lines

    @property
    def column_notes(self) -> list[str]:
        """A line for each column, with its kind."""
        return [f"{column_text(column.name)}: {column.kind}" for column in self.columns]

    @property
    def example(self) -> list[tuple[str, Value]]:
        """Values for a few columns, to show a call."""
        return [(c.name, _example(c)) for c in self.columns[:_MOST_EXAMPLE_COLUMNS]]

    def render(self, template: str, **context: Any) -> str:
        """Fill in one of the files in `templates`."""
        types = {column.name: value_type(column.kind) for column in self.columns}
        source = _templates().get_template(f"{template}.jinja")
        return source.render(plan=self, model=self.model, p=self.prefix, types=types, **context)


def comparisons(interval: Interval) -> list[tuple[str, Bound]]:
    """The (operator, bound) tests that a value passes, with `=` for equality."""
    tests = [
        (">=" if interval.low_closed else ">", interval.low),
        ("<=" if interval.high_closed else "<", interval.high),
    ]
    tests = [("=", interval.low)] if interval.is_point else tests
    return [(operator, bound) for operator, bound in tests if bound is not None]


def count_comparisons(count: InstanceCount) -> list[tuple[str, int, int]]:
    """The (operator, a, b) tests that a bag passes, in integers.

    With `n` matching instances, a test is `n operator b` or, for a share,
    `n * a operator size * b`.
    """
    limits = [(">=", count.at_least)] if count.at_least or count.below is None else []
    limits += [] if count.below is None else [("<", count.below)]
    return [(op, Fraction(bound).denominator, Fraction(bound).numerator) for op, bound in limits]


def categories(membership: Membership) -> list[Category]:
    """Its values, with codes in the one form that every engine reads exactly."""
    for value in membership.values:
        if not isinstance(value, str) and (
            abs(value) > LARGEST_EXACT_INTEGER if isinstance(value, int) else math.isinf(value)
        ):
            raise ValueError(
                f"Column {membership.column!r} has the code {value}, too large to compare exactly "
                "in other engines. Convert the column to text and fit again."
            )
    return [v if isinstance(v, str) else plain_number(v) for v in membership.values]


def value_type(kind: Kind) -> str:
    """How a column's values are read: number, boolean, text, time or zoned_time."""
    if kind.is_temporal:
        return "zoned_time" if kind is Kind.UTC_DATETIME else "time"
    return str(kind) if kind in (Kind.BOOLEAN, Kind.TEXT) else "number"


def iso_text(instant: date) -> str:
    """As in "2024-01-31" or "2024-01-31 09:30:00+00:00"."""
    return instant.isoformat(" ") if isinstance(instant, datetime) else instant.isoformat()


def _tree_chain(tree: Tree, entries: list[Entry]) -> list[Branch]:
    """Only the smaller side of a split is nested, so the depth is at most log2(leaves)."""
    by_node = dict(zip(tree.leaves.tolist(), entries, strict=True))
    left, right = tree.splits.left.tolist(), tree.splits.right.tolist()
    sizes = [1] * tree.n_nodes
    for node in reversed(range(tree.n_nodes)):
        if node not in by_node:
            sizes[node] = sizes[left[node]] + sizes[right[node]]

    def chain(node: int) -> list[Branch]:
        branches = []
        while node not in by_node:
            sides: list[tuple[int, ColumnCondition]] = list(
                zip((left[node], right[node]), tree.branches(node), strict=True)
            )
            (small, condition), (node, _) = sorted(
                sides, key=lambda side: (sizes[side[0]], side[1].or_missing)
            )
            branches.append(Branch([condition], by_node.get(small) or chain(small)))
        return [*branches, Branch([], by_node[node])]

    return chain(0)


def _labels(name: OutputName) -> tuple[Label, ...]:
    if isinstance(name, tuple):
        return name
    return (name,) if isinstance(name, Label) else ()


def _example(column: Column) -> Value:
    plain = (value for value in column.categories if str(value).isprintable())
    return next(plain, _EXAMPLES[column.kind])


@cache
def _templates() -> Any:
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("ruleml.exporters"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
