"""A uniform sample of a stream's rows, of bounded size."""

from typing import NamedTuple

import numpy as np

from ruleml.kernels.jit import borrowing_kernel
from ruleml.kernels.random_growth import uniform
from ruleml.kernels.stream_bins import Batch


class Reservoir(NamedTuple):
    """The sampled rows. They fill the first `n_seen` places, or all of them."""

    values: np.ndarray  # float64 (columns, places)
    weights: np.ndarray  # float64
    labels: np.ndarray  # bool (places, classes or labels)
    n_seen: np.ndarray  # one int64
    state: np.ndarray  # one uint64, from which the random numbers come


@borrowing_kernel
def offer_rows(reservoir: Reservoir, batch: Batch, rows: np.ndarray) -> None:
    """Offer some rows to the sample, by Vitter's algorithm R."""
    for row in rows:
        place = reservoir.n_seen[0]
        reservoir.n_seen[0] += 1
        if place >= len(reservoir.weights):
            place = int(uniform(reservoir.state) * reservoir.n_seen[0])
        if place < len(reservoir.weights):
            reservoir.weights[place] = batch.weights[row]
            for column in range(len(batch.values)):
                reservoir.values[column, place] = batch.values[column, row]
            for label in range(reservoir.labels.shape[1]):
                reservoir.labels[place, label] = False
            for at in range(batch.label_starts[row], batch.label_starts[row + 1]):
                reservoir.labels[place, batch.labels[at]] = True
