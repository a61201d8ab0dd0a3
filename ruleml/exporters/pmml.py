"""The model as a PMML 4.4 chain of models.

A first-match group is a TreeModel that gives the number of its rule. A score is a Scorecard, with
a Characteristic for each of its terms. A last TreeModel makes the decision, or a last
RegressionModel gives the amount.
"""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import assert_never
from xml.etree.ElementTree import Element

from ruleml.data.columns import Value, to_number
from ruleml.exporters.conditions import Test, categories, comparisons
from ruleml.exporters.names import Names
from ruleml.exporters.plan import Branch, Entry, Plan, Section
from ruleml.exporters.pmml_fields import Field, comment, derived, document, element, time_fields
from ruleml.exporters.sums import Sum, by_stage, score_sums
from ruleml.exporters.support import require_support, value_type
from ruleml.model import Contains, InstanceCount, Interval, Membership, Presence, ScoreTest, Truth

_OPERATORS = {
    "<": "lessThan",
    "<=": "lessOrEqual",
    "=": "equal",
    ">": "greaterThan",
    ">=": "greaterOrEqual",
}
_NUMBER, _TEXT = ("continuous", "double"), ("categorical", "string")
_DATA_TYPES = {bool: "boolean", int: "integer", float: "double", str: "string"}


def write_pmml(plan: Plan) -> str:
    model = plan.model
    if model.multilabel or model.bags:
        raise ValueError(
            f"PMML takes models that give one class to a row, and this one "
            f"{'classifies bags' if model.bags else 'gives several labels'}. "
            "Export it to CLIPS, Prolog, SQL or Python."
        )
    require_support(model, "PMML")
    return document(_Document(plan).root())


class _Document:
    def __init__(self, plan: Plan) -> None:
        self.plan, prefix = plan, plan.prefix
        if "" in plan.model.schema.index:
            raise ValueError("A PMML field needs a name. Name the empty column, and fit again.")
        self.prediction = f"{prefix}prediction"
        if self.prediction in plan.model.schema.index:
            raise ValueError(
                f"The model reads a column {self.prediction!r}, which is also the name of its "
                "result. Export with a prefix, as in prefix='new_'."
            )
        self.names = Names([self.prediction, *plan.model.schema.index])
        self.target = self._new(plan.model.target or "y")
        self.scores = {score.name: self._new(f"score_{score.name}") for score in plan.scores}
        self.taken = {section: self._new(f"group_{section.number}") for section in plan.sections}
        self.times = {
            c.name: self._new(f"{c.name} since 1970") for c in plan.columns if c.kind.is_temporal
        }
        types = {type(label) for label in plan.model.classes} or {float}
        self.optype = "continuous" if plan.model.is_amount else "categorical"
        self.function = "regression" if plan.model.is_amount else "classification"
        mixed = "double" if types == {int, float} else "string"
        self.label_type = _DATA_TYPES[types.pop()] if len(types) == 1 else mixed

    def root(self) -> Element:
        plan, sums = self.plan, score_sums(self.plan)
        starts = {score.name: score.output.start for score in plan.scores}
        models = []
        for sections, names in by_stage(plan, sums):
            models += [self._group(section) for section in sections]
            models += [self._scorecard(name, starts[name], sums[name]) for name in names]
        segments = [
            element("Segment", element("True"), model, id=str(number))
            for number, model in enumerate([*models, self._decision()], 1)
        ]
        times = [
            field
            for name, result in self.times.items()
            for field in time_fields(plan.model.schema[name], result, self._new)
        ]
        return element(
            "PMML",
            comment("\n    ".join(["", *self._header()]) + "\n "),
            element("Header", element("Application", name="ruleml")),
            self._dictionary(),
            element(
                "MiningModel",
                _schema(plan.model.schema.index, self.target),
                *([element("LocalTransformations", *times)] if times else []),
                element("Segmentation", *segments, multipleModelMethod="modelChain"),
                modelName=self.target,
                functionName=self.function,
            ),
            xmlns="http://www.dmg.org/PMML-4_4",
            version="4.4",
        )

    def _header(self) -> list[str]:
        return [
            *self.plan.summary,
            "",
            f"Give the fields below, leaving out what is unknown, and read {self.prediction}.",
            *["An undecided row gets no prediction."] * self.plan.model.abstains,
            *(["Give dates and times as ISO 8601 text."] if self.times else []),
            f"With pypmml: Model.load(path).predict(row)[{self.prediction!r}]",
        ]

    def _dictionary(self) -> Element:
        fields = []
        for column in self.plan.columns:
            kind = value_type(column.kind)
            optype, data_type = _NUMBER if kind == "number" else _TEXT
            # Text lists no values, since PMML would take an unseen category as invalid. Truth
            # values are text too, since PMML4S reads a null in a boolean field as false.
            valid = [element("Value", value=v) for v in ("false", "true") if kind == "boolean"]
            fields.append(
                element("DataField", *valid, name=column.name, optype=optype, dataType=data_type)
            )
        values = [element("Value", value=_literal(label)) for label in self.plan.model.classes]
        target = element(
            "DataField", *values, name=self.target, optype=self.optype, dataType=self.label_type
        )
        return element("DataDictionary", *fields, target)

    def _group(self, section: Section) -> Element:
        root = element("Node", element("True"), *self._nodes(section.chain()), score="-1")
        return element(
            "TreeModel",
            comment(section.title),
            self._schema_of(root),
            _output(self.taken[section]),
            root,
            functionName="regression",
            noTrueChildStrategy="returnLastPrediction",
        )

    def _nodes(self, chain: list[Branch]) -> Iterable[Element]:
        for conditions, then in chain:
            predicate = self._predicate(conditions)
            if isinstance(then, Entry):
                yield comment(f"{then.remark}, if {then.pattern}")
                yield element("Node", predicate, score=str(then.number))
            else:
                yield element("Node", predicate, *self._nodes(then))

    def _scorecard(self, name: str, start: int, total: Sum) -> Element:
        terms = []
        for entry in total.rules:
            attribute = _attribute(self._predicate(entry.tests), entry.points[name])
            terms += [comment(f"{entry.remark}, if {entry.pattern}"), _term([attribute])]
        for section, points in total.lookups:
            tests = [(_test(self.taken[section], "equal", n), gain) for n, gain in points.items()]
            terms.append(_term([_attribute(*test) for test in tests]))
        characteristics = element("Characteristics", *(terms or [_term([])]))
        return element(
            "Scorecard",
            self._schema_of(characteristics),
            _output(self.scores[name]),
            characteristics,
            functionName="regression",
            initialScore=str(start),
            useReasonCodes="false",
        )

    def _decision(self) -> Element:
        plan = self.plan
        scores = [Field(self.scores[score.name]) for score in plan.contenders]
        # A date that cannot be read must not pass for a missing one.
        readable = [
            _joined("or", [_test(text, "isMissing"), _test(number, "isNotMissing")])
            for text, number in self.times.items()
        ]
        prediction = element(
            "OutputField",
            name=self.prediction,
            optype=self.optype,
            dataType=self.label_type,
            feature="predictedValue",
        )
        opening = (
            _schema([*scores, *self.times, *self.times.values()], self.target),
            element("Output", prediction),
        )
        fields: list[Element] = []
        match method := plan.method:
            case "amount":
                return element(
                    "RegressionModel", *opening, *self._amount(scores[0]), functionName="regression"
                )
            case "highest":
                best = Field(self._new("best score"))
                leads = [self._new(f"lead of {score.name}") for score in plan.contenders[:-1]]
                fields = [derived(best, ("max", *scores))] if leads else []
                fields += [derived(n, ("-", s, best)) for n, s in zip(leads, scores, strict=False)]
                tests = [_test(lead, "greaterOrEqual", 0) for lead in leads]
            case "first":
                tests = [
                    _test(self.scores[s.name], "greaterThan", s.output.threshold)
                    for s in plan.tested
                ]
            case "threshold" | "top_k":
                raise AssertionError("write_pmml has refused labels")
            case _:
                assert_never(method)
        # A contender with no test of its own takes the rest.
        nodes = [
            element("Node", test, score=_literal(score.labels[0]))
            for test, score in zip([*tests, element("True")], plan.contenders, strict=False)
        ]
        nodes = [element("Node", _joined("and", readable), *nodes)] if readable else nodes
        return element(
            "TreeModel",
            comment("The decision: the first node whose test holds."),
            *opening,
            *([element("LocalTransformations", *fields)] if fields else []),
            element("Node", element("True"), *nodes),
            functionName="classification",
        )

    def _amount(self, score: Field) -> list[Element]:
        numerator, denominator = self.plan.unit
        formula: tuple = ("/", ("*", score, numerator), denominator)
        for text, number in self.times.items():
            readable = ("or", ("isMissing", Field(text)), ("isNotMissing", Field(number)))
            formula = ("if", readable, formula)
        amount = self._new("amount")
        predictor = element("NumericPredictor", name=amount, coefficient="1")
        return [
            element("LocalTransformations", derived(amount, formula)),
            element("RegressionTable", predictor, intercept="0"),
        ]

    def _predicate(self, conditions: Sequence[Test]) -> Element:
        return _joined("and", [self._condition(condition) for condition in conditions])

    def _condition(self, condition: Test) -> Element:
        if isinstance(condition, ScoreTest):
            operator = "greaterThan" if condition.above else "lessOrEqual"
            return _test(self.scores[self.plan.names[condition.output]], operator, condition.points)
        assert not isinstance(condition, InstanceCount | Contains), "write_pmml has refused these"
        field = self.times.get(condition.column, condition.column)
        match condition:
            case Presence():
                return _test(field, "isMissing" if condition.missing else "isNotMissing")
            case Truth():
                test = _test(field, "equal", condition.value)
            case Membership():
                # Engines disagree on the quoting inside the Array of a SimpleSetPredicate.
                join, operator = ("and", "notEqual") if condition.negated else ("or", "equal")
                test = _joined(join, [_test(field, operator, v) for v in categories(condition)])
            case Interval():
                tests = [_test(field, _OPERATORS[sign], b) for sign, b in comparisons(condition)]
                test = _joined("and", tests)
            case _:
                assert_never(condition)
        return _joined("or", [_test(field, "isMissing"), test]) if condition.or_missing else test

    def _schema_of(self, body: Element) -> Element:
        fields = dict.fromkeys(test.attrib["field"] for test in body.iter("SimplePredicate"))
        # A MiningSchema cannot be empty, even if its model reads nothing.
        unused = element("MiningField", name=self.target, usageType="supplementary")
        return _schema(fields) if fields else element("MiningSchema", unused)

    def _new(self, wish: str) -> str:
        return self.names.add(self.plan.prefix + wish)


def _literal(value: Value) -> str:
    if isinstance(value, date):
        return str(int(to_number(value)))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _test(field: str, operator: str, value: Value | None = None) -> Element:
    given = {} if value is None else {"value": _literal(value)}
    return element("SimplePredicate", field=field, operator=operator, **given)


def _joined(operator: str, predicates: list[Element]) -> Element:
    if len(predicates) > 1:
        return element("CompoundPredicate", *predicates, booleanOperator=operator)
    return predicates[0] if predicates else element("True")


def _attribute(predicate: Element, points: float) -> Element:
    return element("Attribute", predicate, partialScore=str(points))


def _term(attributes: list[Element]) -> Element:
    return element("Characteristic", *attributes, _attribute(element("True"), 0))


def _schema(fields: Iterable[str], target: str | None = None) -> Element:
    inputs = [element("MiningField", name=name) for name in fields]
    targets = [] if target is None else [element("MiningField", name=target, usageType="target")]
    return element("MiningSchema", *inputs, *targets)


def _output(name: str) -> Element:
    field = element(
        "OutputField",
        name=name,
        optype="continuous",
        dataType="double",
        feature="predictedValue",
        isFinalResult="false",
    )
    return element("Output", field)
