"""LAD's discriminant: a weighted sum of patterns, kept in step with its log loss."""

from collections.abc import Iterable, Sequence

import numpy as np

from ruleml.engine.search import Literals, Stakes
from ruleml.kernels.logistic import Prior, Scores, fit_head, gradients, shift
from ruleml.kernels.newton import refit

# What a rule costs besides its conditions, in conditions.
RULE_COST = 0.6


class Discriminant:
    """Patterns, their covers, and in `heads` the log-odds that each gives to each output.

    Rule 0 is the intercept. The next `n_fixed` are an expert's, known only by their covers.
    `truth` is (outputs, rows). One output means two classes; more are classes if `exclusive`,
    or else labels.
    """

    def __init__(
        self,
        truth: np.ndarray,
        weights: np.ndarray,
        exclusive: bool,
        all_rows: np.ndarray,
        prior: Prior,
        fixed: Iterable[np.ndarray] = (),
    ) -> None:
        self.prior, self.total = prior, float(weights.sum())
        shares = (truth @ weights + 0.5) / (self.total + 1)
        odds = shares if exclusive else shares / (1 - shares)
        totals = odds.sum(keepdims=True) if exclusive else odds + 1
        odds_by_row, totals = (np.repeat(a[:, None], len(weights), 1) for a in (odds, totals))
        self.scores = Scores(truth, weights, odds_by_row, totals)
        self.patterns: list[Literals] = [()]
        self.covers, self.heads = all_rows[None].copy(), np.log(odds)[None]
        self.n_outputs, self.size, self.n_fixed = len(truth), 0, 0
        for cover in fixed:
            self.n_fixed = self.append((), cover & all_rows)
            self.share(self.n_fixed, 0, price=0.0)

    @property
    def n_rules(self) -> int:
        return len(self.patterns) - 1

    @property
    def learned(self) -> range:
        return range(1 + self.n_fixed, len(self.patterns))

    def append(self, literals: Literals, cover: np.ndarray) -> int:
        """Add a rule that has no points yet, and return its number."""
        rule = len(self.patterns)
        if rule == len(self.heads):
            self.covers, self.heads = (
                np.vstack([self.covers] * 4),
                np.vstack([self.heads] * 4),
            )
        self.patterns.append(literals)
        self.covers[rule], self.heads[rule] = cover, 0
        self.size += len(literals)
        return rule

    def set_head(self, rule: int, head: np.ndarray | float) -> None:
        self._shift(self.covers[rule], head - self.heads[rule])
        self.heads[rule] = head

    def move(self, rule: int, literals: Literals, cover: np.ndarray) -> int:
        """Give a rule's points to another pattern. Returns the rule that now has them."""
        head, old = self.heads[rule], self.covers[rule]
        self._shift(old & ~cover, -head)
        self._shift(cover & ~old, head)
        if literals not in self.patterns:
            self.size += len(literals) - len(self.patterns[rule])
            self.patterns[rule], self.covers[rule] = literals, cover
            return rule
        twin = self.patterns.index(literals)  # the empty pattern's twin is the intercept
        self.heads[twin] += head
        head[:] = 0
        return twin

    def lead(self, rule: int) -> int:
        """The output that a rule moves most."""
        return int(np.abs(self.heads[rule]).round(6).argmax())

    def balance(self, rule: int, output: int) -> None:
        """Refit a rule's points for one output, together with the intercept."""
        rules = np.array([0, rule] if rule else [0])
        refit(self.scores, output, self.covers, rules, self.heads, self.prior, np.zeros(2))

    def share(self, rule: int, lead: int, price: float) -> None:
        """Give a rule points for `lead`, and for each other output where they save `price`."""
        fit_head(self.scores, self.covers[rule], self.heads[rule], self.prior, price, lead)

    def refit(self, price: float = 0.0, point_price: float = 0.0) -> None:
        """Take a Newton step on all points, and drop the points and rules that do not pay."""
        heads = self.heads[: len(self.patterns)]
        rule_prices = price * (np.array(list(map(len, self.patterns))) + RULE_COST)
        rule_prices[: 1 + self.n_fixed] = 0
        given = heads != 0
        given[0] = True
        n_points = given.sum(axis=1)
        for output in range(self.n_outputs):
            rules = given[:, output].nonzero()[0]
            prices = rule_prices[rules]
            if self.n_outputs > 1:
                prices[n_points[rules] > 1] = point_price
            if refit(self.scores, output, self.covers, rules, self.heads, self.prior, prices):
                n_points[rules] -= heads[rules, output] == 0
        self.drop(
            [rule for rule, n in enumerate(n_points.tolist()) if rule > self.n_fixed and not n]
        )

    def drop(self, rules: Sequence[int]) -> None:
        if not rules:
            return
        for rule in rules:
            self.set_head(rule, 0.0)
        kept = sorted(set(range(len(self.patterns))) - set(rules))
        self.heads[: len(kept)], self.covers[: len(kept)] = (
            self.heads[kept],
            self.covers[kept],
        )
        self.patterns = [self.patterns[rule] for rule in kept]
        self.size = sum(map(len, self.patterns))

    def stakes(
        self, head: np.ndarray, cover: np.ndarray, draws: np.ndarray, budget: float
    ) -> Stakes:
        """What each row stands to gain from the points `head`, which `cover` has now.

        Rows with little at stake are sampled by their `draws`, to leave at most about `budget`.
        """
        amounts, active = (
            np.empty(len(self.scores.weights), np.int64),
            self.covers[0].copy(),
        )
        sums = gradients(self.scores, head, self.prior, cover, draws, budget, amounts, active)
        return Stakes(amounts, active, *sums)

    def residuals(self) -> np.ndarray:
        """Each probability less the truth, by output and row."""
        residuals = self.scores.odds / self.scores.totals
        residuals -= self.scores.truth
        return residuals

    def errors(self) -> np.ndarray:
        """Each output's part of the Brier score. A single output counts for both classes."""
        squares = self.residuals()
        squares *= squares
        return squares @ self.scores.weights / self.total * (2 if self.n_outputs == 1 else 1)

    def _shift(self, cover: np.ndarray, head: np.ndarray) -> None:
        for output in head.nonzero()[0].tolist():
            shift(self.scores, output, cover, head[output])
