"""The model as a Python module that needs only the standard library."""

from collections.abc import Iterator, Sequence
from datetime import date

from ruleml.data.columns import Value
from ruleml.exporters.plan import (
    Branch,
    Entry,
    Plan,
    Section,
    comparisons,
    count_comparisons,
    iso_text,
)
from ruleml.model import Condition, InstanceCount, Membership, Presence, ScoreTest, Truth

_LINE_WIDTH = 100


def write_python(plan: Plan) -> str:
    return plan.render(
        "python.py",
        P=plan.prefix.upper(),
        literal=_literal,
        body=lambda section: "\n".join(_body(plan, section)),
        instance_test=lambda pattern: " and ".join(_tests(plan, pattern.conditions)) or "True",
    )


def _body(plan: Plan, section: Section) -> Iterator[str]:
    if section.group.first_match:
        # Early returns, since Python cannot compile a long chain of elif.
        return _lines(plan, section.chain(), "return ", "    ")
    return _lines(plan, [Branch(e.pattern.conditions, e) for e in section.entries], "", "    ")


def _lines(plan: Plan, branches: list[Branch], verb: str, indent: str) -> Iterator[str]:
    for conditions, then in branches:
        inner = indent + "    " * bool(conditions)
        if conditions:
            yield _if(_tests(plan, conditions), indent)
        if isinstance(then, Entry):
            points = ", ".join(f"{_literal(name)}: {gain}" for name, gain in then.points.items())
            remark = f"  # {then.evidence}" if then.evidence else ""
            yield f"{inner}{verb}tally.add({then.number}, {{{points}}}){remark}"
        else:
            yield from _lines(plan, then, verb, inner)


def _if(tests: list[str], indent: str) -> str:
    line = f"{indent}if {' and '.join(tests)}:"
    if len(line) <= _LINE_WIDTH or len(tests) == 1:
        return line
    return f"{indent}if (\n{indent}    " + f"\n{indent}    and ".join(tests) + f"\n{indent}):"


def _tests(plan: Plan, conditions: Sequence[Condition]) -> list[str]:
    return [_test(plan, condition) for condition in conditions]


def _test(plan: Plan, condition: Condition) -> str:
    if isinstance(condition, ScoreTest):
        score = f"tally.scores[{_literal(plan.names[condition.output])}]"
        return f"{score} {'>' if condition.above else '<='} {condition.points}"
    if isinstance(condition, InstanceCount):
        n = f"count(bag, {plan.prefix}pattern_{plan.instance_patterns[condition.pattern]})"
        return " and ".join(
            f"{n} * {a} {operator} len(bag) * {b}" if condition.share else f"{n} {operator} {b}"
            for operator, a, b in count_comparisons(condition)
        )
    value = f"row[{_literal(condition.column)}]"
    if isinstance(condition, Presence):
        return f"{value} is {'' if condition.missing else 'not '}MISSING"
    if isinstance(condition, Truth):
        test = f"{value} is {condition.value}"
    elif isinstance(condition, Membership):
        listed = ", ".join(map(_literal, condition.values))
        if condition.negated:
            return f"{value} not in {{{listed}{'' if condition.or_missing else ', MISSING'}}}"
        test = f"{value} == {listed}" if condition.size == 1 else f"{value} in {{{listed}}}"
    else:
        *low, (operator, bound) = comparisons(condition)
        test = "".join(f"{_literal(bound)} {sign.replace('>', '<')} " for sign, bound in low)
        test += f"{value} {'==' if operator == '=' else operator} {_literal(bound)}"
    return f"({test} or {value} is MISSING)" if condition.or_missing else test


def _literal(value: Value) -> str:
    if isinstance(value, date):
        return f'at("{iso_text(value)}")'
    if isinstance(value, str) and '"' not in value:
        return f'"{repr(value)[1:-1]}"'
    return repr(value).replace("inf", "1e999") if isinstance(value, float) else repr(value)
