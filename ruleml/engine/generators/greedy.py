"""Greedy proposals: new patterns, splits of the kept ones, and revisions of them."""

from typing import Any

import numpy as np

from ruleml.engine.candidates import N_COLUMNS, Candidates
from ruleml.engine.literals import Literals, flat
from ruleml.engine.search import ROWS_A_CATEGORY, PatternSearch
from ruleml.engine.selection import Selector
from ruleml.kernels.patterns import MOVE_CUTS, REVISE
from ruleml.kernels.proposals import propose_grown, propose_revisions, propose_splits

# A call proposes the best condition of this many columns, and grows patterns from the first few.
_N_SINGLES, _N_GROWN = 12, 2
_REVISION_STEPS, _MAX_RECUTS = 4, 3
# The searches that are repeated for each rule read a sample of about this many rows.
_ROW_BUDGET = 6000.0


class PartsGenerator:
    """Proposes only the parts and variants of the kept interactions."""

    def __init__(self, search: PatternSearch) -> None:
        self.search = search

    def propose(self, selector: Selector, output: int) -> Candidates:
        card, rules = selector.card, selector.card.learned_for(output).tolist()
        patterns: list[Any] = [card.patterns[r] for r in rules if card.sizes[r, N_COLUMNS] > 1]
        return self.search.with_parts(flat(patterns))


class GreedyGenerator:
    """Each proposal comes with its parts, so that selection can prefer those."""

    def __init__(self, search: PatternSearch) -> None:
        self.search, self.revised = search, set[tuple[int, Literals]]()
        self.budget = max(_ROW_BUDGET, 2.0 * ROWS_A_CATEGORY * search.space.max_literals)

    def propose(self, selector: Selector, output: int) -> Candidates:
        card, search, goal = selector.card, self.search, selector.penalty.goal(output)
        derivatives, rules = selector.loss.derivatives(output), card.learned_for(output)
        amounts = search.amounts(*derivatives, goal, max(self.budget, float(search.n_padded)))
        singles = search.singles(amounts, _N_SINGLES)
        if len(rules) and search.n_padded > self.budget:
            amounts = search.amounts(*derivatives, goal, self.budget)
        # The first round takes single conditions only, so that interactions have them to beat.
        starts = [np.array(one) for one in singles[: _N_GROWN if selector.n_rounds else 0]]
        found = [flat(singles)]
        if len(rules):
            patterns: list[Any] = [card.patterns[rule] for rule in rules.tolist()]
            kept = flat(patterns)
            splits, pair = propose_splits(search.space, *amounts[:3], kept, card.covers[rules])
            starts += [pair] if len(pair) else []
            # A second revision of one pattern seldom finds anything new.
            fresh = rules[[(output, pattern) not in self.revised for pattern in patterns]]
            self.revised.update((output, pattern) for pattern in patterns)
            found += [kept, splits, self._revisions(selector, output, fresh, self.budget, REVISE)]
        found += [propose_grown(search.space, *amounts[:3], start) for start in starts]
        return search.with_parts(np.concatenate(found))

    def centre_cuts(self, selector: Selector) -> None:
        """Move the cuts to the middle of the places that fit all the rows about equally well."""
        self._move_cuts(selector)
        # Some rules may only have been making up for a cut that a sample misplaced.
        for _ in range(_MAX_RECUTS if selector.loss.n_rows > self.budget else 0):
            before = set(selector.card.patterns)
            for output in selector.order:
                selector.improve(output, [PartsGenerator(self.search)])
            selector.end_round()
            if before == set(selector.card.patterns):
                break
            self._move_cuts(selector)

    def _move_cuts(self, selector: Selector) -> None:
        """The cuts of a rule that serves several outputs stay, since those may disagree."""
        card, rules, found = selector.card, [], []
        is_alone = np.count_nonzero(card.points, axis=0) == 1
        for output in selector.order:
            own = card.learned_for(output)
            if len(own := own[is_alone[own]]):
                rules += own.tolist()
                found.append(self._revisions(selector, output, own, np.inf, MOVE_CUTS))
        if rules:
            card.replace(rules, self.search.as_written(np.concatenate(found)))
            selector.rescore()

    def _revisions(
        self, selector: Selector, output: int, rules: np.ndarray, budget: float, mode: int
    ) -> np.ndarray:
        card, loss = selector.card, selector.loss
        patterns: list[Any] = [card.patterns[rule] for rule in rules.tolist()]
        return propose_revisions(
            self.search.space,
            selector.penalty.goal(output),
            loss.of_output(output),
            loss.scores[output],
            self.search.draws(),
            budget,
            flat(patterns),
            card.covers[rules],
            card.points[output, rules],
            _REVISION_STEPS,
            mode,
        )
