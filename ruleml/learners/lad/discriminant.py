"""LAD's discriminant, a weighted sum of patterns, and how it is learned.

Patterns are added one at a time where the log loss falls by more than their price. Between
additions all points are refitted, each pattern is revised in the light of the others, and
whatever no longer pays is dropped.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from deap.tools import Logbook
from scipy.special import entr

from ruleml.kernels.logistic import Prior, Scores, fit_head, gradients, shift
from ruleml.kernels.newton import refit
from ruleml.learners.lad.evolution import Evolution
from ruleml.learners.lad.purity import pure_cover, purify, purity
from ruleml.learners.lad.search import Found, Literals, PatternSearch, Stakes
from ruleml.learners.lad.settings import Settings

K = dict(
    c=0.11,
    clr=1,
    nb=0,
    rn=0.0,
    cm=0.0,
    mdl=0.35,
    rx=0.7,
    reb=0,
    T=0.6,
    pe=0.2,
    knee=3.0,
    fl=0.01,
    sp=5,
    ridge=0.8,
    re=0.5,
    pp=1.0,
    th=0.4,
    rth=0.2,
    rp=0.6,
    step=0.2,
    alpha=0.012,
    off=20,
    disp=0.6,
    cyc=2,
    lazy=0.7,
    bud=30000,
    ga=0.3,
    gb=4.0,
    grow=1.5,
    ae=1.0,
    ap=0.5,
    mls=1.0,
    mlp=1.0,
    mlr=1.0,
    mla=1.0,
    rev=1,
    probe=3,
    sep=1,
    fr=1.0,
    te=0.0,
    sub=0.0,
)

# Below this many rows, a search reads them all.
FEW_ROWS = 1000


class Problem(NamedTuple):
    """Rows to learn from. One output means two classes."""

    search: PatternSearch
    truth: np.ndarray  # (outputs, rows) of uint8
    weights: np.ndarray  # in the loss; 0 leaves a row out
    exclusive: bool = False  # classes, as against labels
    inflation: float = 1.0  # how much sampling the rows has raised the variance of a gradient


class Discriminant:
    """Patterns, their covers, and the log-odds that each gives to each output.

    Rule 0 is the intercept, and the next `n_fixed` are the caller's, known only by their covers.
    `each` maps over searches that are independent, `width` at a time.
    """

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        seed: int,
        fixed: Iterable[np.ndarray] = (),
        each: Callable[..., Any] = map,
        width: int = 1,
    ) -> None:
        self.search, truth, weights, self.exclusive, self.inflation = problem
        self.settings, self.each, self.width = settings, each, width
        self.logbook = Logbook()
        self.total = weights.sum()
        shares = (truth @ weights + 0.5) / (self.total + 1)
        odds = shares if self.exclusive else shares / (1 - shares)
        totals = odds.sum(keepdims=True) if self.exclusive else odds + 1
        spread = np.ones(len(weights))
        self.scores = Scores(truth, weights, np.outer(odds, spread), np.outer(totals, spread))
        self.patterns: list[Literals] = [()]
        self.covers, self.heads = self.search.all_rows[None].copy(), np.log(odds)[None]
        self.prior = Prior(K["ridge"] * max(settings.complexity, 1) ** K["re"], float(K["knee"]))
        self.size, self.n_fixed = 0, 0
        self.random = np.random.default_rng(seed)
        self.draws = self.random.random(2 * len(weights))
        self.first_error = self.error = self._brier_score()
        self.evolution = Evolution(self.search, settings, seed, self.logbook)
        for cover in fixed:
            self._append((), cover & self.search.all_rows)
            self.n_fixed += 1
            fit_head(
                self.scores, self.covers[self.n_fixed], self.heads[self.n_fixed], self.prior, 0.0, 0
            )

    @property
    def n_rules(self) -> int:
        return len(self.patterns) - 1

    @property
    def price(self) -> float:
        """What a condition must save, in nats.

        It must beat chance, which offers more where there are many tests to choose from and the
        classes are noisy. It must also be worth reading: the first rules must each remove a fair
        part of the loss, while one more rule hardly burdens a model that is already long.
        """
        noise = ((self.error + K["fl"]) / 0.1) ** K["disp"] * self.inflation
        chance = K["c"] * math.log(2 * self.search.binned.n_bins + 2) * noise
        reading = (
            (10 * self.error + 0.01) ** K["rx"] * K["alpha"] * self.total / (K["off"] + self.size)
        )
        if not self.exclusive and len(self.heads[0]) > 1:
            chance *= K["mls"]
            reading *= K["mla"]
        return max(chance / self.settings.complexity, reading / self.settings.complexity ** K["ae"])

    def learn(self) -> Iterator[None]:
        """Add, refit and revise patterns, pausing after each addition."""
        if self.n_rules:
            self._tidy()
        for cycle in range(K["cyc"]):
            before = len(self.logbook)
            yield from self._grow()
            while cycle == 0 and self._evolve():
                yield from self._grow()
            if len(self.logbook) == before:
                break
            self._tidy()
        self.refit()
        if self._is_flawless():
            self.simplify(self.size)
        self.refit(prune=False)

    def _is_flawless(self) -> bool:
        truth, weights, odds, _ = self.scores
        return len(truth) == 1 and not self.n_fixed and not weights @ ((odds[0] > 1) != truth[0])

    def simplify(self, most: float) -> None:
        """Trade the rules for pure patterns of one class, if `most` conditions say it all.

        They must be far shorter than a list of the rows' classes, or they could be luck.
        """
        truth, weights = self.scores.truth[0], self.scores.weights
        share = truth @ weights / self.total
        information = self.total * (entr(share) + entr(1 - share))
        most = min(most, K["mdl"] * math.sqrt(information))
        best, sign = None, 0
        for side in (1, 0):
            found = pure_cover(self.search, truth == side, most) if most >= 1 else None
            if found and len(found) <= (self.settings.max_rules or math.inf):
                best, sign, most = found, 2 * side - 1, sum(map(len, found)) - 1
        if best is None:
            return
        for cover, head in zip(self.covers[1:], self.heads[1 : len(self.patterns)], strict=False):
            self._shift(cover, -head)
        self.patterns, self.size = [()], 0
        self.adopt(best, sign * np.array([[-3.0]] + [[6.0]] * len(best)))
        for _ in range(3):
            self.refit(prune=False)

    def adopt(self, patterns: list[Literals], heads: np.ndarray) -> None:
        """Start from rules learned on other rows. `heads` has those of the fixed rules too."""
        for rule, head in enumerate(heads):
            if rule > self.n_fixed:
                if not (literals := patterns[rule - self.n_fixed - 1]) or literals in self.patterns:
                    continue
                rule = self._append(literals, self.search.cover(literals))
            self._shift(self.covers[rule], head - self.heads[rule])
            self.heads[rule] = head

    def worth(self, rule: int) -> float:
        """The loss that a rule saves, the others being as they are."""
        head = self.heads[rule]
        stakes = self._stakes(head, self.covers[rule])
        return self.search.climb(stakes, 0.0, self.patterns[rule], max_steps=0).gain

    def _grow(self) -> Iterator[None]:
        """Add patterns greedily, always for the output whose last search promised most."""
        aims = self._aims()
        bans = [[] for _ in aims]
        promise = np.full(len(aims), np.inf)
        refit_at = max(4, K["grow"] * self.n_rules)
        while promise.max() > 0 and not self._is_full():
            batch = [a for a in np.argsort(-promise, kind="stable")[: self.width] if promise[a] > 0]
            offsets = self.random.integers(len(self.scores.weights), size=len(batch))
            proposals = list(
                self.each(
                    self._propose,
                    [aims[a] for a in batch],
                    offsets,
                    [()] * len(batch),
                    [bans[a] for a in batch],
                )
            )
            promise[batch] = [round(found.gain, 3) for found in proposals]
            for aim, found in sorted(
                zip(batch, proposals, strict=True), key=lambda p: -promise[p[0]]
            ):
                if promise[aim] > 0 and promise[aim] >= K["lazy"] * promise.max():
                    if self._add(found, aims[aim][0]):
                        if K["clr"] == 1:
                            bans[aim].clear()
                        if K["clr"] == 2:
                            bans[aim][:] = [b for b in bans[aim] if self.random.random() < 0.7]
                        yield
                    elif len(bans[aim]) < K["nb"]:
                        bans[aim].append(
                            self.search.binned.index.level_column[
                                self.random.choice(found.literals) >> 3
                            ]
                        )
                    else:
                        promise[aim] = 0
            if self.n_rules >= refit_at:
                refit_at *= K["grow"]
                self.refit()

    def _aims(self) -> list[tuple[int, float]]:
        """Outputs and signs. A single output has patterns for and against it."""
        n_outputs = self.heads.shape[1]
        return [(0, 1.0), (0, -1.0)] if n_outputs == 1 else [(k, 1.0) for k in range(n_outputs)]

    def _is_full(self) -> bool:
        return self.settings.max_rules is not None and self.n_rules >= self.settings.max_rules

    def _propose(
        self, aim: tuple[int, float], offset: int, start: Literals = (), banned=()
    ) -> Found:
        stakes, price = self._stakes_in(aim, offset), self.price
        found = self.search.climb(
            stakes, price, start, K["th"] * self.settings.complexity ** K["te"], banned=banned
        )
        if self.settings.min_purity and found.literals:
            wanted = self.scores.truth[aim[0]] == (aim[1] > 0)
            needs = np.maximum(stakes.amounts >> 32, 0) / stakes.unit
            pure = purify(self.search, found.literals, wanted, needs, self.settings.min_purity)
            found = self.search.climb(stakes, price, pure, max_steps=0)
        return found._replace(gain=found.gain - K["rp"] * price if found.literals else 0.0)

    def _evolve(self) -> bool:
        """Where greedy growth has stalled with much left to explain, try the genetic algorithm."""
        if self._is_full() or not self.settings.n_generations:
            return False
        self.refit()
        if self.error <= K["ga"] * self.first_error:
            return False
        output = int(np.argmax(self._errors().round(6)))
        aim = output, -1.0 if self.heads.shape[1] == 1 and self.random.random() < 0.5 else 1.0
        stakes = self._stakes_in(aim, 0, budget=2 * FEW_ROWS)
        # So wide a search meets more lucky patterns, so its find must be beyond doubt.
        price = max(self.price, self.inflation * math.log(2 * self.search.binned.n_bins + 2) / 2)
        best = self.evolution.run(
            lambda start: self.search.climb(stakes, price, start, max_steps=len(start) + 1),
            K["gb"] * price,
            self.n_rules + 1,
        )
        found = self._propose(aim, 0, best)
        return found.gain > price * (len(found.literals) + 2) and self._add(found, output)

    def _add(self, found: Found, output: int) -> bool:
        """Give a new pattern its points, unless it turns out not to pay."""
        if self._is_full() or found.literals in self.patterns:
            return False
        rule = self._append(found.literals, found.cover)
        both = np.array([0, rule])
        refit(self.scores, output, self.covers, both, self.heads, self.prior, np.zeros(2))
        self._share(rule, output)
        self._rebalance(rule)
        self.logbook.record(
            rule=rule, gen=0, max=found.gain, avg=found.gain, size=len(found.literals)
        )
        return True

    def _append(self, literals: Literals, cover: np.ndarray) -> int:
        rule = len(self.patterns)
        if rule == len(self.heads):
            self.covers = np.concatenate([self.covers, self.covers, self.covers, self.covers])
            self.heads = np.concatenate([self.heads, self.heads, self.heads, self.heads])
        self.patterns.append(literals)
        self.covers[rule], self.heads[rule] = cover, 0
        self.size += len(literals)
        return rule

    def _tidy(self) -> None:
        self.refit()
        if not self.settings.min_purity:
            for _ in range(K["rev"]):
                rules = range(1 + self.n_fixed, len(self.patterns))
                for first in range(0, len(rules), self.width):
                    batch = rules[first : first + self.width]
                    offsets = self.random.integers(len(self.scores.weights), size=len(batch))
                    for rule, found in zip(
                        batch, list(self.each(self._revision, batch, offsets)), strict=True
                    ):
                        self._replace(rule, found)
                self.refit()

    def _revision(self, rule: int, offset: int) -> Found:
        """The best pattern near a rule's own, for the points that it gives."""
        stakes = self._stakes(self.heads[rule], self.covers[rule], offset)
        return self.search.climb(
            stakes, self.price, self.patterns[rule], K["rth"] * self.settings.complexity ** K["te"]
        )

    def _replace(self, rule: int, found: Found) -> None:
        head, old = self.heads[rule], self.covers[rule]
        if found.literals != self.patterns[rule]:
            self._shift(old & ~found.cover, -head)
            self._shift(found.cover & ~old, head)
            self.size += len(found.literals) - len(self.patterns[rule])
            if found.literals in self.patterns:  # which includes the intercept's, the empty one
                twin = self.patterns.index(found.literals)
                self.heads[twin] += head
                head[:] = 0
                self.patterns[rule] = (-1,) * len(found.literals)
                self._rebalance(twin)
                return
            self.patterns[rule], self.covers[rule] = found.literals, found.cover
            self._rebalance(rule)
        self._share(rule, int(np.abs(head).round(6).argmax()))

    def _share(self, rule: int, lead: int) -> None:
        """Give points to the other outputs for which they pay."""
        if self.heads.shape[1] > 1 and not self.settings.min_purity:
            price = K["pp"] * self.price * (1 if self.exclusive else K["mlp"])
            fit_head(self.scores, self.covers[rule], self.heads[rule], self.prior, price, lead)

    def _rebalance(self, rule: int) -> None:
        """Refit one rule's points together with the intercept."""
        rules = np.array([0, rule] if rule else [0])
        for output in (
            self.heads[rule].nonzero()[0] if K["reb"] else [np.abs(self.heads[rule]).argmax()]
        ):
            refit(self.scores, output, self.covers, rules, self.heads, self.prior, np.zeros(2))

    def refit(self, prune: bool = True) -> None:
        """Take a Newton step on all points, and drop the points and rules that do not pay."""
        heads, price = self.heads[: len(self.patterns)], self.price * prune
        rule_prices = price * (np.array([len(literals) for literals in self.patterns]) + K["rp"])
        rule_prices[: 1 + self.n_fixed] = 0
        given = heads != 0
        given[0] = True
        n_points = given.sum(axis=1)
        pp = K["pp"] * (1 if self.exclusive else K["mlp"])
        for output in range(heads.shape[1]):
            rules = given[:, output].nonzero()[0]
            prices = np.where(n_points[rules] == 1, rule_prices[rules], pp * price)
            if refit(self.scores, output, self.covers, rules, self.heads, self.prior, prices):
                n_points[rules] -= heads[rules, output] == 0
        if self.settings.min_purity:
            self._drop_turncoats()
        kept = heads.any(axis=1)
        kept[: 1 + self.n_fixed] = True
        if not kept.all():
            rules = kept.nonzero()[0]
            self.heads[: len(rules)], self.covers[: len(rules)] = heads[rules], self.covers[rules]
            self.patterns = [self.patterns[rule] for rule in rules]
            self.size = sum(map(len, self.patterns))
        self.error = self._brier_score()
        self.prior = Prior(
            K["ridge"]
            * max(self.settings.complexity, 1) ** K["re"]
            * (10 * self.error + 0.3) ** K["rn"],
            float(K["knee"]),
        )

    def _drop_turncoats(self) -> None:
        """A pattern that is pure for a class may not end up counting against it."""
        for rule in range(1 + self.n_fixed, len(self.patterns)):
            head, cover = self.heads[rule], self.covers[rule]
            output = np.abs(head).argmax()
            wanted = self.scores.truth[output] == (head[output] > 0)
            against = head[output] < 0 and len(head) > 1
            if against or purity(self.search, cover, wanted) < self.settings.min_purity:
                self._shift(cover, -head)
                head[:] = 0

    def _shift(self, cover: np.ndarray, head: np.ndarray) -> None:
        for output in head.nonzero()[0]:
            shift(self.scores, output, cover, head[output])

    def _stakes_in(self, aim: tuple[int, float], offset: int, budget: float = 0) -> Stakes:
        head = np.zeros(self.heads.shape[1])
        head[aim[0]] = K["step"] * aim[1]
        return self._stakes(head, self.covers[0, :0], offset, budget)

    def _stakes(
        self, head: np.ndarray, cover: np.ndarray, offset: int = 0, budget: float = 0
    ) -> Stakes:
        n_rows = len(self.scores.weights)
        amounts, active = np.empty(n_rows, np.int64), np.empty_like(self.search.all_rows)
        budget = float(budget or K["bud"]) if n_rows > FEW_ROWS else np.inf
        sums = gradients(self.scores, head, cover, self.draws[offset:], budget, amounts, active)
        return Stakes(
            amounts,
            active,
            *sums,
            self.prior.ridge * float((head**2 / np.hypot(1, head / self.prior.knee)).sum()),
        )

    def _errors(self) -> np.ndarray:
        """Each output's mean squared error."""
        truth, weights, odds, totals = self.scores
        errors = odds / totals
        errors -= truth
        return np.square(errors, out=errors) @ weights / self.total

    def _brier_score(self) -> float:
        errors = self._errors()
        return float(errors.sum() * (2 if len(errors) == 1 else 1))
