"""Choosing one output's rules among candidates, by adding, dropping and swapping them.

The second-order model of `quadratic` ranks the moves. It misjudges rows that the fit is sure of, so
a move is made only if the exact objective falls too.
"""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.bits import popcount
from ruleml.kernels.covers import fill_scores, transpose
from ruleml.kernels.jit import as_int, borrowing_inner, kernel
from ruleml.kernels.losses import RowLoss
from ruleml.kernels.patterns import MAX_CONDITIONS
from ruleml.kernels.quadratic import (
    Prior,
    Quadratic,
    add,
    approximate,
    drop,
    new_quadratic,
    penalised_loss,
    prior_terms,
)

# The second-order model is not trusted for a longer step in any rule's points.
MAX_STEP = 3.0
# Gains under this part of the ridge are rounding errors.
_TOLERANCE = 0.003
_MAX_NEWTON_STEPS, _MAX_APPROXIMATIONS, _MAX_ADDED, _MAX_REJECTED = 12, 3, 64, 3
# A step that had to be damped by more than this factor calls for a new second-order model.
_STALE_DAMPING = 1.2
# A forbidden rule that is already kept costs this, so that dropping it gains a finite amount.
_FORBIDDEN = 1e12
_MOST_DISCOUNTED_STEPS = 7
# The values of `Search.closed`.
_OPEN, _NO_SWAP, _CLOSED = range(3)


class Costs(NamedTuple):
    """What each candidate adds to the objective, and what limits their number."""

    own: np.ndarray  # (candidates, 2): with negative and with positive points; inf forbids
    group: np.ndarray  # the candidates of a group pay `group_cost` once between them
    group_cost: np.ndarray  # by group
    step_discount: float  # for the k-th further rule on one column, times log(k)
    usage: np.ndarray  # (candidates, limits): how much of each limit a kept candidate takes
    limits: np.ndarray
    n_columns: np.ndarray  # a candidate waits until no move among those with fewer columns helps
    nests: bool  # whether the one-column candidates of a group must be nested or disjoint


class Search(NamedTuple):
    """The state of one local search, apart from the points."""

    members: np.ndarray  # by group: how many are kept
    used: np.ndarray  # of each limit
    closed: np.ndarray  # by candidate: which moves it may make until the next second-order model
    gains: np.ndarray  # this and the next are scratch space
    trial: np.ndarray


class Move(NamedTuple):
    place: int  # of the kept candidate to drop, or 0
    candidate: int  # to add, or 0
    curvature: float  # with which it is added
    credit: float  # what a second drop is expected to gain after this move


@kernel
def refit(
    loss: RowLoss,
    prior: Prior,
    covers: np.ndarray,
    points: np.ndarray,
    scores: np.ndarray,
    gains: np.ndarray,
) -> float:
    """Fit the intercept and the points that are not 0 by Newton's method.

    Returns the penalised loss, and sets the rows' `scores`. `gains` gets the loss that each rule
    saves once the others have made up for it, to the second order.
    """
    places, n_kept = np.empty(len(points), np.int64), 0
    for candidate in range(len(points)):
        places[n_kept] = candidate
        n_kept += points[candidate] != 0 or candidate == 0
    own_covers = np.empty((n_kept, covers.shape[1]), np.uint64)
    vectors = np.empty((2, n_kept), np.float64)
    best, trial = vectors[0], vectors[1]
    for place in range(n_kept):
        best[place] = points[places[place]]
        for word in range(covers.shape[1]):
            own_covers[place, word] = covers[places[place], word]
    model = new_quadratic(n_kept, own_covers)
    transpose(own_covers, model.by_row)
    value = penalised_loss(model, loss, prior, own_covers, best, scores)
    for _ in range(_MAX_NEWTON_STEPS):
        approximate(model, loss, prior, own_covers, best, scores)
        longest = 1e-9
        for place in range(n_kept):
            longest = max(longest, abs(model.solution[place] - best[place]))
        scale, lower = min(1.0, MAX_STEP / longest), value
        while True:
            for place in range(n_kept):
                trial[place] = best[place] + scale * (model.solution[place] - best[place])
            lower = penalised_loss(model, loss, prior, own_covers, trial, scores)
            if lower <= value or not scale * longest > 0.05:
                break
            scale /= 3
        if not np.isfinite(lower):
            value = penalised_loss(model, loss, prior, own_covers, best, scores)
            break
        best, trial, value = trial, best, lower
        if not scale * longest > 0.2:
            break
    for place in range(n_kept):
        points[places[place]] = best[place]
        gains[places[place]] = -0.5 * best[place] ** 2 / model.rows[place, place]
    return value


@borrowing_inner
def _joining_cost(costs: Costs, candidate: int, members: np.ndarray) -> float:
    """What a candidate adds to its group's cost."""
    group = costs.group[candidate]
    if not members[group]:
        return costs.group_cost[group]
    discount = costs.step_discount * np.log(min(members[group], _MOST_DISCOUNTED_STEPS))
    return -discount if costs.n_columns[candidate] == 1 else 0.0


@borrowing_inner
def _total_cost(costs: Costs, points: np.ndarray, members: np.ndarray, used: np.ndarray) -> float:
    """The cost of the kept candidates. It counts each group's `members`, and the limits `used`."""
    for group in range(len(members)):
        members[group] = 0
    for limit in range(len(used)):
        used[limit] = 0
    total = 0.0
    for candidate in range(1, len(points)):
        if points[candidate]:
            group = costs.group[candidate]
            total += min(costs.own[candidate, int(points[candidate] > 0)], _FORBIDDEN)
            total += _joining_cost(costs, candidate, members)
            members[group] += 1
            for limit in range(len(used)):
                used[limit] += costs.usage[candidate, limit]
    return total


@borrowing_inner
def _go_together(first: np.ndarray, second: np.ndarray, all_rows: np.ndarray, nests: bool) -> bool:
    """Whether two covers differ beyond chance from being the same, and from being opposites.

    If `nests`, they must also be disjoint, or one must hold the other.
    """
    both = only_first = only_second = neither = 0
    for word in range(len(first)):
        both += popcount(first[word] & second[word])
        only_first += popcount(first[word] & ~second[word])
        only_second += popcount(second[word] & ~first[word])
        neither += popcount(all_rows[word] & ~(first[word] | second[word]))
    if nests and both and only_first and only_second:
        return False
    are_same = (only_first + only_second) ** 2 <= 2 * both
    are_opposite = (both + neither) ** 2 <= 2 * min(only_first, only_second)
    return not (are_same or are_opposite)


@borrowing_inner
def _second_drop(
    model: Quadratic,
    n_kept: int,
    costs: Costs,
    place: int,
    candidate: int,
    curvature: float,
    state: Search,
) -> tuple[float, float]:
    """What the best drop would gain after a swap. One interaction may do the work of two rules.

    The swap leaves that rule with points near 0, of either sign. The first result counts its cost
    with the cheaper sign, and the second with the sign that it would have.
    """
    kept, rows, trial, best, credit = model.kept, model.rows, state.trial, 0.0, 0.0
    leaving, inverse = kept[place], -1 / rows[place, kept[place]]
    _points_after(model, n_kept, place, candidate, curvature, trial)
    for other in range(1, n_kept):
        if other != place:
            link = rows[other, candidate] + inverse * rows[other, leaving] * rows[place, candidate]
            variance = (
                link**2 / curvature - rows[other, kept[other]] - inverse * rows[other, leaving] ** 2
            )
            own, group = costs.own[kept[other]], costs.group[kept[other]]
            gain = -0.5 * trial[other] ** 2 / variance
            if state.members[group] == 1 and group != costs.group[candidate]:
                gain += costs.group_cost[group]
            if gain + min(own[0], own[1], _FORBIDDEN) > best:
                best = gain + min(own[0], own[1], _FORBIDDEN)
                credit = gain + min(own[int(trial[other] > 0)], _FORBIDDEN)
    return best, credit


@borrowing_inner
def _is_within_limits(costs: Costs, used: np.ndarray, leaving: int, candidate: int) -> bool:
    """Whether there is room for a candidate once `leaving` has gone, unless that is 0."""
    for limit in range(len(used)):
        extra = costs.usage[candidate, limit] - (costs.usage[leaving, limit] if leaving else 0)
        if extra > 0 and used[limit] + extra > costs.limits[limit]:
            return False
    return True


@borrowing_inner
def _fits_group(
    costs: Costs, covers: np.ndarray, kept: np.ndarray, leaving: int, candidate: int
) -> bool:
    """Whether a candidate can stand beside each rule that stays on the same columns."""
    nests = costs.nests and costs.n_columns[candidate] == 1
    for other in kept:
        is_sibling = other != leaving and costs.group[other] == costs.group[candidate]
        if is_sibling and not _go_together(covers[other], covers[candidate], covers[0], nests):
            return False
    return True


@borrowing_inner
def _best_move(
    model: Quadratic,
    n_kept: int,
    prior: Prior,
    covers: np.ndarray,
    costs: Costs,
    points: np.ndarray,
    state: Search,
    most_columns: int,
) -> Move:
    """The add, drop or swap that the second-order model expects to gain most.

    Place 0 is the intercept's, so its turn in the loop stands for dropping nothing.
    """
    kept, rows, diagonal, solution = model.kept, model.rows, model.diagonal, model.solution
    members, used, closed, gains, _ = state
    own, least = costs.own, _TOLERANCE * prior.ridge
    best, move = least, Move(as_int(0), as_int(0), 0.0, 0.0)
    most_discount = costs.step_discount * np.log(_MOST_DISCOUNTED_STEPS)
    for place in range(n_kept):
        leaving, row = kept[place], rows[place]
        if place and closed[leaving]:
            continue
        saved = shift = inverse = relief = own_cost = old = 0.0
        if place:
            old, inverse = solution[leaving], -1 / row[leaving]
            value, slope, curvature = prior_terms(old, prior)
            own_cost = min(own[leaving, 0], own[leaving, 1], _FORBIDDEN)
            saved = min(own[leaving, int(points[leaving] > 0)], _FORBIDDEN) - 0.5 * old**2 * inverse
            # The second-order model of the prior is not 0 at 0, and this corrects it.
            saved += value - slope * old + 0.5 * curvature * old**2
            members[costs.group[leaving]] -= 1
            saved += _joining_cost(costs, leaving, members)
            # A replacement takes over about the same points, where the prior is flatter.
            shift, relief = old * inverse, prior.ridge - 2 * value / (old**2 + 1e-300)
            if saved > best:
                best, move = saved, Move(place, as_int(0), 0.0, 0.0)
        for candidate in range(len(points)):  # a loop of its own, so that it is vectorised
            residual = solution[candidate] + shift * row[candidate]
            curvature = diagonal[candidate] + inverse * row[candidate] ** 2 - relief
            cost = own[candidate, 1] if residual > 0 else own[candidate, 0]
            gains[candidate] = saved + 0.5 * residual**2 / curvature - cost
        for candidate in range(1, len(points)):
            most_credit = own_cost if costs.n_columns[candidate] > 1 else 0.0
            if gains[candidate] + most_credit + most_discount <= best:
                continue
            if closed[candidate] > (_OPEN if place else _NO_SWAP):
                continue
            if points[candidate] or costs.n_columns[candidate] > most_columns:
                continue
            residual = abs(solution[candidate] + shift * row[candidate])
            curvature = diagonal[candidate] + inverse * row[candidate] ** 2 - relief
            damped = max(curvature, residual / (MAX_STEP + abs(old)))
            gain = gains[candidate] - _joining_cost(costs, candidate, members)
            gain -= 0.5 * residual**2 * (1 / curvature - 1 / damped)
            further = credit = 0.0
            if place and gain + most_credit > best and costs.n_columns[candidate] > 1:
                further, credit = _second_drop(
                    model, n_kept, costs, place, candidate, damped, state
                )
            if (
                gain + further > best + least * (move.candidate > 0)
                and _is_within_limits(costs, used, leaving, candidate)
                and _fits_group(costs, covers, kept[1:n_kept], leaving, candidate)
            ):
                best, move = gain + further, Move(place, candidate, damped, credit)
        if place:
            members[costs.group[leaving]] += 1
    return move


@borrowing_inner
def _points_after(
    model: Quadratic, n_kept: int, place: int, candidate: int, curvature: float, trial: np.ndarray
) -> None:
    """Set `trial` to the best points after a move: by place, and then the candidate's."""
    kept, rows, solution = model.kept, model.rows, model.solution
    leaving, step = kept[place], 0.0
    inverse = -1 / rows[place, leaving] if place else 0.0
    if candidate:
        step = solution[candidate] + solution[leaving] * inverse * rows[place, candidate]
        step /= curvature
    shift = inverse * (solution[leaving] - step * rows[place, candidate])
    for other in range(n_kept):
        change = shift * rows[other, leaving] - step * rows[other, candidate]
        trial[other] = solution[kept[other]] + change if other != place or not place else 0.0
    trial[n_kept] = step


@kernel
def select(
    loss: RowLoss,
    prior: Prior,
    covers: np.ndarray,
    points: np.ndarray,
    costs: Costs,
    scores: np.ndarray,
    gains: np.ndarray,
) -> float:
    """Change `points` by moves that lower the objective, and return by how much.

    A candidate is kept if its points are not 0. `scores` and `gains` are set as by `refit`.
    """
    n_candidates = len(points)
    vectors, closed = np.empty((3, n_candidates + 1), np.float64), np.empty(n_candidates, np.int8)
    members, used = np.empty(len(costs.group_cost), np.int64), np.empty(len(costs.limits), np.int64)
    trial, state = vectors[0, :-1], Search(members, used, closed, vectors[1], vectors[2])
    value = refit(loss, prior, covers, points, scores, gains)
    value = first_value = value + _total_cost(costs, points, members, used)
    capacity = _MAX_ADDED
    for candidate in range(n_candidates):
        capacity += points[candidate] != 0
    model = new_quadratic(capacity, covers)
    transpose(covers, model.by_row)
    for _ in range(_MAX_APPROXIMATIONS):
        for candidate in range(n_candidates):
            closed[candidate] = _OPEN
        n_kept = approximate(model, loss, prior, covers, points, scores)
        n_moves, n_rejected, most_columns = 0, 0, as_int(1)
        while n_kept < capacity and n_rejected < _MAX_REJECTED:
            move = _best_move(model, n_kept, prior, covers, costs, points, state, most_columns)
            place, candidate, curvature, credit = move
            if not (place or candidate):
                if most_columns > 2:
                    break
                most_columns = 2 if most_columns == 1 else MAX_CONDITIONS
                continue
            leaving = model.kept[place]
            _points_after(model, n_kept, place, candidate, curvature, state.trial)
            for at in range(n_candidates):
                trial[at] = 0
            trial[candidate] = state.trial[n_kept]
            for at in range(n_kept):
                trial[model.kept[at]] = state.trial[at]
            lower = penalised_loss(model, loss, prior, covers, trial, scores)
            lower += _total_cost(costs, trial, members, used)
            if not lower < value + credit:
                # A swap may have failed through its drop, so its candidate can still be added.
                closed[candidate or leaving] = _NO_SWAP if place and candidate else _CLOSED
                n_rejected += n_moves > 0
                _total_cost(costs, points, members, used)
                continue
            if place:
                drop(model, n_kept, place)
                n_kept, closed[leaving] = n_kept - 1, _CLOSED
            if candidate:
                if curvature > _STALE_DAMPING * model.diagonal[candidate]:
                    n_rejected = _MAX_REJECTED
                model.diagonal[candidate] = curvature
                add(model, n_kept, candidate, covers[candidate])
                n_kept += 1
            for at in range(n_candidates):
                points[at] = trial[at]
            value, n_moves = lower, n_moves + 1
        if n_moves:
            value = refit(loss, prior, covers, points, scores, gains)
            value += _total_cost(costs, points, members, used)
        if n_rejected < _MAX_REJECTED:
            break
    fill_scores(covers, points, scores)
    return first_value - value
