"""Which stumps say something about a label itself, and which only about the other labels."""

import numpy as np

from ruleml.learners.boosting.stumps import Candidates

_STANDARD_ERRORS = 3.0
# What one row can add to a variance. A stump that holds on no telling row still gets this much.
_LEAST_VARIANCE = 0.25


def relevance(candidates: Candidates, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Flags by (stump, label): false where the other labels explain the stump's effect away.

    Among rows that agree on all the other labels, the stump must show no effect on the label, and
    clearly less than it shows on all rows. The first is a Cochran-Mantel-Haenszel test with a
    conservative variance. The second keeps the stump where such rows are too few to tell.
    """
    within = truth - _shares_among_agreeing(truth, weights)
    overall = truth - np.average(truth, axis=0, weights=weights)
    column = weights[:, None]
    information, inside = weights @ within**2, candidates.sums(column * within**2)
    variances = inside * (1 - inside / np.maximum(information, _LEAST_VARIANCE))
    # The excess keeps rounding from deciding where counts meet the limit exactly.
    noise = (_STANDARD_ERRORS + 1e-6) * np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
    observed = candidates.sums(column * within)
    expected = candidates.sums(column * overall) * information / (weights @ overall**2)
    return (np.abs(observed) > noise) | (np.abs(expected - observed) < noise)


def _shares_among_agreeing(truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row and label, the label's share among the rows with the same other labels."""
    sets, members = np.unique(np.packbits(truth, axis=1), axis=0, return_inverse=True)
    masses = np.bincount(members, weights)
    flags = np.unpackbits(sets, axis=1, count=truth.shape[1])
    keys = [int.from_bytes(packed.tobytes()) for packed in sets]
    places, top = {key: place for place, key in enumerate(keys)}, 8 * sets.shape[1] - 1
    shares = flags.astype(np.float64)
    for place, label in np.argwhere(flags).tolist():
        without = places.get(keys[place] ^ 1 << top - label)
        if without is not None:
            shares[[place, without], label] = masses[place] / (masses[place] + masses[without])
    return shares[members]
