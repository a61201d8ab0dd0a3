"""Models of an amount, whose whole points stand for short decimals.

In a sum, a point is one `unit` of the target. With factors, the start is still counted in units,
and a rule multiplies it by `1 + points / scale`, the scale being a power of ten.
"""

from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from ruleml.model.decisions import Decision, Link
from ruleml.model.rules import Rule
from ruleml.model.tree import Tree

if TYPE_CHECKING:
    from ruleml.model.rule_model import RuleModel

# The name of the one output.
AMOUNT = "amount"
ONE = Decimal(1)

# Within these limits a unit is a ratio of two integers that float64 holds exactly.
_MOST_UNIT_DIGITS, _LARGEST_UNIT_EXPONENT = 3, 12


def check_unit(unit: Any) -> Decimal:
    """A unit as a Decimal. A float is taken as it prints."""
    try:
        exact = Decimal(str(unit)).normalize()
        short = len(exact.as_tuple().digits) <= _MOST_UNIT_DIGITS
        if (
            short
            and exact.is_finite()
            and exact > 0
            and abs(exact.adjusted()) <= _LARGEST_UNIT_EXPONENT
        ):
            return exact
    except InvalidOperation:
        pass
    raise ValueError(
        f"The unit is {unit}. Use a decimal of at most {_MOST_UNIT_DIGITS} significant digits, "
        f"from 1e-{_LARGEST_UNIT_EXPONENT} to 1e{_LARGEST_UNIT_EXPONENT}."
    )


def check_amounts(model: "RuleModel") -> None:
    """Raise ValueError unless the model has a unit only if it gives an amount, and can give one."""
    if model.decision is not Decision.AMOUNT:
        if model.unit != ONE:
            raise ValueError("Only a model of an amount has a unit.")
        return
    if model.classes or [output.name for output in model.outputs] != [AMOUNT]:
        raise ValueError(f"A model of an amount has no classes, and the one output {AMOUNT!r}.")
    scale = model.outputs[0].scale
    if model.link is Link.SUM:
        if scale != 1:
            raise ValueError("A sum is counted in its unit, so its scale is 1.")
    elif str(scale).rstrip("0") != "1" or any(isinstance(g, Tree) for g in model.groups):
        raise ValueError("Factors need a scale that is a power of ten, and rules, not trees.")
    elif any(factor(model, rule) < 0 for rule in model.rules):
        raise ValueError("A factor cannot be below 0.")


def to_amount(model: "RuleModel", points: Any) -> Any:
    """Points, or an array of them, in the target's unit. Every export computes it this way."""
    numerator, denominator = model.unit.as_integer_ratio()
    return points * float(numerator) / float(denominator)


def factor(model: "RuleModel", rule: Rule) -> float:
    scale = model.outputs[0].scale
    return (scale + rule.points.get(AMOUNT, 0)) / scale


def products(start: float, factors: np.ndarray, fired: sparse.csr_array) -> np.ndarray:
    """For each row of a (rows, rules) matrix, the start times its rules' factors, in order."""
    fired.sort_indices()
    amounts = np.full(fired.shape[0], start)
    rows = np.repeat(np.arange(len(amounts)), np.diff(fired.indptr))
    np.multiply.at(amounts, rows, factors[fired.indices])
    return amounts


def amount_text(model: "RuleModel", points: int, sign: str = "") -> str:
    """As in "180,000" or, with the `sign` "+", "+25,000"."""
    return f"{points * model.unit:{sign},f}"


def effect_text(model: "RuleModel", rule: Rule) -> str:
    """What a rule does to the amount, as in "+25,000" or "×1.20"."""
    points, scale = rule.points.get(AMOUNT, 0), model.outputs[0].scale
    if model.link is Link.SUM:
        return amount_text(model, points, "+")
    return f"×{Decimal(scale + points).scaleb(1 - len(str(scale))):f}"
