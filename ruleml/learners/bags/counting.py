"""From bags to a sparse matrix of counts or shares, a block of instances at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ruleml.data.bags import Bags
from ruleml.kernels.tallies import Tally, tally_bags
from ruleml.learners.bags.regions import Regions

# A block of instances, and the entries that it makes, stay in the CPU's caches.
_BLOCK_CELLS = 2**20
_BLOCK_ROWS = 1024


class Piece(NamedTuple):
    """Some rows of a CSR matrix. `stops` says where each one's entries end."""

    stops: np.ndarray
    regions: np.ndarray
    amounts: np.ndarray


def count_bags(bags: Bags, regions: Regions, shares: bool) -> Iterator[Piece]:
    """The bags' rows. Each piece is overwritten by the next."""
    instances, ends, n_regions = bags.instances, bags.starts[1:], len(regions.parents)
    units = bags.sizes.astype(np.float64) if shares else np.ones(bags.n_rows)
    tally = Tally(np.zeros(n_regions, np.int64), np.zeros(n_regions // 64 + 1, np.uint64))
    width = max(len(instances.columns), regions.most_per_instance // 4)
    step = min(max(_BLOCK_CELLS // width, 16), _BLOCK_ROWS, instances.n_rows)
    # One bag may have begun in earlier blocks, and can then fill a whole row.
    room = n_regions + step * min(regions.most_per_instance, n_regions)
    found, amounts = np.empty(room, np.int32), np.empty(room)
    for start in range(0, instances.n_rows, step):
        places = regions.locate(instances.take(slice(start, start + step)))
        ending = slice(*np.searchsorted(ends, [start, start + step], "right"))
        stops = np.empty(len(ends[ending]), np.int64)
        inputs = places, regions.parents, ends[ending] - start, units[ending]
        n_entries = tally_bags(*inputs, tally, stops, found, amounts)
        yield Piece(stops, found[:n_entries], amounts[:n_entries])


def join_pieces(pieces: Iterable[Piece], n_regions: int) -> csr_array:
    """One matrix, whose arrays grow in place so that no second copy is ever held."""
    stops, regions, amounts = [np.zeros(1, np.int64)], np.empty(0, np.int32), np.empty(0)
    for piece in pieces:
        done = len(regions)
        stops.append(piece.stops + done)
        for whole, part in ((regions, piece.regions), (amounts, piece.amounts)):
            whole.resize(done + len(part), refcheck=False)
            whole[done:] = part
    starts = np.concatenate(stops, dtype=np.int32 if len(regions) < 2**31 else np.int64)
    matrix = csr_array((amounts, regions, starts), shape=(len(starts) - 1, n_regions))
    matrix.has_canonical_format = True
    return matrix
