"""Fitting points and choosing rules, against references written the slow way."""

import itertools

import numba
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from ruleml.engine.candidates import N_LITERALS, Candidates, pattern_sizes
from ruleml.engine.constraints import Constraints
from ruleml.engine.generators.greedy import GreedyGenerator
from ruleml.engine.literals import to_patterns
from ruleml.engine.losses import LogisticLoss, PoissonLoss, SoftmaxLoss, SquaredLoss, padded
from ruleml.engine.penalty import Leniency
from ruleml.engine.selection import Selector, drop_if_chance
from ruleml.kernels import quadratic
from ruleml.kernels.bits import pack, unpack
from ruleml.kernels.covers import transpose
from ruleml.kernels.selection import Costs, refit, select
from tests.test_engine_search import search_on

PRIOR = quadratic.Prior(1.0, 2.0)
# Each row's loss, given the truth and the scores as (outputs, rows).
ROW_LOSSES = {
    LogisticLoss: lambda y, s: (np.logaddexp(0, s) - y * s).sum(axis=0),
    SoftmaxLoss: lambda y, s: logsumexp(s, axis=0) - (y * s).sum(axis=0),
    SquaredLoss: lambda y, s: ((y - s) ** 2 / 2).sum(axis=0),
    PoissonLoss: lambda y, s: (np.exp(s) - y * s).sum(axis=0),
}


def drawn(Loss, scores, random):
    """Targets of the loss's own distribution."""
    if Loss is SoftmaxLoss:
        noisy = scores + random.gumbel(size=scores.shape)
        return noisy == noisy.max(axis=0)
    if Loss is LogisticLoss:
        return random.random(scores.shape) < expit(scores)
    return random.poisson(np.exp(scores)) if Loss is PoissonLoss else random.normal(scores)


def random_matches(n_rules, n_rows, random):
    """(rules, rows) flags, after those of the intercept."""
    return np.vstack([np.ones(n_rows, bool), random.random((n_rules, n_rows)) < 0.4])


def penalised(points, Loss, y, weights, matches):
    points = points.reshape(len(y), len(matches))
    prior = PRIOR.ridge * PRIOR.knee**2 * (np.hypot(1, points[:, 1:] / PRIOR.knee) - 1)
    return weights @ ROW_LOSSES[Loss](y, points @ matches) + prior.sum()


def least(Loss, y, weights, matches):
    return minimize(penalised, np.zeros(len(y) * len(matches)), (Loss, y, weights, matches)).fun


@pytest.mark.parametrize("n_rows", [200, 896])  # with padding, and without
@pytest.mark.parametrize(
    ("Loss", "n_outputs"),
    [(LogisticLoss, 1), (SoftmaxLoss, 3), (LogisticLoss, 3), (SquaredLoss, 1), (PoissonLoss, 1)],
)
def test_refitting_reaches_the_least_penalised_loss(Loss, n_outputs, n_rows):
    random = np.random.default_rng(2)
    matches, weights = random_matches(4, n_rows, random), random.integers(1, 4, n_rows) * 1.0
    y = drawn(Loss, random.normal(size=(n_outputs, 5)) @ matches, random)
    loss, points = Loss(y, weights), np.full((n_outputs, 5), 0.01)
    covers, scores, gains = pack(matches), np.empty_like(loss.weights), np.zeros(5)
    # Classes depend on each other, so they take turns. The other outputs need one call each.
    for output in [*range(n_outputs)] * (100 if Loss is SoftmaxLoss else 1):
        refit(loss.of_output(output), PRIOR, covers, points[output], scores, gains)
        loss.update(output, scores)
    problem = Loss, y, weights, matches
    assert penalised(points, *problem) == pytest.approx(least(*problem), abs=0.1)
    np.testing.assert_allclose(loss.scores[:, :n_rows], points @ matches, atol=1e-5)


@numba.njit
def swept(loss, prior, covers, points, scores, added, dropped_place):
    """The quadratic model after one candidate is added and another dropped, where not 0."""
    model = quadratic.new_quadratic(len(points), covers)
    transpose(covers, model.by_row)
    n_kept = quadratic.approximate(model, loss, prior, covers, points, scores)
    if added:
        quadratic.add(model, n_kept, added, covers[added])
        n_kept += 1
    if dropped_place:
        quadratic.drop(model, n_kept, dropped_place)
        n_kept -= 1
    return model.kept[:n_kept], model.rows, model.diagonal, model.solution


@pytest.mark.parametrize(
    ("added", "dropped_place", "expected"),
    [(0, 0, {0, 1, 3, 4}), (6, 0, {0, 1, 3, 4, 6}), (0, 2, {0, 1, 4}), (6, 1, {0, 3, 4, 6})],
)
def test_swept_gains_are_those_of_dense_linear_algebra(added, dropped_place, expected):
    random = np.random.default_rng(0)
    matches, weights = random_matches(7, 500, random), random.uniform(1, 2, 500)
    matches[6] = matches[1] & matches[2]  # so that the other points have to move
    y = drawn(LogisticLoss, random.normal(size=(1, 8)) @ matches, random)
    points = np.array([-0.3, 0.5, 0, -0.8, 0.4, 0, 0, 0])
    proba, root = expit(points @ matches), np.hypot(1, points / PRIOR.knee)
    ridges = PRIOR.ridge * (np.arange(8) > 0)
    hessian = (matches * weights * proba * (1 - proba)) @ matches.T + np.diag(ridges / root**2)
    hessian[0, 0] += quadratic._SMALL_HESSIAN * PRIOR.ridge
    target = matches @ (weights * (y[0] - proba)) - ridges * points / root + hessian @ points

    def best(rules):
        """The best points for these rules, and what they save."""
        rules = list(rules)
        solved = np.linalg.solve(hessian[np.ix_(rules, rules)], target[rules])
        return solved, solved @ target[rules] / 2

    loss, scores = LogisticLoss(y, weights).of_output(0), padded(points @ matches)
    kept, rows, diagonal, solution = swept(
        loss, PRIOR, pack(matches), points, scores, added, dropped_place
    )
    assert set(kept) == expected
    solved, saved = best(kept)
    np.testing.assert_allclose(solution[kept], solved, atol=1e-3)
    for rule in set(range(8)) - expected:
        gain = solution[rule] ** 2 / (2 * diagonal[rule])
        assert gain == pytest.approx(best(expected | {rule})[1] - saved, rel=1e-3, abs=1e-3)
    for place, rule in enumerate(kept[1:], 1):
        gain = -(solution[rule] ** 2) / (2 * rows[place, rule])
        assert gain == pytest.approx(saved - best(expected - {rule})[1], rel=1e-3, abs=1e-3)


def selected(Loss, y, matches, costs, points):
    """Run `select` on `points`, with a plain cost for each rule. Return the gain it reports."""
    loss, n = Loss(y, np.ones(y.shape[1])), len(matches)
    no_limits = np.empty((n, 0), np.int64), np.empty(0, np.int64)
    own, n_columns = np.column_stack([costs, costs]), np.ones(n, np.int64)
    plain = Costs(own, np.arange(n), np.zeros(n), 0.0, *no_limits, n_columns, False)
    scores = np.empty_like(loss.weights)
    return select(loss.of_output(0), PRIOR, pack(matches), points, plain, scores, np.zeros(n))


def objective(Loss, y, matches, costs, rules):
    """With the best points for these rules."""
    return least(Loss, y, np.ones(y.shape[1]), matches[[0, *rules]]) + costs[list(rules)].sum()


@pytest.mark.parametrize("Loss", [LogisticLoss, SquaredLoss, PoissonLoss])
def test_selection_never_raises_the_objective(Loss):
    for seed in range(10):
        random = np.random.default_rng(seed)
        matches, costs = random_matches(9, 200, random), random.uniform(0.5, 6, 10)
        matches[7:] = matches[1:4] ^ (random.random((3, 200)) < 0.1)  # near copies invite swaps
        y = drawn(Loss, random.normal(0, 0.4, (1, 10)) @ matches, random)
        points = random.normal(0, 0.3, 10) * (random.random(10) < 0.5)
        for _ in range(2):  # from anywhere, and then from where little is left to gain
            before = objective(Loss, y, matches, costs, np.flatnonzero(points[1:]) + 1)
            gain = selected(Loss, y, matches, costs, points)
            after = penalised(points, Loss, y, np.ones(200), matches) + costs[1:] @ (
                points[1:] != 0
            )
            assert after < before + 0.05
            assert gain == pytest.approx(before - after, abs=0.1)


@pytest.mark.parametrize("Loss", [LogisticLoss, SquaredLoss, PoissonLoss])
def test_selection_finds_the_best_of_all_subsets(Loss):
    random = np.random.default_rng(0)
    matches, costs = random_matches(6, 600, random), np.full(7, 5.0)
    # Two decoys: a blurred blend of two true rules, and a near copy of the third.
    matches[4:6] = [matches[1] | matches[2], matches[3]] ^ (random.random((2, 600)) < 0.1)
    y = drawn(Loss, np.array([[-1, 1.5, 1.5, -1.5, 0, 0, 0]]) @ matches, random)
    subsets = [rules for n in range(7) for rules in itertools.combinations(range(1, 7), n)]
    best = min(subsets, key=lambda rules: objective(Loss, y, matches, costs, rules))
    assert best == (1, 2, 3)
    for start in ([], [4, 5, 6], range(1, 7)):
        points = 0.1 * np.isin(range(7), start)
        for _ in range(2):  # as in a fit, which calls it once a round
            selected(Loss, y, matches, costs, points)
        assert tuple(np.flatnonzero(points[1:]) + 1) == best


def digits(n_rows, random):
    return pd.DataFrame(random.integers(10, size=(n_rows, 6)), columns=[*"abcdef"])


def planted_scores(X):
    return (0.9 * (X.a > 6) - 0.7 * (X.b <= 2) + 1.2 * ((X.c > 5) & (X.d <= 3))).to_numpy()[None]


def fitted(loss, generator, n_columns, **limits):
    selector = Selector(loss, n_columns, Constraints(**limits), Leniency())
    for _ in selector.fit([generator]):
        pass
    drop_if_chance([selector])
    selector.finish()
    return selector.card


def greedy_rules(Loss, X, y, **limits):
    """The scorecard, and the text of its patterns."""
    binned, search = search_on(X, **limits)
    card = fitted(Loss(y, np.ones(len(X))), GreedyGenerator(search), X.shape[1], **limits)
    return card, list(map(str, to_patterns(binned, card.patterns[1:])))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("Loss", [SquaredLoss, PoissonLoss])
def test_other_losses_recover_planted_rules(Loss, seed):
    random = np.random.default_rng(seed)
    X = digits(4000, random)
    card, texts = greedy_rules(Loss, X, drawn(Loss, planted_scores(X), random))
    # A single condition may be written from either side.
    sides = {"a <= 6": "a > 6", "b > 2": "b <= 2"}
    assert sorted(sides.get(text, text) for text in texts) == [
        "a > 6",
        "b <= 2",
        "c > 5 and d <= 3",
    ]
    scores = card.points @ unpack(card.covers, len(X))
    np.testing.assert_allclose(scores, planted_scores(X), atol=0.2)


@pytest.mark.parametrize("Loss", [SquaredLoss, PoissonLoss])
def test_other_losses_find_no_rule_in_noise(Loss):
    random = np.random.default_rng(0)
    tables = [(digits(500, random), drawn(Loss, np.ones((1, 500)), random)) for _ in range(30)]
    assert sum(greedy_rules(Loss, X, y)[0].n_rules > 0 for X, y in tables) <= 3


class Multiples:
    """Proposes "the number is a multiple of k", which no pattern of cuts can say."""

    def __init__(self, numbers):
        self.numbers = numbers

    def propose(self, selector, output):
        divisors = range(2, 20)
        covers = pack(np.array([self.numbers % k == 0 for k in divisors]))
        sizes = [pattern_sizes(1, 1, np.log(len(divisors)), [0]) for _ in divisors]
        return Candidates(divisors.__getitem__, covers, np.array(sizes))


def test_a_generator_takes_a_few_lines():
    numbers = np.arange(3000)
    scores = 2.0 * (numbers % 3 == 0) - 2.0 * (numbers % 7 == 0)
    y = drawn(LogisticLoss, scores[None], np.random.default_rng(0))
    card = fitted(LogisticLoss(y, np.ones(3000)), Multiples(numbers), 1, nests=False)
    points = dict(zip(card.patterns, card.points[0], strict=True))
    assert [points.pop(3), points.pop(7)] == pytest.approx([2, -2], abs=0.4)
    assert max(map(abs, points.values())) < 0.8


def purities(card, y):
    """For all points given, the share of the rule's rows that they are right about."""
    matches = unpack(card.covers[1:], y.shape[1])
    shares, points = (y * 1.0) @ matches.T / matches.sum(axis=1), card.points[:, 1:]
    return np.where(points > 0, shares, 1 - shares)[points != 0]


@pytest.mark.parametrize(("Loss", "n_outputs"), [(LogisticLoss, 1), (SoftmaxLoss, 3)])
@pytest.mark.parametrize(
    ("limits", "holds"),
    [
        ({"max_rules": 2}, lambda card, y: card.n_rules <= 2),
        ({"max_total_conditions": 3}, lambda card, y: card.sizes[:, N_LITERALS].sum() <= 3),
        ({"max_conditions": 1}, lambda card, y: max(map(len, card.patterns)) == 1),
        ({"min_support": 900}, lambda card, y: unpack(card.covers, 4000).sum(axis=1).min() >= 900),
        ({"min_purity": 0.75}, lambda card, y: purities(card, y).min() >= 0.75),
        ({"allows_negative": False}, lambda card, y: card.points[:, 1:].min() >= 0),
    ],
    ids=lambda value: "".join(value) if isinstance(value, dict) else "",
)
def test_a_constraint_holds_where_it_binds(Loss, n_outputs, limits, holds):
    random = np.random.default_rng(0)
    X = digits(4000, random)
    first = 2 * planted_scores(X)[0] - 2.5 * ((X.e > 5) & (X.f > 5)) - 0.5
    y = drawn(Loss, np.array([first, 1.0 * (X.f <= 1), 0 * first])[:n_outputs], random)
    (free, _), (limited, _) = greedy_rules(Loss, X, y), greedy_rules(Loss, X, y, **limits)
    assert not holds(free, y)
    assert limited.n_rules and holds(limited, y)
