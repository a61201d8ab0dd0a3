"""Files that are a grid of cells: delimited text and spreadsheets."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ruleml.data.columns import Schema, plain_number
from ruleml.data.files.cells import CellReader
from ruleml.data.files.layout import PADDING, Row, find_table
from ruleml.data.files.literals import EITHER_MARK, is_literal
from ruleml.data.files.parts import FileError, Options, Part, batches, listed
from ruleml.data.files.source import open_bytes, open_text, uncompressed_name
from ruleml.data.files.spelling import find_name, match_names

# In order of preference: commas also turn up inside numbers.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_SAMPLE_LINES = 200
_CELLS_AT_ONCE = 4000  # as Python strings, before Arrow packs them; so few stay in the cache


def read_delimited(
    path: Path, options: Options, schema: Schema | None, cells: int | None
) -> Iterator[Part]:
    text, notes = open_text(path, options.encoding)
    with text:
        skipped = options.skip_rows or 0
        sample = list(islice(text, skipped, skipped + _SAMPLE_LINES))
        if any("\0" in line.strip(PADDING) for line in sample[:2]):
            raise FileError("its text holds NUL bytes; name its `encoding`, such as utf-16-le")
        separator = options.separator
        if sample and (declared := re.fullmatch(r'"?sep=(.)"?\n', sample[0], re.I)):
            separator, sample, skipped = separator or declared[1], sample[1:], skipped + 1
        separator = separator or _guess_separator(sample)
        name = {**_SEPARATORS, " ": "spaces"}.get(separator, repr(separator))
        notes.insert(0, f"separated by {name}")
        rows = _split(chain(sample, text), separator, skipped)
        reader = CellReader(
            replace(options, separator=separator), notes, point_is_usual=separator != ";"
        )
        yield from _parts(rows, reader, schema, cells)


def _split(lines: Iterable[str], separator: str, skipped: int) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:
        # Strict parsing finds unclosed quotes, but would also refuse a space after a closed one.
        mark = re.escape(separator)
        cell = re.compile(rf'((?:^|{mark}) *+"(?:[^"]|"")*+")(?: +(?={mark}|$))?')
        lines = (cell.sub(r"\1", line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise FileError(
            f'line {line}: {error}; close each quoted cell, and write a " inside one as ""'
        ) from None


def _guess_separator(sample: list[str]) -> str:
    """The separator that gives most lines the same number of cells."""
    lines = [line for line in sample if line.strip(PADDING)]

    def regularity(separator: str) -> float:
        widths: Counter[int] = Counter()
        with suppress(FileError):  # a sample may end inside a quoted cell
            for _, cells in _split(lines, separator, 0):
                widths[len(cells)] += 1 + "".join(cells).count("\n")
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        return count if width > 1 else 0

    best = max(_SEPARATORS, key=regularity)
    if (
        best == ","
        and lines
        and "," not in lines[0]
        and all(is_literal(s.strip()) for s in lines[1:])
    ):
        return ";"  # one column, with decimal commas
    if regularity(best):
        return best
    spaced = regularity(" ") > 0.8 * (len(lines) - 1) > 0 and not is_literal(lines[-1].strip())
    if spaced and (len(words := lines[-1].split()) > 2 or any(map(is_literal, words))):
        return " "
    return max(reversed(_SEPARATORS), key=lambda mark: lines[0].count(mark)) if lines else ","


def read_spreadsheet(
    path: Path, options: Options, schema: Schema | None, cells: int | None
) -> Iterator[Part]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with open_bytes(path) as stream, CalamineWorkbook.from_filelike(stream) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            if options.sheet is not None:
                if (name := find_name(options.sheet, book.sheet_names)) is None:
                    raise FileError(f"set `sheet` to one of {listed(book.sheet_names)}")
                shown = [name]
            merges = uncompressed_name(path).suffix.lower() != ".ods"  # calamine cannot see them
            sheet = _choose_sheet(
                [book.get_sheet_by_name(name, load_merged_cells=merges) for name in shown]
            )
            values = sheet.to_python(skip_empty_area=False)
            # A cell merged downwards holds for each of its rows.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
                for row in values[top + 1 : bottom + 1]:
                    row[left : left + 1] = values[top][left : left + 1]
    except CalamineError as error:
        raise FileError(f"it is not a readable spreadsheet ({error}); save it again") from None
    rows = ((line, [_cell_text(value) for value in row]) for line, row in enumerate(values, 1))
    reader = CellReader(options, [f"sheet {sheet.name!r}"])
    yield from _parts(islice(rows, options.skip_rows, None), reader, schema, cells)


def _choose_sheet(sheets: list[Any]) -> Any:
    """The only sheet with a table on it; a sheet of notes has a tenth of its cells or fewer."""
    if not sheets:
        raise FileError("it has no visible sheet; set `sheet`")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    size = largest.height * largest.width
    tables = [s.name for s in sheets if s.width > 1 and s.height * s.width > min(size / 10, 100)]
    if len(tables) > 1:
        raise FileError(f"it has several tables; set `sheet` to one of {listed(tables)}")
    return largest


def _cell_text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    text = str(plain_number(value))
    # A stored number must not pass for one written with a thousands point.
    return text + "0" if text[-4:-3] == "." and re.fullmatch(f"-?{EITHER_MARK}", text) else text


def _parts(
    rows: Iterator[Row], reader: CellReader, schema: Schema | None, cells: int | None
) -> Iterator[Part]:
    header, rows = find_table(rows, reader.options, schema, reader.notes)
    names = [name or f"column{j + 1}" for j, name in enumerate(header)]
    names = [n + "_" * (not header[j] and n in header) for j, n in enumerate(names)]
    wanted = list(schema.index) if schema else list(reader.options.categorical)
    spellings = {found: name for name, found in match_names(wanted, names).items()}
    names = [spellings.get(name, name) for name in names]
    blocks = (_as_arrow(batch) for batch in batches(rows, _CELLS_AT_ONCE // len(names) + 1))
    for group in batches(blocks, cells, lambda block: len(block[1])):
        lines = np.concatenate([lines for lines, _ in group])
        flat = pa.concat_arrays([text for _, text in group])
        group.clear()
        texts = {n: flat.take(np.arange(j, len(flat), len(names))) for j, n in enumerate(names)}
        reader.start_part(texts, lines)
        columns = {}
        for name, given in zip(names, header, strict=True):
            if schema:
                known = name in schema.index
                columns[name] = reader.as_column(schema[name]) if known else texts[name].to_pandas()
            elif given or pc.any(pc.not_equal(texts[name], "")).as_py():
                columns[name] = reader.infer(name)
        frame = pd.DataFrame(columns, copy=False)
        yield Part(frame, reader.notes, last_is_target=header[-1] == f"column{len(header)}")


def _as_arrow(rows: list[Row]) -> tuple[np.ndarray, pa.Array]:
    flat = pa.array(list(chain.from_iterable(cells for _, cells in rows)), pa.large_string())
    return np.array([line for line, _ in rows], np.int64), pc.utf8_trim(flat, PADDING)
