"""What makes a model whole. Whatever passes here can be run, printed, saved and exported."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ruleml.data.columns import Category, Kind, Schema
from ruleml.model.amounts import check_amounts
from ruleml.model.column_checks import check_columns, check_condition, find_column
from ruleml.model.column_conditions import ColumnCondition, Membership
from ruleml.model.conclusions import check_conclusions
from ruleml.model.conditions import InstanceCount, Pattern
from ruleml.model.decisions import LABEL_COUNT, LINKS, Decision, Link
from ruleml.model.literals import Helper, OutputName, output_text, value_text
from ruleml.model.program import Group, read_by, scores_read
from ruleml.model.rules import RuleGroup
from ruleml.model.tree import Tree

if TYPE_CHECKING:
    from ruleml.model.rule_model import RuleModel


def schema_read_by(groups: Sequence[Group], schema: Schema) -> Schema:
    """The columns that the groups read, each knowing every category that they list."""
    if len(schema.index) < len(schema.columns):
        raise ValueError("Each column needs a name of its own.")
    read: set[str] = set()
    new_categories: dict[str, dict[Category, None]] = {}
    for group in (group for group in groups if isinstance(group, RuleGroup)):
        for condition in (c for rule in group.rules for c in rule.pattern.column_conditions()):
            column = find_column(condition.column, schema)
            check_condition(condition, column)
            read.add(column.name)
            for value in condition.values if isinstance(condition, Membership) else ():
                if value not in column.codes:
                    new_categories.setdefault(column.name, {})[value] = None
    for columns, places in read_by([g for g in groups if isinstance(g, Tree)]).values():
        for column in map(columns.__getitem__, places):
            known = find_column(column.name, schema)
            same_codes = known.categories[: len(column.categories)] == column.categories
            if known.kind is not column.kind or not same_codes:
                raise ValueError(f"A tree and its model disagree on the column {column.name!r}.")
            if known.special or known.kind is Kind.WORDS:
                raise ValueError(
                    f"A tree cannot split {column.name!r}, which has special values or free text. "
                    "Test it in rules."
                )
            read.add(column.name)
    kept = tuple(
        replace(column, categories=(*column.categories, *new_categories[column.name]))
        if column.name in new_categories
        else column
        for column in schema.keep(read).columns
    )
    return replace(schema, columns=kept)


def check_model(model: "RuleModel") -> None:
    """Raise ValueError unless the outputs, the groups and the decision fit together."""
    check_columns(model.schema)
    check_amounts(model)
    if not model.is_amount:
        _check_outputs(model)
    _check_decision(model)
    _check_declarations(model)
    names = {output.name for output in model.outputs}
    finished: set[OutputName] = set()
    for group in model.groups:
        read = scores_read(group)
        finished |= read
        if strangers := read.union(group.outputs) - names:
            name = min(map(output_text, strangers))
            raise ValueError(f"A rule names {name}, which is not a class, a label or a helper.")
        if late := finished.intersection(group.outputs):
            raise ValueError(
                f"The score of {min(map(output_text, late))} is tested before all its points are "
                "in. Move the rules that test it to a later group."
            )
        if isinstance(group, RuleGroup):
            for rule in group.rules:
                check_subject(rule.pattern, model.bags, model.schema)
        elif model.bags:
            raise ValueError("A tree reads rows, so it cannot be part of a model of bags.")
    check_conclusions(model)


def check_subject(pattern: Pattern, bags: bool, schema: Schema) -> None:
    """Raise ValueError unless the pattern is about bags, or else about rows."""
    for condition in pattern:
        if isinstance(condition, ColumnCondition):
            if bags and not schema[condition.column].per_bag:
                raise ValueError(
                    f"{condition} is out of place: rules on bags count instances, as in "
                    '"at least 1 instance has x > 3". List a column that describes the whole bag '
                    'under "Bag columns:".'
                )
        elif isinstance(condition, InstanceCount) and not bags:
            raise ValueError(
                f"{condition} is out of place: rules on bags count instances, and rules on rows "
                "do not."
            )


def _check_outputs(model: "RuleModel") -> None:
    classes, names = model.classes, [output.name for output in model.outputs]
    if not classes or len(set(classes)) < len(classes) or len(set(names)) < len(names):
        raise ValueError("A model needs at least one class or label, and each may be listed once.")
    answers = [name for name in names if not isinstance(name, Helper)]
    if names[: len(answers)] != answers:
        raise ValueError("Helpers must come after the other outputs.")
    if answers and all(isinstance(name, tuple) for name in answers):
        order = {label: place for place, label in enumerate(classes)}
        for name in answers:
            places = [order.get(label, -1) for label in name]  # type: ignore[union-attr]
            if -1 in places or places != sorted(set(places)) or not model.decision.picks_one:
                raise ValueError(f"The set {output_text(name)} does not follow the list of labels.")
    elif set(answers) != set(classes) or (
        model.decision is not Decision.FIRST_POSITIVE and answers != list(classes)
    ):
        listed = ", ".join(map(value_text, classes[:20]))
        raise ValueError(
            f"Each of the classes {listed} needs one output, and no other may have one."
        )


def _check_decision(model: "RuleModel") -> None:
    decision, answers = model.decision, model.answers
    if model.link not in LINKS[decision]:
        raise ValueError(f"With this decision, probabilities are {' or '.join(LINKS[decision])}.")
    if model.min_labels not in ((0,) if decision.picks_one else (0, 1)):
        raise ValueError("The least number of labels is 0 or 1, and only for multilabel decisions.")
    compared = decision in (Decision.HIGHEST, Decision.TOP_K) or model.min_labels
    if compared and len({output.scale for output in answers if output.constant is None}) > 1:
        raise ValueError("Scores that are compared with each other must share one scale.")
    if decision is Decision.TOP_K and LABEL_COUNT not in model.output_index:
        raise ValueError(
            f"Picking the k highest labels needs the helper {output_text(LABEL_COUNT)}."
        )
    n_compared = {Decision.THRESHOLD: len(answers), Decision.FIRST_POSITIVE: len(answers) - 1}
    for place, output in enumerate(model.outputs):
        if output.threshold and place >= n_compared.get(decision, 0):
            raise ValueError(
                f"The decision never reads a threshold for {output_text(output.name)}."
            )
        if output.constant is not None and (decision.picks_one or place >= len(answers)):
            raise ValueError(f"{output_text(output.name)} cannot be constant: only labels can.")
    last = answers[-1]
    if decision is Decision.FIRST_POSITIVE and (
        last.start or any(last.name in group.outputs for group in model.groups)
    ):
        raise ValueError(f"{output_text(last.name)} has no test, so it cannot take points.")


def _check_declarations(model: "RuleModel") -> None:
    columns = model.schema.columns
    if not model.bags and any(column.per_bag for column in columns):
        raise ValueError("Only a model of bags has columns that describe a whole bag.")
    has_direction = model.is_amount or (len(model.classes) == 2 and not model.multilabel)
    if not has_direction and any(column.monotonic for column in columns):
        raise ValueError("Only a model of two classes or of an amount can be monotonic.")
    if (model.odds is None) == (model.link is Link.ODDS) or (
        model.odds and not model.is_single_score
    ):
        raise ValueError("Odds go with the link odds, and with one score between two answers.")
    if model.separator and not model.multilabel:
        raise ValueError("Only a model of labels has a separator.")
