"""What a rule gives, in its model's own terms: points, a conclusion, an amount or a factor."""

import math
from typing import TYPE_CHECKING, Any

import pandas as pd

from ruleml.model.amounts import AMOUNT, effect_text, factor, to_amount
from ruleml.model.conditions import Pattern
from ruleml.model.decisions import Link
from ruleml.model.rules import Evidence, Rule

if TYPE_CHECKING:
    from ruleml.model.rule_model import RuleModel

# Stands in for a rule where only the names of the facts are wanted, as for an empty frame.
NO_RULE = Rule(Pattern(), {})


def head_text(model: "RuleModel", rule: Rule, name_outputs: bool = True) -> str:
    """As the printout spells it. Under a line that names their output, points need not."""
    if model.is_amount:
        return effect_text(model, rule)
    if name_outputs or model.concludes:
        return rule.head_text(model.output_text)
    return f"{sum(rule.points.values()):+}"


def head_facts(model: "RuleModel", rule: Rule) -> dict[str, Any]:
    """The same as data."""
    if model.concludes:
        return {"conclusion": rule.conclusion, "probabilities": dict(rule.probabilities or {})}
    if model.link is Link.FACTORS:
        return {"factor": factor(model, rule)}
    if model.is_amount:
        return {"amount": to_amount(model, rule.points.get(AMOUNT, 0))}
    return {"points": dict(rule.points)}


def rule_frame(records: list[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    """One row a rule. Conclusions keep their types, which pandas would change beside a None."""
    frame = pd.DataFrame(records, columns=columns)
    if "conclusion" in columns:
        frame["conclusion"] = pd.Series([record["conclusion"] for record in records], dtype=object)
    return frame.rename_axis("rule")


def evidence_facts(model: "RuleModel", rule: Rule, totals: Evidence | None) -> dict[str, float]:
    """Rows, support, and either precision and lift or the mean amount. NaN is unknown."""
    rows, support, precision, lift = rule.measures(totals)
    if not model.is_amount:
        return {"rows": rows, "support": support, "precision": precision, "lift": lift}
    mean = rule.evidence.mean if rule.evidence else None
    return {"rows": rows, "support": support, "mean": math.nan if mean is None else mean}
