"""From scores to answers and to probabilities. Answers use integers only."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from ruleml.data.target import Label
from ruleml.model.literals import Helper
from ruleml.model.rules import Output

# Under TOP_K this helper, divided by its scale and rounded half up, is k.
LABEL_COUNT = Helper("label count")

_LEAST_PROBABILITY = 1e-12


class Decision(StrEnum):
    """How scores become an answer. A tie always goes to the output that is listed first."""

    HIGHEST = "highest"  # one class or label set
    FIRST_POSITIVE = "first_positive"  # the first score above 0; failing any, the last output
    THRESHOLD = "threshold"  # each label that scores above its threshold
    TOP_K = "top_k"  # the k highest labels, of those that are not constant

    @property
    def picks_one(self) -> bool:
        return self in (Decision.HIGHEST, Decision.FIRST_POSITIVE)


class Link(StrEnum):
    """How scores become probabilities. `legend.LINK_FORMULAS` spells each one out."""

    SOFTMAX = "softmax"
    SIGMOID = "sigmoid"
    FREQUENCY = "frequency"
    CHAIN = "chain"
    PRODUCT = "product"

    @property
    def is_log_odds(self) -> bool:
        """Whether points add to the logarithm of the odds."""
        return self is not Link.FREQUENCY


# The first link of each is its default. For one answer, all but PRODUCT make the winner the
# likeliest. Under PRODUCT a test just above 0 can win although a later class is likelier.
LINKS = {
    Decision.HIGHEST: (Link.SOFTMAX, Link.FREQUENCY),
    Decision.FIRST_POSITIVE: (Link.CHAIN, Link.PRODUCT),
    Decision.THRESHOLD: (Link.SIGMOID, Link.FREQUENCY),
    Decision.TOP_K: (Link.SIGMOID, Link.FREQUENCY),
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
    ) -> None:
        answers = [output for output in outputs if not isinstance(output.name, Helper)]
        self.decision, self.link, self.min_labels = decision, link, min_labels
        self.n_answers = len(answers)
        self.scales = np.array([output.scale for output in answers])
        self.thresholds = np.array([output.threshold for output in answers])
        self.always = np.array([output.constant is True for output in answers])
        self.free = np.flatnonzero([output.constant is None for output in answers])
        self.count = [(i, o.scale) for i, o in enumerate(outputs) if o.name == LABEL_COUNT]
        place = {label: index for index, label in enumerate(classes)}
        self.label_sets: np.ndarray | None = None
        self.places = np.arange(len(answers))
        if isinstance(answers[0].name, tuple):
            self.label_sets = np.zeros((len(answers), len(classes)), bool)
        for index, output in enumerate(answers):
            if self.label_sets is not None and isinstance(output.name, tuple):
                self.label_sets[index, [place[label] for label in output.name]] = True
            else:
                self.places[index] = place[output.name]  # type: ignore[index]

    def winners(self, scores: np.ndarray) -> np.ndarray:
        """Where one output is picked, its index for each row."""
        if self.decision is Decision.HIGHEST:
            return scores[:, : self.n_answers].argmax(axis=1)
        passed = scores[:, : self.n_answers] > 0
        passed[:, -1] = True
        return passed.argmax(axis=1)

    def answers(self, scores: np.ndarray) -> np.ndarray:
        """Each row's place among the classes or, for multilabel models, its flags."""
        if self.decision.picks_one:
            return (self.places if self.label_sets is None else self.label_sets)[
                self.winners(scores)
            ]
        flags = np.tile(self.always, (len(scores), 1))
        if len(self.free):
            flags[:, self.free] = self._free_labels(scores)
        return flags

    def chosen(self, scores: np.ndarray) -> list[int]:
        """For the scores of one row, the places of the outputs that are picked."""
        if self.decision.picks_one:
            return self.winners(scores).tolist()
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
        if self.link is Link.SOFTMAX:
            logits = scores / self.scales
        elif self.link is Link.FREQUENCY:
            logits = np.log1p(scores - np.minimum(scores.min(axis=1, keepdims=True), 0))
        else:
            # Half a point puts the cut between 0 and 1, so only the winner's margin is positive.
            margins = (scores - 0.5) / self.scales
            margins[:, -1] = 1e300
            if self.link is Link.PRODUCT:
                logits = _log_sigmoid(margins)
                logits[:, 1:] += _log_sigmoid(-margins[:, :-1]).cumsum(axis=1)
            else:
                highest_before = np.maximum.accumulate(margins[:, :-1], axis=1)
                margins[:, 1:] = np.minimum(margins[:, 1:], -highest_before)
                logits = _log_sigmoid(margins)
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
            shares = shares @ self.label_sets
        elif self.link is Link.FREQUENCY:
            shares = (np.clip(scores[:, : self.n_answers], 0, self.scales) + 1) / (self.scales + 2)
        else:
            shares = 1 / (1 + np.exp(np.minimum(-scores[:, : self.n_answers] / self.scales, 700)))
        return np.clip(shares, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY, out=shares)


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
