"""Conditions on scores and on bags, and the patterns that join conditions with "and"."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from ruleml.model.column_conditions import (
    ColumnCondition,
    Contains,
    Interval,
    Membership,
    Presence,
    intersect_present,
)
from ruleml.model.literals import SHARE_PARTS, OutputName, exact_percent, output_text


@dataclass(frozen=True)
class ScoreTest:
    """A score that earlier groups have finished: over `points` if `above`, else at most that."""

    output: OutputName
    above: bool = True
    points: int = 0
    size = 0

    def __str__(self) -> str:
        return f"score of {output_text(self.output)} {'>' if self.above else '<='} {self.points}"


@dataclass(frozen=True)
class InstanceCount:
    """A bag in which `at_least <= n < below`, where `n` instances match `pattern`.

    With `share`, `n` is their share of the bag, and the bounds are fractions in whole millionths.
    """

    pattern: "Pattern"
    at_least: int | Fraction = 0
    below: int | Fraction | None = None
    share: bool = False

    def __post_init__(self) -> None:
        if not all(isinstance(condition, ColumnCondition) for condition in self.pattern):
            raise ValueError("The pattern of an instance can only test its columns.")
        for bound in (self.at_least, self.below or 0):
            whole = bound * SHARE_PARTS if self.share else bound
            if whole != int(whole) or not 0 <= bound <= (1 if self.share else 2**31):
                raise ValueError(
                    "A count of instances is a whole number, and a share is from 0% to 100% with "
                    "at most four decimals."
                )

    @property
    def size(self) -> int:
        return max(1, self.pattern.size)

    def __str__(self) -> str:
        return self.text(whole=True)

    def text(self, whole: bool) -> str:
        low, high = self.at_least, self.below
        if self.share:
            limits = [f"at least {exact_percent(low)}"] if low or high is None else []
            limits += [] if high is None else [f"under {exact_percent(high)}"]
            amount, singular = " and ".join(limits) + " of", False
        elif high is None:
            amount, singular = f"at least {low}", low == 1
        elif high == low + 1:
            amount, singular = f"exactly {low}" if low else "no", low <= 1
        else:
            amount, singular = f"{low} to {high - 1}" if low else f"at most {high - 1}", high == 2
        verb = "instance has" if singular else "instances have"
        return f"{amount} {verb} {self.pattern.text(whole) if self.pattern else 'any values'}"


Condition = ColumnCondition | ScoreTest | InstanceCount


@dataclass(frozen=True, init=False)
class Pattern:
    """Conditions that must all hold. Those on one column, or one phrase, are merged into one.

    Conditions that contradict each other raise ValueError.

    >>> print(Pattern([Interval("x", low=200), Presence("y", True), Interval("x", high=750)]))
    200 < x <= 750 and y is missing
    """

    conditions: tuple[Condition, ...]

    def __init__(self, conditions: Iterable[Condition] = ()) -> None:
        merged: dict[Hashable, Condition] = {}
        for condition in conditions:
            subject = _subject(condition)
            earlier = merged.get(subject, condition)
            both = condition if earlier is condition else intersect(earlier, condition)
            if both is None or _is_empty(both):
                text = condition if earlier is condition else f"{earlier} and {condition}"
                raise ValueError(f"{text} can never hold. Mend or remove it.")
            merged[subject] = both
        object.__setattr__(self, "conditions", tuple(merged.values()))

    def __iter__(self) -> Iterator[Condition]:
        return iter(self.conditions)

    def __len__(self) -> int:
        return len(self.conditions)

    @property
    def size(self) -> int:
        """Comparisons on data: two for an interval, and one for each listed category."""
        return sum(condition.size for condition in self.conditions)

    def column_conditions(self) -> Iterator[ColumnCondition]:
        """Its tests on columns, those inside conditions on bags too."""
        for condition in self.conditions:
            if isinstance(condition, InstanceCount):
                yield from condition.pattern.column_conditions()
            elif not isinstance(condition, ScoreTest):
                yield condition

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it reads."""
        return list(dict.fromkeys(condition.column for condition in self.column_conditions()))

    def __str__(self) -> str:
        return self.text(whole=True)

    def summary(self) -> str:
        """Its text, in which a very long set ends with a count of the rest."""
        return self.text(whole=False)

    def text(self, whole: bool) -> str:
        parts = []
        for c in self.conditions:
            text = c.text(whole) if isinstance(c, Membership | InstanceCount) else str(c)
            parts.append(f"({text})" if len(self) > 1 and self._needs_brackets(c) else text)
        return " and ".join(parts) or "always"

    def _needs_brackets(self, condition: Condition) -> bool:
        if isinstance(condition, InstanceCount):
            return any(isinstance(c, InstanceCount) for c in self.conditions[:-1])
        return not isinstance(condition, Presence | ScoreTest) and condition.or_missing

    def __repr__(self) -> str:
        return f"<Pattern {self}>"


def as_count(condition: ColumnCondition | InstanceCount) -> InstanceCount:
    """A test of a bag's own column holds for all its instances or for none, so one decides."""
    if isinstance(condition, InstanceCount):
        return condition
    return InstanceCount(Pattern([condition]), at_least=1)


def intersect(first: Condition, second: Condition) -> Condition | None:
    """What two conditions on one subject say together, or None if nothing passes both."""
    if isinstance(first, InstanceCount) and isinstance(second, InstanceCount):
        limits = [below for below in (first.below, second.below) if below is not None]
        at_least = max(first.at_least, second.at_least)
        counted = replace(first, at_least=at_least, below=min(limits, default=None))
        return None if _is_empty(counted) else counted
    if not (isinstance(first, ColumnCondition) and isinstance(second, ColumnCondition)):
        return first if first == second else None
    or_missing = first.or_missing and second.or_missing
    present = intersect_present(first, second)
    if present is None or _is_empty(present):
        return Presence(first.column, missing=True) if or_missing else None
    if isinstance(present, Presence) or present.or_missing == or_missing:
        return present
    return replace(present, or_missing=or_missing)


def _subject(condition: Condition) -> Hashable:
    if isinstance(condition, InstanceCount):
        return condition.pattern, condition.share
    if isinstance(condition, Contains):
        return condition.column, condition.phrase
    return condition if isinstance(condition, ScoreTest) else condition.column


def _is_empty(condition: Condition) -> bool:
    if isinstance(condition, InstanceCount):
        return condition.below is not None and condition.below <= condition.at_least
    if isinstance(condition, Interval):
        low, high = condition.span
        return low > high
    return False
