"""Where SQL engines differ: how values are read and spelled, and what each engine can bear."""

import math
from datetime import UTC, date, datetime, time
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

from ruleml.data.columns import LARGEST_EXACT_INTEGER, Column, Value
from ruleml.exporters.names import refuse_characters
from ruleml.exporters.plan import value_type

# Stands for a newline inside quotes until the query is laid out, so that no indent follows it.
# No engine takes this character itself.
QUOTED_NEWLINE = "\0"

# Both a power of ten up to this one and a whole number up to 2**53 are exact in float64.
_LARGEST_EXACT_POWER = 22
# Spark resolves names in up to 100 rounds by default, and needs a few for each layer.
_SPARK_ROUNDS_A_LAYER = 5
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
        kind = value_type(column.kind)
        if kind == "number":
            # These engines take NaN as equal to itself, and as above every number.
            return f"NULLIF(CAST({source} AS {self.double}), CAST('NaN' AS {self.double}))"
        types = {"boolean": "BOOLEAN", "text": self.text, "time": self.naive}
        return f"CAST({source} AS {types.get(kind, self.zoned)})"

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

    def read(self, source: str, column: Column) -> str:
        """Any column may hold text here, as all do after a CSV import. Empty text is missing."""
        kind, x = value_type(column.kind), source
        if kind == "text":
            return f"CAST({x} AS TEXT) COLLATE BINARY"
        if kind == "number":
            readings = [f"{x} = CAST({x} AS REAL) THEN CAST({x} AS REAL)"]
        elif kind == "boolean":
            readings = [
                f"LOWER({x}) IN ('1', '1.0', 'true') THEN TRUE",
                f"LOWER({x}) IN ('0', '0.0', 'false') THEN FALSE",
            ]
        else:
            readings = [_sqlite_time(x, kind == "zoned_time")]
        # A query has no other way to stop with a message than a bad JSON path.
        message = self.literal(f"Column {column.name} needs a {kind.replace('_', ' ')}, not ")
        stop = f"JSON_EXTRACT('0', {message} || {x})"
        readings.append(f"LOWER({x}) NOT IN ('', 'nan')\n    THEN {stop}")
        return "\n".join(["CASE", *(f"  WHEN {reading}" for reading in readings), "END"])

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

    def fold(self, name: str) -> str:
        return name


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
