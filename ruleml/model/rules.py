"""Rules, the outputs to which they give points, and the groups in which they stand."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ruleml.data.target import Target
from ruleml.model.conditions import Pattern
from ruleml.model.literals import CONTRARY, QUOTED, Helper, OutputName, output_text

# Sums of points this size stay exact in every engine's integers, and in float64.
MOST_POINTS = 2**31 - 1

Amount = TypeVar("Amount")

# The figures with which `comments` opens a comment.
_FIGURES = re.compile(
    rf"[0-9][0-9,.e+-]* (row|bag)s?(, (<?[0-9]+% |[-+][0-9]+ for |{CONTRARY})({QUOTED}|[^;])*+)?"
    r"(; |$)"
)


class ByOutput(Mapping[OutputName, Amount]):
    """A read-only dict from outputs to amounts."""

    __slots__ = ("_amounts",)

    def __init__(self, amounts: Iterable[tuple[OutputName, Amount]]) -> None:
        self._amounts = dict(amounts)

    def __getitem__(self, output: OutputName) -> Amount:
        return self._amounts[output]

    def __iter__(self) -> Iterator[OutputName]:
        return iter(self._amounts)

    def __len__(self) -> int:
        return len(self._amounts)

    def __hash__(self) -> int:
        return hash(frozenset(self._amounts.items()))

    def __repr__(self) -> str:
        return repr(self._amounts)


@dataclass(frozen=True)
class Evidence:
    """The weight of some training rows (or bags), and how much of it each class or label has.

    A class that `counts` leaves out has none. With many labels, a rule may count only its own.
    """

    rows: float
    counts: Mapping[OutputName, float]

    def __post_init__(self) -> None:
        counts = ByOutput((name, float(count)) for name, count in self.counts.items() if count)
        object.__setattr__(self, "rows", float(self.rows))
        object.__setattr__(self, "counts", counts)

    @classmethod
    def of(cls, target: Target, weights: np.ndarray) -> "Evidence":
        """The evidence of all rows. Give a row the weight 0 to leave it out."""
        return cls(weights.sum(), dict(zip(target.classes, target.totals(weights), strict=True)))

    def share(self, output: OutputName, has: bool = True) -> float:
        """The part of the rows that has, or else lacks, this class or label."""
        share = min(1.0, self.counts.get(output, 0.0) / self.rows) if self.rows else 0.0
        return share if has else 1 - share


@dataclass(frozen=True)
class Rule:
    """A pattern, and the whole points that a row which matches it earns for each output.

    `note` is the comment that stood beside the rule in the text from which it was parsed. Given
    evidence, a rule drops from its note the figures that an earlier printout left there.
    """

    pattern: Pattern
    points: Mapping[OutputName, int]
    evidence: Evidence | None = None
    note: str = ""

    def __post_init__(self) -> None:
        points = ByOutput((name, check_points(gain)) for name, gain in self.points.items() if gain)
        object.__setattr__(self, "points", points)
        if self.note:
            note = _one_line(self.note)
            object.__setattr__(self, "note", note if self.evidence is None else own_words(note))

    @property
    def claim(self) -> tuple[OutputName, bool] | None:
        """The output that it most favours and True or, failing one, most opposes and False."""
        if not self.points:
            return None
        favours = max(self.points.values()) > 0
        return (max if favours else min)(self.points, key=self.points.__getitem__), favours

    @property
    def precision(self) -> float | None:
        """The share of the covered training rows on which its claim is right."""
        claim = self.claim
        if not (self.evidence and self.evidence.rows and claim) or isinstance(claim[0], Helper):
            return None
        return self.evidence.share(*claim)

    def measures(self, totals: Evidence | None) -> tuple[float, float, float, float]:
        """Rows, support, precision and lift, given the evidence of all rows; NaN where unknown."""
        rows = math.nan if self.evidence is None else self.evidence.rows
        precision = math.nan if self.precision is None else self.precision
        if totals is None or not totals.rows:
            return rows, math.nan, precision, math.nan
        prior = totals.share(*self.claim) if self.claim else 0
        return rows, rows / totals.rows, precision, precision / prior if prior else math.nan

    def head_text(self, spell: Callable[[OutputName], str] | None = output_text) -> str:
        """As in "+61 for reject, -4 for accept". With no way to `spell` names, just "+61"."""
        heads = [
            f"{gain:+} for {spell(name)}" if spell else f"{gain:+}"
            for name, gain in self.points.items()
        ]
        return ", ".join(heads) or "+0"

    def text(self, head: str, pattern: str, head_last: bool = False) -> str:
        """The rule from the texts of its parts. Several heads come after the conditions."""
        if head_last or len(self.points) > 1:
            return f"if {pattern} then {head}" if self.pattern else f"always {head}"
        return f"{head} if {pattern}" if self.pattern else f"{head} always"

    def __str__(self) -> str:
        return self.text(self.head_text(), str(self.pattern))

    def __repr__(self) -> str:
        return f"<Rule {self}>"


@dataclass(frozen=True)
class RuleGroup:
    """Rules of which all that match count or, with `first_match`, only the first that does."""

    rules: Sequence[Rule]
    first_match: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "rules", tuple(self.rules))

    @property
    def outputs(self) -> tuple[OutputName, ...]:
        """The outputs that its rules give points."""
        return tuple(dict.fromkeys(name for rule in self.rules for name in rule.points))


@dataclass(frozen=True)
class Output:
    """A score: `start` plus the points that rules give it.

    `scale` is the points in one unit of log-odds or of probability. Where each label has its own
    threshold, it applies above `threshold`. A label with a `constant` always has that value.
    In a chain of tests, `evidence` describes the training rows of this output's test. `note` is
    the comment that stood beside its start, as for a rule.
    """

    name: OutputName
    start: int = 0
    scale: int = 1
    threshold: int = 0
    constant: bool | None = None
    evidence: Evidence | None = None
    note: str = ""

    def __post_init__(self) -> None:
        start, scale, threshold = map(check_points, (self.start, self.scale, self.threshold))
        self.__dict__.update(start=start, scale=scale, threshold=threshold)
        if self.note:
            self.__dict__.update(note=_one_line(self.note))
        if self.scale < 1:
            raise ValueError(f"The scale of {output_text(self.name)} must be 1 or more.")


def own_words(note: str) -> str:
    """A note without the figures with which a printout began it.

    >>> own_words("41 rows, 100% reject; no proof of income")
    'no proof of income'
    """
    return note[figures.end() :] if (figures := _FIGURES.match(note)) else note


def _one_line(note: str) -> str:
    return "".join(c if c.isprintable() else " " for c in note).strip()


def check_points(points: int) -> int:
    """Points as a plain int."""
    if abs(points := operator.index(points)) > MOST_POINTS:
        raise ValueError(f"Points lie within ±{MOST_POINTS:,}. Use a smaller scale.")
    return points
