"""Numbers, dates and gaps as people write them, one cell at a time."""

import re
import unicodedata
from collections.abc import Callable

GAPS = frozenset({"", "?"})
SPREADSHEET_ERRORS = frozenset({"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"})
# Among numbers, dates or booleans these are gaps too. Among words they may be categories.
USUAL_GAP_WORDS = frozenset({"NA", "N/A", "NULL", "null", "None", "\\N", "."})
_GAP_WORDS = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "\\n", "missing", "-", "--", "–", "—"}
)

# These patterns serve both Python's `re` and Arrow's RE2.
EITHER_MARK = r"[1-9]\d{0,2}[.,]\d{3}"  # 1,234 and 1.234: a fraction, or thousands?
ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d(:?\d\d)?)?)?"


def _digits_with(mark: str, group: str) -> re.Pattern[str]:
    # Indian grouping has pairs before the last three digits: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+,\d{{3}}"
    return re.compile(rf"(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")


_DIGITS = {".": _digits_with(".", ","), ",": _digits_with(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
CURRENCIES = "$€£¥₹"
_AFFIXES = re.compile(
    rf"([-+(]?) ?[{CURRENCIES}]? ?([-+(]?)([\d.,][\d.,'’ eE+-]*?) ?([{CURRENCIES}%]?) ?([-)]?)"
)
_WORD_NUMBERS = {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")}
_LONGEST = 64

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ] ?"
    r"(\d{1,4})(?:(?:t|,? )(\d\d?):(\d\d)(:\d\d(?:[.,]\d{1,9})?)? ?([ap]m)? ?"
    r"(z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?"
)
_OTHER_DATES = [
    (re.compile(r"^(\d{4})年(\d\d?)月(\d\d?)日"), r"\1-\2-\3"),
    (re.compile(r"^(\d\d?)([a-z]{3})(\d{4})"), r"\1 \2 \3"),  # SAS and Stata
    (re.compile(r"^[a-z]{3,9}[- ]\d{4}$"), r"1 \g<0>"),  # a month stands for its first day
    (re.compile(r"^(19|20)\d\d-\d\d$"), r"\g<0>-01"),
]


def is_gap(text: str) -> bool:
    """Whether a cell among numbers, dates or booleans stands for a missing value."""
    return (
        text in GAPS
        or text in SPREADSHEET_ERRORS
        or text in USUAL_GAP_WORDS
        or text.lower() in _GAP_WORDS
    )


def is_literal(text: str) -> bool:
    return bool(number_readings(text) or date_readings(text))


def number_readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that makes it a number.

    >>> number_readings("1,234"), number_readings("(1.234,50 €)"), number_readings("12%")["."]
    ({'.': 1234.0, ',': 1.234}, {',': -1234.5}, 0.12)
    """
    if not text.isascii():
        if any(c.isdigit() and not c.isdecimal() for c in text):  # 10² is not 102
            return {}
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    if text.lower() in _WORD_NUMBERS:
        return dict.fromkeys(_DIGITS, float(text))
    if len(text) > _LONGEST or not (parts := _AFFIXES.fullmatch(text)):
        return {}
    signs, digits = parts[1] + parts[2] + "0" + parts[5], parts[3]
    if signs not in ("0", "+0", "-0", "0-", "(0)"):
        return {}
    readings = {}
    for mark, pattern in _DIGITS.items():
        if pattern.fullmatch(digits):
            plain = digits.translate(_TO_PLAIN[mark])
            # Dividing by 100 could miss the float that a spreadsheet holds for the same cell.
            if parts[4] == "%":
                plain = plain + "e-2" if "e" not in plain.lower() else str(float(plain) / 100)
            readings[mark] = float(plain) if signs in ("0", "+0") else -float(plain)
    return readings


def date_readings(text: str) -> dict[bool, str]:
    """The ISO form of `text` with the day first (True) and with the month first (False).

    >>> date_readings("3/4/2024"), date_readings("31 Jan 24 1:05 PM")[True]
    ({True: '2024-04-03', False: '2024-03-04'}, '2024-01-31T13:05:00')
    """
    if len(text) > _LONGEST:
        return {}
    text = " ".join(text.lower().split())
    for pattern, usual in _OTHER_DATES:
        text = pattern.sub(usual, text)
    if not (parts := _DATE.fullmatch(text)):
        return {}
    a, separator, b, c, *clock = parts.groups()
    if a.isdigit() and len(a) == 4:
        orders = [(a, b, c)] * 2
    elif not a.isdigit():
        orders = [(c, a, b)] * 2
    elif not b.isdigit() or (separator == "." and (len(c) == 4 or len(a + b) == 4)):
        orders = [(c, b, a)] * 2  # No custom writes the month first with points.
    elif separator in "/-":
        orders = [(c, b, a), (c, a, b)]
    else:
        return {}
    dates = {first: _iso_date(*order) for first, order in zip((True, False), orders, strict=True)}
    return {first: date + _iso_time(*clock) for first, date in dates.items() if date}


def _iso_date(year: str, month: str, day: str) -> str | None:
    number = int(month) if month.isdigit() else _MONTHS.get(month, 0)
    if len(year) not in (2, 4) or not day.isdigit() or not (0 < number < 13 and 0 < int(day) < 32):
        return None
    century = "" if len(year) == 4 else "19" if year >= "69" else "20"  # as POSIX strptime does
    return f"{century}{year}-{number:02}-{int(day):02}"


def _iso_time(hour: str, minute: str, second: str, half: str, zone: str) -> str:
    if not hour:
        return ""
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    zone = "Z" if zone in ("z", "utc", "gmt") else zone or ""
    return f"T{hours:02}:{minute}{(second or ':00').replace(',', '.')}{zone}"


Readings = Callable[[str], dict]
