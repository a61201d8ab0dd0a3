"""Conditions, and the patterns that join them with "and".

A missing value fails every test on a column, unless the condition says "or missing".
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

from ruleml.data.columns import Category, plain_number, to_number
from ruleml.model.literals import OutputName, column_text, output_text, value_text

Bound = int | float | date

# A share of a bag's instances is a whole number of these parts, so engines compare integers.
SHARE_PARTS = 10**6
# A summary shows a larger set as a sample and a count.
LARGEST_SHOWN_SET = 50
_SAMPLE = 10


@dataclass(frozen=True)
class Interval:
    """A number or date within bounds, of which one may be absent. By default `low < x <= high`."""

    column: str
    low: Bound | None = None
    high: Bound | None = None
    low_closed: bool = False
    high_closed: bool = True
    or_missing: bool = False

    def __post_init__(self) -> None:
        if not self.bounds or not all(math.isfinite(to_number(bound)) for bound in self.bounds):
            raise ValueError(f"A threshold on {self.column!r} must be a finite number or a date.")
        # Each bound has one form, so that equal intervals compare and print alike.
        for end in ("low", "high"):
            if isinstance(bound := getattr(self, end), float):
                object.__setattr__(self, end, plain_number(bound))
            elif isinstance(bound, datetime) and bound.tzinfo:
                object.__setattr__(self, end, bound.astimezone(UTC))
        object.__setattr__(self, "low_closed", self.low_closed and self.low is not None)
        object.__setattr__(self, "high_closed", self.high_closed or self.high is None)

    @property
    def bounds(self) -> list[Bound]:
        return [bound for bound in (self.low, self.high) if bound is not None]

    @property
    def is_point(self) -> bool:
        """Whether it reads `x = value`."""
        return self.low == self.high and self.low_closed and self.high_closed

    @cached_property
    def span(self) -> tuple[float, float]:
        """The least and the greatest float64 that pass."""
        low = -math.inf if self.low is None else to_number(self.low)
        high = math.inf if self.high is None else to_number(self.high)
        return (
            low if self.low_closed or self.low is None else math.nextafter(low, math.inf),
            high if self.high_closed else math.nextafter(high, -math.inf),
        )

    @property
    def size(self) -> int:
        return 1 if self.is_point else len(self.bounds)

    def __str__(self) -> str:
        name, texts = column_text(self.column), [value_text(bound) for bound in self.bounds]
        upper = f"{name} {'<=' if self.high_closed else '<'} {texts[-1]}"
        if self.is_point:
            text = f"{name} = {texts[0]}"
        elif self.high is None:
            text = f"{name} {'>=' if self.low_closed else '>'} {texts[0]}"
        elif self.low is None:
            text = upper
        else:
            text = f"{texts[0]} {'<=' if self.low_closed else '<'} {upper}"
        return text + " or missing" * self.or_missing


@dataclass(frozen=True)
class Membership:
    """A category among `values` or, if `negated`, any other one, even one never seen."""

    column: str
    values: tuple[Category, ...]
    negated: bool = False
    or_missing: bool = False

    def __post_init__(self) -> None:
        if not self.values or len({isinstance(value, str) for value in self.values}) > 1:
            raise ValueError(f"The set for {self.column!r} must list texts, or else numbers.")
        object.__setattr__(self, "values", tuple(sorted(set(self.values))))

    @property
    def size(self) -> int:
        return len(self.values)

    def __str__(self) -> str:
        return self.text(whole=True)

    def text(self, whole: bool) -> str:
        shown = self.values if whole or self.size <= LARGEST_SHOWN_SET else self.values[:_SAMPLE]
        listed = ", ".join(map(value_text, shown))
        listed += f" and {self.size - len(shown):,} more" * (len(shown) < self.size)
        if len(self.values) == 1:
            test = f"{'!=' if self.negated else '='} {listed}"
        else:
            test = f"{'not in' if self.negated else 'in'} {{{listed}}}"
        return f"{column_text(self.column)} {test}" + " or missing" * self.or_missing


@dataclass(frozen=True)
class Truth:
    """A boolean that is `value`."""

    column: str
    value: bool
    or_missing: bool = False
    size = 1

    def __str__(self) -> str:
        test = f"{column_text(self.column)} is {value_text(self.value)}"
        return test + " or missing" * self.or_missing


@dataclass(frozen=True)
class Presence:
    """A value that is missing or, if `missing` is false, present."""

    column: str
    missing: bool
    size = 1

    @property
    def or_missing(self) -> bool:
        """Whether a missing value passes, as for the other conditions on a column."""
        return self.missing

    def __str__(self) -> str:
        return f"{column_text(self.column)} is {'missing' if self.missing else 'present'}"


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
            limits = [f"at least {_percent(low)}"] if low or high is None else []
            limits += [] if high is None else [f"under {_percent(high)}"]
            amount, singular = " and ".join(limits) + " of", False
        elif high is None:
            amount, singular = f"at least {low}", low == 1
        elif high == low + 1:
            amount, singular = f"exactly {low}" if low else "no", low <= 1
        else:
            amount, singular = f"{low} to {high - 1}" if low else f"at most {high - 1}", high == 2
        verb = "instance has" if singular else "instances have"
        return f"{amount} {verb} {self.pattern.text(whole) if self.pattern else 'any values'}"


ColumnCondition = Interval | Membership | Truth | Presence
Condition = ColumnCondition | ScoreTest | InstanceCount


@dataclass(frozen=True, init=False)
class Pattern:
    """Conditions that must all hold. Those on one column are merged into one.

    Conditions that contradict each other raise ValueError.

    >>> print(Pattern([Interval("x", low=200), Truth("new", True), Interval("x", high=750)]))
    200 < x <= 750 and new is true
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
            parts.append(f"({text})" if len(self) > 1 and _needs_brackets(c) else text)
        return " and ".join(parts) or "always"

    def __repr__(self) -> str:
        return f"<Pattern {self}>"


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
    present = _intersect_present(first, second)
    if present is None or _is_empty(present):
        return Presence(first.column, missing=True) if or_missing else None
    if isinstance(present, Presence) or present.or_missing == or_missing:
        return present
    return replace(present, or_missing=or_missing)


def _intersect_present(first: ColumnCondition, second: ColumnCondition) -> ColumnCondition | None:
    """The same for values that are not missing."""
    if any(isinstance(side, Presence) and side.missing for side in (first, second)):
        return None
    if isinstance(first, Presence) or isinstance(second, Presence):
        return second if isinstance(first, Presence) else first
    if isinstance(first, Interval) and isinstance(second, Interval):
        (first_low, first_high), (second_low, second_high) = first.span, second.span
        low = first if first_low >= second_low else second
        high = first if first_high <= second_high else second
        if low.low is None or low is high:
            return high
        if high.high is None:
            return low
        return Interval(first.column, low.low, high.high, low.low_closed, high.high_closed)
    if isinstance(first, Membership) and isinstance(second, Membership):
        if first.negated and second.negated:
            return Membership(first.column, first.values + second.values, negated=True)
        listed, other = (second, first) if first.negated else (first, second)
        others = set(other.values)
        values = tuple(value for value in listed.values if (value in others) != other.negated)
        return Membership(first.column, values) if values else None
    if isinstance(first, Truth) and isinstance(second, Truth):
        return first if first.value == second.value else None
    raise ValueError(f"{first} and {second} treat one column as two kinds. Mend one of them.")


def _subject(condition: Condition) -> Hashable:
    if isinstance(condition, InstanceCount):
        return condition.pattern, condition.share
    return condition if isinstance(condition, ScoreTest) else condition.column


def _is_empty(condition: Condition) -> bool:
    if isinstance(condition, InstanceCount):
        return condition.below is not None and condition.below <= condition.at_least
    if isinstance(condition, Interval):
        low, high = condition.span
        return low > high
    return False


def _needs_brackets(condition: Condition) -> bool:
    if isinstance(condition, Interval | Membership | Truth):
        return condition.or_missing
    return isinstance(condition, InstanceCount)


def _percent(share: int | Fraction) -> str:
    return f"{(Decimal(int(share * SHARE_PARTS)) * 100 / SHARE_PARTS).normalize():f}%"
