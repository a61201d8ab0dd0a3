"""A second-order model of one output's loss, in the points of some candidate rules.

It answers what adding or dropping a candidate would gain *with all the other points refitted*. The
Hessian is kept in the form that stepwise regression calls swept (Goodnight 1979). With H the
Hessian of the kept candidates, and h the row of H that another candidate c would bring:

- `rows[i, j]` is -inverse(H)[i, j] for a kept j, and `rows[i, c]` is (inverse(H) h)[i];
- `diagonal[c]` is the part of c's curvature that the kept candidates do not explain;
- `solution[j]` is the best points for j, and `solution[c]` is c's residual given those.

Candidate 0 is the intercept. It covers all rows, and is always kept.
"""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.covers import covered_sum, fill_scores, overlap_sums
from ruleml.kernels.jit import borrowing_inner, inner
from ruleml.kernels.losses import RowLoss, row_derivatives, row_losses

# Rows whose Hessian is under this part of the ridge are sampled. Most are rows that the fit is
# sure of, and they would take most of the time.
_SMALL_HESSIAN = 0.01
# Sums in float32 are off by less than this part. Adding it to the diagonal keeps the pivots
# positive where the weights are so large that the prior is lost in them.
_ROUNDING = 2e-5
_GOLDEN_RATIO = np.uint32(0x9E3779B9)


class Prior(NamedTuple):
    """A penalty on points: a ridge near 0 that turns linear beyond `knee`.

    Under a plain ridge, it would pay to split a strong rule's points among near copies of it.
    """

    ridge: float
    knee: float


class Quadratic(NamedTuple):
    """`rows[i]` belongs to the candidate `kept[i]`. Callers count how many are in use."""

    kept: np.ndarray
    rows: np.ndarray
    diagonal: np.ndarray
    solution: np.ndarray
    by_row: np.ndarray  # the candidates' covers, transposed
    hessians: np.ndarray  # by row
    sampled: np.ndarray  # the bit set of the rows whose Hessian is not 0
    row_list: np.ndarray  # this and the next two are scratch space
    values: np.ndarray
    lanes: np.ndarray


@inner
def new_quadratic(most_kept: int, covers: np.ndarray) -> Quadratic:
    """Room for a model of these candidates. The caller transposes them into `by_row`."""
    n_candidates, n_rows = len(covers), 64 * covers.shape[1]
    rows = np.empty((most_kept + 3, n_candidates), np.float64)
    by_row = np.empty(((n_candidates + 63) // 64 + 1, n_rows), np.uint64)
    floats = np.empty((3, n_rows), np.float32)
    kept, row_list = np.empty(most_kept, np.int64), np.empty(n_rows, np.uint32)
    sampled = by_row[-1, : covers.shape[1]]
    return Quadratic(
        kept,
        rows,
        rows[-1],
        rows[-2],
        by_row[:-1],
        floats[0],
        sampled,
        row_list,
        floats[1],
        floats[2],
    )


@borrowing_inner
def prior_terms(points: float, prior: Prior) -> tuple[float, float, float]:
    """The penalty on these points, its slope, and a curvature that is safe for Newton steps."""
    root = np.sqrt(1 + (points / prior.knee) ** 2)
    return prior.ridge * points**2 / (1 + root), prior.ridge * points / root, prior.ridge / root**2


@borrowing_inner
def penalised_loss(
    model: Quadratic,
    loss: RowLoss,
    prior: Prior,
    covers: np.ndarray,
    points: np.ndarray,
    scores: np.ndarray,
) -> float:
    """The exact loss with the prior's penalty. It sets the rows' `scores`."""
    fill_scores(covers, points, scores)
    row_losses(loss, scores, model.values)
    value = covered_sum(covers[0], model.values, model.lanes)
    for candidate in range(1, len(points)):
        if points[candidate]:
            value += prior_terms(points[candidate], prior)[0]
    return value


@borrowing_inner
def sweep(model: Quadratic, n_kept: int, place: int, sign: float) -> None:
    """Take the candidate `kept[place]` into the fit (`sign` 1) or out of it (-1)."""
    kept, rows, diagonal, solution = model.kept, model.rows, model.diagonal, model.solution
    candidate, pivot_row = kept[place], rows[place]
    scale = 1 / pivot_row[candidate]
    for other in range(n_kept):
        if other != place:
            row = rows[other]
            factor = row[candidate] * scale
            for at in range(len(row)):
                row[at] -= factor * pivot_row[at]
            row[candidate] = sign * factor
    step = solution[candidate] * scale
    for at in range(len(solution)):
        solution[at] -= step * pivot_row[at]
        diagonal[at] -= scale * pivot_row[at] ** 2
        pivot_row[at] *= sign * scale
    solution[candidate] = sign * step
    pivot_row[candidate] = diagonal[candidate] = -scale


@borrowing_inner
def _sample_rows(hessians: np.ndarray, least: np.float32, sampled: np.ndarray) -> None:
    """Round each Hessian under `least` to that or to 0, so that sums have no bias."""
    for row in range(len(hessians)):
        draw = np.int32(np.uint32(np.uint32(row) * _GOLDEN_RATIO) >> np.uint32(16))
        is_kept = hessians[row] * np.float32(2**16) > least * np.float32(draw)
        hessians[row] = max(hessians[row], least) if is_kept else np.float32(0)
    for word in range(len(sampled)):
        bits = np.uint64(0)
        for row in range(np.uint64(64 * word), np.uint64(64 * word + 64)):
            bits |= np.uint64(hessians[row] > 0) << (row & np.uint64(63))
        sampled[word] = bits


@borrowing_inner
def _fill_row(model: Quadratic, cover: np.ndarray, row: np.ndarray) -> None:
    overlap_sums(
        cover, model.sampled, model.by_row, model.hessians, model.lanes, model.row_list, row
    )


@borrowing_inner
def approximate(
    model: Quadratic,
    loss: RowLoss,
    prior: Prior,
    covers: np.ndarray,
    points: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Make the model around `points`, which give the rows `scores`. Return how many are kept."""
    kept, rows, diagonal, solution = model.kept, model.rows, model.diagonal, model.solution
    row_derivatives(loss, scores, model.values, model.hessians)
    _sample_rows(model.hessians, np.float32(_SMALL_HESSIAN * prior.ridge), model.sampled)
    n_kept = 0
    for candidate in range(len(points)):
        if points[candidate] or not candidate:
            kept[n_kept] = candidate
            _fill_row(model, covers[candidate], rows[n_kept])
            n_kept += 1
        _, slope, curvature = prior_terms(points[candidate], prior)
        if not candidate:  # a little curvature keeps the intercept's step finite
            slope, curvature = 0.0, _SMALL_HESSIAN * prior.ridge
        diagonal[candidate] = rows[0, candidate] * (1 + _ROUNDING) + curvature
        solution[candidate] = covered_sum(covers[candidate], model.values, model.lanes) - slope
    for place in range(n_kept):
        rows[place, kept[place]] = diagonal[kept[place]]
    for place in range(n_kept):
        sweep(model, n_kept, place, 1.0)
    for place in range(n_kept):
        solution[kept[place]] += points[kept[place]]
    return n_kept


@borrowing_inner
def add(model: Quadratic, n_kept: int, candidate: int, cover: np.ndarray) -> None:
    """Keep one more candidate."""
    kept, rows, diagonal = model.kept, model.rows, model.diagonal
    row = rows[n_kept]
    _fill_row(model, cover, row)
    overlaps = rows[-3]
    for place in range(n_kept):
        overlaps[place] = row[kept[place]]
    for place in range(n_kept):
        overlap, kept_row = overlaps[place], rows[place]
        for other in range(len(row)):
            row[other] -= overlap * kept_row[other]
    for place in range(n_kept):
        row[kept[place]] = rows[place, candidate]
    kept[n_kept], row[candidate] = candidate, diagonal[candidate]
    sweep(model, n_kept + 1, n_kept, 1.0)


@borrowing_inner
def drop(model: Quadratic, n_kept: int, place: int) -> None:
    """Drop a kept candidate. The last one takes its place."""
    sweep(model, n_kept, place, -1.0)
    model.kept[place] = model.kept[n_kept - 1]
    for at in range(model.rows.shape[1]):
        model.rows[place, at] = model.rows[n_kept - 1, at]
