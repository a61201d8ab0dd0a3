"""`consult`: a dialogue that asks only for the facts that the decision needs."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, assert_never

import numpy as np
import pandas as pd

from ruleml.data.columns import Bound, Column, Kind, Value, period_number
from ruleml.data.table import did_you_mean, match_table
from ruleml.data.times import duration_number, read_clock
from ruleml.explainers.certainty import Facts, Prover
from ruleml.explainers.distinctions import as_table
from ruleml.explainers.rows import explain
from ruleml.explainers.sentences import listing
from ruleml.model import Explanation, RuleModel, model_of
from ruleml.model.column_checks import find_column
from ruleml.model.literals import UNDECIDED, column_text, count_text, value_text

MOST_RULES = 200_000

_TRIAL_CELLS = 4_000_000
_MOST_TRIALS = 1024
_MISSING_SHARE = 0.05
_MOST_RULES_SHOWN = 5
_TRUTHS = dict.fromkeys(["yes", "y", "true", "1"], True) | dict.fromkeys(
    ["no", "n", "false", "0"], False
)
_HINTS = {
    Kind.NUMBER: "a number",
    Kind.INTEGER: "a whole number",
    Kind.BOOLEAN: "yes or no",
    Kind.TEXT: "text",
    Kind.CODE: "a number",
    Kind.DATE: "a date such as 2024-01-31",
    Kind.DATETIME: "a time such as 2024-01-31 09:30",
    Kind.UTC_DATETIME: "a time with its zone, such as 2024-01-31 09:30+01:00",
    Kind.ORDERED: "text",
    Kind.TIME: "a time of day such as 18:15",
    Kind.DURATION: "a duration such as 2 days 3 hours",
    Kind.MONTH: "a month such as 2024-01",
    Kind.QUARTER: "a quarter such as 2024Q1",
    Kind.WORDS: "text",
}


@dataclass(frozen=True)
class Question:
    """A request for one column's value. `choices` are the categories that the model knows."""

    column: str
    kind: Kind
    choices: tuple[Value, ...]
    training_range: tuple[Bound, Bound] | None = None
    special: tuple[float, ...] = ()

    def __str__(self) -> str:
        hint = _HINTS[self.kind]
        if self.choices:
            choices = [*self.choices, None]
            hint = listing(choices, "or", lambda c: "another" if c is None else value_text(c))
        if self.training_range:
            hint += f", {' to '.join(map(value_text, self.training_range))} in training"
        if self.special:
            hint += f", or the special value {listing(self.special, 'or')}"
        return f"What is {column_text(self.column)}? ({hint})"


class Consultation:
    """A dialogue about one case. `consult` makes one.

    Attributes
    ----------
    question : Question or None
        What to ask next, and None once no further answer could change the decision.
    facts : dict
        The answers so far, with None for "unknown".
    prediction
        The decision. It is None until it is certain, and if the rules leave the case undecided.
    """

    def __init__(self, model: RuleModel) -> None:
        self.model, self._prover = model, Prover(model)
        self.facts: dict[str, Value | None] = {}
        self._known: Facts = {}
        self._advance()

    @property
    def done(self) -> bool:
        return self.question is None

    def answer(self, value: Any, column: str | None = None) -> "Consultation":
        """Answer the question, or give or correct any `column`, with a value or as a person types.

        None, "", "?" and "unknown" mean a missing value, unless the column has such a category.
        """
        if column is None and self.question is None:
            raise ValueError("The decision is made. To correct a fact, name its column.")
        asked = self.question.column if self.question else ""
        target = find_column(asked if column is None else str(column), self.model.schema)
        value = _typed(target, value) if isinstance(value, str) else value
        table = match_table([{target.name: value}], self.model.schema.keep([target.name]))
        self.facts[target.name] = table.row(0)[target.name]
        self._known[self.model.schema.index[target.name]] = float(table.values(0)[0])
        self._advance()
        return self

    def why(self) -> str:
        """The undecided rules that wait for the answer to the question."""
        if self.question is None:
            return "No further answer could change the decision."
        name, rules = self.question.column, self._prover.rules
        open_rules = np.flatnonzero(self._prover.open_rules(self._known)).tolist()
        waiting = [index for index in open_rules if name in rules[index].pattern.columns]
        waiting.sort(key=lambda index: -sum(map(abs, rules[index].points.values())))
        possible = listing(self._possible, "or", self._answer_text)
        lines = [f"It could still be {possible}. " * (len(self._possible) > 1)]
        lines[0] += f"{column_text(name)} bears on {count_text(len(waiting), 'open rule')}:"
        for index in waiting[:_MOST_RULES_SHOWN]:
            lines.append(f"  Rule {index + 1}: {self.model.rule_text(rules[index])}")
        return "\n".join(lines)

    def explanation(self) -> Explanation:
        """The explanation for the facts so far, with those never asked for taken as missing."""
        explanation = explain(self.model, [self.facts])[0]
        # A fact that was never asked for is unknown, which is no gap.
        gaps = {name: text for name, text in explanation.gaps.items() if name in self.facts}
        return replace(explanation, gaps=gaps)

    def run(
        self, ask: Callable[[str], str] | None = None, say: Callable[[str], object] = print
    ) -> Any:
        """Hold the dialogue with a person, by default at the terminal, and return the decision."""
        say('Answer each question, or type "?" if you do not know, or "why".')
        doubted = None
        while question := self.question:
            reply = (ask or input)(f"{question} ").strip()
            texts = [choice for choice in question.choices if isinstance(choice, str)]
            try:
                if reply.lower() in ("why", "why?") and reply not in texts:
                    say(self.why())
                    continue
                value = _typed(self.model.schema[question.column], reply)
                is_new = isinstance(value, str) and value not in texts and doubted != reply
                if is_new and (hint := did_you_mean(reply, texts)):
                    say(f"{hint.strip()} If not, type {reply!r} again.")
                    doubted = reply
                else:
                    self.answer(reply)
            except ValueError as error:
                say(str(error))
        say(f"Decision: {self._answer_text(self.prediction)}")
        for reason in self.explanation().reasons:
            if reason.values.keys() <= self.facts.keys():
                say(f"  {reason.text}")
        return self.prediction

    def _advance(self) -> None:
        """Ask for the column that most often alters the decision, when the rest is random."""
        model, rng = self.model, np.random.default_rng(0)
        stakes = self._prover.stakes(self._known)
        candidates = np.flatnonzero(stakes)
        n_trials = int(
            np.clip(_TRIAL_CELLS // (len(stakes) * len(candidates) + 1), 16, _MOST_TRIALS)
        )
        rows = np.empty((n_trials, len(stakes)))
        for j in range(len(stakes)):
            rows[:, j] = self._known[j] if j in self._known else self._draw(j, n_trials, rng)
        winners = self._winners(rows)
        self._possible = [None if w < 0 else model.answers[w].name for w in np.unique(winners)]
        self.question: Question | None = None
        self.prediction: Any = None
        agreed = len(self._possible) == 1
        if agreed and (
            not len(candidates) or self._prover.is_certain(self._known, int(winners[0]))
        ):
            self.prediction = self._possible[0]
            return
        effects = np.zeros(len(stakes))
        for j in candidates.tolist():
            varied = rows.copy()
            varied[:, j] = self._draw(j, n_trials, rng)
            effects[j] = np.count_nonzero(self._winners(varied) != winners)
        column = model.schema.columns[np.lexsort([-stakes, -effects])[0]]
        self.question = Question(
            column.name, column.kind, column.categories, column.training_range, column.special
        )

    def _answer_text(self, answer: Any) -> str:
        return UNDECIDED if answer is None else self.model.output_text(answer)

    def _draw(self, column: int, n_trials: int, rng: np.random.Generator) -> np.ndarray:
        values = rng.choice(self._prover.choices[column][:-1], n_trials)
        return np.where(rng.random(n_trials) < _MISSING_SHARE, np.nan, values)

    def _winners(self, rows: np.ndarray) -> np.ndarray:
        return self.model.decider.winners(self.model.scores(as_table(self.model, rows)))


def consult(model: Any) -> Consultation:
    """Start a dialogue that asks for one fact at a time, and stops once the decision is certain.

    Call `run()` on the result to hold it at the terminal, or drive it from a program:

    >>> import ruleml
    >>> case = ruleml.consult(ruleml.parse('''
    ... Above 0 is reject, otherwise accept
    ... Start at -2
    ...   +5 if age > 60
    ...   +3 if member is false and debt > 900'''))
    >>> print(case.question)
    What is age? (a number)
    >>> case.answer(71).prediction
    'reject'
    """
    model = model_of(model)
    if model.multilabel or model.bags or model.is_amount:
        raise ValueError("consult needs a model that gives one class to one row. Use explain.")
    if Kind.WORDS in model.schema.kinds:
        raise ValueError("consult cannot ask for free text, which this model reads. Use explain.")
    if len(model.rules) > MOST_RULES:
        raise ValueError(f"consult takes at most {MOST_RULES:,} rules. Use distill to get fewer.")
    return Consultation(model)


def _typed(column: Column, text: str) -> Any:
    """The value that a person means."""
    if text in column.codes:
        return text
    text, folded = text.strip(), text.strip().casefold()
    if column.kind in (Kind.TEXT, Kind.ORDERED):
        spellings = (folded, folded.strip("\"'"))
        alike = [c for c in column.categories if str(c).strip().casefold() in spellings]
        if len(alike) > 1:
            raise ValueError(
                f"That could be {listing([*map(repr, alike)], 'or')}. Type it exactly."
            )
        if alike:
            return alike[0]
    if folded in ("", "?", "unknown"):
        return None
    if (value := _of_kind(column.kind, text)) is not None:
        return value
    plainly = ", with a decimal point and no other marks" * column.kind.is_numeric
    raise ValueError(f'Type {_HINTS[column.kind]}{plainly}, or "?" if you do not know.')


def _of_kind(kind: Kind, text: str) -> Any:
    """The text as a value that the intake takes, or None if it is something else."""
    match kind:
        case Kind.TEXT | Kind.ORDERED | Kind.WORDS:
            return text
        case Kind.BOOLEAN:
            return _TRUTHS.get(text.casefold())
        case Kind.NUMBER | Kind.INTEGER | Kind.CODE:
            return None if math.isnan(pd.to_numeric(text, errors="coerce")) else float(text)
        case Kind.DATE | Kind.DATETIME | Kind.UTC_DATETIME:
            if not re.match(r"\d{4}-\d\d?-\d", text):
                return None
            instant, zoned = pd.to_datetime(text, errors="coerce"), kind is Kind.UTC_DATETIME
            return instant if pd.notna(instant) and (instant.tz is not None) == zoned else None
        case Kind.TIME:
            return read_clock(text)
        case Kind.DURATION:
            return None if duration_number(text) is None else text
        case Kind.MONTH | Kind.QUARTER:
            return None if period_number(kind, text.upper()) is None else text.upper()
        case _:
            assert_never(kind)
