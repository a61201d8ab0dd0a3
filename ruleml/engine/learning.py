"""How a discriminant is learned.

Patterns are added one at a time, where the log loss falls by more than their price. Then all
points are refitted, each pattern is revised in the light of the others, and whatever no longer
pays is dropped. The constants were chosen on many data sets, with the same values for all.
"""

import copy
import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from deap.tools import Logbook
from scipy.special import entr

from ruleml.engine.discriminant import RULE_COST, Discriminant
from ruleml.engine.evolution import Evolution
from ruleml.engine.purity import pure_cover, purify, purity
from ruleml.engine.sampling import own_stream
from ruleml.engine.search import Found, Literals, PatternSearch, Stakes
from ruleml.engine.settings import Settings
from ruleml.kernels.bits import pack
from ruleml.kernels.logistic import Prior

# A condition must bring this share of its pattern's gain when it is added, and this to stay.
THRIFT_TO_ADD, THRIFT_TO_STAY = 0.45, 0.2
# A new pattern is judged for a step of this many log-odds.
FIRST_STEP = 0.2
# Up to this many rows, a search reads them all. Beyond, it samples those with little at stake.
FEW_ROWS, ROW_BUDGET, EVOLUTION_ROW_BUDGET = 1000, 10_000.0, 2000.0
# With more than this part of the first error left, evolve. With less, look for a plain concept.
MUCH_ERROR = 0.3
# Brier scores, summed over the rows, that leave room for lucky patterns and for hidden ones.
SOME_DOUBTS, MANY_DOUBTS = 100, 200
ROOMY_SIZE = 200  # conditions


class Problem(NamedTuple):
    """Rows to learn from, as `Discriminant` takes them."""

    search: PatternSearch
    truth: np.ndarray
    weights: np.ndarray  # in the loss; 0 leaves a row out
    exclusive: bool = False
    inflation: float = 1.0  # how much sampling the rows has raised the variance of a gradient


@dataclass
class Aim:
    """An output to raise or to lower, with the gain of the last pattern found for that."""

    output: int
    sign: float = 1.0
    promise: float = math.inf
    banned: list[int] = field(default_factory=list)  # columns that led back to known patterns


class Learner:
    """Learns `model`. `each` maps over searches that are independent."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        seed: int,
        fixed: Iterable[np.ndarray] = (),
        each: Callable[..., Any] = map,
    ) -> None:
        self.problem, self.search, self.settings, self.each = (
            problem,
            problem.search,
            settings,
            each,
        )
        # A sample of a large table is searched twice at a time, which threads can share.
        self.width = 2 if problem.inflation > 1 else 1
        self.labels = len(problem.truth) > 1 and not problem.exclusive
        self.log_tests = math.log(2 * self.search.binned.n_bins + 2)
        self.seed, self.logbook, n_rows = seed, Logbook(), len(problem.weights)
        self.draws = self.random.random(2 * n_rows) if n_rows > FEW_ROWS else np.zeros(n_rows)
        self.model = self._new_model(fixed)
        self._measure()
        self.first_error, self.luck = self.error, 0.0

    def learn(self) -> Iterator[None]:
        """Pauses after each new pattern."""
        is_first = self.model.n_rules == self.model.n_fixed
        if self.model.n_rules:
            self._revise()
        yield from self.grow()
        while is_first and self._evolve():
            yield from self.grow()
        if self.logbook:
            self._revise()
            # Revision opens new gaps. Only the patterns that fill them need revising again.
            revised = set(self.model.patterns)
            yield from self.grow()
            if not revised.issuperset(self.model.patterns):
                self._revise(revised)
        self.simplify()
        self.refit(prune=False)

    @cached_property
    def random(self) -> np.random.Generator:
        return own_stream(self.seed + 1)

    @cached_property
    def evolution(self) -> Evolution:
        return Evolution(self.search, self.settings, self.seed, self.logbook)

    @property
    def price(self) -> float:
        """What a condition must save, in nats.

        It must beat chance, which offers more where there are many tests to choose from and the
        classes are noisy. It must also be worth reading: an early rule must remove a fair part
        of the loss, while one more hardly burdens a model that is already long.
        """
        noise = 10 * self.error
        chance = 0.11 * self.log_tests * (noise + 0.1) ** 0.45 * self.problem.inflation
        reading = (0.003 if self.labels else 0.009) * noise**0.7 * self.model.total
        # What sampling adds to the variance is all luck.
        luck = max(self.luck, 0.5 * self.log_tests * (self.problem.inflation - 1))
        # A roomy model buys luck at a discount. Many rows offer lucky patterns without end, so the
        # discount fades as the model grows, and a sample of a large table gets none.
        fading = math.inf if self.problem.inflation > 1 else self.model.size / ROOMY_SIZE
        luck *= max(1, min(self.settings.complexity, fading))
        return max(chance, luck, reading / (20 + self.model.size)) / self.settings.complexity

    @property
    def point_price(self) -> float:
        """What a rule's points for one more output must save. Labels help each other cheaply."""
        return self.price * (0.12 if self.labels else 0.4)

    def adopt(self, patterns: Sequence[Literals], heads: np.ndarray) -> None:
        """Start from given rules. `heads` begins with the intercept's and the fixed rules'."""
        model, first = self.model, 1 + self.model.n_fixed
        for rule in range(first):
            model.set_head(rule, heads[rule])
        for literals, head in zip(patterns, heads[first:], strict=True):
            if literals not in model.patterns:
                model.set_head(model.append(literals, self.search.cover(literals)), head)

    def worth(self, rule: int) -> float:
        """The loss that a rule saves, the others being as they are."""
        stakes = self._stakes(self.model.heads[rule], self.model.covers[rule])
        return self.search.climb(stakes, 0.0, self.model.patterns[rule], max_steps=0).gain

    def grow(self) -> Iterator[None]:
        """Add patterns greedily, always for the aim whose last search promised most."""
        aims = [Aim(output) for output in range(self.model.n_outputs)]
        aims += [Aim(0, -1.0)] * (len(aims) == 1)
        refit_at = max(4, 1.5 * self.model.n_rules)
        while aims and not self._is_full():
            batch = aims[: self.width]
            proposals = list(self.each(self._propose, batch, self._offsets(len(batch))))
            for aim, found in zip(batch, proposals, strict=True):
                aim.promise = round(found.gain, 3)
            bar = 0.7 * max(aim.promise for aim in aims)
            for aim, found in sorted(
                zip(batch, proposals, strict=True), key=lambda p: -p[0].promise
            ):
                if aim.promise > 0 and aim.promise >= bar and self._add(found, aim):
                    yield
            aims = sorted((aim for aim in aims if aim.promise > 0), key=lambda aim: -aim.promise)
            if self.model.n_rules >= refit_at:
                refit_at *= 1.5
                self._check_luck(batch[0])
                self.refit()

    def refit(self, prune: bool = True) -> None:
        self.model.refit(self.price * prune, self.point_price * prune)
        if self.settings.min_purity:
            self.model.drop([rule for rule in self.model.learned if not self._is_pure(rule)])
        self._measure()

    def simplify(self) -> None:
        """Trade the rules of a yes-or-no task for a few patterns of one class that do as well.

        Greedy steps and sums of points can say a plain concept in a roundabout way. So cover the
        rows of which the model is sure with pure patterns. Keep those if they make about as few
        mistakes, and are far too short to be luck.
        """
        model, (search, truth, weights, *_) = self.model, self.problem
        if model.n_outputs > 1 or model.n_fixed or self.error > MUCH_ERROR * self.first_error:
            return
        share, doubts = truth[0] @ weights / model.total, np.abs(model.residuals()[0])
        information = model.total * (entr(share) + entr(1 - share))
        most, mistakes = (
            min(model.size, 0.35 * math.sqrt(information)),
            weights @ (doubts > 0.5),
        )
        if model.size < (8 if mistakes else 2):
            return
        sure = search.among(self._strict_doubts() < 0.3) if mistakes else search
        patterns, sign = None, 0
        for side in (1, 0):
            found = pure_cover(sure, truth[0] == side, most)
            if found and len(found) <= (self.settings.max_rules or math.inf):
                patterns, sign, most = found, 2 * side - 1, sum(map(len, found)) - 1
        if not patterns:
            return
        self.model = self._new_model()
        self.adopt(patterns, sign * np.array([[-2.0]] + [[4.0]] * len(patterns)))
        for _ in range(4):
            self.refit(prune=False)
        if mistakes:  # the doubtful rows may move the cuts, and have left some patterns needless
            self._revise()
            self.model.refit(self.log_tests)
        # Among noisy rows, spare conditions are bound to catch a few flukes.
        flukes = 0.5 * max(model.size - 3 * self.model.size, 0)
        if weights @ (np.abs(self.model.residuals()[0]) > 0.5) > mistakes + flukes + 1e-9:
            self.model = model
        self._measure()

    def _strict_doubts(self) -> np.ndarray:
        """Each row's error, without the rules that may only have caught flukes."""
        strict = copy.deepcopy(self.model)
        for _ in range(2):
            strict.refit(self.log_tests)
        return np.abs(strict.residuals()[0])

    def _check_luck(self, aim: Aim) -> None:
        """Raise the price if the latest patterns gained no more than one on shuffled rows does.

        Many noisy rows would otherwise feed the model rules for ever.
        """
        exempt = self.labels and self.problem.inflation == 1
        if exempt or self.error * self.model.total < SOME_DOUBTS or self.model.n_rules < 9:
            return
        stakes = self._new_stakes(aim, 0)
        rows, amounts = np.flatnonzero(self.problem.weights), stakes.amounts
        amounts[rows] = self.random.permutation(amounts[rows])
        shuffled = stakes._replace(active=pack(amounts != 0))
        flukes = self.search.climb(shuffled, self.price, (), THRIFT_TO_ADD)
        latest = [entry["max"] for entry in self.logbook[-4:]]
        if flukes.literals and np.median(latest) < 1.5 * flukes.gain:
            self.luck = max(self.luck, 0.7 * (self.price + flukes.gain / len(flukes.literals)))
            if self.problem.inflation == 1:  # a sample's heavy rows can bring luck of any size
                self.luck = min(self.luck, self.log_tests / 2)

    def _new_model(self, fixed: Iterable[np.ndarray] = ()) -> Discriminant:
        search, truth, weights, exclusive, _ = self.problem
        return Discriminant(truth, weights, exclusive, search.all_rows, self._prior(0.1), fixed)

    def _measure(self) -> None:
        self.error = float(self.model.errors().sum())
        self.model.prior = self._prior(self.error)

    def _prior(self, error: float) -> Prior:
        """Points shrink more under noise, and in a roomy model, whose rules should share a job."""
        room = max(self.settings.complexity, 1)
        return Prior(0.7 * room**0.75 * (10 * error + 0.3) ** (0.6 - 0.18 / room), 5.0 * room**2)

    def _is_full(self) -> bool:
        return self.settings.max_rules is not None and self.model.n_rules >= self.settings.max_rules

    def _propose(self, aim: Aim, offset: int, start: Literals = ()) -> Found:
        """The best new pattern, with its gain net of the whole rule's price."""
        stakes, price = self._new_stakes(aim, offset), self.price
        found = self.search.climb(stakes, price, start, THRIFT_TO_ADD, banned=aim.banned)
        if self.settings.min_purity and found.literals:
            wanted = self.problem.truth[aim.output] == (aim.sign > 0)
            needs = np.maximum(stakes.amounts >> 32, 0) / stakes.unit
            pure = purify(self.search, (), wanted, needs, self.settings.min_purity)
            found = self.search.climb(stakes, price, pure, max_steps=0)
        return found._replace(gain=found.gain - RULE_COST * price if found.literals else 0.0)

    def _evolve(self) -> bool:
        """Where greedy growth has stalled with much left to explain, try the genetic algorithm."""
        if self._is_full() or not self.settings.n_generations:
            return False
        self._measure()
        left = self.error / (self.first_error + 1e-100)
        # Among few doubtful rows, only a concept that greedy search missed whole could stand out.
        if left <= (MUCH_ERROR if self.error * self.model.total > MANY_DOUBTS else 0.7):
            return False
        self.refit()
        aim = Aim(int(self.model.errors().round(6).argmax()))
        stakes = self._new_stakes(aim, 0, EVOLUTION_ROW_BUDGET)
        # So wide a search meets more lucky patterns, so its find must be beyond doubt.
        price = max(self.price, self.problem.inflation * self.log_tests / 2)
        best = self.evolution.run(
            lambda start: self.search.climb(stakes, price, start, max_steps=len(start) + 1),
            target=4 * price,
            rule=self.model.n_rules + 1,
        )
        found = self._propose(aim, 0, best)
        return found.gain > price * (len(found.literals) + 2) and self._add(found, aim)

    def _add(self, found: Found, aim: Aim) -> bool:
        """Give a new pattern its points. A known one bans one of its columns, or ends the aim."""
        gain, literals, cover = found
        if self._is_full() or literals in self.model.patterns:
            if len(aim.banned) < 2 * (self.settings.complexity - 1):
                column = self.search.binned.index.level_column[self.random.choice(literals) >> 3]
                aim.banned.append(column)
            else:
                aim.promise = 0
            return False
        aim.banned = [column for column in aim.banned if self.random.random() < 0.7]
        rule = self.model.append(literals, cover)
        self.model.balance(rule, aim.output)
        self._share(rule, aim.output)
        self.model.balance(rule, self.model.lead(rule))
        self.logbook.record(rule=rule, gen=0, max=gain, avg=gain, size=len(literals))
        return True

    def _share(self, rule: int, lead: int) -> None:
        if self.model.n_outputs > 1 and not self.settings.min_purity:
            self.model.share(rule, lead, self.point_price)

    def _revise(self, settled: Container[Literals] = ()) -> None:
        """Move each pattern to the best one nearby for the points that it gives."""
        self.refit()
        model = self.model
        movable = () if self.settings.min_purity else model.learned
        rules = [rule for rule in movable if model.patterns[rule] not in settled]
        for first in range(0, len(rules), self.width):
            batch = rules[first : first + self.width]
            revisions = list(self.each(self._revision, batch, self._offsets(len(batch))))
            for rule, (_, literals, cover) in zip(batch, revisions, strict=True):
                if literals != model.patterns[rule]:
                    rule = model.move(rule, literals, cover)
                    model.balance(rule, model.lead(rule))
                if rule:
                    self._share(rule, model.lead(rule))
        self.refit()

    def _revision(self, rule: int, offset: int) -> Found:
        stakes = self._stakes(self.model.heads[rule], self.model.covers[rule], offset)
        return self.search.climb(stakes, self.price, self.model.patterns[rule], THRIFT_TO_STAY)

    def _is_pure(self, rule: int) -> bool:
        """Whether a rule is pure enough for the class that its points favour."""
        output = self.model.lead(rule)
        favours = self.model.heads[rule, output] > 0
        share = purity(self.search, self.model.covers[rule], self.problem.truth[output] == favours)
        return share >= self.settings.min_purity and (favours or self.model.n_outputs == 1)

    def _offsets(self, count: int) -> list[int]:
        """Places in `draws`, so that each search samples other rows, in any order of threads."""
        n_rows = len(self.problem.weights)
        return (
            self.random.integers(n_rows, size=count).tolist() if n_rows > FEW_ROWS else [0] * count
        )

    def _new_stakes(self, aim: Aim, offset: int, budget: float = ROW_BUDGET) -> Stakes:
        head = np.zeros(self.model.n_outputs)
        head[aim.output] = FIRST_STEP * aim.sign
        return self._stakes(head, self.search.all_rows[:0], offset, budget)

    def _stakes(
        self,
        head: np.ndarray,
        cover: np.ndarray,
        offset: int = 0,
        budget: float = ROW_BUDGET,
    ) -> Stakes:
        budget = 1e100 if len(self.problem.weights) <= FEW_ROWS else budget
        return self.model.stakes(head, cover, self.draws[offset:], budget)
