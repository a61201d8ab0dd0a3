"""The search for one test on bags: a pattern of instances, and a quota.

LAD's pattern search works on rows, so each bag's stake is dealt out among its instances. What it
proposes is then judged on whole bags, where the quota and the cuts are fitted exactly.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ruleml.data.bags import Bags
from ruleml.data.binning import bin_table
from ruleml.engine.literals import to_patterns
from ruleml.engine.search import MAX_STEPS, Literals, PatternSearch, Stakes
from ruleml.kernels.bits import unpack
from ruleml.kernels.patterns import ABOVE, AT_MOST
from ruleml.learners.bag_rules.quotas import Pull, Quota, best_quota
from ruleml.learners.bag_rules.sweep import Sweep
from ruleml.learners.bags.encoder import BagEncoder
from ruleml.model import InstanceCount, Pattern

# While a pattern is proposed, each literal must bring this part of its gain.
_THRIFT = 0.15
_FINALISTS = 4
_MOST_POLISHES = 8
# The search for a count between two bounds starts from the best few of some random regions.
_RANGE_STARTS, _RANGE_ROUNDS = 4, 3
_MOST_REGION_CELLS = 2**22


class Test(NamedTuple):
    """`worth` is the loss that it saves, less the price of all but its first condition."""

    worth: float
    literals: Literals
    quota: Quota

    @property
    def size(self) -> int:
        return max(1, len(self.literals))


class BagSearch:
    """Finds tests whose patterns have at most `max_conditions`. `entropy` is the loss at stake."""

    def __init__(
        self, bags: Bags, weights: np.ndarray, max_conditions: int | None, entropy: float, seed: int
    ) -> None:
        self.bags, self.sizes, self.seed = bags, bags.sizes, seed
        self.owners = np.repeat(np.arange(bags.n_rows), self.sizes)
        self.binned = bin_table(bags.instances, (weights / self.sizes)[self.owners])
        self.patterns = PatternSearch(self.binned, np.ones(len(self.owners)), max_conditions)
        # What the luckiest of all possible conditions would save on random answers.
        self.luck = np.log(2 * self.binned.n_bins)
        self.price = min(0.75 * self.luck, entropy / 8)

    def best(self, pull: Pull, room: int, thorough: bool) -> Test:
        """The best test found that has at most `room` conditions."""
        stakes = [
            self._stakes(pull, sign, portions[self.owners])
            for portions in (1 / self.sizes, np.ones(len(self.sizes)))  # shares, and counts
            for sign in (1, -1)
        ]
        singles = [self._climb(one, max_steps=1) for one in stakes]
        tests = self._ranked([(), *singles], pull, room)
        if not thorough and tests[0].worth < self.price / 2:
            return tests[0]  # a second condition would hardly pay
        longer = [*map(self._climb, stakes, singles), *(self._ranges(pull) if thorough else ())]
        tests = self._ranked([*(test.literals for test in tests), *longer], pull, room)
        if thorough:
            tests = [self.polish(test, pull, room) for test in tests[:_FINALISTS]]
        return min(tests, key=_rank)

    def polish(self, test: Test, pull: Pull, room: int) -> Test:
        """Make the best small change, for as long as one helps."""
        test = self._judge(test.literals, pull)
        for _ in range(_MOST_POLISHES):
            rivals = self._ranked(self._changes(test, pull), pull, room)
            if not rivals or rivals[0].worth <= test.worth:
                break
            test = rivals[0]
        return test

    def passes(self, test: Test) -> np.ndarray:
        """A flag for each bag."""
        return test.quota.passes(self._counts(self._matches(test.literals)), self.sizes)

    def condition(self, test: Test) -> InstanceCount:
        """The test in the user's terms, with short cuts that pass the same bags."""
        literals = list(test.literals)
        others = tuple(literal for literal in literals if not _is_cut(literal))
        conditions: list[Any] = list(to_patterns(self.binned, [others])[0])
        for at in np.flatnonzero(list(map(_is_cut, literals))):
            sweep = self._sweep(literals[at], (*literals[:at], *literals[at + 1 :]))
            literals[at], cut = sweep.short_cut(test.quota)
            (interval,) = to_patterns(self.binned, [(literals[at],)])[0]
            side = "high" if literals[at] & 3 == AT_MOST else "low"
            conditions.append(replace(interval, **{side: cut}))
        index = self.bags.instances.schema.index
        return test.quota.condition(Pattern(sorted(conditions, key=lambda c: index[c.column])))

    def _ranges(self, pull: Pull) -> Iterator[Literals]:
        """Patterns whose count varies more on one side than on the other.

        Where too few and too many matches both count against a bag, they cancel in plain sums. So
        bags with many matches are set against those with few, and the matches are counted anew.
        """
        squares = self._region_surprises**2
        squares -= pull.curvatures @ squares / pull.curvatures.sum()
        contrasts = pull.gradients @ squares / np.sqrt(pull.curvatures @ squares**2 + 1e-9)
        for region in np.argsort(-np.abs(contrasts).round(6), kind="stable")[:_RANGE_STARTS]:
            surprises, sign = self._region_surprises[:, region], np.sign(contrasts[region])
            varied = np.maximum(sign * pull.gradients, 0)
            for _ in range(_RANGE_ROUNDS if varied.any() else 0):
                apart = Pull(varied * surprises, varied, pull.ridge)
                literals = self._climb(self._stakes(apart, 1, np.ones(len(self.owners))))
                yield literals
                surprises = self._surprises(self._counts(self._matches(literals)))

    @cached_property
    def _region_surprises(self) -> np.ndarray:
        n_trees = int(np.clip(_MOST_REGION_CELLS // (32 * len(self.sizes)), 1, 200))
        encoder = BagEncoder(
            values="counts", n_estimators=n_trees, max_depth=4, random_state=self.seed
        ).set_output(transform="default")
        return self._surprises(encoder.fit_transform(self.bags).toarray())

    def _surprises(self, counts: np.ndarray) -> np.ndarray:
        """Counts, less what the sizes of the bags would suggest."""
        sizes, centred = self.sizes - self.sizes.mean(), counts - counts.mean(axis=0)
        return centred - np.multiply.outer(sizes, sizes @ centred / (sizes @ sizes + 1e-9))

    def _changes(self, test: Test, pull: Pull) -> Iterator[Literals]:
        """The pattern with a literal dropped, a cut moved, or a literal added."""
        literals, (low, high, share) = test.literals, test.quota
        # A cut and a count may have to move together.
        steps = [step for step in (0, -1, 1) if low + step and not (share and step)]
        quotas = [Quota(low + step, high and high + step, share) for step in steps]
        edits = [(one, literals[:at] + literals[at + 1 :]) for at, one in enumerate(literals)]
        edits += [(extra, literals) for extra in self._extras(test, pull)]
        for literal, rest in edits:
            yield rest
            yield tuple(sorted({*rest, literal}))
            if _is_cut(literal):
                sweep = self._sweep(literal, rest)
                for quota in quotas:
                    yield tuple(sorted({*rest, sweep.best_literal(quota, pull)}))

    def _extras(self, test: Test, pull: Pull) -> Iterator[int]:
        """Literals that would shed the matches of the bags which ought to have fewer."""
        if len(test.literals) == self.patterns.capacity:
            return
        matches, columns = self._matches(test.literals), self.binned.index.level_column
        counts = self._counts(matches)
        sign = 1 if pull.gradients[test.quota.passes(counts, self.sizes)].sum() > 0 else -1
        portions = matches / np.maximum(counts, 1)[self.owners]
        read = {columns[literal >> 3] for literal in test.literals}
        for way in (sign, -sign) if test.quota.high else (sign,):
            found = self._climb(self._stakes(pull, way, portions), max_steps=1)
            # A second category of one column would widen the pattern.
            if len(found) == 1 and (_is_cut(found[0]) or columns[found[0] >> 3] not in read):
                yield found[0]

    def _stakes(self, pull: Pull, sign: int, portions: np.ndarray) -> Stakes:
        """Each instance takes its portion of its bag's gradient and curvature."""
        gradients, curvatures, _ = Pull.of(
            sign * pull.gradients[self.owners] * portions,
            pull.curvatures[self.owners] * portions,
            pull.ridge,
        )
        ridge = pull.ridge * (portions.sum() + 1) / (np.count_nonzero(portions) + 1)
        stakes = Stakes.of(gradients, curvatures, ridge)
        return stakes._replace(curvature=curvatures.sum() * stakes.unit + 1)

    def _climb(self, stakes: Stakes, start: Literals = (), max_steps: int = MAX_STEPS) -> Literals:
        return self.patterns.climb(stakes, 0.0, start, _THRIFT, max_steps).literals

    def _ranked(self, patterns: Iterable[Literals], pull: Pull, room: int) -> list[Test]:
        tests = [self._judge(p, pull) for p in dict.fromkeys(patterns) if len(p) <= room]
        return sorted(tests, key=_rank)

    def _judge(self, literals: Literals, pull: Pull) -> Test:
        counts = self._counts(self._matches(literals))
        worth, quota = best_quota(counts, self.sizes, pull, self.price)
        return Test(worth - self.price * max(len(literals) - 1, 0), literals, quota)

    def _matches(self, literals: Literals) -> np.ndarray:
        return unpack(self.patterns.cover(literals), len(self.owners))

    def _counts(self, matches: np.ndarray) -> np.ndarray:
        return np.add.reduceat(matches, self.bags.starts[:-1], dtype=np.int64)

    def _sweep(self, literal: int, rest: Literals) -> Sweep:
        return Sweep(self.binned, literal, self._matches(rest), self.owners, self.sizes)


def _is_cut(literal: int) -> bool:
    return literal & 3 <= ABOVE


def _rank(test: Test) -> tuple[float, int]:
    return -test.worth, test.size
