"""A model's right and wrong answers on some data, as counts."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ruleml.data.target import Label, Target
from ruleml.model import RuleModel
from ruleml.model.matcher import Rows

_MOST_IN_MATRIX = 12
_MOST_MISTAKES = 15


class Tally(NamedTuple):
    """One class or label: the rows that have it, that are given it, and both."""

    name: Label
    actual: int
    predicted: int
    right: int


class Errors(NamedTuple):
    """`matrix` counts each actual and predicted pair of few classes; many have `mistakes`."""

    headlines: list[tuple[float, str]]
    tallies: list[Tally]
    matrix: list[list[int]]
    mistakes: list[tuple[Label, Label, int]]


def count_errors(model: RuleModel, data: Rows, target: Target) -> Errors:
    """Classes in `target` that the model never saw count too, as errors."""
    names = list(dict.fromkeys([*model.classes, *target.classes]))
    places = {name: place for place, name in enumerate(names)}
    truth = target.matrix @ _flags([places[name] for name in target.classes], len(names))
    answers = model.predict(data)
    if model.multilabel:
        given = sparse.csr_array(answers)
    else:
        given = _flags([places[answer] for answer in answers.tolist()], len(names))
    actual, predicted, right = (m.sum(axis=0) for m in (truth, given, truth.multiply(given)))
    tallies = list(map(Tally, names, actual.tolist(), predicted.tolist(), right.tolist()))
    if model.multilabel:
        wrong = abs(truth - given).sum(axis=1)
        flagged = actual.sum() + predicted.sum()
        headlines = [
            (2 * right.sum() / flagged if flagged else 1.0, "micro-F1"),
            (1 - wrong.mean() / len(names), "of label answers right"),
            (np.mean(wrong == 0), "with every label right"),
        ]
        return Errors(headlines, tallies, [], [])
    headlines = [
        (right.sum() / data.n_rows, "accuracy"),
        (actual.max() / data.n_rows, "by always giving the commonest class"),
    ]
    confusion = sparse.coo_array(truth.T @ given)
    if len(names) <= _MOST_IN_MATRIX:
        return Errors(headlines, tallies, confusion.toarray().tolist(), [])
    cells = sorted(zip(-confusion.data, confusion.row, confusion.col, strict=True))
    mistakes = [(names[a], names[b], -int(count)) for count, a, b in cells if a != b]
    return Errors(headlines, tallies, [], mistakes[:_MOST_MISTAKES])


def _flags(places: list[int], width: int) -> Any:
    """A matrix with one 1 in each row."""
    rows = np.arange(len(places))
    return sparse.csr_array((np.ones(len(places), np.int64), (rows, places)), (len(places), width))
