"""Where SQL engines differ: how values are read and spelled, and what each engine can bear."""

import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, assert_never

from ruleml.data.columns import LARGEST_EXACT_INTEGER, PERIOD_FORMS, Column, Kind, Value
from ruleml.exporters.names import refuse_characters
from ruleml.exporters.support import ValueType, value_type
from ruleml.model.literals import value_text

# Stands for a newline inside quotes until the query is laid out, so that no indent follows it.
# No engine takes this character itself.
QUOTED_NEWLINE = "\0"

# Both a power of ten up to this one and a whole number up to 2**53 are exact in float64.
_LARGEST_EXACT_POWER = 22
# Spark resolves names in up to 100 rounds by default, and needs a few for each layer.
_SPARK_ROUNDS_A_LAYER = 5
# SQLite reads a time of day as a time on this day.
_ANY_DAY = date(2000, 1, 1)
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


class Dialect:
    """Standard SQL. sqlglot quotes the names and the text."""

    name: str  # sqlglot's
    title: str
    most_columns: float = math.inf
    longest_name: float = math.inf
    double, text, naive, zoned = "DOUBLE", "VARCHAR", "TIMESTAMP", "TIMESTAMPTZ"
    greatest, least = "GREATEST", "LEAST"
    # How a whole row goes into one column, and out of it.
    pack: str | None
    unpack = "{column}.*"
    # Ends a layer, where the planner would otherwise copy its expressions to each place of use.
    fence = ""
    partial_sum = "{}"
    # What it reads beyond the types that every format does.
    more_types: tuple[ValueType, ...] = ()

    def __init__(self) -> None:
        self._identifiers: dict[str, str] = {}
        self._strings: dict[str, str] = {}

    @cached_property
    def _sqlglot(self) -> Any:
        import sqlglot

        return sqlglot

    def fold(self, name: str) -> str:
        """The form in which the engine compares names."""
        return name.translate(_ASCII_LOWER)

    def table(self, text: str) -> str:
        """A table's name as a query spells it. Text that is no such name is taken as one word."""
        exp = self._sqlglot.exp
        try:
            table = self._sqlglot.parse_one(text, into=exp.Table, dialect=self.name)
        except self._sqlglot.errors.SqlglotError:
            return self.identifier(text)
        parts = table.parts if table else []
        spelled = ".".join(part.sql(self.name, comments=False) for part in parts)
        if spelled != text or not all(isinstance(part, exp.Identifier) for part in parts):
            return self.identifier(text)
        dialect = self._sqlglot.Dialect.get_or_raise(self.name)
        # Quotes keep a table called "order" from being read as a keyword.
        folded = [dialect.normalize_identifier(part).name for part in parts]
        return ".".join(map(self.identifier, folded))

    def identifier(self, name: str) -> str:
        if name not in self._identifiers:
            refuse_characters(name, QUOTED_NEWLINE, self.title)
            if not 0 < len(name.encode()) <= self.longest_name:
                problem = f"longer than {self.longest_name} bytes" if name else "empty"
                raise ValueError(
                    f"The name {name!r} is {problem}, which {self.title} does not allow. "
                    "Rename the column or label, and fit again."
                )
            quoted = self._sqlglot.exp.to_identifier(name, quoted=True).sql(self.name)
            self._identifiers[name] = quoted.replace("\n", QUOTED_NEWLINE)
        return self._identifiers[name]

    def setting(self, n_layers: int) -> str | None:
        """A statement without which the engine might give up on so many layers."""
        return None

    def comment(self, text: str) -> str:
        return f"-- {text}".rstrip()

    def literal(self, value: Value) -> str:
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, date):
            instant = value if isinstance(value, datetime) else datetime.combine(value, time())
            return self._instant(instant.astimezone(UTC) if instant.tzinfo else instant)
        if isinstance(value, time):
            return self._clock(value)
        if isinstance(value, timedelta):
            return f"{'-' * (value < timedelta())}INTERVAL '{value_text(abs(value))}'"
        if isinstance(value, str):
            if value not in self._strings:
                quoted = self._string(refuse_characters(value, QUOTED_NEWLINE, self.title))
                self._strings[value] = quoted.replace("\n", QUOTED_NEWLINE)
            return self._strings[value]
        return self._float(value) if isinstance(value, float) else str(value)

    def label(self, label: Value) -> str:
        text = self.literal(label)
        return f"CAST({text} AS {self.double})" if isinstance(label, float) else text

    def read(self, source: str, column: Column) -> str:
        """A column's values in the one form that the rules test, with NULL for a missing one."""
        text = f"CAST({source} AS {self.text})"
        match kind := value_type(column.kind):
            case "number":
                # These engines take NaN as equal to itself, and as above every number.
                return f"NULLIF(CAST({source} AS {self.double}), CAST('NaN' AS {self.double}))"
            case "text":
                return text
            case "boolean" | "time" | "zoned_time" | "clock" | "duration":
                types = {"time": self.naive, "zoned_time": self.zoned, "clock": "TIME"}
                types |= {"boolean": "BOOLEAN", "duration": "INTERVAL"}
                return f"CAST({source} AS {types[kind]})"
            case "month" | "quarter":
                stop = self.stop(f"Column {column.name} needs a {kind}, not ", text)
                readings = f"{self._period(text, column.kind)} THEN {text}"
                return _first_of([readings, f"{source} IS NOT NULL THEN {stop}"])
            case "words":
                # The words in lower case, with one space before and after each.
                folded = f"NFC_NORMALIZE(REPLACE(LOWER(NFC_NORMALIZE({text})), 'ς', 'σ'))"
                return rf"' ' || REGEXP_REPLACE({folded}, '[^\pL\pN\pM]+', ' ', 'g') || ' '"
            case _:
                assert_never(kind)

    def stop(self, message: str, value: str) -> str:
        """An expression that ends the query with an error. `value` is SQL, and must vary by row."""
        return f"ERROR({self.literal(message)} || {value})"

    def divide(self, dividend: str, divisor: int) -> str:
        """Division of whole numbers. How it rounds below zero is left open."""
        return f"({dividend}) / {divisor}"

    def kth_highest(self, values: list[str], k: str) -> str:
        """The k-th highest of some distinct values, for a k of 1 or more."""
        rows = indented(indented(",\n".join(f"({value})" for value in values)))
        return (
            "(SELECT MIN(column1) FROM (\n"
            "  SELECT column1, ROW_NUMBER() OVER (ORDER BY column1 DESC) AS ranking FROM (VALUES\n"
            f"{rows}\n  ) AS candidates\n) AS ranked WHERE ranking <= {k})"
        )

    def _period(self, text: str, kind: Kind) -> str:
        """A test of whether some text is a month, or a quarter."""
        return f"REGEXP_FULL_MATCH({text}, '{PERIOD_FORMS[kind]}')"

    def _clock(self, clock: time) -> str:
        return f"TIME '{clock.isoformat()}'"

    def _string(self, text: str) -> str:
        return self._sqlglot.exp.Literal.string(text).sql(self.name)

    def _float(self, number: float) -> str:
        # Without an exponent it is a DECIMAL, whose way to float64 may round twice.
        return repr(number) if "e" in repr(number) or _is_short(number) else f"{number!r}e0"

    def _instant(self, instant: datetime) -> str:
        return f"{self.zoned if instant.tzinfo else self.naive} '{instant.isoformat(' ')}'"


class SQLite(Dialect):
    name, title = "sqlite", "SQLite"
    most_columns = 2000
    double, greatest, least = "REAL", "MAX", "MIN"
    pack, fence = None, "LIMIT -1 OFFSET 0"
    more_types = ("clock", "month", "quarter")

    def read(self, source: str, column: Column) -> str:
        """Any column may hold text here, as all do after a CSV import. Empty text is missing."""
        x = source
        match kind := value_type(column.kind):
            case "text":
                return f"CAST({x} AS TEXT) COLLATE BINARY"
            case "number":
                readings = [f"{x} = CAST({x} AS REAL) THEN CAST({x} AS REAL)"]
            case "boolean":
                readings = [
                    f"LOWER({x}) IN ('1', '1.0', 'true') THEN TRUE",
                    f"LOWER({x}) IN ('0', '0.0', 'false') THEN FALSE",
                ]
            case "time" | "zoned_time":
                readings = [_sqlite_time(x, kind == "zoned_time")]
            case "clock":
                on_a_day = _sqlite_time(f"('{_ANY_DAY} ' || {x})", zoned=False)
                readings = [f"{x} GLOB '??:??*' AND {on_a_day}"]
            case "month" | "quarter":
                readings = [f"{self._period(x, column.kind)} THEN {x}"]
            case "duration" | "words":
                raise AssertionError("require_support has refused these")
            case _:
                assert_never(kind)
        wanted = "time of day" if kind == "clock" else kind.replace("_", " ")
        stop = self.stop(f"Column {column.name} needs a {wanted}, not ", x)
        return _first_of([*readings, f"LOWER({x}) NOT IN ('', 'nan')\n    THEN {stop}"])

    def stop(self, message: str, value: str) -> str:
        # A query has no other way to stop with a message than a bad JSON path.
        return f"JSON_EXTRACT('0', {self.literal(message)} || {value})"

    def _period(self, text: str, kind: Kind) -> str:
        endings = ("-0[1-9]", "-1[0-2]") if kind is Kind.MONTH else ("Q[1-4]",)
        return " OR ".join(f"{text} GLOB '{'[0-9]' * 4}{ending}'" for ending in endings)

    def _clock(self, clock: time) -> str:
        return self._instant(datetime.combine(_ANY_DAY, clock))

    def _float(self, number: float) -> str:
        """SQLite misreads some decimals by one bit. Those at risk become exact binary fractions."""
        error = abs(Fraction(repr(number)) - Fraction(number)) / Fraction(math.ulp(number))
        if not number or (_is_short(number) and error < Fraction(127, 256)):
            return repr(number)
        mantissa, exponent = math.frexp(number)
        whole, rest = divmod(abs(exponent - 53), 62)
        factors = [f"CAST({int(mantissa * 2**53)} AS REAL)", *[str(2**62)] * whole, str(2**rest)]
        return f"({(' / ' if exponent < 53 else ' * ').join(factors)} /* {number!r} */)"

    def _instant(self, instant: datetime) -> str:
        text = instant.replace(tzinfo=None).isoformat(" ")
        return f"'{text.rstrip('0') if instant.microsecond else text}'"


class DuckDB(Dialect):
    name, title = "duckdb", "DuckDB"
    pack = "STRUCT_PACK(*COLUMNS({alias}.*))"  # the bare alias could name a column
    more_types = ("clock", "duration", "month", "quarter", "words")

    def read(self, source: str, column: Column) -> str:
        if value_type(column.kind) == "time":
            return source  # a cast would drop nanoseconds
        return super().read(source, column)

    def divide(self, dividend: str, divisor: int) -> str:
        return f"({dividend}) // {divisor}"

    def kth_highest(self, values: list[str], k: str) -> str:
        return "LIST_REVERSE_SORT([\n" + indented(",\n".join(values)) + f"\n])[{k}]"


class PostgreSQL(Dialect):
    name, title = "postgres", "PostgreSQL"
    most_columns, longest_name = 1664, 63
    double, text = "DOUBLE PRECISION", "TEXT"
    pack, unpack, fence = "COALESCE({alias}.*)", "({column}).*", "OFFSET 0"
    more_types = ("clock", "duration", "month", "quarter")

    def fold(self, name: str) -> str:
        return name

    def stop(self, message: str, value: str) -> str:
        # The cast fails, and its error quotes the text.
        return f"CAST(CAST({self.literal(message)} || {value} AS INTEGER) AS TEXT)"

    def _period(self, text: str, kind: Kind) -> str:
        return f"{text} ~ '^{PERIOD_FORMS[kind]}$'"


class Spark(Dialect):
    """Spark fills in `${...}` everywhere in a query, before it even looks for quotes."""

    name, title = "spark", "Spark"
    text, naive, zoned = "STRING", "TIMESTAMP_NTZ", "TIMESTAMP"
    pack = "STRUCT({alias}.*)"
    # The optimizer joins sums of integers into one chain, which overflows its stack. The detour
    # stops that, and is exact: no sum of points reaches 2**53.
    partial_sum = "BIGINT(DOUBLE{})"

    def fold(self, name: str) -> str:
        return name.lower()

    def identifier(self, name: str) -> str:
        if "${" in name:
            raise ValueError(f"Spark would take {name!r} for a variable. Rename it, and fit again.")
        return super().identifier(name)

    def setting(self, n_layers: int) -> str | None:
        rounds = _SPARK_ROUNDS_A_LAYER * n_layers
        return f"SET spark.sql.analyzer.maxIterations = {rounds}" if rounds > 100 else None

    def comment(self, text: str) -> str:
        # A backslash at the end would take the next line into the comment.
        return super().comment(text.replace("${", "$ {").rstrip("\\ "))

    def stop(self, message: str, value: str) -> str:
        return f"RAISE_ERROR({self.literal(message)} || CAST({value} AS STRING))"

    def divide(self, dividend: str, divisor: int) -> str:
        return f"({dividend}) DIV {divisor}"

    def kth_highest(self, values: list[str], k: str) -> str:
        listed = indented(",\n".join(values))
        return f"ELEMENT_AT(SORT_ARRAY(ARRAY(\n{listed}\n), FALSE), CAST({k} AS INT))"

    def _string(self, text: str) -> str:
        return super()._string(text).replace("${", "$\\{")


DIALECTS = {dialect.name: dialect for dialect in (SQLite, DuckDB, PostgreSQL, Spark)}


def indented(sql: str) -> str:
    return "  " + sql.replace("\n", "\n  ")


def _first_of(readings: list[str]) -> str:
    return "\n".join(["CASE", *(f"  WHEN {reading}" for reading in readings), "END"])


def _is_short(number: float) -> bool:
    """Whether one exact multiplication or division turns its digits into the float."""
    _, digits, exponent = Decimal(repr(number)).as_tuple()
    whole = int("".join(map(str, digits)))
    return whole <= LARGEST_EXACT_INTEGER and abs(int(exponent)) <= _LARGEST_EXACT_POWER


def _sqlite_time(x: str, zoned: bool) -> str:
    """ISO 8601 text, brought to one form that sorts in the order of time.

    The seconds go round SQLite's date functions, which keep only milliseconds.
    """
    has_zone = f"({x} GLOB '*:??*[+-]??:??' OR {x} GLOB '*Z')"
    offset = f" || CASE WHEN {x} GLOB '*Z' THEN '' ELSE SUBSTR({x}, -6) END" if zoned else ""
    seconds = f"CASE SUBSTR({x}, 17, 1) WHEN ':' THEN CAST(SUBSTR({x}, 18) AS REAL) ELSE 0 END"
    return (
        f"{x} GLOB '????-??-??*' AND DATE({x}) IS NOT NULL\n"
        f"    AND {'' if zoned else 'NOT '}{has_zone}\n"
        f"    THEN STRFTIME('%Y-%m-%d %H:%M:', SUBSTR({x}, 1, 16){offset})\n"
        f"      || RTRIM(RTRIM(PRINTF('%012.9f',\n        {seconds}\n      ), '0'), '.')"
    )
