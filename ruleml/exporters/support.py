"""How engines read each kind of column, and what a format must refuse."""

from collections.abc import Collection
from typing import Literal, assert_never

from ruleml.data.columns import Kind
from ruleml.model import Link, RuleModel

ValueType = Literal[
    "number",
    "boolean",
    "text",
    "time",
    "zoned_time",
    "clock",
    "duration",
    "month",
    "quarter",
    "words",
]

# Every format reads the other types. These it must ask for.
_OPTIONAL_TYPES: dict[ValueType, str] = {
    "clock": "times of day",
    "duration": "durations",
    "month": "calendar periods",
    "quarter": "calendar periods",
    "words": "words in free text",
}
BASIC_TYPES: tuple[ValueType, ...] = ("number", "boolean", "text", "time", "zoned_time")


def value_type(kind: Kind) -> ValueType:
    """How a column's values are read."""
    match kind:
        case Kind.NUMBER | Kind.INTEGER | Kind.CODE:
            return "number"
        case Kind.BOOLEAN:
            return "boolean"
        case Kind.TEXT | Kind.ORDERED:
            return "text"
        case Kind.DATE | Kind.DATETIME:
            return "time"
        case Kind.UTC_DATETIME:
            return "zoned_time"
        case Kind.TIME:
            return "clock"
        case Kind.DURATION:
            return "duration"
        case Kind.MONTH:
            return "month"
        case Kind.QUARTER:
            return "quarter"
        case Kind.WORDS:
            return "words"
        case _:
            assert_never(kind)


def require_support(
    model: RuleModel, title: str, types: Collection[ValueType] = (), factors: bool = False
) -> None:
    """Raise ValueError if the model needs more than the basic types and these additions."""
    remedy = "Export it to Python, which runs every model."
    for column in model.schema.columns:
        if (needed := value_type(column.kind)) not in (*BASIC_TYPES, *types):
            raise ValueError(
                f"The {title} export cannot run {_OPTIONAL_TYPES[needed]} exactly, and the model "
                f"reads them in column {column.name!r}. {remedy}"
            )
    if model.link is Link.FACTORS and not factors:
        raise ValueError(
            f"The {title} export cannot run factors exactly, and the model multiplies. {remedy}"
        )
