"""From columns of text to numbers, dates, booleans and categories."""

import re
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ruleml.data.columns import LARGEST_EXACT_INTEGER, Column, Kind
from ruleml.data.files import literals
from ruleml.data.files.literals import Readings, date_readings, number_readings
from ruleml.data.files.parts import FileError, Options, listed, note
from ruleml.data.files.spelling import is_word, match_categories, merge_spellings

_BOOLEANS = {"true": True, "false": False}
FLAG_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}
_ZONE = re.compile(r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)$")
_GLANCE = 200  # distinct values that decide whether a column is worth parsing
_MOST_MERGED = 10_000


class Cells:
    """One column of text, as its distinct values. Each of those is parsed only once."""

    def __init__(self, name: str, text: pa.Array, lines: np.ndarray, gaps: set[str]) -> None:
        self.name, self.lines = name, lines
        encoded = text.dictionary_encode()
        kept = pc.invert(pc.is_in(encoded.dictionary, pa.array(sorted(gaps), text.type)))
        self.values: list[str] = encoded.dictionary.filter(kept).to_pylist()
        kept = kept.to_numpy(zero_copy_only=False)
        self.codes = np.where(kept, np.cumsum(kept) - 1, -1)[encoded.indices.to_numpy()]
        self.counts = np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def spread(self, parsed: Any, gap: Any) -> np.ndarray:
        """One entry a row, from one a distinct value."""
        return np.append(parsed, gap)[self.codes]

    def strays(self, parsed: Sequence[bool]) -> list[int]:
        """The values that neither parsed nor stand for a gap."""
        failed = np.flatnonzero(~np.asarray(parsed, bool)).tolist()
        return [i for i in failed if not literals.is_gap(self.values[i])]

    def mostly(self, parsed: Sequence[bool]) -> bool:
        """Whether the strays are so few that they look like slips, not like categories."""
        strays, n_parsed = self.strays(parsed), int(np.sum(parsed))
        rows, stray_rows = self.counts[np.asarray(parsed, bool)].sum(), self.counts[strays].sum()
        rare = stray_rows <= max(rows / 50, rows > 4)
        return n_parsed > 0 and (rare or len(strays) <= n_parsed / 12)

    def refuse(self, index: int, problem: str) -> NoReturn:
        line = self.lines[np.argmax(self.codes == index)]
        raise FileError(f"line {line}, column {self.name!r}: {self.values[index][:60]!r} {problem}")


class CellReader:
    """Types the columns of one file, and remembers its conventions from part to part."""

    def __init__(self, options: Options, notes: list[str], point_is_usual: bool = True) -> None:
        self.options, self.notes, self.point_is_usual = options, notes, point_is_usual
        self.gaps = {*literals.GAPS, *literals.SPREADSHEET_ERRORS, *options.missing}
        self.customs: dict[tuple[str, Readings], Any] = {}
        self.file_customs: dict[Readings, set[Any]] = {}
        self.texts: dict[str, pa.Array] = {}
        self.lines = np.empty(0, np.int64)

    def start_part(self, texts: dict[str, pa.Array], lines: np.ndarray) -> None:
        self.texts, self.lines = texts, lines
        self.file_customs = {read: found for read, found in self.file_customs.items() if found}

    def infer(self, name: str) -> Any:
        """The column as the kind of thing that it seems to hold."""
        if name in self.options.categorical:
            cells = self._cells(name)
            if all(re.fullmatch(r"0|-?[1-9]\d{0,14}", value) for value in cells.values):
                return pd.Categorical.from_codes(cells.codes, [int(v) for v in cells.values])
            return pd.Categorical(self._text(cells))
        if self._is_code(self.texts[name]):
            note(self.notes, f"the digits of {name!r} kept as text")
            return self._text(self._cells(name))
        if (numbers := self._plain_numbers(name)) is not None:
            return numbers
        cells = self._cells(name)
        glance = [v for v in cells.values[:_GLANCE] if not literals.is_gap(v)]
        if glance and all(value.lower() in _BOOLEANS for value in glance):
            return self._booleans(cells)
        for readings, convert in ((number_readings, self._numbers), (date_readings, self._dates)):
            likely = sum(bool(readings(value)) for value in glance) >= max(len(glance) / 2, 1)
            if likely and (column := convert(cells, certain=False)) is not None:
                return column
        return self._text(cells)

    def as_column(self, column: Column) -> Any:
        """The column as the kind of thing that a model expects there."""
        if column.kind.is_numeric or column.kind is Kind.CODE:
            numbers = self._plain_numbers(column.name)
            return self._numbers(self._cells(column.name), True) if numbers is None else numbers
        if column.kind is Kind.BOOLEAN:
            return self._booleans(self._cells(column.name))
        if column.kind.is_temporal:
            return self._dates(self._cells(column.name), certain=True)
        if not column.kind.is_categorical:  # the model's own intake reads the other kinds from text
            gaps = self.gaps if column.kind is Kind.WORDS else self.gaps | literals.USUAL_GAP_WORDS
            return _respelled(Cells(column.name, self.texts[column.name], self.lines, gaps), {})
        known = [str(category) for category in column.categories]
        gaps = self.gaps - set(known) | set(self.options.missing)
        cells = Cells(column.name, self.texts[column.name], self.lines, gaps)
        spellings = match_categories(cells.values, known)
        if self.options.all_categories_known:
            odd, remark = set(cells.values) - {*known, *spellings}, "that the model never saw"
        else:
            odd = {value for value in spellings if not is_word(value) and value.isalpha()}
            spellings = {value: spellings[value] for value in spellings.keys() - odd}
            remark = "kept apart from those that the rules spell in another case"
        prefix = f"{column.name!r} has values {remark}"
        if odd and not any(text.startswith(prefix) for text in self.notes):
            self.notes.append(f"{prefix}: {listed(sorted(odd), 3)}")
        return _respelled(cells, spellings)

    def _cells(self, name: str) -> Cells:
        return Cells(name, self.texts[name], self.lines, self.gaps)

    def _is_code(self, text: pa.Array) -> bool:
        """Digits that a number would not keep: too many for a float, or padded as in 00123."""
        longest = pc.max(pc.binary_length(text)).as_py() or 0
        padded = longest > 2 and pc.any(pc.starts_with(text, "0")).as_py()
        if not (padded or longest > 15):
            return False
        digits = text.filter(pc.ascii_is_decimal(text))
        if len(digits) + pc.sum(pc.is_in(text, pa.array(self.gaps, text.type))).as_py() < len(text):
            return False
        if len(digits) and pc.max(digits.cast(pa.float64())).as_py() >= LARGEST_EXACT_INTEGER:
            return True
        return len(digits) > 0 and pc.min(pc.binary_length(digits)).as_py() == longest and padded

    def _plain_numbers(self, name: str) -> np.ndarray | None:
        """The common case, left to Arrow: bare digits with one kind of decimal mark."""
        text = self.texts[name]
        gaps = pa.array(self.gaps | literals.USUAL_GAP_WORDS, text.type)
        text = pc.if_else(pc.is_in(text, gaps), None, text)
        try:
            pc.replace_substring(text[:20], ",", ".").cast(pa.float64())  # fail early
            marked = {mark: text.filter(pc.match_substring(text, mark)) for mark in ".,"}
            pointed = pc.replace_substring(text, ",", ".") if len(marked[","]) else text
            numbers = pointed.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
        except pa.ArrowInvalid:
            return None
        if text.null_count == len(text) and self._cells(name).values:
            return None  # only words such as None and NA, which may be categories
        for mark, values in marked.items():
            if len(values) and not self._is_decimal_mark(name, mark, values):
                return None
        if len(marked[","]):
            note(self.notes, "decimal commas")
        return _narrowed(numbers)

    def _is_decimal_mark(self, name: str, mark: str, values: pa.Array) -> bool:
        key = name, number_readings
        if (known := self.options.decimal or self.customs.get(key)) is not None:
            return known == mark
        doubtful = pc.match_substring_regex(values, f"^[+-]?{literals.EITHER_MARK}$")
        if pc.all(doubtful).as_py():
            return mark == "." and self._expects_points()
        self.customs[key] = mark
        return True

    def _expects_points(self) -> bool:
        """Whether 1.234 is a fraction, for want of any sign of decimal commas."""
        return self.point_is_usual and self._customs_of_file(number_readings) != {","}

    def _numbers(self, cells: Cells, certain: bool) -> np.ndarray | None:
        readings = [number_readings(value) for value in cells.values]
        if not self._accept(cells, [bool(r) for r in readings], "a number", certain):
            return None
        written = "".join(cells.values)
        if (
            len(
                signs := sorted(filter(written.__contains__, literals.CURRENCIES), key=written.find)
            )
            > 1
        ):
            first = next(i for i, value in enumerate(cells.values) if signs[1] in value)
            cells.refuse(first, f"stands among amounts in {signs[0]}; convert them to one currency")
        percent = [v.endswith("%") for v in cells.values]
        if any(percent):
            note(self.notes, f"the percentages of {cells.name!r} read as fractions")
            for i, reading in enumerate(readings):
                if not percent[i] and any(abs(number) > 1 for number in reading.values()):
                    cells.refuse(i, "stands among percentages; give all or none of them a %")
        numbers = self._choose(cells, readings, number_readings, self.options.decimal)
        return _narrowed(cells.spread(np.array(numbers, np.float64), np.nan))

    def _dates(self, cells: Cells, certain: bool) -> Any:
        values = pa.array(cells.values, pa.large_string())
        iso: list[Any] = cells.values
        if not pc.all(pc.match_substring_regex(values, f"^{literals.ISO_DATE}$")).as_py():
            compact = re.compile(r"(\d{4})(\d\d)(\d\d)$")
            readings = [date_readings(compact.sub(r"\1-\2-\3", v) if certain and len(v) == 8 else v)
                        for v in cells.values]  # fmt: skip
            if not self._accept(cells, [bool(r) for r in readings], "a date", certain):
                return None
            iso = self._choose(cells, readings, date_readings, self.options.dayfirst)
        dates = pd.to_datetime(pd.Index(iso, dtype=object), "coerce", format="ISO8601", utc=True)
        if not self._accept(cells, dates.notna(), "a date", certain):
            return None
        zoned = {bool(_ZONE.search(text)): i for i, text in enumerate(iso) if text}
        if len(zoned) > 1:
            cells.refuse(zoned[False], "has no time zone, unlike others there; give it one")
        dates = dates if True in zoned else dates.tz_localize(None)
        return dates.array.take(cells.codes, allow_fill=True)

    def _booleans(self, cells: Cells) -> Any:
        flags = [FLAG_WORDS.get(value.lower()) for value in cells.values]
        self._accept(cells, [flag is not None for flag in flags], "true or false", certain=True)
        column = pd.array(flags, "boolean").take(cells.codes, allow_fill=True)
        return column if column.isna().any() else column.to_numpy(bool)

    def _text(self, cells: Cells) -> Any:
        spellings = {}
        if len(cells.values) <= _MOST_MERGED:
            commonest = np.argsort(-cells.counts, kind="stable")
            spellings = merge_spellings([cells.values[i] for i in commonest])
        if spellings:
            rare, usual = next(iter(spellings.items()))
            more = " and the like" if len(spellings) > 1 else ""
            note(self.notes, f"{rare!r} read as {usual!r}{more} in {cells.name!r}")
        for word in {"NA", "N/A", "NaN", "nan", "NULL", "null"}.intersection(cells.values):
            note(self.notes, f"{word!r} among text kept as a category (see `missing`)")
        return _respelled(cells, spellings)

    def _accept(self, cells: Cells, parsed: Any, wanted: str, certain: bool) -> bool:
        """False if the column is text after all. A few strays in it are refused."""
        if not (certain or cells.mostly(parsed)):
            return False
        for stray in cells.strays(parsed):
            remedy = "mend it or list it in `missing`"
            if not certain:
                remedy += ", or list the column in `categorical`"
            cells.refuse(stray, f"is not {wanted}; {remedy}")
        return True

    def _choose(self, cells: Cells, readings: list[dict], read: Readings, given: Any) -> list[Any]:
        """One reading of each value: by the user's word, else the column's custom or the file's."""
        option, names = _CUSTOMS[read]
        doubtful = [i for i, reading in enumerate(readings) if len(set(reading.values())) > 1]
        shown = _customs_shown(readings)
        custom = given
        if given is None:
            key = cells.name, read
            if key in self.customs:
                shown.setdefault(self.customs[key], 0)
            if len(shown) > 1 and (doubtful or read is date_readings):
                mixed = " and ".join(names.values())
                cells.refuse(max(shown.values()), f"is in a column that mixes {mixed}; mend that")
            found = set(shown) or (self._customs_of_file(read) if doubtful else set())
            pointed = read is number_readings and all("," not in cells.values[i] for i in doubtful)
            if doubtful and not shown and pointed and self._expects_points():
                found = {"."}
            if len(found) == 1:
                custom = self.customs[key] = found.pop()
            elif doubtful:
                either = " or ".join(map(str, readings[doubtful[0]].values()))
                cells.refuse(doubtful[0], f"could be {either}; set `{option}`")
        for other in shown.keys() - {given} if given is not None else ():
            cells.refuse(
                shown[other], f"does not have {names[given]}; mend it or change `{option}`"
            )
        if custom is not None and custom != ".":
            note(self.notes, names[custom])
        return [r.get(custom, next(iter(r.values()), None)) for r in readings]

    def _customs_of_file(self, read: Readings) -> set[Any]:
        if read not in self.file_customs:
            found = self.file_customs[read] = set()
            for text in self.texts.values():
                distinct = text[:5000].unique()[: max(10 * _GLANCE // len(self.texts), 20)]
                readings = [read(value) for value in distinct.to_pylist()]
                if sum(map(bool, readings)) >= len(readings) / 2:
                    found.update(_customs_shown(readings))
        return self.file_customs[read]


_CUSTOMS: dict[Readings, tuple[str, dict[Any, str]]] = {
    number_readings: ("decimal", {".": "decimal points", ",": "decimal commas"}),
    date_readings: ("dayfirst", {True: "the day first", False: "the month first"}),
}


def _customs_shown(readings: list[dict]) -> dict[Any, int]:
    """Each custom that some value needs, with the first such value."""
    shown: dict[Any, int] = {}
    for i, reading in enumerate(readings):
        if len(reading) == 1:
            shown.setdefault(next(iter(reading)), i)
    return shown


def _respelled(cells: Cells, spellings: dict[str, str]) -> Any:
    values = [spellings.get(value, value) for value in cells.values]
    return pd.Series([*values, None]).array.take(cells.codes)


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    whole = (np.abs(numbers) < LARGEST_EXACT_INTEGER).all() and (np.rint(numbers) == numbers).all()
    return numbers.astype(np.int64) if whole else numbers
