"""Rules and sums, told for one row so that someone who does not program can check them."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from ruleml.data.columns import Value
from ruleml.model import (
    LABEL_COUNT,
    ColumnCondition,
    Decision,
    Interval,
    Membership,
    Output,
    OutputName,
    Presence,
    Rule,
    RuleModel,
)
from ruleml.model.explanation import values_text
from ruleml.model.literals import count_text, value_text

_MOST_TERMS = 8
_MOST_LISTED = 10
# By whether the bound is a date, and whether it is closed.
_LOWER = {
    (False, False): "over",
    (False, True): "at least",
    (True, False): "after",
    (True, True): "from",
}
_UPPER = {
    (False, False): "under",
    (False, True): "at most",
    (True, False): "before",
    (True, True): "up to",
}


def condition_sentence(condition: ColumnCondition, value: Value | None) -> str:
    """Why a value passes, as in "age is 71 (over 60)"."""
    fact = values_text({condition.column: value})
    if value is None:
        return fact
    if isinstance(condition, Interval) and not condition.is_point:
        ends = [
            f"{words[isinstance(bound, date), closed]} {value_text(bound)}"
            for words, bound, closed in (
                (_LOWER, condition.low, condition.low_closed),
                (_UPPER, condition.high, condition.high_closed),
            )
            if bound is not None
        ]
        return f"{fact} ({', '.join(ends)})"
    if isinstance(condition, Membership) and (condition.negated or len(condition.values) > 1):
        listed = listing(condition.values, "or", value_text)
        return f"{fact} ({'not' if condition.negated else 'one of'} {listed})"
    return f"{fact} (not missing)" if isinstance(condition, Presence) else fact


def listing(items: Sequence[Any], last_word: str = "and", spell: Callable[[Any], str] = str) -> str:
    """As in "a, b and c". A long list ends with a count of the rest."""
    shown = items if len(items) <= _MOST_LISTED else items[: _MOST_LISTED - 1]
    texts = [*map(spell, shown), *[f"{len(items) - len(shown):,} more"] * (len(shown) < len(items))]
    return f"{', '.join(texts[:-1])} {last_word} {texts[-1]}" if len(texts) > 1 else "".join(texts)


def conclusion(model: RuleModel, rules: Sequence[Rule] | None, scores: np.ndarray) -> str:
    """The sums and the decision. `rules` are those that fired, or None to leave the terms out."""
    sums = _Sums(model, rules, scores)
    if model.is_single_score:
        return _single_score(model, sums)
    if model.decision is Decision.FIRST_POSITIVE:
        return "\n".join(_walk(model, sums))
    return "\n".join(_highest(model, sums) if model.decision.picks_one else _labels(model, sums))


class _Sums:
    def __init__(self, model: RuleModel, rules: Sequence[Rule] | None, scores: np.ndarray) -> None:
        self.model, self.scores = model, scores
        self.of: Mapping[OutputName, int] = dict(
            zip(model.output_index, scores[0].tolist(), strict=True)
        )
        self.terms: dict[OutputName, list[int]] = {}
        for rule in rules or ():
            for name, gain in rule.points.items():
                self.terms.setdefault(name, []).append(gain)

    def text(self, output: Output) -> str:
        """As in "-32 at the start + 61 = 29"."""
        total, terms = self.of[output.name], self.terms.get(output.name, [])
        if not terms:
            return f"{total} at the start, unchanged" if total == output.start else str(total)
        if len(terms) > _MOST_TERMS:
            steps = f" {_signed(sum(terms))} from {count_text(len(terms), 'rule')}"
        else:
            steps = "".join(f" {_signed(term)}" for term in terms)
        return f"{output.start} at the start{steps} = {total}"

    def line(self, output: Output) -> str:
        return f"Score for {self.model.output_text(output.name)}: {self.text(output)}"


def _signed(points: int) -> str:
    return f"{'-' if points < 0 else '+'} {abs(points)}"


def _single_score(model: RuleModel, sums: _Sums) -> str:
    winner = int(model.decider.winners(sums.scores)[0])
    answer = model.output_text(model.answers[winner].name, full=True)
    return f"Score: {sums.text(model.answers[0])}: {'not ' * winner}above 0, so {answer}."


def _walk(model: RuleModel, sums: _Sums) -> list[str]:
    winner = int(model.decider.winners(sums.scores)[0])
    walked = list(enumerate(model.answers[:-1][: winner + 1], 1))
    quiet = [n for n, test in walked if test.name not in sums.terms and n <= winner]
    quiet = quiet if len(quiet) > 3 else []
    lines = [
        f"Test {number}, {model.output_text(test.name)}? {sums.text(test)}: "
        + ("above 0, so yes." if number > winner else "not above 0, so no.")
        for number, test in walked
        if number not in quiet
    ]
    if quiet:
        lines.insert(0, f"Tests {listing(quiet)} stay at or below 0.")
    if winner == len(model.answers) - 1:
        last = model.output_text(model.answers[-1].name)
        lines.append(f"No test is above 0, which leaves {last}." if walked else "")
    return lines


def _highest(model: RuleModel, sums: _Sums) -> list[str]:
    best, *rivals = sorted(model.answers, key=lambda output: -sums.of[output.name])
    tied = rivals and sums.of[rivals[0].name] == sums.of[best.name]
    verdict = "is listed first of those that tie" if tied else "has the highest score"
    return [
        *(f"{sums.line(o)}." for o in (best, *rivals[:2])),
        f"{model.output_text(best.name)} {verdict}.",
    ]


def _labels(model: RuleModel, sums: _Sums) -> list[str]:
    flags = model.decider.answers(sums.scores)[0]
    free = [(o, bool(on)) for o, on in zip(model.answers, flags, strict=True) if o.constant is None]
    free.sort(key=lambda pair: (not pair[1], pair[0].threshold - sums.of[pair[0].name]))
    n_chosen, lines = sum(chosen for _, chosen in free), []
    for output, chosen in free[: n_chosen + 2]:
        above = sums.of[output.name] > output.threshold
        why = f"{'above' if above else 'not above'} {output.threshold}"
        why += ", but the highest" if chosen and not above else ""
        if model.decision is Decision.TOP_K:
            why = f"{'among' if chosen else 'not among'} the top {n_chosen}"
        lines.append(f"{sums.line(output)}: {why}, so {'yes' if chosen else 'no'}.")
    if model.decision is Decision.TOP_K:
        scale = model.outputs[model.output_index[LABEL_COUNT]].scale
        expected = f"{sums.of[LABEL_COUNT]} / {scale}"
        lines.insert(
            0, f"The label count is {expected}, which calls for {count_text(n_chosen, 'label')}."
        )
    if always := [model.output_text(output.name) for output in model.answers if output.constant]:
        lines.append(f"Always on: {listing(always)}.")
    return lines
