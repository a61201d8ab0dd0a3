"""Mining and weighing the rules for one query."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ruleml.kernels.projection import first_items, label_shifts, mine_query, vote_weights
from ruleml.learners.association.items import ABOVE
from ruleml.learners.association.mining import Transactions

# Longer rules are made from this many of the strongest items, and this many are kept a length.
_PARTNERS, _WIDTH = 16, 4
# Items are ranked as if they had this many more rows, of the usual kind.
_RANKING_ROWS = 20


class Vote(NamedTuple):
    """A query's rules. A label's estimate is `prior + weights @ (confidences - prior)`."""

    bodies: np.ndarray  # (rules, most conditions): items, and then -1
    rows: np.ndarray
    confidences: np.ndarray  # (rules, labels)
    weights: np.ndarray
    prior: np.ndarray

    @property
    def estimates(self) -> np.ndarray:
        return self.prior + self.weights @ (self.confidences - self.prior)


@dataclass
class Term:
    """A rule's part in a query's estimates: `shift` is what it adds to each label's."""

    rows: float
    confidences: np.ndarray
    weight: float
    shift: np.ndarray


class Projection:
    """Some of the training rows, from which queries mine their rules.

    `reliability` has, for each column, the share of its vote that a rule of one item keeps.
    """

    def __init__(self, data: Transactions, given: np.ndarray, reliability: np.ndarray) -> None:
        self.data, self.given, self.reliability = data, given, reliability
        self.labels = np.ascontiguousarray(data.labels.T)
        self.totals = data.weigh(np.vstack([data.labels & given, given]))
        self.prior = self.totals[:-1] / self.totals[-1]
        self.reliable = reliability[data.items.columns] > 0.5
        self.ranked = self._rank_items()
        families = 2 * data.items.columns + (data.items.tests == ABOVE)
        self.families = np.append(families, 2 * len(data.items.schema.columns))

    def vote(self, has: np.ndarray, n_items: int) -> Vote:
        """The rules made of at most `n_items` of the items that a query has."""
        data, total = self.data, self.totals[-1]
        chosen = np.empty(min(n_items, len(self.ranked) + 1), np.int64)
        n_singles = first_items(self.ranked, has, self.families, self.reliable, chosen)
        room = n_singles + _WIDTH * data.limits.max_conditions
        bodies = np.full((room, data.limits.max_conditions), -1)
        bodies[:n_singles, 0] = chosen[:n_singles]
        covers = np.empty((room, len(self.given)), np.uint64)
        tallies = np.empty((room, len(self.totals)))
        n_rules = mine_query(
            data.bits,
            data.planes,
            self.labels,
            self.given,
            self.totals,
            data.limits,
            n_singles,
            _WIDTH,
            _PARTNERS,
            bodies,
            covers,
            tallies,
        )
        bodies, rows, counts = bodies[:n_rules], tallies[:n_rules, -1], tallies[:n_rules, :-1]
        # The more rules were picked, and the longer one is, the more of its confidence is luck.
        caution = n_rules / 5 * (1 + 0.02 * rows * (1 - rows / total)) * (bodies >= 0).sum(axis=1)
        # A sure rule needs less caution, so that a few rows of a rare label can still decide.
        caution *= 1 - (counts - np.outer(rows, self.prior)).max(axis=1) / (rows + 3)
        weights = np.empty(n_rules)
        vote_weights(covers[:n_rules], data.planes, data.limits.unit, total, caution, weights)
        # A longer rule has passed a test of its own, and its columns may say nothing alone.
        weights[:n_singles] *= self.reliability[data.items.columns[chosen[:n_singles]]]
        return Vote(bodies, rows, counts / rows[:, None], weights, self.prior)

    def terms(self, vote: Vote) -> dict[tuple[int, ...], Term]:
        """The vote's rules by their items, for an explanation.

        Rows that pass a test of a column differ from the rest partly by having a value there. That
        part of a rule's shift is moved to the rule "is present", which leaves the sum as it is.
        """
        items, terms = self.data.items, dict[tuple[int, ...], Term]()
        for body, rows, confidences, weight in zip(*vote[:4], strict=True):
            shift = weight * (confidences - self.prior)
            terms[tuple(body[body >= 0].tolist())] = Term(rows, confidences, weight, shift)
        for body, term in list(terms.items()):
            if len(body) == 1 and (item := items.implied_presence(body[0])) is not None:
                present = terms.setdefault((item,), self._idle_term(item))
                moved = term.weight * (present.confidences - self.prior)
                term.shift, present.shift = term.shift - moved, present.shift + moved
        return terms

    def _idle_term(self, item: int) -> Term:
        rows = self.given & self.data.bits[:, item]
        tally = self.data.weigh(np.vstack([self.data.labels & rows, rows]))
        return Term(tally[-1], tally[:-1] / tally[-1], 0.0, np.zeros(len(self.prior)))

    def _rank_items(self) -> np.ndarray:
        """The frequent items, led by those that move the labels furthest from their priors."""
        data, total = self.data, self.totals[-1]
        sizes, shifts = np.zeros(len(data.items), np.int64), np.zeros(len(data.items))
        label_shifts(data.bits, data.planes, data.labels, self.given, sizes, shifts)
        rows = sizes * data.limits.unit
        shifts /= (rows + _RANKING_ROWS) ** 1.5 * np.sqrt(total - rows + _RANKING_ROWS)
        ranked = np.argsort(-shifts, kind="stable")
        return ranked[((rows >= data.limits.min_support) & (rows < total))[ranked]]
