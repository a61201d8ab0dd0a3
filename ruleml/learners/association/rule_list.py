"""Choosing among mined rules when the first that matches decides, as in MMAC."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import rel_entr

from ruleml.data.training import Training
from ruleml.kernels.bits import pack, unpack
from ruleml.learners.association.mining import Candidate, Transactions
from ruleml.model import Evidence, Output, Pattern, Rule

# Points are percent.
_SCALE = 100
# Rules are ranked by their confidence as if they had this many more rows, of the usual kind.
_CAUTION = 5.0
# Once the best candidate is this much weaker than the first of its pass, fresh mining does better.
_STALE = 0.8


class RuleList:
    """The rules chosen so far. Each has taken the rows that it covers away from the later ones."""

    open_labels: np.ndarray

    def __init__(self, training: Training, data: Transactions) -> None:
        self.training, self.data = training, data
        self.truth = training.target.matrix.T.toarray(order="C")
        self.left = pack(np.ones(training.target.n_rows, bool))
        self.rules: list[tuple[Candidate, np.ndarray]] = []
        self._take(np.zeros_like(self.left))

    def choose(self, candidates: Sequence[Candidate], max_rules: int) -> None:
        """Append the candidate that is surest on the rows left, while one is significant."""
        covers = np.array([rule.cover for rule in candidates])
        labels = np.array([rule.label for rule in candidates])
        lengths = np.array([len(rule.body) for rule in candidates])
        first = 0.0
        while len(self.rules) < max_rules and len(self.open_labels):
            ranks = self._ranks(self.left, covers, labels, lengths)
            if ranks.max() <= _STALE * first:
                break
            first, rule = max(first, ranks.max()), candidates[int(ranks.argmax())]
            # A rule hides its rows from all later ones, so those with a further label go first.
            ranks = self._ranks(self.left & rule.cover, covers, labels, lengths + len(rule.body))
            if ranks.max() > 0.5:
                other = candidates[int(ranks.argmax())]
                rule = Candidate(rule.body + other.body, other.label, rule.cover & other.cover)
            self.rules.append((rule, rule.cover & self.left))
            self._take(rule.cover)
        if not first:
            self.open_labels = self.open_labels[:0]

    def _ranks(
        self, rows: np.ndarray, covers: np.ndarray, labels: np.ndarray, lengths: np.ndarray
    ) -> np.ndarray:
        """Each rule's cautious confidence among some rows, or 0 if it falls short of a limit."""
        limits, weigh, covers = self.data.limits, self.data.weigh, covers & rows
        size, right = weigh(covers), weigh(covers & self.data.labels[labels])
        prior = (weigh(self.data.labels & rows) / weigh(rows))[labels]
        fit = right >= np.maximum(limits.min_support, limits.min_confidence * size) - 1e-9
        fit &= (right > size * prior) & (lengths <= limits.max_conditions)
        fit &= _surprise(right, size, prior) > limits.price * lengths
        return np.round(fit * (right + _CAUTION * prior) / (size + _CAUTION), 9)

    def outputs(self) -> Iterator[Output]:
        return (Output(name, scale=_SCALE) for name in self.training.target.classes)

    def finished_rules(self, training: Training) -> Iterator[Rule]:
        """The list, ending with a rule for all other rows. Evidence is counted on `training`."""
        limits, everyone = self.data.limits, pack(np.ones(training.target.n_rows, bool))
        for rule, cover in self.rules:
            share = float(self.data.weigh(rule.cover) / self.data.weigh(everyone))
            pattern = self.data.items.pattern(rule.body, share)
            yield self._rule(pattern, cover, limits.min_confidence, training)
        last = self._rule(Pattern(), self.left if self.left.any() else everyone, 0.0, training)
        yield last if self.left.any() else Rule(last.pattern, last.points)

    def _rule(
        self, pattern: Pattern, cover: np.ndarray, min_confidence: float, training: Training
    ) -> Rule:
        _, target, weights, _ = training
        evidence = Evidence.of(target, weights * unpack(cover, target.n_rows))
        ranked = sorted(evidence.counts, key=lambda name: -evidence.counts[name])
        shares = {name: evidence.share(name) + 1e-9 for name in ranked}
        points = {name: round(_SCALE * s) for name, s in shares.items() if s >= min_confidence}
        return Rule(pattern, points, evidence)

    def _take(self, cover: np.ndarray) -> None:
        self.left = self.left & ~cover
        self.weights = self.training.weights * unpack(self.left, self.training.target.n_rows)
        total, totals = self.data.weigh(self.left), self.data.weigh(self.data.labels & self.left)
        self.open_labels = np.flatnonzero((totals > 0) & (totals < total))
        priors = np.clip(totals / max(total, 1e-300), 1e-9, 1 - 1e-9)
        self.chances = np.broadcast_to(priors[:, None], self.truth.shape)


def _surprise(right: np.ndarray, size: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The log-likelihood ratio of each rule's confidence against its label's prior."""
    return rel_entr(right, size * prior) + rel_entr(size - right, size * (1 - prior))
