"""Bags: sets of instances with one label. All instances are kept in one table, bag after bag."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ruleml.data.columns import Schema
from ruleml.data.sources import foreign_frame, records_frame, unique_names
from ruleml.data.table import Table, learn_table, match_table


@dataclass(frozen=True, eq=False)
class Bags:
    """Bag `b` has the rows `starts[b]:starts[b + 1]` of `instances`."""

    instances: Table
    starts: np.ndarray

    @property
    def n_rows(self) -> int:
        """The number of bags."""
        return len(self.starts) - 1

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)


def learn_bags(bags: Any, categorical_features: Any = None) -> Bags:
    """Take in training bags: a sequence of frames, arrays or lists of dicts."""
    instances, starts = _stack(bags, None)
    return Bags(learn_table(instances, categorical_features), starts)


def match_bags(bags: Any, schema: Schema, reader: str = "the model") -> Bags:
    """Take in new bags, whose columns are matched as a table's are."""
    if isinstance(bags, Bags):
        return Bags(bags.instances.narrow(schema), bags.starts)
    instances, starts = _stack(bags, list(schema.index))
    return Bags(match_table(instances, schema, reader), starts)


def _stack(bags: Any, record_keys: Sequence[str] | None) -> tuple[Any, np.ndarray]:
    if hasattr(bags, "columns") or sparse.issparse(bags) or getattr(bags, "ndim", 1) in (0, 2):
        raise ValueError(
            "X must be a list of bags, each a frame or a 2-D array. Make one from a long table "
            "with ruleml.group_bags, or wrap a single bag in a list."
        )
    bags = [_as_bag(number, bag) for number, bag in enumerate(bags)]
    if not bags:
        raise ValueError("X has no bags. Pass at least one.")
    sizes = [len(bag) if isinstance(bag, list) else bag.shape[0] for bag in bags]
    if 0 in sizes:
        raise ValueError(f"Bag {sizes.index(0)} is empty. Drop it, or give it an instance.")
    starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
    if all(isinstance(bag, list) for bag in bags):
        return records_frame([row for bag in bags for row in bag], record_keys), starts
    bags = [records_frame(bag, None) if isinstance(bag, list) else bag for bag in bags]
    for number, bag in enumerate(bags):
        _check_columns(number, bag, bags[0])
    if isinstance(bags[0], pd.DataFrame):
        unique_names(bags[0].columns, "Bag 0")
        return pd.concat(bags, ignore_index=True, sort=False), starts
    if any(map(sparse.issparse, bags)):
        return sparse.vstack([sparse.csr_array(bag) for bag in bags]), starts
    mixed = len({bag.dtype.kind in "biuf" for bag in bags}) > 1
    return np.concatenate(bags, dtype=object if mixed else None), starts


def _as_bag(number: int, bag: Any) -> Any:
    if isinstance(bag, pd.DataFrame) or sparse.issparse(bag):
        return bag
    if (frame := foreign_frame(bag)) is not None:
        return frame.to_pandas()
    if isinstance(bag, list | tuple) and all(isinstance(row, Mapping) for row in bag):
        return list(bag)
    array = np.array(bag, dtype=object) if isinstance(bag, list | tuple) else np.asarray(bag)
    if array.ndim != 2 and array.size:
        raise ValueError(
            f"Bag {number} has the shape {array.shape}. Give each bag one row an instance."
        )
    return array


def _check_columns(number: int, bag: Any, first: Any) -> None:
    if isinstance(bag, pd.DataFrame) != isinstance(first, pd.DataFrame):
        raise ValueError(f"Bag {number} and bag 0 must both be frames, or both arrays.")
    if isinstance(bag, pd.DataFrame) and not bag.columns.equals(first.columns):
        unique_names(bag.columns, f"Bag {number}")
        if odd := bag.columns.symmetric_difference(first.columns, sort=False).tolist():
            raise ValueError(
                f"Bag {number} and bag 0 differ in the columns {odd[:10]}. "
                "Give all bags the same columns."
            )
    elif bag.shape[1] != first.shape[1]:
        raise ValueError(
            f"Bag {number} has {bag.shape[1]} columns, but bag 0 has {first.shape[1]}. "
            "Give all bags the same columns."
        )
