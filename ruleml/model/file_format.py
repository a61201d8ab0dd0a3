"""The fields of a model file, version 2. Rules refer to outputs by their place in the list."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ruleml.data.columns import Kind
from ruleml.model.decisions import Decision, Link

FORMAT = "ruleml"
VERSION = 2

Int32 = Annotated[int, Field(gt=-(2**31), lt=2**31)]
Place = Annotated[int, Field(ge=0, lt=2**31)]
Weight = Annotated[float, Field(ge=0)]
Label = bool | int | float | str
Category = int | float | str
# A date, an instant or a time of day is ISO 8601 text, and a duration is microseconds.
Bound = int | float | str
Share = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class ColumnRecord(Record):
    name: str
    kind: Annotated[Kind, Field(strict=False)]
    position: Annotated[int, Field(ge=-1, lt=2**31)]
    categories: list[Category] = []
    special: list[int | float] = []
    per_bag: bool = False
    monotonic: int = 0
    training_range: Annotated[list[Bound], Field(min_length=2, max_length=2)] | None = None


class IntervalRecord(Record):
    test: Literal["interval"]
    column: str
    low: Bound | None = None
    high: Bound | None = None
    low_closed: bool = False
    high_closed: bool = True
    or_missing: bool = False


class MembershipRecord(Record):
    test: Literal["membership"]
    column: str
    values: list[Category]
    negated: bool = False
    or_missing: bool = False


class TruthRecord(Record):
    test: Literal["truth"]
    column: str
    value: bool
    or_missing: bool = False


class PresenceRecord(Record):
    test: Literal["presence"]
    column: str
    missing: bool


class SpecialRecord(Record):
    test: Literal["special"]
    column: str
    values: list[int | float]
    negated: bool = False
    or_missing: bool = False


class ContainsRecord(Record):
    test: Literal["contains"]
    column: str
    phrase: str
    negated: bool = False
    or_missing: bool = False


class ScoreRecord(Record):
    test: Literal["score"]
    output: Place
    above: bool
    points: Int32


ColumnTest = (
    IntervalRecord
    | MembershipRecord
    | TruthRecord
    | PresenceRecord
    | SpecialRecord
    | ContainsRecord
)


class InstancesRecord(Record):
    """With `share`, the bounds are millionths of the bag."""

    test: Literal["instances"]
    pattern: list[Annotated[ColumnTest, Field(discriminator="test")]]
    at_least: Place = 0
    below: Place | None = None
    share: bool = False


Test = ColumnTest | ScoreRecord | InstancesRecord


class EvidenceRecord(Record):
    """`counts[i]` of the rows have the output `outputs[i]`, and `label_counts` are by class."""

    rows: Weight
    outputs: list[Place] = []
    counts: list[Weight] = []
    labels: list[Place] = []
    label_counts: list[Weight] = []
    mean: float | None = None


class ProbabilitiesRecord(Record):
    """`shares[i]` is the probability of the class or label at the place `classes[i]`."""

    classes: list[Place] = []
    shares: list[Share] = []


class RuleRecord(Record):
    pattern: list[Annotated[Test, Field(discriminator="test")]]
    outputs: list[Place]
    points: list[Int32]
    evidence: EvidenceRecord | None = None
    note: str = ""
    locked: bool = False
    probabilities: ProbabilitiesRecord | None = None


class RulesRecord(Record):
    group: Literal["add", "first_match"]
    rules: list[RuleRecord]


class TreeRecord(Record):
    """Flat arrays by node. `threshold` is null at leaves and at tests of categories."""

    group: Literal["tree"]
    column: list[Int32]
    threshold: list[float | Literal["present"] | None]
    missing_left: list[bool]
    left: list[Int32]
    right: list[Int32]
    category_starts: list[Place]
    categories: list[Place]
    head_starts: list[Place]
    head_outputs: list[Place]
    head_points: list[Int32]
    head_counts: list[Weight]
    rows: list[Weight]
    probabilities: list[ProbabilitiesRecord] | None = None  # these two go by leaf
    means: list[float] | None = None


class OutputRecord(Record):
    """`name` is a class or label, a list of labels, or with `helper` a helper's name."""

    name: Label | list[Label]
    helper: bool = False
    start: Int32 = 0
    scale: Int32 = 1
    threshold: Int32 = 0
    constant: bool | None = None
    evidence: EvidenceRecord | None = None
    note: str = ""


class OddsRecord(Record):
    score: float
    odds: float
    doubling: float


class ModelRecord(Record):
    format: Literal["ruleml"]
    version: Literal[2]
    target: str
    decision: Annotated[Decision, Field(strict=False)]
    link: Annotated[Link, Field(strict=False)]
    min_labels: int = 0
    bags: bool = False
    named: bool
    width: Place
    classes: list[Label]
    evidence: EvidenceRecord | None = None
    odds: OddsRecord | None = None
    unit: str = "1"  # a decimal, as text so that it stays exact
    separator: str = ""
    columns: list[ColumnRecord]
    outputs: list[OutputRecord]
    groups: list[Annotated[RulesRecord | TreeRecord, Field(discriminator="group")]]


def migrated(content: dict[str, Any]) -> dict[str, Any]:
    """The content of a file of any earlier version, as this version has it."""
    if type(content.get("version")) is int and content["version"] == 1:
        # Version 2 only adds choices and fields, and each default means what version 1 meant.
        content = content | {"version": 2}
    return content
