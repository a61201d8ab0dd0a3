"""The search for one pattern: a conjunction of literals on an `Index`.

A literal is the integer `level << 3 | OR_MISSING | test`, and one printed comparison. The
`EQUAL` literals of a column are alternatives, which together make a set of categories.

Each row brings a gradient and a curvature, as fixed-point halves of one int64. A histogram then
takes one addition an entry, and its sums are exact in any order.
"""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.bits import lowest_bit
from ruleml.kernels.jit import kernel
from ruleml.kernels.levels import Index

AT_MOST, ABOVE, EQUAL, UNEQUAL, OR_MISSING = 0, 1, 2, 3, 4
LOW_HALF = (1 << 32) - 1
ONE = np.uint64(1)
# A gain must beat another by this factor, so that rounding never breaks a tie.
CLEARLY = 1.00001
OR_MISSING_COST = 0.3
# A new pattern grows at this part of the price, to see past a weak first literal.
OPTIMISM = 0.5


class Goal(NamedTuple):
    """What a pattern is worth. Gains and prices are in the rows' fixed-point unit."""

    ridge: float
    gradient: float  # of all the rows
    curvature: float
    price: float  # of one literal
    temperature: float  # cuts whose gains differ by less are about equally good
    min_size: int


@kernel
def _gain(sums: int, size: int, goal: Goal) -> float:
    """The loss saved by a Newton step that lifts these rows and lowers the intercept."""
    curvature = float(sums & LOW_HALF)
    share = curvature * (1 / goal.curvature)
    gradient = max(float(sums >> 32) - share * goal.gradient, 0.0)
    gain = 0.5 * gradient**2 / (curvature * (1 - share) + goal.ridge)
    return gain if size >= goal.min_size else 0.0


@kernel
def _mark(index: Index, literal: int, bits: np.ndarray) -> None:
    """Set `bits` to the rows that pass one literal; the spare bits are arbitrary."""
    level, test = literal >> 3, literal & 3
    column = index.level_column[level]
    first = index.bin_levels[index.column_bins[column]]
    missing = index.bin_levels[index.column_bins[column + 1] - 1]
    edges = (first, level, min(level + 1, missing), missing, missing + 1)
    passes = (
        test in (AT_MOST, UNEQUAL),
        test in (AT_MOST, EQUAL),
        test in (ABOVE, UNEQUAL),
        test == EQUAL if level == missing else literal & OR_MISSING != 0,
    )
    rows, starts, implicit = index.rows, index.level_rows, index.implicit[column]
    default, n_passing = False, 0
    for part in range(4):
        default |= passes[part] and edges[part] <= implicit < edges[part + 1]
        n_passing += passes[part] * (starts[edges[part + 1]] - starts[edges[part]])
    if starts[missing + 1] - starts[first] == len(index.row_entries) - 1:
        default = 2 * n_passing > len(index.row_entries)  # all rows are listed: flip the fewer
    for word in range(len(bits)):
        bits[word] = -np.int64(default)
    for part in range(4):
        if passes[part] != default:
            for row in rows[starts[edges[part]] : starts[edges[part + 1]]]:
                bits[row >> 6] ^= ONE << np.uint64(row & 63)


@kernel
def _histogram(index: Index, bits: np.ndarray, amounts: np.ndarray, sums: np.ndarray) -> int:
    """Sum the amounts of some rows by bin, and return their total."""
    row_entries, entries = index.row_entries, index.entries
    for at in range(len(sums)):
        sums[at] = 0
    total = 0
    for word in range(len(bits)):
        left = bits[word]
        while left:
            row = 64 * word + lowest_bit(left)
            left &= left - ONE
            amount = amounts[row]
            total += amount
            for at in range(np.uint64(row_entries[row]), np.uint64(row_entries[row + 1])):
                sums[entries[at]] += amount
    for column in range(len(index.ordered)):
        rest, implicit = total, 0
        for at in range(index.column_bins[column], index.column_bins[column + 1]):
            rest -= sums[at]
            if index.bin_levels[at] == index.implicit[column]:
                implicit = at
        sums[implicit] += rest
    return total


@kernel
def _best_literals(
    index: Index,
    sums: np.ndarray,
    sizes: np.ndarray,
    total: int,
    size: int,
    allowed: np.ndarray,
    closed: np.ndarray,
    room: int,
    goal: Goal,
    found: np.ndarray,
) -> tuple[float, int]:
    """Put the best cut, or set of categories, in `found`. Return its net gain and length."""
    best, n_found, levels = -np.inf, 0, index.bin_levels
    trial = found[len(found) // 2 :]
    for column in range(len(closed)):
        first, missing = index.column_bins[column], index.column_bins[column + 1] - 1
        gap, gap_size = sums[missing], sizes[missing]
        if closed[column] or gap == total:
            continue
        for flag in range(0, 8 if gap else 4, OR_MISSING):
            known = total if flag else total - gap
            known_size = size if flag else size - gap_size
            price = goal.price * (1 + OR_MISSING_COST if flag else 1)
            if gap and allowed[levels[missing]]:
                gain = _gain(gap if flag else known, gap_size if flag else known_size, goal)
                if gain - goal.price > best:
                    best, n_found = gain * CLEARLY - goal.price, 1
                    found[0] = levels[missing] << 3 | (EQUAL if flag else UNEQUAL)
            if index.ordered[column]:
                below = below_size = tried = 0
                extra, extra_size = (gap, gap_size) if flag else (0, 0)
                for at in range(first, missing - 1):
                    below += sums[at]
                    below_size += sizes[at]
                    if below + below_size == tried or not allowed[levels[at + 1] - 1]:
                        continue
                    tried = below + below_size
                    low = _gain(below + extra, below_size + extra_size, goal)
                    high = _gain(known - below, known_size - below_size, goal)
                    if max(low, high) - price > best:
                        best, n_found = max(low, high) * CLEARLY - price, 1
                        found[0] = (
                            (levels[at + 1] - 1) << 3 | flag | (AT_MOST if low > high else ABOVE)
                        )
                continue
            for test in range(UNEQUAL if flag else EQUAL, UNEQUAL + 1):
                # Categories join an empty set, or leave a full one, while each pays its price.
                sign = 1 if test == EQUAL else -1
                held, held_size = (0, 0) if test == EQUAL else (known, known_size)
                reached, length = 0.0, 0
                while length < min(room, max(1, missing - first - 1)):
                    top, choice = reached + goal.price if length else 0.0, -1
                    for at in range(first, missing + (test == EQUAL)):
                        gain = _gain(held + sign * sums[at], held_size + sign * sizes[at], goal)
                        if gain > top and sums[at] and allowed[levels[at]]:
                            taken = False
                            for earlier in range(length):
                                taken |= trial[earlier] >> 3 == levels[at]
                            if not taken:
                                top, choice = gain * CLEARLY, at
                    if choice < 0:
                        break
                    held += sign * sums[choice]
                    held_size += sign * sizes[choice]
                    trial[length] = levels[choice] << 3 | flag | test
                    reached, length = top / CLEARLY, length + 1
                cost = price + goal.price * (length - 1)
                if length and reached - cost > best:
                    best, n_found = reached * CLEARLY - cost, length
                    for at in range(length):
                        found[at] = trial[at]
    return best, n_found


@kernel
def _place_cut(
    index: Index,
    allowed: np.ndarray,
    literal: int,
    bits: np.ndarray,
    amounts: np.ndarray,
    weights: np.ndarray,
    total: int,
    size: int,
    goal: Goal,
    to_beat: float,
) -> int:
    """Move a cut to any gap between two values: to the middle of those that suit `bits` best."""
    column = index.level_column[literal >> 3]
    first = index.bin_levels[index.column_bins[column]]
    n_levels = index.bin_levels[index.column_bins[column + 1]] - first
    implicit, rows, starts = index.implicit[column] - first, index.rows, index.level_rows
    sums, sizes = np.empty(n_levels, np.int64), np.empty(n_levels, np.int64)
    rest, rest_size = total, size
    for level in range(n_levels):
        here = here_size = 0
        for at in range(np.uint64(starts[first + level]), np.uint64(starts[first + level + 1])):
            row = rows[at]
            inside = np.int64(bits[row >> 6] >> np.uint64(row & 63) & ONE)
            here += inside * amounts[row]
            if goal.min_size:
                here_size += inside * weights[row]
        sums[level], sizes[level] = here, here_size
        rest, rest_size = rest - here, rest_size - here_size
    sums[implicit] += rest
    sizes[implicit] += rest_size
    sign = 1 if literal & 3 == AT_MOST else -1
    held, held_size = (0, 0) if sign > 0 else (total - sums[-1], size - sizes[-1])
    if literal & OR_MISSING:
        held, held_size = held + sums[-1], held_size + sizes[-1]
    gains, best = np.empty(n_levels, np.float64), 0.0
    for level in range(n_levels - 2):
        held += sign * sums[level]
        held_size += sign * sizes[level]
        gains[level] = _gain(held, held_size, goal) if allowed[first + level] else -np.inf
        best = max(best, gains[level])
    # The median of the cut's posterior, with a prior that is flat over the column's range.
    least = min(max(best - 4 * goal.temperature, (best + to_beat) / 2), best / CLEARLY)
    mass, values, odds, previous = 0.0, index.level_value[first:], 0.0, -1.0
    for level in range(n_levels - 2):
        if gains[level] != previous:
            previous = gains[level]
            odds = np.exp((previous - best) / goal.temperature) if previous >= least else 0.0
        width = values[level + 1] - values[level]
        mass += odds * (width if width < np.inf else 1e-300)
        gains[level] = mass
    for level in range(n_levels - 2):
        if gains[level] * CLEARLY > 0.5 * mass:
            return (first + level) << 3 | literal & 7
    return literal


@kernel
def _intersect(
    columns: np.ndarray,
    literals: np.ndarray,
    marks: np.ndarray,
    skipped: np.ndarray,
    within: np.ndarray,
    bits: np.ndarray,
) -> None:
    """Set `bits` to the rows of `within` that pass all the literals but the skipped ones."""
    for word in range(len(bits)):
        bits[word] = within[word]
    either = marks[-1]
    for at in range(len(literals)):
        if skipped[at]:
            continue
        for word in range(len(bits)):
            either[word] = marks[at, word]
        if literals[at] & 3 == EQUAL:
            for other in range(len(literals)):
                if (
                    literals[other] & 3 == EQUAL
                    and columns[literals[other] >> 3] == columns[literals[at] >> 3]
                ):
                    for word in range(len(bits)):
                        either[word] |= marks[other, word]
        for word in range(len(bits)):
            bits[word] &= either[word]


@kernel
def _total(bits: np.ndarray, amounts: np.ndarray) -> int:
    total = 0
    for word in range(len(bits)):
        left = bits[word]
        while left:
            total += amounts[64 * word + lowest_bit(left)]
            left &= left - ONE
    return total


@kernel
def improve(
    index: Index,
    amounts: np.ndarray,
    weights: np.ndarray,
    active: np.ndarray,
    allowed: np.ndarray,
    goal: Goal,
    thrift: float,
    max_steps: int,
    literals: np.ndarray,
    length: int,
    cover: np.ndarray,
) -> tuple[float, int]:
    """Climb from the pattern `literals[:length]` to one that no single change improves.

    A step adds a literal, or drops one, or trades one for the best on any column. A literal
    must earn its price, and the share `thrift` of the pattern's gain. Only the `active` rows
    and the `allowed` levels are read.
    `cover` comes in as all rows and leaves as the pattern's.
    Returns the pattern's gain less its price, and its length.
    """
    capacity, n_bins, columns = len(literals), len(index.bin_levels) - 1, index.level_column
    marks = np.empty((capacity + 1, len(cover)), np.uint64)
    bits = np.empty(len(cover), np.uint64)
    sums, sizes = np.empty(n_bins, np.int64), np.zeros(n_bins, np.int64)
    found = np.empty(2 * capacity, np.int64)
    skipped, closed = np.empty(capacity, np.bool_), np.empty(len(index.ordered), np.bool_)
    for at in range(length):
        _mark(index, literals[at], marks[at])
    growing, slot, calm, size, gain, cost = length == 0, 0, 0, 0, 0.0, 0.0
    for step in range(max_steps + 1):
        # The slot's literal is up for change, with its set; the slot past the end is empty.
        cost = slot_cost = 0.0
        for at in range(length):
            skipped[at] = False
        _intersect(columns, literals[:length], marks, skipped, active, bits)
        if goal.min_size:
            size = _total(bits, weights)
        gain = _gain(_total(bits, amounts), size, goal) if length else 0.0
        for column in range(len(closed)):
            closed[column] = False
        room = capacity
        for at in range(length):
            literal = literals[at]
            skipped[at] = at == slot or (
                slot < length
                and literal & 3 == literals[slot] & 3 == EQUAL
                and columns[literal >> 3] == columns[literals[slot] >> 3]
            )
            share = 1 + OR_MISSING_COST if literal & OR_MISSING else 1
            cost += share
            slot_cost += share * skipped[at]
            room -= not skipped[at]
            closed[columns[literal >> 3]] |= literal & 3 == EQUAL and not skipped[at]
        if calm > length or step == max_steps:
            break
        price = max(goal.price * (OPTIMISM if growing else 1.0), thrift * gain)
        aim = Goal(
            goal.ridge, goal.gradient, goal.curvature, price, goal.temperature, goal.min_size
        )
        _intersect(columns, literals[:length], marks, skipped, active, bits)
        if goal.min_size:
            size = _histogram(index, bits, weights, sizes)
        total = _histogram(index, bits, amounts, sums)
        keep = gain * CLEARLY - price * slot_cost
        drop = _gain(total, size, goal) if room < capacity else 0.0
        trade, n_found = -np.inf, 0
        if room:
            trade, n_found = _best_literals(
                index, sums, sizes, total, size, allowed, closed, room, aim, found
            )
        changed = max(drop, trade / CLEARLY) > keep
        if changed and drop >= trade:
            n_found = 0
        elif changed and slot < length and found[0] & 3 <= ABOVE:  # a cut that only moves
            old = literals[slot]
            changed = found[0] & 7 != old & 7 or columns[found[0] >> 3] != columns[old >> 3]
        elif not changed:
            n_found = int(slot < length and literals[slot] & 3 <= ABOVE)
            found[0] = literals[min(slot, capacity - 1)]
        if n_found and found[0] & 3 <= ABOVE:
            to_beat = max(drop, keep if changed else 0.0) + price
            found[0] = _place_cut(
                index, allowed, found[0], bits, amounts, weights, total, size, goal, to_beat
            )
        if changed:
            kept = 0
            for at in range(length):
                if not skipped[at]:
                    literals[kept] = literals[at]
                    for word in range(len(bits)):
                        marks[kept, word] = marks[at, word]
                    kept += 1
            length = kept + n_found
            for at in range(kept, length):
                literals[at] = found[at - kept]
                _mark(index, literals[at], marks[at])
            slot, calm = (length if growing else min(slot, kept)), n_found if not growing else 0
            if slot == kept and n_found and not growing:
                slot = length
        else:
            if n_found and found[0] != literals[slot]:
                literals[slot] = found[0]
                _mark(index, found[0], marks[slot])
            calm += growing and length == 1  # a lone literal was chosen just now
            growing, slot, calm = False, (slot + 1) % (length + 1), calm + 1
    for at in range(length):
        skipped[at] = False
    _intersect(columns, literals[:length], marks, skipped, cover, cover)
    return gain - goal.price * cost, length


@kernel
def tally(
    cover: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> float:
    """Add each covered row's weight to the counts of its labels, and return the rows' weight."""
    total = 0.0
    for word in range(len(cover)):
        left = cover[word]
        while left:
            row = 64 * word + lowest_bit(left)
            left &= left - ONE
            total += weights[row]
            for at in range(starts[row], starts[row + 1]):
                counts[labels[at]] += weights[row]
    return total
