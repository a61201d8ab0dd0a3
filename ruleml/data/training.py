"""Training data after the intake, as every learner gets it."""

from typing import NamedTuple

import numpy as np

from ruleml.data.bags import Bags
from ruleml.data.table import Table
from ruleml.data.target import Target


class Training(NamedTuple):
    """Checked training data. For bags, `table` has the instances and the rest is by bag."""

    table: Table
    target: Target
    weights: np.ndarray  # all above 0, with a mean of 1 unless they are frequency weights
    bags: Bags | None = None
