"""Find the table among the rows of a sheet or a text file: titles, header, units, totals."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from ruleml.data.columns import Schema
from ruleml.data.files.literals import is_gap, is_literal
from ruleml.data.files.parts import FileError, Options, counted, listed
from ruleml.data.files.spelling import fold

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

PADDING = " \t\r\n\0\xa0\u2007\u202f\u3000\ufeff\u200b\x1a"
_SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 50
_TOTALS = frozenset(
    word + colon
    for word in ("total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totale")
    for colon in ("", ":")
)
_REMARK = re.compile(r"[#*]+ |```|©|\(\d+ rows?|[^\W\d][\w ]{0,30}: ")
_GENERATED_NAME = re.compile(r"(column|x)\d+")


def find_table(
    rows: Iterator[Row], options: Options, schema: Schema | None, notes: list[str]
) -> tuple[list[str], Iterator[Row]]:
    """The column names ("" where the header has none) and the data rows, all of one width."""
    raw = list(islice((row for row in rows if _has_text(row[1]) or row[1] == [""]), _SAMPLE_ROWS))
    sample = [[cell.strip(PADDING) for cell in cells] for _, cells in raw]
    if not any(map(any, sample)):
        raise FileError("it is empty" + (" after `skip_rows`" if options.skip_rows else ""))
    lines = [line for line, _ in raw]
    start = 0 if options.skip_rows is not None else _count_titles(sample, lines)
    if start:
        notes.append(f"{counted(start, 'title row')} skipped")
    first, *body = sample[start:]
    header = options.header
    if header is None:
        header = _names_columns(first, schema) or _is_header(first, body, lines[start])
    if header:
        names, start = _header_names(first, body, options), start + 1
        if _is_units_row(body):
            notes.append(f"line {lines[start]} skipped as part of the header")
            start += 1
    else:
        notes.append("no header")
        names = _positional_names(sample[start:], schema, insisted=options.header is False)
    return names, _data_rows(chain(raw[start:], rows), names, first, bool(header), body, notes)


def _has_text(cells: list[str]) -> bool:
    return bool("".join(cells).strip(PADDING))


def _filled(cells: list[str]) -> set[int]:
    return {j for j, cell in enumerate(cells) if cell}


def _column(rows: list[list[str]], j: int) -> list[str]:
    return [cells[j] for cells in rows if j < len(cells) and not is_gap(cells[j])]


def _holds_literals(cells: list[str]) -> bool:
    few = cells[:: len(cells) // 8 + 1]
    return sum(map(is_literal, few)) > 0.7 * len(few)


def _count_titles(sample: list[list[str]], lines: list[int]) -> int:
    """How many rows stand above the header, or above the data if there is none."""
    lower = sample[len(sample) // 2 :]
    used = set().union(*map(_filled, lower))
    if len(used) < 2 and len(sample[0]) < 2:
        return 0
    width = Counter(map(len, lower)).most_common(1)[0][0]
    passed_full_row = False
    for start, cells in enumerate(sample[: min(_MOST_TITLE_ROWS, len(sample) - 1)]):
        if not used - {0} <= _filled(cells) or len(cells) < 2:  # an index often has no name
            continue
        below = sample[start + 1 :]
        # A title can be as wide as the table, but then a blank line sets it apart.
        stands_apart = start <= len(below) and lines[start] > lines[start - 1] + 1
        if start and (stands_apart or not passed_full_row) and _could_name(cells, below):
            over_numbers = any(_holds_literals(_column(below, j)) for j in _filled(cells))
            if not passed_full_row or (over_numbers and cells != sample[0]):
                return start
        passed_full_row = True
    for start, cells in enumerate(sample[:_MOST_TITLE_ROWS]):
        is_short = len(cells) < min(width, len(used)) and (len(cells) <= width / 2 or not cells[0])
        is_lone = len(_filled(cells)) <= 1 and len(used) > 2
        if not (is_short or (is_lone and _could_name(cells, sample[start + 1 :]))):
            return start
    return 0


def _could_name(cells: list[str], below: list[list[str]]) -> bool:
    return not any(
        is_literal(cells[j]) or is_gap(cells[j]) or cells[j] in _column(below, j)
        for j in _filled(cells)
    )


def _names_columns(cells: list[str], schema: Schema | None) -> bool:
    names = {fold(name) for name in schema.index} if schema else set()
    found = {fold(cell) for cell in cells} & names
    return bool(found) and (len(found) > len(names) / 2 or len(found) > 2)


def _is_header(first: list[str], body: list[list[str]], line: int) -> bool:
    """Weigh each cell of the first row against the column below it."""
    body = [cells for cells in body if cells != first]
    foreign = repeated = 0
    literals = []
    for j, cell in enumerate(first):
        below = _column(body, j)
        if is_gap(cell):
            continue
        if is_literal(cell):
            literals.append(cell)
        elif cell in below:
            repeated += 1
        elif _holds_literals(below):
            return True
        elif len(set(below)) <= len(below) / 2 and below:
            foreign += 1
    steps = {int(b) - int(a) for a, b in pairwise(literals) if (a + b).isdecimal()}
    counts_up = steps == {1} and all(map(str.isdecimal, literals))  # 0, 1, 2 or 2019, 2020
    if (
        counts_up
        and not repeated
        and (foreign or len(literals) > 3 or 1900 < int(literals[0]) < 2100)
    ):
        return True
    if not literals and repeated <= foreign:
        return True
    if repeated >= foreign or len(set(literals)) < len(literals):
        return False
    raise FileError(
        f"line {line} ({listed(first, 4)}) could be the header or a row of data; set `header`"
    )


def _header_names(first: list[str], body: list[list[str]], options: Options) -> list[str]:
    # R's write.table gives its row numbers no place in the header. With commas, the extra cell
    # may as well be the fraction after a decimal comma.
    if (
        options.separator != ","
        and body
        and all(len(cells) == len(first) + 1 and cells[-1] for cells in body)
    ):
        labels = [cells[0] for cells in body]
        if labels == [str(number + 1) for number in range(len(body))]:
            first = ["", *first]
    names = [" ".join(name.split()) if "\n" in name else name for name in first]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise FileError(
            f"its header has {listed(twice)} twice; rename one, or set `skip_rows` or `header` "
            "if that line is not the header"
        )
    return names


def _positional_names(rows: list[list[str]], schema: Schema | None, insisted: bool) -> list[str]:
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if not any(cells[width - 1 : width] != [""] for cells in rows):  # a separator ends each row
        width = max(width - 1, 1)
    names = [f"column{j + 1}" for j in range(width)]
    if not schema or not schema.columns:
        return names
    nameless = _GENERATED_NAME.fullmatch(schema.columns[0].name)
    if nameless and nameless[1] == "column" and width > schema.width:
        return names  # as the training file was, with its target
    if width != schema.width or not (nameless or insisted):
        raise FileError(
            f"it has {counted(width, 'column')} and no header, so the model cannot find "
            f"{listed(schema.index, 3)}; add a header row, or give just the {schema.width} "
            "training features in their order and turn `header` off"
        )
    placed = {column.position: column.name for column in schema.columns}
    return [placed.get(j, f"unused{j + 1}") for j in range(width)]


def _is_units_row(body: list[list[str]]) -> bool:
    """Whether the first row has units over all columns of numbers, and nothing over the others."""
    if body and re.fullmatch(r"(:?---+:?)+", "".join(body[0])):  # a rule under the header
        return True
    if len(body) < 4:
        return False
    units = 0
    for j, cell in enumerate(body[0]):
        if not cell:
            continue
        below = _column(body[1:], j)
        if is_literal(cell) or cell in below or (is_gap(cell) and cell != "-"):
            return False
        if _holds_literals(below):
            units += 1 if cell == "-" else 2
        elif cell[0] not in "-([":
            return False
    return units > 1  # one dash is just a gap


def _is_footer(cells: list[str], width: int, body: list[list[str]], after_footer: bool) -> bool:
    words = [(j, word) for j, cell in enumerate(cells) if (word := cell.strip(PADDING))]
    (j, label), rest = words[0], [word for _, word in words[1:]]
    if label.lower() in _TOTALS:
        is_category = len(body) < 3 or _column(body, j).count(label) > 1
        return not is_category and all(is_gap(w) or is_literal(w) for w in rest)
    return width > 1 and not rest and (after_footer or bool(_REMARK.match(label)))


def _data_rows(
    rows: Iterator[Row],
    names: list[str],
    first: list[str],
    header: bool,
    body: list[list[str]],
    notes: list[str],
) -> Iterator[Row]:
    width = len(names)
    named_width = max(_filled(names), default=0) + 1
    held: list[Row] = []  # footers, unless data follows
    repeats = 0
    for row in rows:
        cells = row[1]
        lead = cells[0].strip(PADDING) if cells else ""
        if not lead and not _has_text(cells) and not (width == 1 and cells == [""]):
            continue
        if header and lead == first[0] and [cell.strip(PADDING) for cell in cells] == first:
            repeats += 1
            continue
        may_end = len(cells) != width or not cells[-1] or not lead or lead.lower() in _TOTALS
        if may_end and _has_text(cells) and _is_footer(cells, width, body, bool(held)):
            held.append(row)
            continue
        if held:
            yield from (_fit_width(row, named_width, width) for row in held)
            held.clear()
        yield row if len(cells) == width else _fit_width(row, named_width, width)
    if repeats:
        notes.append(f"{counted(repeats, 'repeat')} of the header skipped")
    if held:
        notes.append(f"{counted(len(held), 'row')} of totals or remarks skipped at the end")


def _fit_width(row: Row, least: int, width: int) -> Row:
    line, cells = row
    if len(cells) < least or _has_text(cells[width:]):
        raise FileError(
            f"line {line} has {counted(len(cells), 'cell')} where the table has {least}; mend the "
            "line and quote text that holds the separator, or set `separator` or `skip_rows`"
        )
    return line, (cells + [""] * width)[:width]
