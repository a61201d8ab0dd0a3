"""From scores to answers and to probabilities. Answers use integers only."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import assert_never

import numpy as np

from ruleml.data.columns import plain_number
from ruleml.data.target import Label
from ruleml.model.literals import Helper
from ruleml.model.rules import Output

# Under TOP_K this helper, divided by its scale and rounded half up, is k.
LABEL_COUNT = Helper("label count")

LEAST_PROBABILITY = 1e-12


class Decision(StrEnum):
    """How scores become an answer. A tie always goes to the output that is listed first."""

    HIGHEST = "highest"  # one class or label set
    FIRST_POSITIVE = "first_positive"  # the first score above its cut-off, or else the last output
    THRESHOLD = "threshold"  # each label that scores above its threshold
    TOP_K = "top_k"  # the k highest labels, of those that are not constant
    FIRST_MATCH = "first_match"  # what the first rule that matches concludes, or no answer
    MOST_PRECISE = "most_precise"  # the same for rules that each hold alone, surest first
    AMOUNT = "amount"  # a number, not a class

    @property
    def picks_one(self) -> bool:
        """Whether there is one answer, and not a yes or no for each label."""
        return self not in (Decision.THRESHOLD, Decision.TOP_K)


class Link(StrEnum):
    """How scores become probabilities or an amount. `legend` spells each one out."""

    SOFTMAX = "softmax"
    SIGMOID = "sigmoid"
    FREQUENCY = "frequency"
    CHAIN = "chain"
    PRODUCT = "product"
    ODDS = "odds"
    STATED = "stated"
    SUM = "sum"
    FACTORS = "factors"

    @property
    def is_log_odds(self) -> bool:
        """Whether points add to the logarithm of the odds."""
        return self in (Link.SOFTMAX, Link.SIGMOID, Link.CHAIN, Link.PRODUCT, Link.ODDS)


@dataclass(frozen=True)
class Odds:
    """The scale of a scorecard: at `score` the odds are `odds` to 1, and `doubling` more points
    double them. They are the odds of the class that a score above the cut-off gets."""

    score: float
    odds: float
    doubling: float

    def __post_init__(self) -> None:
        self.__dict__.update({name: plain_number(value) for name, value in vars(self).items()})
        if not (
            abs(self.score) < 1e12 and 0 < self.odds < math.inf and 1e-6 < self.doubling < 1e12
        ):
            raise ValueError("Odds need a finite score, and odds and doubling points above 0.")

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        return math.log(self.odds) + (scores - self.score) * (math.log(2) / self.doubling)


# The first link of each is its default. Cut-offs move no probability, so with one the winner need
# not be the likeliest class.
LINKS = {
    Decision.HIGHEST: (Link.SOFTMAX, Link.FREQUENCY),
    Decision.FIRST_POSITIVE: (Link.CHAIN, Link.PRODUCT, Link.ODDS),
    Decision.THRESHOLD: (Link.SIGMOID, Link.FREQUENCY),
    Decision.TOP_K: (Link.SIGMOID, Link.FREQUENCY),
    Decision.FIRST_MATCH: (Link.STATED,),
    Decision.MOST_PRECISE: (Link.STATED,),
    Decision.AMOUNT: (Link.SUM, Link.FACTORS),
}


class Decider:
    """A model's decision and link, for (rows, outputs) arrays of scores."""

    def __init__(
        self,
        outputs: Sequence[Output],
        classes: Sequence[Label],
        decision: Decision,
        link: Link,
        min_labels: int,
        odds: Odds | None = None,
    ) -> None:
        answers = [output for output in outputs if not isinstance(output.name, Helper)]
        self.decision, self.link, self.min_labels = decision, link, min_labels
        self.odds, self.n_answers = odds, len(answers)
        self.scales = np.array([output.scale for output in answers])
        self.thresholds = np.array([output.threshold for output in answers])
        self.always = np.array([output.constant is True for output in answers])
        self.free = np.flatnonzero([output.constant is None for output in answers])
        self.count = [(i, o.scale) for i, o in enumerate(outputs) if o.name == LABEL_COUNT]
        place = {label: index for index, label in enumerate(classes)}
        self.label_sets: np.ndarray | None = None
        self.places = np.arange(len(answers))
        if isinstance(answers[0].name, tuple):
            # The last row is for no answer.
            self.label_sets = np.zeros((len(answers) + 1, len(classes)), bool)
        for index, output in enumerate(answers):
            if self.label_sets is not None and isinstance(output.name, tuple):
                self.label_sets[index, [place[label] for label in output.name]] = True
            elif classes:
                self.places[index] = place[output.name]  # type: ignore[index]

    def winners(self, scores: np.ndarray) -> np.ndarray:
        """Where one output is picked, its index for each row, and -1 for no answer."""
        scores = scores[:, : self.n_answers]
        match self.decision:
            case Decision.HIGHEST | Decision.AMOUNT:
                return scores.argmax(axis=1)
            case Decision.FIRST_POSITIVE:
                passed = scores > self.thresholds
                passed[:, -1] = True
                return passed.argmax(axis=1)
            case Decision.FIRST_MATCH | Decision.MOST_PRECISE:
                return np.where(scores.any(axis=1), scores.argmax(axis=1), -1)
            case Decision.THRESHOLD | Decision.TOP_K:
                raise ValueError("This decision picks any number of labels, not one output.")
            case _:
                assert_never(self.decision)

    def answers(self, scores: np.ndarray) -> np.ndarray:
        """Each row's place among the classes (-1 for none) or, for labels, its flags."""
        if self.label_sets is not None:
            return self.label_sets[self.winners(scores)]
        if self.decision.picks_one:
            return np.append(self.places, -1)[self.winners(scores)]
        flags = np.tile(self.always, (len(scores), 1))
        if len(self.free):
            flags[:, self.free] = self._free_labels(scores)
        return flags

    def chosen(self, scores: np.ndarray) -> list[int]:
        """For the scores of one row, the places of the outputs that are picked."""
        if self.decision.picks_one:
            return [place for place in self.winners(scores).tolist() if place >= 0]
        return np.flatnonzero(self.answers(scores)[0]).tolist()

    def label_counts(self, scores: np.ndarray) -> np.ndarray:
        """Under TOP_K, each row's k."""
        index, scale = self.count[0]
        rounded = (2 * scores[:, index] + scale) // (2 * scale)
        return np.minimum(np.maximum(rounded, self.min_labels), len(self.free))

    def _free_labels(self, scores: np.ndarray) -> np.ndarray:
        free = scores[:, self.free]
        if self.decision is Decision.TOP_K:
            return _highest(free, self.label_counts(scores))
        flags = free > self.thresholds[self.free]
        if self.min_labels:
            empty = np.flatnonzero(~flags.any(axis=1))
            flags[empty, free[empty].argmax(axis=1)] = True
        return flags

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """Where one output is picked, the logarithm of each one's unnormalised probability."""
        scores = scores[:, : self.n_answers]
        match self.link:
            case Link.SOFTMAX:
                return scores / self.scales
            case Link.FREQUENCY:
                return np.log1p(scores - np.minimum(scores.min(axis=1, keepdims=True), 0))
            case Link.CHAIN | Link.PRODUCT | Link.ODDS:
                return self._chain_logits(scores)
            case Link.SIGMOID | Link.STATED | Link.SUM | Link.FACTORS:
                raise ValueError(f"The link {self.link} does not weigh one score against another.")
            case _:
                assert_never(self.link)

    def _chain_logits(self, scores: np.ndarray) -> np.ndarray:
        # Half a point puts even odds between 0 and 1, so that no score has them.
        margins = self.odds.log_odds(scores) if self.odds else (scores - 0.5) / self.scales
        margins[:, -1] = 1e300
        if self.link is Link.CHAIN:
            highest_before = np.maximum.accumulate(margins[:, :-1], axis=1)
            margins[:, 1:] = np.minimum(margins[:, 1:], -highest_before)
            logits = _log_sigmoid(margins)
        else:
            logits = _log_sigmoid(margins)
            logits[:, 1:] += _log_sigmoid(-margins[:, :-1]).cumsum(axis=1)
        if self.link is Link.PRODUCT:
            logits = _level_with_winner(logits, (margins > 0).argmax(axis=1))
        logits[:, self.places] = logits.copy()
        return logits

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """One column for each class or label. Those of labels are never 0 or 1."""
        if self.decision.picks_one:
            logits = self.logits(scores)
            shares = np.exp(logits - logits.max(axis=1, keepdims=True))
            shares /= shares.sum(axis=1, keepdims=True)
            if self.label_sets is None:
                return shares
            shares = shares @ self.label_sets[:-1]
        elif self.link is Link.FREQUENCY:
            shares = (np.clip(scores[:, : self.n_answers], 0, self.scales) + 1) / (self.scales + 2)
        else:
            shares = 1 / (1 + np.exp(np.minimum(-scores[:, : self.n_answers] / self.scales, 700)))
        return np.clip(shares, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY, out=shares)


def _level_with_winner(logs: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """Log probabilities, in which each row's winner and any likelier classes get their mean.

    A test that just fails can have more than the later one that passes. The winner stays ahead.
    """
    rows = np.arange(len(logs))
    is_level = logs >= logs[rows, winners][:, None]
    counts = is_level.sum(axis=1)
    means = np.log((np.exp(logs) * is_level).sum(axis=1) / counts)
    logs = np.where(is_level, means[:, None], logs)
    logs[rows, winners] += 1e-6 * (counts > 1)
    return logs


def _log_sigmoid(margins: np.ndarray) -> np.ndarray:
    return np.minimum(margins, 0) - np.log1p(np.exp(-np.abs(margins)))


def _highest(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Flags for each row's `counts[row]` highest scores."""
    flags, lowest = np.zeros(scores.shape, bool), np.iinfo(np.int64).min
    for rank in range(int(counts.max(initial=0))):
        rows = np.flatnonzero(counts > rank)
        best = scores[rows].argmax(axis=1)
        flags[rows, best], scores[rows, best] = True, lowest
    return flags
