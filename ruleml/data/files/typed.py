"""Files whose columns come typed: Parquet and svmlight. Also fits such columns to a model."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from ruleml.data.columns import Kind, Schema
from ruleml.data.files.cells import CellReader
from ruleml.data.files.parts import FileError, Options, Part, batches, sparse_columns
from ruleml.data.files.source import open_bytes
from ruleml.data.files.spelling import match_names

# With gaps these would become floats, which lose the last digits of a long key.
_WIDE_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def read_parquet(path: Path, cells: int | None) -> Iterator[Part]:
    from pyarrow import parquet

    notes = ["Parquet"]
    try:
        with open_bytes(path) as stream, parquet.ParquetFile(stream) as file:
            names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            if cells is None or not file.metadata.num_rows:
                tables = iter([file.read(names)])
            else:
                tables = file.iter_batches(cells // max(len(names), 1) + 1, columns=names)
            for table in tables:
                frame = table.to_pandas(ignore_metadata=True, date_as_object=False)
                for name, column in zip(table.column_names, table.columns, strict=True):
                    if column.null_count and column.type in _WIDE_INTEGERS:
                        frame[name] = column.to_pandas(types_mapper=_WIDE_INTEGERS.get)
                yield Part(frame, notes)
    except pa.ArrowException as error:
        raise FileError(f"it is not readable Parquet ({error}); export it again") from None


def read_svmlight(path: Path, schema: Schema | None, cells: int | None) -> Iterator[Part]:
    """Index 7 is the column `f7`, so that names never depend on where counting starts."""
    notes = ["svmlight"]
    with open_bytes(path) as stream:
        for lines in batches(enumerate(stream, 1), cells, lambda line: len(line[1]) // 8 + 1):
            X, labels = _parse_svmlight(lines)
            indices = np.unique(X.indices)
            if schema:  # an index that the file never mentions is 0 throughout
                asked = [n[1:] for n in schema.index if re.fullmatch(r"f\d{1,9}", n)]
                indices = np.unique(np.array(asked, np.int64))
            X = X.tocoo()
            kept = np.isin(X.col, indices)
            stored = X.data[kept], (X.row[kept], np.searchsorted(indices, X.col[kept]))
            arrays = sparse_columns(sparse.csc_array(stored, (X.shape[0], len(indices))))
            columns = {f"f{index}": array for index, array in zip(indices, arrays, strict=True)}
            targets = _svmlight_targets(labels, schema)
            frame = pd.DataFrame(columns | targets, pd.RangeIndex(len(labels)), copy=False)
            yield Part(frame, notes, list(targets))


def _parse_svmlight(lines: list[tuple[int, bytes]]) -> tuple[Any, list[tuple[float, ...]]]:
    from sklearn.datasets import load_svmlight_file

    content = io.BytesIO(b"".join(line for _, line in lines).removeprefix(b"\xef\xbb\xbf"))
    try:
        return load_svmlight_file(content, multilabel=True, zero_based=True)
    except (ValueError, OverflowError) as error:
        if len(lines) == 1:
            raise FileError(
                f"line {lines[0][0]}: {error}; write LABEL INDEX:VALUE ... with rising indices"
            ) from None
        for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :]):
            _parse_svmlight(half)
        raise


def _svmlight_targets(labels: list[tuple[float, ...]], schema: Schema | None) -> dict[str, Any]:
    known = [name for name in schema.index if name.startswith("label ")] if schema else []
    if not known and all(len(row) == 1 for row in labels):
        values = np.array(labels).ravel()
        return {"label": values.astype(np.int64) if (values % 1 == 0).all() else values}
    names = [f"label {label:g}" for label in sorted(set().union(*labels))]
    targets = {name: np.zeros(len(labels), np.int8) for name in names + known}
    for i, row in enumerate(labels):
        for label in row:
            targets[f"label {label:g}"][i] = 1
    return targets


def conformed(parts: Iterator[Part], options: Options, schema: Schema | None) -> Iterator[Part]:
    """Give typed columns the names, kinds and spellings that a model or the options ask for."""
    reader, n_read = None, 0
    for part in parts:
        reader = reader or CellReader(options, part.notes)
        wanted = list(schema.index) if schema else list(options.categorical)
        names = {found: name for name, found in match_names(wanted, part.frame.columns).items()}
        frame = part.frame = part.frame.rename(columns=names)
        part.targets = [names.get(name, name) for name in part.targets]
        for name in (
            frame.select_dtypes(exclude=["datetime", "datetimetz"]) if options.missing else ()
        ):
            frame[name] = frame[name].mask(_as_text(frame[name]).isin(options.missing))
        lines = np.arange(n_read, n_read + len(frame)) + 1
        for name in names.values():
            if not schema:
                frame[name] = np.asarray(frame[name])
                frame[name] = frame[name].astype("category")
            elif frame[name].dtype.kind == "O" or schema[name].kind is Kind.TEXT:
                text = pa.array(_as_text(frame[name]).to_numpy(), pa.large_string())
                reader.start_part({name: text}, lines)
                frame[name] = reader.as_column(schema[name])
        n_read += len(frame)
        yield part


def _as_text(column: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(column)
    texts = [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in distinct]
    return pd.Series(np.array([*texts, ""], dtype=object)[codes], dtype=object)
