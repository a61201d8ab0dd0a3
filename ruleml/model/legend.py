"""The end of a printout: the outputs, the columns and the probabilities."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ruleml.model.decisions import Decision, Link
from ruleml.model.literals import OutputName, column_text, output_text
from ruleml.model.wrapping import Statement

if TYPE_CHECKING:
    from ruleml.model.rule_model import RuleModel

LEGEND_WIDTH = 100

# By link and whether the decision picks one output.
LINK_FORMULAS = {
    (Link.SOFTMAX, True): "in proportion to exp(score / scale)",
    (Link.FREQUENCY, True): "in proportion to score + 1",
    (Link.CHAIN, True): "in proportion to sigmoid(least margin on the way to the class / scale)",
    (Link.PRODUCT, True): "a test takes sigmoid((score - 0.5) / scale) of what earlier tests leave",
    (Link.SIGMOID, False): "1 / (1 + exp(-score / scale))",
    (Link.FREQUENCY, False): "(score + 1) / (scale + 2)",
}


def legend(model: "RuleModel") -> list[Statement]:
    answers, schema = model.answers, model.schema
    lists: dict[str, Sequence[OutputName]] = {
        "Labels:" if model.multilabel else "Classes:": model.classes,
        "Label sets:": [output.name for output in answers if isinstance(output.name, tuple)],
        "Always:": [output.name for output in answers if output.constant is True],
        "Never:": [output.name for output in answers if output.constant is False],
        "Helpers:": [output.name for output in model.outputs[len(answers) :]],
    }
    lines = []
    for title, names in lists.items():
        lines += listed(title, [output_text(name) for name in names])
    if model.decision is Decision.THRESHOLD:
        lines += _by_output("Threshold:", {output.name: output.threshold for output in answers})
    columns = [
        f"{column_text(c.name)} {c.kind}" + (f" @{c.position}" if c.position >= 0 else "")
        for c in schema.columns
    ] or ["none"]
    if schema.width:
        columns[-1] += f" (of {schema.width} in {'a frame' if schema.named else 'an array'})"
    lines += listed("Instance columns:" if model.bags else "Columns:", columns)
    lines += _by_output("Scale:", {output.name: output.scale for output in model.outputs})
    formula = LINK_FORMULAS[model.link, model.decision.picks_one]
    if model.is_single_score:  # with one test, CHAIN and PRODUCT are the same
        formula = f"sigmoid((score - 0.5) / scale) for {model.output_text(answers[0].name)}"
    return [*lines, Statement(f"Probabilities: {model.link}  # {formula}")]


def listed(title: str, items: Sequence[str]) -> list[Statement]:
    """One statement, or none if there is nothing to list."""
    return [Statement(f"{title} {', '.join(items)}")] if items else []


def _by_output(title: str, amounts: dict[OutputName, int]) -> list[Statement]:
    usual = Counter(amounts.values()).most_common(1)[0][0]
    others = [f"{n} for {output_text(name)}" for name, n in amounts.items() if n != usual]
    return listed(f"{title} {usual}, except", others) or [Statement(f"{title} {usual}")]
