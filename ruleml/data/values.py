"""From one column of a user's values to its kind and its float64 form."""

import numbers
import re
import warnings
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, NoReturn, assert_never

import numpy as np
import pandas as pd

from ruleml.data.columns import (
    LARGEST_EXACT_INTEGER,
    MICROSECONDS_A_DAY,
    PERIODS_A_YEAR,
    Category,
    Column,
    Kind,
    period_number,
    plain_number,
    to_number,
)
from ruleml.data.times import duration_number, microseconds, time_number

_NUMBERS = (numbers.Real, Decimal, np.bool_)
_INSTANTS = (date, np.datetime64)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_FEWEST_IDENTIFIERS = 12
_MOST_PLAIN_CATEGORIES = 32


def learn_column(
    name: str, position: int, raw: Any, categorical: bool
) -> tuple[Column, np.ndarray]:
    """Find a training column's kind, and encode it. Plain numbers keep their dtype and memory.

    Text that hardly repeats is ISO 8601 dates, or else identifiers, which become a column with no
    categories and no values.
    """
    if raw.dtype.kind == "m":
        _refuse_duration(name)
    if raw.dtype.kind == "b" or (raw.dtype.kind in "iuf" and not categorical):
        values = _numbers(name, raw)
        kind = Kind.BOOLEAN if raw.dtype.kind == "b" else number_kinds(values[:, None])[0]
        return Column(name, kind, position), values
    if raw.dtype.kind == "M" and not categorical:
        values, zoned = _instants(raw)
        return Column(name, _time_kind(name, values, zoned), position), values

    codes, distinct = _factorize(name, raw)
    kind = _object_kind(name, distinct, categorical or isinstance(raw.dtype, pd.CategoricalDtype))
    if kind is Kind.TEXT and not categorical and _hardly_repeat(codes, distinct):
        if not (instants := _iso_instants(distinct)):
            _warn_if_quantities(name, distinct)
            return Column(name, kind, position), np.broadcast_to(np.nan, len(codes))
        kind, distinct = _object_kind(name, instants, False), instants
    as_category = _as_text if kind is Kind.TEXT else _as_code
    categories = sorted({as_category(value) for value in distinct}) if kind.is_categorical else []
    column = Column(name, kind, position, tuple(categories))
    values, _ = _encode_distinct(column, codes, distinct)
    if kind.is_temporal:
        column = Column(name, _time_kind(name, values, kind is Kind.UTC_DATETIME), position)
    elif kind.is_numeric:
        column = Column(name, number_kinds(values[:, None])[0], position)
    return column, values


def encode_column(column: Column, raw: Any) -> tuple[np.ndarray, list[Category]]:
    """Encode new values as `column` says. Unseen categories get the next codes, and are listed.

    So are all free texts.
    """
    if column.kind.is_numeric and raw.dtype.kind in "biuf":
        return _numbers(column.name, raw), []
    if column.kind is Kind.BOOLEAN and raw.dtype.kind == "b":
        return _numbers(column.name, raw), []
    if column.kind.is_temporal and raw.dtype.kind == "M":
        values, zoned = _instants(raw)
        if not np.isnan(values).all():
            _check_zone(column, zoned)
        return values, []
    if column.kind is Kind.DURATION and isinstance(raw, np.ndarray) and raw.dtype.kind == "m":
        return microseconds(raw), []
    return _encode_distinct(column, *_factorize(column.name, raw))


def number_kinds(matrix: np.ndarray) -> list[Kind]:
    """For each column of a dense numeric matrix, whether all its values are whole."""
    whole = np.ones(matrix.shape[1], bool)
    start, step = 0, 64  # most fractional columns give themselves away at once
    while matrix.dtype.kind == "f" and start < len(matrix) and whole.any():
        whole[whole] = ~is_fractional(matrix[start : start + step, whole]).any(axis=0)
        start, step = start + step, 2**20 // matrix.shape[1] + 1
    return [Kind.INTEGER if is_whole else Kind.NUMBER for is_whole in whole]


def is_fractional(values: np.ndarray) -> np.ndarray:
    """Where a value rules out an integer column. Missing and infinite values do not."""
    too_large = (np.abs(values) > np.float64(LARGEST_EXACT_INTEGER)) & np.isfinite(values)
    return (np.floor(values) < values) | too_large


def refuse_huge_integers(name: str, integers: Any) -> None:
    """Raise if float64 cannot tell one of the integers from its neighbours."""
    if len(integers):
        for extreme in (int(integers.min()), int(integers.max())):
            _exact(name, extreme)


def _exact(name: str, integer: int) -> float:
    if abs(integer) > LARGEST_EXACT_INTEGER:
        raise ValueError(
            f"Column {name!r} holds the integer {integer}, too large to compare exactly as a "
            "float64. Subtract an offset, or convert the column to dates, text or floats."
        )
    return float(integer)


def _numbers(name: str, raw: Any) -> np.ndarray:
    plain = isinstance(raw, np.ndarray)
    if raw.dtype.kind in "iu":
        refuse_huge_integers(name, raw if plain else raw.dropna().to_numpy())
    return raw if plain else raw.to_numpy(np.float64, na_value=np.nan)


def _instants(raw: Any) -> tuple[np.ndarray, bool]:
    """Microseconds since 1970, and whether the values carry a time zone."""
    zoned = False
    if not isinstance(raw, np.ndarray):
        index = pd.DatetimeIndex(raw)
        zoned = index.tz is not None
        raw = (index.tz_convert(None) if zoned else index).to_numpy()
    return microseconds(raw), zoned


def _time_kind(name: str, values: np.ndarray, zoned: bool) -> Kind:
    if (values < to_number(date.min)).any() or (values > to_number(datetime.max)).any():
        raise ValueError(f"Column {name!r} holds a date outside the years 1 to 9999. Mend it.")
    if zoned:
        return Kind.UTC_DATETIME
    return Kind.DATETIME if (values % MICROSECONDS_A_DAY > 0).any() else Kind.DATE


def _factorize(name: str, raw: Any) -> tuple[np.ndarray, list[Any]]:
    """Each row's place among the distinct values, or -1 where it is missing."""
    try:
        codes, distinct = pd.factorize(raw)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {name!r} holds lists, dicts or the like. Each cell of the X argument must be "
            "a string, a number, a boolean or a date: spread them over several columns."
        ) from error
    # tolist() would turn NumPy's nanosecond instants and durations into integers.
    return codes, list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()


def _object_kind(name: str, distinct: list[Any], categorical: bool) -> Kind:
    types = set(map(type, distinct))
    if any(issubclass(found, timedelta | np.timedelta64) for found in types):
        _refuse_duration(name)
    if any(issubclass(found, complex) for found in types):
        raise ValueError(f"Complex data not supported. Split column {name!r} into two.")
    if types and all(issubclass(found, bool | np.bool_) for found in types):
        return Kind.BOOLEAN
    if all(issubclass(found, _NUMBERS) for found in types):
        return Kind.CODE if categorical and types else Kind.NUMBER
    if all(issubclass(found, _INSTANTS) for found in types):
        return Kind.UTC_DATETIME if getattr(distinct[0], "tzinfo", None) else Kind.DATETIME
    return Kind.TEXT


def _hardly_repeat(codes: np.ndarray, distinct: list[Any]) -> bool:
    """Whether a rule on these categories could only recall training rows."""
    n_distinct, n_present = len(distinct), np.count_nonzero(codes >= 0)
    all_differ = n_distinct == n_present >= _FEWEST_IDENTIFIERS
    return bool(all_differ or n_distinct > max(_MOST_PLAIN_CATEGORIES, n_present / 2))


def _iso_instants(distinct: list[Any]) -> list[datetime]:
    if not all(isinstance(value, str) and _ISO_DATE.match(value) for value in distinct):
        return []
    try:
        return [datetime.fromisoformat(value) for value in distinct]
    except ValueError:
        return []


def _warn_if_quantities(name: str, distinct: list[Any]) -> None:
    sample = [_as_text(value) for value in distinct[:100]]
    if sum(map(_reads_as_quantity, sample)) > 0.8 * len(sample):
        warnings.warn(
            f"Column {name!r} is text that hardly repeats, so no rule will read it. If it holds "
            "numbers or dates, convert it with pandas.to_numeric or pandas.to_datetime.",
            stacklevel=2,
        )


def _encode_distinct(
    column: Column, codes: np.ndarray, distinct: list[Any]
) -> tuple[np.ndarray, list[Category]]:
    unseen: dict[Category, int] = {}
    encoded: list[float]
    match kind := column.kind:
        case Kind.TEXT | Kind.CODE | Kind.ORDERED | Kind.WORDS:
            known = column.codes
            encoded = [
                known[v] if v in known else unseen.setdefault(v, len(known) + len(unseen))
                for v in _categories(column, distinct)
            ]
        case Kind.NUMBER | Kind.INTEGER | Kind.BOOLEAN:
            encoded = [_number(column, value) for value in distinct]
        case Kind.DATE | Kind.DATETIME | Kind.UTC_DATETIME:
            encoded = [_instant(column, value) for value in distinct]
        case Kind.TIME:
            wanted = "times of day such as 18:15, with no zone", "Series.dt.time"
            encoded = _all_read(column, distinct, map(time_number, distinct), *wanted)
        case Kind.DURATION:
            wanted = "durations such as 2 days", "pandas.to_timedelta"
            encoded = _all_read(column, distinct, map(duration_number, distinct), *wanted)
        case Kind.MONTH | Kind.QUARTER:
            periods = (period_number(kind, str(value)) for value in distinct)
            wanted = (
                f"{kind}s such as {column.decode(2024 * PERIODS_A_YEAR[kind])}",
                "Series.dt.to_period",
            )
            encoded = _all_read(column, distinct, periods, *wanted)
        case _:
            assert_never(kind)
    return np.array([*encoded, np.nan])[codes], list(unseen)


def _all_read(
    column: Column, distinct: list[Any], read: Iterable[float | None], wanted: str, tool: str
) -> list[float]:
    return [
        _refuse(column, value, wanted, tool) if number is None else number
        for value, number in zip(distinct, read, strict=True)
    ]


def _categories(column: Column, distinct: list[Any]) -> list[Category]:
    if column.kind is Kind.CODE:
        for value in distinct:
            if not isinstance(value, _NUMBERS):
                _refuse(column, value, "categories written as numbers", "pandas.to_numeric")
        return [_as_code(value) for value in distinct]
    texts: list[Category] = [_as_text(value) for value in distinct]
    # Numbers in place of words would all pass for unseen categories, silently.
    if (
        distinct
        and column.categories
        and all(isinstance(value, _NUMBERS) for value in distinct)
        and not any(text in column.codes for text in texts)
        and not any(map(_reads_as_quantity, column.categories))
    ):
        _refuse(column, distinct[0], f"text such as {column.categories[0]!r}", "Series.map")
    return texts


def _as_text(value: Any) -> str:
    return str(plain_number(float(value)) if isinstance(value, float | np.floating) else value)


def _as_code(value: Any) -> Category:
    return int(value) if isinstance(value, numbers.Integral) else plain_number(value)


def _reads_as_quantity(text: Category) -> bool:
    return bool(re.fullmatch(r"[-+$€£ ]*\d[-\d.,:/% ]*", str(text)))


def _number(column: Column, value: Any) -> float:
    if column.kind is Kind.BOOLEAN and not (isinstance(value, _NUMBERS) and value in (0, 1)):
        _refuse(column, value, "True or False", "Series.map")
    if not isinstance(value, _NUMBERS) or isinstance(value, np.timedelta64):
        _refuse(column, value, "numbers", "pandas.to_numeric")
    return _exact(column.name, int(value)) if isinstance(value, numbers.Integral) else float(value)


def _instant(column: Column, value: Any) -> float:
    try:
        instant = datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        instant = None
    if isinstance(instant, np.datetime64):
        instant = pd.Timestamp(instant)
    if not isinstance(instant, date):
        _refuse(column, value, "dates", "pandas.to_datetime")
    _check_zone(column, getattr(instant, "tzinfo", None) is not None)
    if isinstance(instant, pd.Timestamp):
        return to_number(instant.to_pydatetime(warn=False)) + 0.5 * bool(instant.nanosecond)
    return to_number(instant)


def _check_zone(column: Column, zoned: bool) -> None:
    if zoned != (column.kind is Kind.UTC_DATETIME):
        found, wanted = ("with", "without") if zoned else ("without", "with")
        raise ValueError(
            f"Column {column.name!r} holds a time {found} a time zone, where times {wanted} one "
            "are expected. Make them alike with Series.dt.tz_localize."
        )


def _refuse(column: Column, value: Any, wanted: str, tool: str) -> NoReturn:
    raise ValueError(
        f"Column {column.name!r} should hold {wanted}, but holds {value!r}. "
        f"Mend that value, or convert the column with {tool}."
    )


def _refuse_duration(name: str) -> NoReturn:
    raise ValueError(
        f"Column {name!r} holds durations. Convert them to numbers in a unit of your choice, "
        "as with Series.dt.days or Series.dt.total_seconds()."
    )
