"""Classic LAD's patterns: pure, prime, and together covering a class."""

import numpy as np

from ruleml.engine.search import Literals, PatternSearch, Stakes
from ruleml.kernels.bits import pack, unpack


def purity(search: PatternSearch, cover: np.ndarray, wanted: np.ndarray) -> float:
    """The share of the covered rows that is `wanted`."""
    counts = search.counts * unpack(cover, len(wanted))
    return 1 - (counts @ ~wanted) / counts.sum() if cover.any() else 0.0


def purify(
    search: PatternSearch,
    start: Literals,
    wanted: np.ndarray,
    needs: np.ndarray,
    least: float,
) -> Literals:
    """Specialise a pattern until the share `least` of its rows is `wanted`, then make it prime.

    It keeps what it can of the rows' `needs`, while a fine for each unwanted row rises.
    Returns no literals if that fails.
    """
    literals, cover, fine, leniency = start, search.cover(start), 0.0, 0.4
    needs, others, flat = needs * wanted, search.counts * ~wanted, np.zeros(len(needs))
    weights = np.stack([needs, others, search.counts])
    while True:
        kept, strays, covered = (weights @ unpack(cover, len(wanted))).tolist()
        if covered and 1 - strays / covered >= least:
            break
        if kept <= 0 or leniency < 0.01:
            return ()
        # The fines take much of what the pattern earns now, so that shedding strays pays.
        fine = max(fine, (1 - leniency) * kept / strays)
        stakes = Stakes.of((needs - fine * others) / kept, flat, ridge=1e-8)
        _, better, cover = search.climb(stakes, 1.0, literals, thrift=0.02)
        literals, leniency = better, leniency * (0.3 if better == literals else 0.8)
    for literal in literals:
        if rest := tuple(other for other in literals if other != literal):
            wider = search.cover(rest)
            if not (cover & ~wider).any() and purity(search, wider, wanted) >= least:
                literals, cover = rest, wider
    return literals


def pure_cover(search: PatternSearch, wanted: np.ndarray, most: float) -> list[Literals] | None:
    """Pure patterns that cover just the `wanted` rows, if `most` conditions in all can do it."""
    left, covers = pack(wanted) & search.all_rows, dict[Literals, np.ndarray]()
    room = 1.5 * most  # some patterns may turn out to be redundant
    while left.any():
        # Rows that are covered already count a little, so that a pattern reaches as far as it can.
        uncovered = search.counts * unpack(left, len(wanted))
        literals = purify(search, (), wanted, uncovered + 0.001 * search.counts, 1.0)
        cover = search.cover(literals)
        pace = uncovered @ unpack(cover, len(wanted)) / (len(literals) or np.inf)
        if pace * room < uncovered.sum():  # later patterns will hardly cover more
            return None
        covers[literals], room = cover, room - len(literals)
        left &= ~cover
    for literals in sorted(covers, key=len, reverse=True):
        others = [cover for other, cover in covers.items() if other != literals]
        if others and not (covers[literals] & ~np.bitwise_or.reduce(others)).any():
            del covers[literals]
    return list(covers) if covers and sum(map(len, covers)) <= most else None
