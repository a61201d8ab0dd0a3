"""Which candidates one output should try, and what each would add to the objective.

The pool begins with the model's own rules, whose `points` and `gains` are (outputs, rules).
"""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.candidates import COLUMN_SET, N_COLUMNS
from ruleml.kernels.covers import covered_sum
from ruleml.kernels.jit import kernel
from ruleml.kernels.losses import RowLoss, row_derivatives

# Another output's rule is tried if, judged alone, it would gain this part of its cost.
_PROMISING = 0.1


class Rates(NamedTuple):
    """Costs besides a pattern's own."""

    head: float  # of giving points to one output
    contrary: float  # of points that go against the rule's own rows
    column_sets: np.ndarray  # by number of columns: of the first rule on a set of columns


@kernel
def price_pool(
    covers: np.ndarray,
    sizes: np.ndarray,
    pattern_costs: np.ndarray,
    same_rows: np.ndarray,
    points: np.ndarray,
    gains: np.ndarray,
    output: int,
    first_learned: int,
    loss: RowLoss,
    scores: np.ndarray,
    mean: float,
    ridge: float,
    rates: Rates,
    shares_patterns: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The places worth trying, and for those `Costs.own`, `Costs.group_cost`, and flags for the
    patterns that stay in the model whatever this output does.

    `same_rows` gives, for each candidate, the cheapest one that covers the same rows.
    """
    n_outputs, n_rules = points.shape
    work, lanes = np.empty((3, len(scores)), np.float32), np.empty(64, np.float32)
    residuals, hessians, excesses = work[0], work[1], work[2]
    row_derivatives(loss, scores, residuals, hessians)
    for row in range(len(scores)):
        excesses[row] = loss.weights[row] * (loss.y_true[row] - np.float32(mean))
    all_residuals = covered_sum(covers[0], residuals, lanes)
    all_hessians = covered_sum(covers[0], hessians, lanes) + 1e-30
    places, own = np.empty(len(covers), np.int64), np.empty((len(covers), 2), np.float64)
    group_cost, stays = np.empty(len(covers), np.float64), np.empty(len(covers), np.bool_)
    paid_sets, n_paid, count = np.empty(n_rules, np.float64), 0, 0
    for place in range(len(covers)):
        cost, is_held = pattern_costs[place], place < first_learned
        if place < n_rules:
            # A pattern's cost is first met from what it saves the other outputs.
            for other in range(n_outputs):
                if other != output and points[other, place]:
                    cost, is_held = cost - max(gains[other, place] - rates.head, 0.0), True
            if is_held:
                paid_sets[n_paid] = sizes[place, COLUMN_SET]
                n_paid += 1
        cost = max(cost, 0.0) + rates.head
        if place >= n_rules and same_rows[place] != place:
            continue
        if first_learned <= place < n_rules and not points[output, place]:
            share = covered_sum(covers[place], hessians, lanes) / all_hessians
            residual = covered_sum(covers[place], residuals, lanes) - share * all_residuals
            gain = 0.5 * residual**2 / (share * (1 - share) * all_hessians + ridge)
            if gain < _PROMISING * cost or not shares_patterns:
                continue
        excess = covered_sum(covers[place], excesses, lanes) * (place >= first_learned)
        own[count, 0] = cost + rates.contrary * (excess > 0)
        own[count, 1] = cost + rates.contrary * (excess < 0)
        places[count], stays[count] = place, is_held
        count += 1
    for at in range(count):
        group_cost[at] = rates.column_sets[int(sizes[places[at], N_COLUMNS])]
        for paid in range(n_paid):
            if paid_sets[paid] == sizes[places[at], COLUMN_SET]:
                group_cost[at] = 0.0
    return places[:count], own[:count], group_cost[:count], stays[:count]
