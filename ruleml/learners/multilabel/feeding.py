"""The user's rows in the form that a base classifier takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ruleml.data.columns import Column, Kind, Schema
from ruleml.data.numeric import NumericCoding, column_medians, learn_numeric
from ruleml.data.sources import open_source, take_rows
from ruleml.data.table import Table, find_columns
from ruleml.learners.base import Estimator


@dataclass(frozen=True)
class Feed:
    """Our learners get the table, pipelines the raw columns, and other estimators a matrix.

    A matrix has the numbers as they are if that will do, and else the `coding` of the table. In
    both cases a column that had no gap in training has its typical value in any later one.
    """

    form: str
    schema: Schema
    coding: NumericCoding | None = None
    medians: np.ndarray | None = None  # if there is no coding

    @classmethod
    def suiting(cls, estimator: Any, table: Table, weights: np.ndarray) -> "Feed":
        if isinstance(estimator, Estimator):
            return cls("table", table.schema)
        parts = [estimator, *estimator.get_params().values()]
        if any(isinstance(part, Pipeline | Estimator) for part in parts):
            return cls("raw", table.schema)
        table = table.narrow(table.schema.keep(set(table.schema.index) - set(table.identifiers)))
        if all(kind.is_numeric or kind is Kind.BOOLEAN for kind in table.schema.kinds):
            numbers = _numbers(table)
            numbers = numbers.data if sparse.issparse(numbers) else numbers
            takes_gaps = (
                hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.allow_nan
            )
            if (~np.isinf(numbers) if takes_gaps else np.isfinite(numbers)).all():
                return cls("matrix", table.schema, medians=column_medians(table, weights))
        return cls("matrix", table.schema, learn_numeric(table, weights))

    def __call__(self, X: Any, table: Table) -> Any:
        """`X`, whose intake gave `table`, for the base classifier."""
        if self.form == "table":
            return table
        if self.form == "matrix":
            table = table.narrow(self.schema)
            return (
                self.coding.encode(table) if self.coding else _filled(_numbers(table), self.medians)
            )
        source = open_source(X)
        positions = find_columns(source, self.schema, "the base estimator").tolist()
        if source.matrix is not None and not self.schema.named:
            return (
                sparse.csr_array(source.matrix) if sparse.issparse(source.matrix) else source.matrix
            )
        columns = {
            name: source.column(at) for name, at in zip(self.schema.index, positions, strict=True)
        }
        frame = pd.DataFrame(columns).infer_objects()
        return frame if self.schema.named else frame.to_numpy()


def weighted_rows(sample_weight: Any, n_kept: int) -> np.ndarray:
    """The positions in the user's data of the `n_kept` rows whose weight is not 0."""
    weights = np.asarray(sample_weight)
    return np.flatnonzero(weights) if weights.ndim else np.arange(n_kept)


def take(data: Any, rows: np.ndarray | None) -> Any:
    """Some rows of what a `Feed` gives, or all of them."""
    if rows is None:
        return data
    return data.take(rows) if isinstance(data, Table) else take_rows(data, rows)


def with_flags(data: Any, names: Sequence[str], flags: np.ndarray) -> Any:
    """What a `Feed` gives, with more columns of booleans."""
    if not names:
        return data
    if isinstance(data, pd.DataFrame):
        return pd.concat([data, pd.DataFrame(flags, data.index, names)], axis=1)
    if sparse.issparse(data):
        return sparse.hstack([data, sparse.csr_array(flags)], format="csr", dtype=np.float64)
    if not isinstance(data, Table):
        return np.hstack([data, flags])
    width = data.schema.width
    added = tuple(Column(name, Kind.BOOLEAN, width + at) for at, name in enumerate(names))
    schema = replace(data.schema, columns=data.columns + added, width=width + len(added))
    if data.sparse is not None:
        return Table(schema, data.n_rows, sparse=with_flags(data.sparse, names, flags))
    arrays = data.arrays if data.dense is None else [data.dense[:, at] for at in data.positions]
    return Table(schema, data.n_rows, [*arrays, *flags.T.astype(np.float64)], unseen=data.unseen)


def _filled(numbers: Any, values: Any) -> Any:
    """The matrix with each column's value in its gaps."""
    if not sparse.issparse(numbers):
        return np.where(np.isnan(numbers), values, numbers)
    filled = np.where(np.isnan(numbers.data), values[numbers.indices], numbers.data)
    return sparse.csr_array((filled, numbers.indices, numbers.indptr), numbers.shape)


def _numbers(table: Table) -> Any:
    if table.sparse is None:
        return np.ascontiguousarray(table.block(0, table.n_rows).T)
    return table.sparse
