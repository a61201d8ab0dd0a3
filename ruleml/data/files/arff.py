"""ARFF rows: dense, sparse, weighted and relational."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ruleml.data.files.arff_header import (
    CLOSE,
    MISSING,
    OPEN,
    Attribute,
    label_names,
    read_header,
    tokenize,
)
from ruleml.data.files.parts import (
    FileError,
    Options,
    Part,
    batches,
    counted,
    listed,
    sparse_columns,
)
from ruleml.data.files.source import open_text

WEIGHT = "instance weight"
_NEEDS_TOKENIZER = re.compile(r"""['"%?{}]""")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


@dataclass(slots=True)
class _Row:
    line: int
    values: list[str]
    indices: list[int] | None  # of the values, if the row is sparse
    weight: str | None


def read_arff(path: Path, options: Options, cells: int | None) -> Iterator[Part]:
    text, notes = open_text(path, options.encoding)
    with text:
        lines = enumerate(text, 1)
        relation, attributes = read_header(lines)
        targets, source = label_names(path, relation, attributes, options.labels)
        notes = ["ARFF", *notes]
        if source:
            notes.append(f"{counted(len(targets), 'target')} named by {source}")
        relational = next((a for a in attributes if a.inner), None)
        rows = (row for n, line in lines if (row := _parse_row(line, n, len(attributes))))
        a_bag = 20 * len(relational.inner) if relational else 0  # a guess at its cells
        n_read = 0
        for batch in batches(rows, cells, lambda row: len(row.values) + a_bag + 1):
            part = Part(_frame(batch, attributes), notes, targets, last_is_target=not source)
            for attribute in attributes:
                if attribute.name in targets and attribute.is_flag:
                    part.frame[attribute.name] = _flags(part.frame[attribute.name])
            if any(row.weight for row in batch):
                weights = [row.weight or "1" for row in batch]
                part.weight = WEIGHT
                part.frame[WEIGHT] = _column(Attribute(WEIGHT, "numeric"), weights, batch)
            if relational:
                _unpack_bags(part, attributes, relational, batch, n_read)
            n_read += len(batch)
            yield part


def _parse_row(line: str, number: int, width: int) -> _Row | None:
    plain = not _NEEDS_TOKENIZER.search(line)
    tokens = line.replace(",", " ").split() if plain else tokenize(line, number)
    if not tokens:
        return None
    weight = None
    if len(tokens) > 3 and tokens[-3] is OPEN and tokens[-1] is CLOSE:
        weight, tokens = tokens[-2], tokens[:-3]
    is_sparse = tokens[0] is OPEN and tokens[-1] is CLOSE
    if is_sparse:
        tokens = tokens[1:-1]
    if not plain and any(token is OPEN or token is CLOSE for token in tokens):
        raise FileError(f"line {number}: a brace is out of place; balance or quote it")
    if not is_sparse:
        if len(tokens) != width:
            raise FileError(
                f"line {number} has {counted(len(tokens), 'value')} for "
                f"{counted(width, 'attribute')}; write ? for a gap and quote values with spaces"
            )
        return _Row(number, tokens, None, weight)
    indices = [int(t) if t.isdecimal() and len(t) < 10 else width for t in tokens[::2]]
    if len(tokens) % 2 or max(indices, default=0) >= width or len(set(indices)) < len(indices):
        raise FileError(
            f"line {number}: a sparse row is {{index value, ...}}, with each index from "
            f"0 to {width - 1} at most once"
        )
    return _Row(number, tokens[1::2], indices, weight)


def _frame(rows: list[_Row], attributes: list[Attribute]) -> pd.DataFrame:
    if rows and all(row.indices is not None for row in rows):
        return _sparse_frame(rows, attributes)
    zeros = [_zero(attribute) for attribute in attributes]
    cells = np.empty((len(rows), len(attributes)), dtype=object)
    for i, row in enumerate(rows):
        if row.indices is None:
            cells[i] = row.values
        else:
            cells[i] = zeros
            cells[i, row.indices] = np.array(row.values, dtype=object)
    return pd.DataFrame({a.name: _column(a, cells[:, j], rows) for j, a in enumerate(attributes)})


def _sparse_frame(rows: list[_Row], attributes: list[Attribute]) -> pd.DataFrame:
    """Numbers and 0/1 flags stay sparse."""
    values = np.array([value for row in rows for value in row.values], dtype=object)
    indices = np.array([index for row in rows for index in row.indices or ()], dtype=np.int64)
    starts = np.cumsum([0] + [len(row.values) for row in rows])
    shape = (len(rows), len(attributes))
    places = sparse.csr_array((np.arange(len(values)), indices, starts), shape).tocsc()
    numbers, dense = np.zeros(places.nnz), {}
    for j, attribute in enumerate(attributes):
        span = slice(places.indptr[j], places.indptr[j + 1])
        where, given = places.indices[span], values[places.data[span]]
        is_flag = attribute.values == ["0", "1"] and set(given) <= {"0", "1", MISSING}
        if is_flag or attribute.kind == "numeric":
            numbers[span] = _numbers(attribute, given, [rows[i] for i in where])
        else:
            cells = np.full(len(rows), None, dtype=object)
            cells.fill(_zero(attribute))
            cells[where] = given
            dense[attribute.name] = _column(attribute, cells, rows)
    arrays = sparse_columns(sparse.csc_array((numbers, places.indices, places.indptr), shape))
    columns = dict(zip((attribute.name for attribute in attributes), arrays, strict=True))
    return pd.DataFrame(columns | dense, copy=False)


def _zero(attribute: Attribute) -> str:
    """What a sparse row's omission stands for: 0, the first nominal value or the epoch."""
    if attribute.kind == "nominal":
        return attribute.values[0] if attribute.values else MISSING
    if attribute.kind == "date":
        pattern = attribute.date_format.replace("ISO8601", "%Y-%m-%d")
        return pd.Timestamp(0, tz="UTC").strftime(pattern)
    return "0" if attribute.kind == "numeric" else MISSING


def _column(attribute: Attribute, cells: Any, rows: Sequence[_Row]) -> Any:
    if attribute.kind == "numeric":
        return _numbers(attribute, cells, rows)
    text = np.array([None if cell is MISSING else cell for cell in cells], dtype=object)
    if attribute.kind == "nominal":
        codes = pd.Index(attribute.values, dtype=object).get_indexer(text)
        digits = all(map(_INTEGER.fullmatch, attribute.values))
        categories = list(map(int, attribute.values)) if digits else attribute.values
        column = pd.Categorical.from_codes(codes, categories)
        wanted = f"one of its declared values {listed(attribute.values)}"
    elif attribute.kind == "date":
        column = pd.to_datetime(text, format=attribute.date_format, errors="coerce", utc=True)
        if "%z" not in attribute.date_format.lower():
            column = column.tz_localize(None)
        wanted = f"a date in its format {attribute.date_format}"
    else:
        return text
    for i in np.flatnonzero(pd.isna(column) & pd.notna(text)).tolist():
        raise _bad_value(attribute, text[i], rows[i], wanted)
    return column


def _numbers(attribute: Attribute, cells: Any, rows: Sequence[_Row]) -> np.ndarray:
    numbers = np.empty(len(cells))
    for i, cell in enumerate(cells):
        try:
            numbers[i] = np.nan if cell is MISSING else float(cell)
        except ValueError:
            raise _bad_value(attribute, cell, rows[i], "a number") from None
    return numbers


def _bad_value(attribute: Attribute, value: str, row: _Row, wanted: str) -> FileError:
    return FileError(
        f"line {row.line}: {attribute.name!r} is {value[:40]!r}, which is not {wanted}; "
        "correct it or write ?"
    )


def _flags(column: pd.Series) -> np.ndarray:
    numbers = np.asarray(column, dtype=np.float64)
    return numbers if np.isnan(numbers).any() else numbers.astype(np.int8)


def _unpack_bags(
    part: Part, attributes: list[Attribute], relational: Attribute, rows: list[_Row], first: int
) -> None:
    """Give each instance a row, beside copies of its bag's other values."""
    outer, width = part.frame, len(relational.inner)
    instances: list[_Row] = []
    sizes = []
    for row, packed in zip(rows, outer.pop(relational.name), strict=True):
        lines = packed.split("\n") if isinstance(packed, str) else []
        bag = [found for line in lines if (found := _parse_row(line, row.line, width))]
        # A bag with no instance must not vanish.
        instances += bag or [_Row(row.line, [MISSING] * width, None, None)]
        sizes.append(len(bag) or 1)
    position = attributes.index(relational)
    leading = attributes[0].name
    if position == 1 and leading not in part.targets:  # Weka's layout: identifier, bag, class
        part.bag = leading
        for i in np.flatnonzero(outer[leading].duplicated() | outer[leading].isna()):
            raise FileError(f"line {rows[i].line}: give this bag a {leading!r} of its own")
    else:
        part.bag = relational.name
        if any(inner.name == relational.name for inner in relational.inner):
            raise FileError(f"attribute {relational.name!r} is declared twice; rename one")
        outer.insert(0, part.bag, np.arange(first, first + len(outer)) + 1)
        position += 1
    outer = outer.iloc[np.repeat(np.arange(len(outer)), sizes)].reset_index(drop=True)
    inner = _frame(instances, relational.inner)
    part.frame = pd.concat([outer.iloc[:, :position], inner, outer.iloc[:, position:]], axis=1)
