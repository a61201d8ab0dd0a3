"""The intake of a target that is an amount."""

import numbers
from decimal import Decimal
from typing import Any

import numpy as np

from ruleml.data.sources import foreign_frame


def read_amounts(y: Any, n_rows: int) -> np.ndarray:
    """One finite float64 a row."""
    frame = foreign_frame(y)
    # In a list, NumPy would turn the numbers beside one text into texts.
    dtype = object if isinstance(y, list | tuple) else None
    given = np.asarray(y if frame is None else frame.to_pandas(), dtype)
    given = given[:, 0] if given.shape[1:] == (1,) else given
    if given.shape != (n_rows,) or not n_rows:
        raise ValueError(
            f"y has the shape {given.shape}, and X has {n_rows} rows. Give one amount for each."
        )
    if given.dtype.kind in "biuf":
        amounts = given.astype(np.float64)
    else:
        amounts = np.array(
            [v if isinstance(v, numbers.Real | Decimal) else np.nan for v in given], float
        )
    if len(faults := np.flatnonzero(~np.isfinite(amounts))):
        raise ValueError(
            f"y holds {given[faults[:1]].tolist()[0]!r} at row {faults[0]}, but this model "
            "predicts an amount. Give finite numbers."
        )
    return amounts
