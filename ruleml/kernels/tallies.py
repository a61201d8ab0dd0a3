"""Counting each bag's instances in nested regions, straight into the rows of a sparse matrix."""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.bits import lowest_bit
from ruleml.kernels.jit import kernel

ONE = np.uint64(1)


class Tally(NamedTuple):
    """The counts of the bag in hand. Both arrays are all 0 between bags.

    Slots run backwards, from the last region to the first, so that the lowest bit of `touched` is
    always a region whose children are done.
    """

    counts: np.ndarray  # int64, by slot
    touched: np.ndarray  # uint64, a bit for each slot


@kernel
def tally_bags(
    places: np.ndarray,
    parents: np.ndarray,
    ends: np.ndarray,
    units: np.ndarray,
    tally: Tally,
    stops: np.ndarray,
    regions: np.ndarray,
    amounts: np.ndarray,
) -> int:
    """Write a CSR row for each bag that ends in this block of instances. Gives the entries made.

    `places[tree, instance]` is an innermost region, and a region comes after its parent (-1 for
    none). The bags end at `ends`, and their counts are divided by `units`. Instances past the last
    end stay in `tally` for the next block.
    """
    counts, touched = tally.counts, tally.touched
    last, start, n_entries = len(parents) - 1, 0, 0
    for bag in range(len(ends) + 1):
        stop = ends[bag] if bag < len(ends) else places.shape[1]
        for tree in range(len(places)):
            for instance in range(np.uint64(start), np.uint64(stop)):
                slot = np.uint64(last - places[tree, instance])
                counts[slot] += 1
                touched[slot >> np.uint64(6)] |= ONE << (slot & np.uint64(63))
        if bag == len(ends):
            break
        first = n_entries
        for word in range(np.uint64(len(touched))):
            while touched[word]:
                slot = np.uint64(64) * word + np.uint64(lowest_bit(touched[word]))
                touched[word] &= touched[word] - ONE
                region, count = last - np.int64(slot), counts[slot]
                counts[slot] = 0
                regions[np.uint64(n_entries)] = region
                amounts[np.uint64(n_entries)] = count / units[bag]
                n_entries += 1
                parent = parents[np.uint64(region)]
                if parent >= 0:
                    slot = np.uint64(last - parent)
                    counts[slot] += count
                    touched[slot >> np.uint64(6)] |= ONE << (slot & np.uint64(63))
        for step in range((n_entries - first) // 2):
            low = np.uint64(first + step)
            high = np.uint64(n_entries - 1 - step)
            regions[low], regions[high] = regions[high], regions[low]
            amounts[low], amounts[high] = amounts[high], amounts[low]
        stops[bag] = n_entries
        start = stop
    return n_entries
