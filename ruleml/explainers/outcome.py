"""What a model answers for one row or bag, for explanations and pictures alike."""

from typing import Any, NamedTuple

import numpy as np

from ruleml.data.columns import Value
from ruleml.data.table import Table
from ruleml.model import Link, OutputName, RuleModel
from ruleml.model.matcher import Rows


class Outcome(NamedTuple):
    """`prediction` is a class, a tuple of labels, an amount, or None for undecided."""

    prediction: Any
    probability: float | None
    chosen: list[OutputName]  # the output that won, or the labels that apply
    scores: np.ndarray  # (1, outputs), and 0 in a model that multiplies
    fired: list[int]


def outcome_of(model: RuleModel, data: Rows) -> Outcome:
    fired = np.sort(model.firing(data).indices).tolist()
    scores = np.zeros((1, 1), np.int64) if model.link is Link.FACTORS else model.scores(data)
    chosen = [model.outputs[place].name for place in model.decider.chosen(scores)]
    if model.is_amount:
        return Outcome(float(model.predict(data)[0]), None, chosen, scores, fired)
    answer = model.decider.answers(scores)[0]
    if model.multilabel:
        labels = tuple(model.classes[place] for place in np.flatnonzero(answer).tolist())
        return Outcome(labels, None, chosen, scores, fired)
    probability = None
    # A rule that states no percentage is not told as certain.
    if chosen and (not model.concludes or model.rules[fired[0]].probabilities):
        # The class is not always the likeliest one.
        probability = float(model.predict_proba(data)[0, answer])
    return Outcome(model.classes[answer] if chosen else None, probability, chosen, scores, fired)


def shared_values(instances: Table) -> dict[str, Value | None]:
    """The values of the columns that describe a whole bag."""
    return instances.narrow(
        instances.schema.keep(c.name for c in instances.columns if c.per_bag)
    ).row(0)
