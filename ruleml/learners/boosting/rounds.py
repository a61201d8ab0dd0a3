"""AdaBoost.MH itself: weights on (row, label) pairs, and one weak hypothesis a round."""

from typing import NamedTuple

import numpy as np

from ruleml.engine.literals import comparison_of, encode, passes_missing
from ruleml.kernels.boosting import (
    CLEARLY,
    Judge,
    add_rows,
    best_stump,
    move_cut,
    reweigh,
    split_gain,
)
from ruleml.kernels.literals import AT_MOST
from ruleml.learners.boosting.stumps import Candidates

# Points in one unit of log-odds, which is half a unit of AdaBoost's score.
SCALE = 100
# Sums that are kept up by differences are made afresh before errors can grow by this factor.
_MOST_DRIFT = 1e3


class Settings(NamedTuple):
    max_conditions: int
    learning_rate: float
    smoothing: float
    min_gain: float


class Hypothesis(NamedTuple):
    """A pattern, the rows that it covers, and the labels to which it is relevant."""

    literals: tuple[int, ...]
    rows: np.ndarray
    relevant: np.ndarray
    gain: float


class Booster:
    """The state of one run: `start` and `points` are the model so far, by label.

    A pair's weight is its row's times exp(-y f(x)) and is never normalised, so that the weights
    add up to the training loss. Outputs are rounded to points before they touch the weights.
    """

    def __init__(
        self,
        candidates: Candidates,
        truth: np.ndarray,
        weights: np.ndarray,
        relevant: np.ndarray,
        settings: Settings,
    ) -> None:
        self.candidates, self.relevant, self.settings = candidates, relevant, settings
        self.index, self.n_labels = candidates.binned.index, truth.shape[1]
        self.masses = np.ascontiguousarray(np.hstack([truth, ~truth]) * weights[:, None])
        self.scale, self.total = np.ones(2 * self.n_labels), self.masses.sum(axis=0)
        self.changes = np.empty_like(self.masses[: len(truth) // 2])
        self.pairs = self.total.sum()
        self.smoothing = settings.smoothing
        # The more labels there are, the larger the best gain that chance brings to one of them.
        self.price = max(settings.min_gain, 1e-6) * (1 + np.log(max(self.n_labels, 1)))
        self.start = np.zeros(self.n_labels, np.int64)
        self.points: dict[tuple[int, ...], np.ndarray] = {}
        self.losses: list[float] = []
        self._shift(self._outputs(self.total, 1.0))
        self._refresh()

    def boost(self) -> bool:
        """Run one round, unless no pattern pays its price."""
        judge = self._judge()
        found = self._search(judge)
        if found is None:
            return False
        inside, gains = found.rows @ self.masses, np.empty(self.n_labels)
        split_gain(inside, found.relevant, judge, gains)
        rate, speaks = self.settings.learning_rate, gains > 0
        outside = self._outputs(np.where(np.tile(speaks, 2), self.total - inside, self.total), rate)
        extra = np.where(speaks, self._outputs(inside, rate) - outside, 0)
        if not (extra.any() or outside.any()):
            return False
        self.points[found.literals] = self.points.get(found.literals, 0) + extra
        self._shift(outside)
        self._reweigh(found.rows, extra)
        self.losses.append(float(self.total @ self.scale / self.pairs))
        return True

    def _judge(self) -> Judge:
        present, absent = (self.total * self.scale + self.smoothing).reshape(2, -1)
        # Two blocks are smoothed twice, and the whole only once.
        whole = 2 * (np.sqrt(present * absent) + self.smoothing) - self.price
        return Judge(self.scale, self.total, whole, self.smoothing)

    def _search(self, judge: Judge) -> Hypothesis | None:
        """The best stump, grown by the best further condition for as long as that pays."""
        everything = Hypothesis(
            (), np.ones(len(self.masses), bool), np.ones(self.n_labels, bool), 0
        )
        best = self._extend(everything, self.sums, self.total, judge)
        if best is None:
            return None
        # A rule tests for "above" and for "equal", so that both sides of a split merge as one.
        stump = best = (
            self._other_side(best) if comparison_of(best.literals[0]) == AT_MOST else best
        )
        for length in range(1, self.settings.max_conditions):
            sums, total = self._histogram(best.rows)
            longer = [self._extend(best, sums, total, judge)]
            if length == 1:
                other = self._other_side(stump)
                longer.append(self._extend(other, self.sums - sums, self.total - total, judge))
            needed = best.gain * CLEARLY + self.price
            for found in longer:
                if found and found.gain > needed:
                    best, needed = found, found.gain * CLEARLY
            if len(best.literals) <= length:
                break
        return best

    def _other_side(self, stump: Hypothesis) -> Hypothesis:
        return stump._replace(
            literals=(self.candidates.negate(stump.literals[0]),), rows=~stump.rows
        )

    def _extend(
        self, base: Hypothesis, sums: np.ndarray, total: np.ndarray, judge: Judge
    ) -> Hypothesis | None:
        candidates, side = self.candidates, np.empty_like(total)
        gain, stump, negated = best_stump(
            candidates.stumps,
            self.relevant,
            base.relevant,
            sums,
            total,
            bool(base.literals),
            judge,
            side,
        )
        if stump < 0:
            return None
        literal, relevant = int(candidates.literals[stump]), base.relevant & self.relevant[stump]
        if comparison_of(literal) == AT_MOST:
            kept, sign = (total - side, -1.0) if negated else (side, 1.0)
            last = candidates.stumps.last[stump]
            exact, level = move_cut(
                self.index, last, base.rows, self.masses, kept, sign, relevant, judge
            )
            # Cuts at the edges of bins recur and merge, so leaving an edge has a price.
            if exact > gain * CLEARLY + self.price:
                gain, literal = exact, encode(level, AT_MOST, passes_missing(literal))
        literal = candidates.negate(literal) if negated else literal
        literals = tuple(sorted({*base.literals, literal}))
        return Hypothesis(literals, base.rows & candidates.rows(literal), relevant, gain)

    def _outputs(self, masses: np.ndarray, rate: float) -> np.ndarray:
        """A block's points: the smoothed log-odds of its weights."""
        present, absent = (masses.clip(0) * self.scale + self.smoothing).reshape(2, -1)
        return np.rint(rate * SCALE * np.log(present / absent)).astype(np.int64)

    def _shift(self, points: np.ndarray) -> None:
        self.start += points
        self.scale *= _factors(points)

    def _reweigh(self, covered: np.ndarray, points: np.ndarray) -> None:
        factors = _factors(points)
        if 2 * np.count_nonzero(covered) > len(covered):
            self.scale *= factors
            covered, factors = ~covered, 1 / factors
        rows = np.flatnonzero(covered)
        reweigh(self.masses, rows, factors, self.total, self.changes)
        np.maximum(self.peak, self.total, out=self.peak)
        if (self.peak > _MOST_DRIFT * self.total).any():
            self._refresh()
        else:
            add_rows(self.index, rows, self.changes, self.total, self.sums)

    def _refresh(self) -> None:
        self.masses *= self.scale
        self.scale = np.ones_like(self.scale)
        self.sums, self.total = self._histogram(np.ones(len(self.masses), bool))
        self.peak = self.total.copy()

    def _histogram(self, covered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        masses = self.masses[covered]
        sums, total = np.zeros((self.candidates.binned.n_bins, masses.shape[1])), masses.sum(axis=0)
        add_rows(self.index, np.flatnonzero(covered), masses, total, sums)
        return sums, total


def _factors(points: np.ndarray) -> np.ndarray:
    """What these points do to the weights of pairs with each label, and of those without."""
    return np.exp(np.concatenate([-points, points]) / (2 * SCALE))
