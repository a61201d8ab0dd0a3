"""Models whose rules conclude: one rule decides, and states the probabilities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from ruleml.model.conditions import Pattern
from ruleml.model.decisions import LEAST_PROBABILITY, Decision
from ruleml.model.literals import SHARE_PARTS, output_text
from ruleml.model.program import Group, heads_of, scores_read
from ruleml.model.rules import Rule, RuleGroup
from ruleml.model.tree import Tree

if TYPE_CHECKING:
    from ruleml.model.rule_model import RuleModel


def surest_first(groups: Sequence[Group]) -> tuple[Group, ...]:
    """Rules that each hold alone, as the list in which the first match is the most precise."""
    if any(isinstance(group, Tree) for group in groups):
        raise ValueError("A tree's leaves exclude each other. Give it the decision first_match.")
    rules = [rule for group in groups for rule in group.rules]
    rules.sort(key=lambda rule: (not rule.pattern, -rule.confidence))
    return (RuleGroup(rules, first_match=True),) if rules else ()


def has_default(model: "RuleModel") -> bool:
    """Whether some rule takes every row."""
    return any(isinstance(g, Tree) or not g.rules[-1].pattern for g in model.groups)


def check_conclusions(model: "RuleModel") -> None:
    """Raise ValueError unless all the rules conclude, as the decision says, or none does."""
    for group in model.groups:
        stated = (
            [group.probabilities]
            if isinstance(group, Tree)
            else [r.probabilities for r in group.rules]
        )
        if any((shares is not None) != model.concludes for shares in stated):
            raise ValueError(
                "Rules that conclude and rules with points cannot share a model, and only the "
                "decisions first_match and most_precise take the former."
            )
    if not model.concludes:
        return
    if len(model.groups) > 1 or any(not g.first_match or scores_read(g) for g in model.groups):
        raise ValueError("Rules that conclude stand in one first-match group, and test no score.")
    if len(model.outputs) > len(model.answers) or any(
        o.start or o.scale > 1 for o in model.outputs
    ):
        raise ValueError("Where rules conclude, there are no helpers, starts or scales.")
    if model.multilabel and model.decision is Decision.MOST_PRECISE:
        raise ValueError("Rules that conclude labels have no one percentage. Put them in a list.")
    for group in model.groups:
        if isinstance(group, RuleGroup) and not all(rule.pattern for rule in group.rules[:-1]):
            raise ValueError('Only the last rule, "Otherwise:", can have no conditions.')
        for rule in heads_of(group):
            check_probabilities(rule, model.classes, model.multilabel)


def check_probabilities(rule: Rule, classes: Sequence[object], multilabel: bool) -> None:
    stated = rule.probabilities or {}
    if strangers := [name for name in stated if name not in classes]:
        raise ValueError(
            f"{output_text(strangers[0])} has a probability, but is no class or label."
        )
    rest = SHARE_PARTS - sum(round(share * SHARE_PARTS) for share in stated.values())
    if not multilabel and (rest < 0 or (rest and len(stated) == len(classes))):
        raise ValueError(
            "A rule's percentages add up to at most 100%, and to 100% if they name every class."
        )


class StatedProbabilities:
    """The probabilities of each rule, and of a row that no rule takes."""

    def __init__(self, model: "RuleModel") -> None:
        self.places = {name: place for place, name in enumerate(model.classes)}
        rules = [rule for group in model.groups for rule in heads_of(group)]
        read = self._of_labels if model.multilabel else self._of_classes
        self.table = np.array([*map(read, rules), read(Rule.concluding(Pattern(), None))])

    def __call__(self, fired: sparse.csr_array) -> np.ndarray:
        """For a (rows, rules) matrix with at most one rule a row."""
        rules = np.full(fired.shape[0], -1)
        rules[np.diff(fired.indptr) > 0] = fired.indices
        return self.table[rules]

    def _of_classes(self, rule: Rule) -> list[float]:
        """Classes that the rule does not name share the rest equally."""
        stated = dict(rule.probabilities or {})
        if rule.conclusion is not None:
            stated[rule.conclusion] = rule.confidence
        rest = max(0.0, round(1 - sum(stated.values()), 6)) / max(1, len(self.places) - len(stated))
        return [stated.get(name, rest) for name in self.places]

    def _of_labels(self, rule: Rule) -> list[float]:
        """A label with no percentage is certain to apply, or not to, as the rule concludes."""
        stated, applying = rule.probabilities or {}, rule.conclusion or ()
        assert isinstance(applying, tuple)
        shares = [stated.get(name, float(name in applying)) for name in self.places]
        return np.clip(shares, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY).tolist()
