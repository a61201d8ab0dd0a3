"""The fields of a model file, version 1. Rules refer to outputs by their place in the list."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ruleml.data.columns import Kind
from ruleml.model.decisions import Decision, Link

FORMAT = "ruleml"
VERSION = 1

Int32 = Annotated[int, Field(gt=-(2**31), lt=2**31)]
Place = Annotated[int, Field(ge=0, lt=2**31)]
Weight = Annotated[float, Field(ge=0)]
Label = bool | int | float | str
Category = int | float | str
Bound = int | float | str | None  # a date or an instant is ISO 8601 text


class Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class ColumnRecord(Record):
    name: str
    kind: Annotated[Kind, Field(strict=False)]
    position: Annotated[int, Field(ge=-1, lt=2**31)]
    categories: list[Category] = []


class IntervalRecord(Record):
    test: Literal["interval"]
    column: str
    low: Bound = None
    high: Bound = None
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


class ScoreRecord(Record):
    test: Literal["score"]
    output: Place
    above: bool
    points: Int32


ColumnTest = IntervalRecord | MembershipRecord | TruthRecord | PresenceRecord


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


class RuleRecord(Record):
    pattern: list[Annotated[Test, Field(discriminator="test")]]
    outputs: list[Place]
    points: list[Int32]
    evidence: EvidenceRecord | None = None
    note: str = ""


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


class ModelRecord(Record):
    format: Literal["ruleml"]
    version: Literal[1]
    target: str
    decision: Annotated[Decision, Field(strict=False)]
    link: Annotated[Link, Field(strict=False)]
    min_labels: int = 0
    bags: bool = False
    named: bool
    width: Place
    classes: list[Label]
    evidence: EvidenceRecord | None = None
    columns: list[ColumnRecord]
    outputs: list[OutputRecord]
    groups: list[Annotated[RulesRecord | TreeRecord, Field(discriminator="group")]]
