"""Choosing among mined rules when all those that match add their points."""

import heapq
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ruleml.data.training import Training
from ruleml.kernels.bits import pack, unpack
from ruleml.kernels.heads import fit_head, fit_rest, shift
from ruleml.learners.association.mining import Candidate, Transactions
from ruleml.learners.thresholds import varying_labels
from ruleml.model import Evidence, Output, Rule

_SCALE = 10  # points to a unit of log-odds
_DOUBT = 0.75  # in rows
_MOST_SWEEPS = 3
_LABEL_PRICE = 0.5  # of a further label in a head, in conditions


class Scorecard:
    """The rules chosen so far, their log-odds, and the chances that they give the training rows.

    A label of a row is dealt with in so far as its chance is high, so later rules go to the rest.
    """

    most_passes = 20

    def __init__(self, training: Training, data: Transactions) -> None:
        target, self.weights = training.target, training.weights
        self.data, self.exclusive = data, not target.multilabel
        self.truth = target.matrix.T.toarray(order="C")
        priors = np.clip(target.totals(self.weights) / self.weights.sum(), 1e-9, 1 - 1e-9)
        self.starts = np.log(priors if self.exclusive else priors / (1 - priors))
        self.chances = np.repeat(priors[:, None], target.n_rows, axis=1)
        self.varying = np.flatnonzero(varying_labels(target))
        self.open_labels, self.target = self.varying, target
        self.everyone = pack(np.ones(target.n_rows, bool))
        self.rules: list[tuple[Candidate, np.ndarray]] = []

    def choose(self, candidates: Sequence[Candidate], max_rules: int) -> None:
        """Add the best candidate while one pays its price. Only labels that gain stay open."""
        distinct = {rule.cover.tobytes(): rule for rule in reversed(candidates)}
        for rule, _ in self.rules:
            distinct.pop(rule.cover.tobytes(), None)
        pool, gained = list(distinct.values())[::-1], np.zeros(len(self.starts), bool)
        # A rule's worth seldom rises, so only the top of the queue needs a fresh look.
        queue = [(-np.inf, place) for place in range(len(pool))]
        while queue and len(self.rules) < max_rules:
            _, place = heapq.heappop(queue)
            worth, head = self._best_head(pool[place], np.zeros(len(self.starts)), self.varying)
            if worth > 0 and queue and queue[0] < (-worth, place):
                heapq.heappush(queue, (-worth, place))
            elif worth > 0:
                self.rules.append((pool[place], head))
                self._add(pool[place].cover, head)
                self._refit_starts(pool[place].cover, head)
                gained |= head > 0
        self.open_labels, moving = np.flatnonzero(gained), gained
        for _ in range(_MOST_SWEEPS):
            before = self.starts.copy()
            self._refit(moving, prune=False)
            if not (moving := np.abs(self.starts - before) > 0.1).any():
                break
        self._refit(gained, prune=True)

    def outputs(self) -> Iterator[Output]:
        starts = np.rint(_SCALE * self.starts).astype(int).tolist()
        return map(partial(Output, scale=_SCALE), self.target.classes, starts)

    def finished_rules(self) -> Iterator[Rule]:
        """The rules by their leading label, strongest first, each with its labels ranked."""
        names, target = self.target.classes, self.target
        for rule, head in sorted(self.rules, key=lambda r: (r[1].argmax(), -r[1].max().round(6))):
            ranked = np.argsort(-head.round(6), kind="stable")[: np.count_nonzero(head)].tolist()
            points = {names[label]: round(_SCALE * head[label]) for label in ranked}
            if any(points.values()):
                rows = np.flatnonzero(unpack(rule.cover, target.n_rows))
                counted, weights = (
                    ranked if target.multilabel else range(len(names)),
                    self.weights[rows],
                )
                counts: dict[Any, float] = {
                    names[label]: self.truth[label, rows] @ weights for label in counted
                }
                yield Rule(
                    self.data.items.pattern(rule.body), points, Evidence(weights.sum(), counts)
                )

    def _refit(self, labels: np.ndarray, prune: bool) -> None:
        """Refit each head that names one of these labels. `prune` drops rules that do not pay."""
        kept = []
        for rule, head in self.rules:
            new = head
            if labels[own := np.flatnonzero(head)].any():
                worth, new = self._best_head(rule, head, own)
                new *= worth > 0 or not prune
                self._add(rule.cover, new - head)
                self._refit_starts(rule.cover, new)
            if new.any():
                kept.append((rule, new))
        self.rules = kept

    def _best_head(
        self, rule: Candidate, head: np.ndarray, labels: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The log loss that a rule can save, less its price, and the points with which it does."""
        limits, points = self.data.limits, np.empty(len(labels))
        label_price = _LABEL_PRICE * limits.price
        saved = fit_head(
            self.truth,
            self.chances,
            self.weights,
            rule.cover,
            labels,
            head[labels],
            points,
            _DOUBT,
            label_price,
            limits.min_support,
            limits.min_confidence,
        )
        new = np.zeros(len(head))
        new[labels] = points
        # Rounding keeps the order of additions from breaking a tie between rules.
        return round(saved + label_price - limits.price * len(rule.body), 6) if saved else 0.0, new

    def _add(self, cover: np.ndarray, points: np.ndarray) -> None:
        for label in np.flatnonzero(points).tolist():
            shift(self.chances, cover, label, points[label], self.exclusive)

    def _refit_starts(self, cover: np.ndarray, head: np.ndarray) -> None:
        """Move points between a rule and the starts, which changes only the other rows."""
        rest = self.everyone & ~cover
        for label in np.flatnonzero(head).tolist():
            step = fit_rest(
                self.truth[label], self.chances[label], self.weights, rest, _DOUBT, head[label]
            )
            if abs(step) > 0.03:
                shift(self.chances, rest, label, step, self.exclusive)
                self.starts[label] += step
                head[label] -= step
