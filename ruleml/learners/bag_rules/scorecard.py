"""A weighted sum of tests on bags, grown one test at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ruleml.data.bags import Bags
from ruleml.kernels.bits import pack
from ruleml.kernels.logistic import Prior, Scores, fit_head, shift
from ruleml.kernels.newton import refit
from ruleml.learners.bag_rules.quotas import Pull
from ruleml.learners.bag_rules.search import BagSearch, Test

_PRIOR = Prior(ridge=2.0, knee=3.0)
# A clear test is judged almost without shrinkage, and must be worth this many conditions.
_CLEAR_RIDGE, _CLEAR_WORTH = 0.5, 3
_LEAST_WORTH = 0.01


class Lesson(NamedTuple):
    """Bags to learn from. One output means two classes."""

    bags: Bags
    truth: np.ndarray  # boolean (bags, outputs)
    weights: np.ndarray
    exclusive: bool  # classes, as against labels


class Limits(NamedTuple):
    total_conditions: int
    rules: int
    conditions: int | None


class Scorecard:
    """Tests, and the log-odds that each gives to each output. Row 0 of `heads` is the intercept."""

    def __init__(self, lesson: Lesson, limits: Limits, seed: int) -> None:
        bags, _, weights, self.exclusive = lesson
        truth, ones = np.ascontiguousarray(lesson.truth.T, np.uint8), np.ones(len(weights))
        shares = (truth @ weights + 0.5) / (weights.sum() + 1)
        odds = shares if self.exclusive else shares / (1 - shares)
        totals = odds.sum(keepdims=True) if self.exclusive else odds + 1
        self.scores = Scores(truth, weights, np.outer(odds, ones), np.outer(totals, ones))
        self.tests: list[Test] = []
        self.covers, self.heads = pack(ones > 0)[None], np.log(odds)[None]
        entropies = -weights.sum() * (shares * np.log(shares) + (1 - shares) * np.log1p(-shares))
        self.limits, self.entropy = limits, entropies.sum()
        self.search = BagSearch(bags, weights, limits.conditions, entropies.max(), seed)

    @property
    def room(self) -> int:
        """The conditions that it may still take on."""
        return self.limits.total_conditions - sum(test.size for test in self.tests)

    @property
    def is_full(self) -> bool:
        return not self.room or len(self.tests) == self.limits.rules

    @property
    def is_done(self) -> bool:
        """Whether it is full, or gets every bag right with too few conditions for luck."""
        if self.is_full:
            return True
        truth, _, odds, _ = self.scores
        said = odds == odds.max(axis=0) if self.exclusive else odds > 1
        size = self.limits.total_conditions - self.room
        return bool((said == truth).all() and size * self.search.luck < self.entropy)

    def grow(self, clear: bool) -> Iterator[None]:
        """Add tests, always for the output that promises most, and pause after each.

        Tests that must be `clear` are sought with more care, and revised.
        """
        promise = np.full(self.heads.shape[1], np.inf)
        least = _CLEAR_WORTH * self.search.price if clear else _LEAST_WORTH
        classes = range(len(promise)) if clear and self.exclusive else ()
        first_pulls = [self.pull(k, _CLEAR_RIDGE) for k in classes]
        while promise.max() > least and not self.is_done:
            output = int(promise.argmax())
            pull = self.pull(output, _CLEAR_RIDGE if clear else _PRIOR.ridge)
            test = self.search.best(pull, self.room, thorough=clear)
            is_new = all(test[1:] != known[1:] for known in self.tests)
            promise[output] = test.worth if is_new or not clear else 0
            if promise[output] > max(least, promise.max() / 2):
                self.add(test, output)
                if clear:
                    self._revise(output)
                yield
        self._describe_rest(first_pulls, least)

    def _describe_rest(self, first_pulls: list[Pull], least: float) -> None:
        """Give a class that wins only by default its own test, so that its bags have a reason."""
        for output, pull in enumerate(first_pulls):
            if self.is_full or (self.heads[1:, output] > 0).any():
                continue
            test = self.search.best(pull, self.room, thorough=True)
            if test.worth > least and pull.gradients @ self.search.passes(test) > 0:
                self.add(test, output)

    def add(self, test: Test, output: int) -> None:
        """Give a test points for this output, and for any others that they pay for."""
        self.tests.append(test)
        self.covers = np.vstack([self.covers, pack(self.search.passes(test))])
        self.heads = np.vstack([self.heads, np.zeros(self.heads.shape[1])])
        self._fit(len(self.tests), output)

    def pull(self, output: int, ridge: float = _PRIOR.ridge) -> Pull:
        """What each bag still asks of one output."""
        truth, weights, odds, totals = self.scores
        chances = odds[output] / totals[min(output, len(totals) - 1)]
        return Pull.of(
            weights * (truth[output] - chances), weights * chances * (1 - chances), ridge
        )

    def _revise(self, output: int) -> None:
        """Polish each test that serves just this output, in the light of the others."""
        own = (self.heads[:, output] != 0) & (np.count_nonzero(self.heads, axis=1) == 1)
        for rule in (1 + np.flatnonzero(own[1:])).tolist():
            shift(self.scores, output, self.covers[rule], -self.heads[rule, output])
            self.heads[rule, output], old = 0, self.tests[rule - 1]
            self._refit(output)
            new = self.search.polish(old, self.pull(output, _CLEAR_RIDGE), self.room + old.size)
            self.tests[rule - 1], self.covers[rule] = new, pack(self.search.passes(new))
            self._fit(rule, output)

    def _fit(self, rule: int, lead: int) -> None:
        head = self.heads[rule]
        fit_head(self.scores, self.covers[rule], head, _PRIOR, self.search.price / 2, lead)
        for output in np.flatnonzero(head).tolist() * 3:
            self._refit(output)

    def _refit(self, output: int) -> None:
        """One Newton step on all the points of an output."""
        rules = np.append(0, 1 + np.flatnonzero(self.heads[1:, output]))
        refit(self.scores, output, self.covers, rules, self.heads, _PRIOR, np.zeros(len(rules)))
