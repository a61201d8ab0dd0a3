"""Whether the facts that are still open could change a model's decision."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ruleml.explainers.distinctions import as_table, column_ranges
from ruleml.kernels.bits import unpack
from ruleml.model import Decision, Pattern, RuleModel, ScoreTest, Tree, cover

# A column's known values, in the float64 form, by its place in the schema.
Facts = dict[int, float]

_WORK = 3_000_000  # about the number of rules that a proof may look at
_WORK_A_GROUP = 300


class Prover:
    """Bounds the scores over the open columns, and splits cases where the bounds are loose."""

    def __init__(self, model: RuleModel) -> None:
        self.model, self.rules = model, list(model.rules)
        self.choices = [np.append(r.least, np.nan) for r in column_ranges(model, only_plain=False)]
        numbers: dict[object, int] = {}
        listed = [numbers.setdefault(c, len(numbers)) for rule in self.rules for c in rule.pattern]
        starts = np.cumsum([0, *(len(rule.pattern) for rule in self.rules)])
        shape = len(self.rules), len(numbers)
        self.needs = sparse.csr_array((np.ones(len(listed)), np.array(listed, int), starts), shape)
        self.conditions: list = list(numbers)
        self.score_tests = [(i, c) for i, c in enumerate(numbers) if isinstance(c, ScoreTest)]
        self.columns = np.array(
            [
                -1 if isinstance(c, ScoreTest) else model.schema.index[c.column]
                for c in self.conditions
            ],
            int,
        )
        self.points = np.zeros((len(self.rules), len(model.outputs)))
        for row, rule in zip(self.points, self.rules, strict=True):
            row[[model.output_index[name] for name in rule.points]] = list(rule.points.values())
        self.starts = np.array([output.start for output in model.outputs], float)
        self.by_choice = [self._passes(j, values) for j, values in enumerate(self.choices)]

    def is_certain(self, facts: Facts, winner: int) -> bool:
        """True only if the output `winner` is picked whatever the open columns hold."""
        cases = [self._status(facts)]
        for _ in range(_WORK // (len(self.rules) + _WORK_A_GROUP * len(self.model.groups) + 1) + 1):
            may, must = cases.pop()
            live, unsure = self._live(may, must)
            if not self._wins(live, unsure, winner):
                stakes = self._stakes(live & unsure, may & ~must)
                if not stakes.any():
                    return False
                cases += self._split(may, must, int(stakes.argmax()), live)
            if not cases:
                return True
        return False

    def open_rules(self, facts: Facts) -> np.ndarray:
        """Flags for the rules that may fire or may not."""
        live, unsure = self._live(*self._status(facts))
        return live & unsure

    def stakes(self, facts: Facts) -> np.ndarray:
        """For each column, the points of the open rules that wait for it."""
        may, must = self._status(facts)
        return self._stakes(self.open_rules(facts), may & ~must)

    def _passes(self, column: int, values: np.ndarray) -> np.ndarray:
        """A (the column's conditions, values) array of flags."""
        table = as_table(
            self.model, np.broadcast_to(values[:, None], (len(values), len(self.choices)))
        )
        patterns = [Pattern([self.conditions[i]]) for i in np.flatnonzero(self.columns == column)]
        return unpack(cover(patterns, table), len(values))

    def _status(self, facts: Facts) -> tuple[np.ndarray, np.ndarray]:
        """Which conditions may hold, and which must."""
        may, must = np.ones(len(self.columns), bool), np.zeros(len(self.columns), bool)
        for column, value in facts.items():
            own = self.columns == column
            may[own] = must[own] = self._passes(column, np.array([value]))[:, 0]
        return may, must

    def _split(
        self, may: np.ndarray, must: np.ndarray, column: int, live: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """One case for each way in which the column can settle the conditions that still matter."""
        own, passes = self.columns == column, self.by_choice[column]
        matter = (self.needs.T @ live)[own] > 0
        cases = []
        for choice in np.unique(passes[matter], axis=1, return_index=True)[1]:
            cases.append((may.copy(), must.copy()))
            cases[-1][0][own] = cases[-1][1][own] = passes[:, choice]
        return cases

    def _live(self, may: np.ndarray, must: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which rules may fire, and which may fail to match."""
        while True:
            live, unsure = self.needs @ ~may == 0, self.needs @ ~must > 0
            for group, rules in self._groups():
                if group.first_match and len(sure := np.flatnonzero(~unsure[rules])):
                    live[rules.start + sure[0] + 1 : rules.stop] = False
            waiting = [(i, test) for i, test in self.score_tests if may[i] and not must[i]]
            if not waiting:
                return live, unsure
            high = self._greatest(live, unsure, lambda points: points)
            low = -self._greatest(live, unsure, np.negative)
            for i, test in waiting:
                place = self.model.output_index[test.output]
                if low[place] > test.points or high[place] <= test.points:
                    may[i] = must[i] = (low[place] > test.points) == test.above
            if all(may[i] and not must[i] for i, _ in waiting):
                return live, unsure

    def _greatest(
        self, live: np.ndarray, unsure: np.ndarray, view: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """An upper bound on a linear view of the scores."""
        total = view(self.starts).copy()
        for group, rules in self._groups():
            gains, optional = view(self.points[rules][live[rules]]), unsure[rules][live[rules]]
            if not group.first_match:
                total += np.where(optional[:, None], np.maximum(gains, 0), gains).sum(axis=0)
            elif len(gains):
                one_fires = isinstance(group, Tree) or not optional.all()
                total += gains.max(axis=0, initial=-np.inf if one_fires else 0)
        return total

    def _wins(self, live: np.ndarray, unsure: np.ndarray, winner: int) -> bool:
        n_answers = len(self.model.answers)
        if self.model.decision is Decision.HIGHEST:
            leads = self._greatest(live, unsure, lambda points: points - points[..., [winner]])
            return bool((leads[:winner] < 0).all() and (leads[winner:n_answers] <= 0).all())
        # In a chain the last answer needs no test. Where rules conclude, -1 is for no answer.
        cutoffs, before = self.model.decider.thresholds, slice(n_answers if winner < 0 else winner)
        highest = self._greatest(live, unsure, lambda points: points)
        if not (highest[before] <= cutoffs[before]).all():
            return False
        if winner == (-1 if self.model.concludes else n_answers - 1):
            return True
        return bool(-self._greatest(live, unsure, np.negative)[winner] > cutoffs[winner])

    def _stakes(self, open_rules: np.ndarray, open_conditions: np.ndarray) -> np.ndarray:
        by_condition = self.needs.T @ (open_rules * (1 + np.abs(self.points).sum(axis=1)))
        waiting = open_conditions & (self.columns >= 0)
        return np.bincount(self.columns[waiting], by_condition[waiting], len(self.choices))

    def _groups(self) -> list[tuple]:
        starts = self.model.group_starts
        return list(zip(self.model.groups, map(slice, starts, starts[1:]), strict=True))
