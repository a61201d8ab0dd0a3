"""A model as text. `parsing` reads it back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ruleml.model.decisions import Decision, Link
from ruleml.model.literals import OutputName, column_text, count_text, output_text
from ruleml.model.program import Group
from ruleml.model.rules import Output, Rule
from ruleml.model.tree import Tree

if TYPE_CHECKING:
    from ruleml.model.rule_model import RuleModel

_TIE = "a tie goes to the one listed first."
_THRESHOLD = "Add up the points. Each label that scores above its threshold applies."
_TOP_K = (
    f"Add up the points. The k highest labels apply; {_TIE}\n"
    "k is [label count] divided by its scale, rounded half up"
)
# By decision and least number of labels.
DECISION_SENTENCES = {
    (Decision.HIGHEST, 0): f"Add up the points. The highest score decides; {_TIE}",
    (Decision.FIRST_POSITIVE, 0): "Add up each test's points. The first test above 0 decides.",
    (Decision.THRESHOLD, 0): _THRESHOLD,
    (Decision.THRESHOLD, 1): f"{_THRESHOLD}\nIf none does, the highest applies; {_TIE}",
    (Decision.TOP_K, 0): f"{_TOP_K}.",
    (Decision.TOP_K, 1): f"{_TOP_K}, and at least 1.",
}
# By link and whether the decision picks one output.
LINK_FORMULAS = {
    (Link.SOFTMAX, True): "in proportion to exp(score / scale)",
    (Link.FREQUENCY, True): "in proportion to score + 1",
    (Link.CHAIN, True): "in proportion to sigmoid(least margin on the way to the class / scale)",
    (Link.PRODUCT, True): "a test passes sigmoid((score - 0.5) / scale) of what reaches it",
    (Link.SIGMOID, False): "1 / (1 + exp(-score / scale))",
    (Link.FREQUENCY, False): "(score + 1) / (scale + 2)",
}
ADD_ALL = "Add every rule that matches"
FIRST_MATCH = "Take the first rule that matches"
SUMMARY_NOTICE = "This is a summary. to_text() gives every rule."

_LINE_WIDTH = 100
_WIDEST_ALIGNED_HEAD = 28
_WIDEST_ALIGNED_RULE = 76


def headline(model: "RuleModel") -> str:
    """As in "decision: 3 classes, 4 rules, 6 conditions"."""
    noun = ("label", "labels") if model.multilabel else ("class", "classes")
    parts = [count_text(len(model.classes), *noun)]
    if trees := sum(isinstance(group, Tree) for group in model.groups):
        parts.append(count_text(trees, "tree"))
    parts.append(count_text(len(model.rules), "rule"))
    if not model.is_summarised:
        parts.append(count_text(model.n_conditions, "condition"))
    return f"{column_text(model.target)}: {', '.join(parts)}"


def full_text(model: "RuleModel") -> str:
    body = _chain(model) if model.decision is Decision.FIRST_POSITIVE else _sections(model)
    return "\n\n".join("\n".join(part) for part in (_opening(model), body, _legend(model)) if part)


def summary(model: "RuleModel") -> str:
    """What a model with too many leaves to read does, and the columns that its trees test most."""
    trees = [group for group in model.groups if isinstance(group, Tree)]
    read = Counter(tree.columns[place].name for tree in trees for place in tree.read_places)
    columns = [f"{column_text(name)} in {count}" for name, count in read.most_common(8)]
    names = [output_text(label) for label in model.classes[:20]]
    if len(model.classes) > len(names):
        names.append(f"and {len(model.classes) - len(names):,} more")
    leaves = sum(len(tree.leaves) for tree in trees) / len(trees)
    lines = [
        *_opening(model),
        "",
        f"Each tree gives a row the points of one leaf, and has {leaves:,.0f} leaves on average.",
        *_wrapped(f"They test {count_text(len(read), 'column')}. By number of trees:", columns),
        *_wrapped("Labels:" if model.multilabel else "Classes:", names),
        SUMMARY_NOTICE,
    ]
    return "\n".join(lines)


def _opening(model: "RuleModel") -> list[str]:
    return [headline(model), DECISION_SENTENCES[model.decision, model.min_labels]]


def _chain(model: "RuleModel") -> list[str]:
    *tests, last = model.answers
    own = _own_groups(model)
    order = [model.output_index[name] for name in own]
    # Rules stand under their tests only where that keeps the groups in their order.
    if (
        len(own) < len(model.groups)
        or order != sorted(order)
        or len(model.outputs) > len(tests) + 1
    ):
        own = {}
    lines = []
    for number, test in enumerate(tests, 1):
        lines.append(f"Test {number}: {output_text(test.name)}? Start at {test.start}")
        lines += _rule_lines(model, own[test.name].rules, False) if test.name in own else []
    lines.append(f"Otherwise: {output_text(last.name)}")
    if not own and (rest := _sections(model, model.outputs[len(model.answers) :])):
        lines += ["", *rest]
    return _align_comments(lines)


def _sections(model: "RuleModel", unstarted: Sequence[Output] | None = None) -> list[str]:
    outputs = {
        output.name: output for output in (model.outputs if unstarted is None else unstarted)
    }
    own = _own_groups(model) if len(model.groups) > 1 else {}
    owners = {id(group): outputs[name] for name, group in own.items() if name in outputs}
    starts = [
        f"{output.start:+} for {output_text(name)}"
        for name, output in outputs.items()
        if output.start and name not in own
    ]
    lines = _wrapped("Start at", starts) if starts else []
    for group in model.groups:
        if owner := owners.get(id(group)):
            lines.append(f"Score {output_text(owner.name)}: start at {owner.start}")
        else:
            lines.append(f"{FIRST_MATCH if group.first_match else ADD_ALL}:")
        lines += _rule_lines(model, group.rules, owner is None)
    return _align_comments(lines)


def _own_groups(model: "RuleModel") -> dict[OutputName, Group]:
    """The outputs that get all their points from one adding group, which serves no other."""
    served = [group.outputs for group in model.groups]
    n_groups = Counter(name for names in served for name in names)
    return {
        names[0]: group
        for group, names in zip(model.groups, served, strict=True)
        if not group.first_match and len(names) == 1 and n_groups[names[0]] == 1
    }


def _rule_lines(model: "RuleModel", rules: Iterable[Rule], name_outputs: bool) -> list[str]:
    """One line a rule, with a tab before its comment. Rule text itself never holds a tab."""
    parts = [(r.head_text(name_outputs), r.body_text(), model.comment(r)) for r in rules]
    width = max((len(head) for head, *_ in parts if len(head) <= _WIDEST_ALIGNED_HEAD), default=0)
    align = str.ljust if name_outputs else str.rjust
    return [f"  {align(head, width)} {body}\t{comment}" for head, body, comment in parts]


def _align_comments(lines: list[str]) -> list[str]:
    pieces = [line.partition("\t") for line in lines]
    lengths = [len(text) for text, tab, _ in pieces if tab and len(text) <= _WIDEST_ALIGNED_RULE]
    width = max(lengths, default=0)
    return [f"{text:<{width}}  # {comment}" if comment else text for text, _, comment in pieces]


def _legend(model: "RuleModel") -> list[str]:
    answers, schema = model.answers, model.schema
    listed: dict[str, Sequence[OutputName]] = {
        "Labels:" if model.multilabel else "Classes:": model.classes,
        "Label sets:": [output.name for output in answers if isinstance(output.name, tuple)],
        "Always:": [output.name for output in answers if output.constant is True],
        "Never:": [output.name for output in answers if output.constant is False],
        "Helpers:": [output.name for output in model.outputs[len(answers) :]],
    }
    lines = []
    for title, names in listed.items():
        lines += _wrapped(title, [output_text(name) for name in names]) if names else []
    if model.decision is Decision.THRESHOLD:
        lines += _by_output("Threshold:", {output.name: output.threshold for output in answers})
    columns = [
        f"{column_text(c.name)} {c.kind}" + (f" @{c.position}" if c.position >= 0 else "")
        for c in schema.columns
    ] or ["none"]
    if schema.width:
        columns[-1] += f" (of {schema.width} in {'a frame' if schema.named else 'an array'})"
    lines += _wrapped("Instance columns:" if model.bags else "Columns:", columns)
    lines += _by_output("Scale:", {output.name: output.scale for output in model.outputs})
    formula = LINK_FORMULAS[model.link, model.decision.picks_one]
    return [*lines, f"Probabilities: {model.link}  # {formula}"]


def _by_output(title: str, amounts: dict[OutputName, int]) -> list[str]:
    usual = Counter(amounts.values()).most_common(1)[0][0]
    others = [f"{n} for {output_text(name)}" for name, n in amounts.items() if n != usual]
    return _wrapped(f"{title} {usual}, except", others) if others else [f"{title} {usual}"]


def _wrapped(title: str, items: Sequence[str]) -> list[str]:
    """A list, whose lines go on after a comma."""
    lines = [title]
    for index, item in enumerate(items):
        if index and len(lines[-1]) + len(item) + 2 > _LINE_WIDTH:
            lines.append("   ")
        lines[-1] += f" {item}," if index < len(items) - 1 else f" {item}"
    return lines
