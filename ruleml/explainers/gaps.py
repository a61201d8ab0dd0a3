"""What the gaps in a row mean for the rules that read those columns."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ruleml.data.table import Table
from ruleml.explainers.sentences import listing
from ruleml.model import ColumnCondition, Pattern, Reason, RuleGroup, RuleModel
from ruleml.model.literals import column_text, count_text


class Gaps:
    """Knows the rules outside trees that need a value in each column."""

    def __init__(self, model: RuleModel) -> None:
        self.model = model
        self.needs: dict[str, dict[int, ColumnCondition]] = defaultdict(dict)
        for group, start in zip(model.groups, model.group_starts, strict=False):
            rules = group.rules if isinstance(group, RuleGroup) else ()
            for number, rule in enumerate(rules, start + 1):
                for condition in rule.pattern:
                    if isinstance(condition, ColumnCondition) and not condition.or_missing:
                        self.needs[condition.column][number] = condition

    def sentences(self, table: Table, reasons: Sequence[Reason]) -> dict[str, str]:
        """For one row or the instances of one bag. A gap that a reason names may need no more."""
        told = {name for reason in reasons for name in reason.values}
        counts = np.isnan(table.block(0, table.n_rows)).sum(axis=1)
        sentences = {}
        for j in np.flatnonzero(counts).tolist():
            name = table.columns[j].name
            fact = f"{column_text(name)} is missing"
            if self.model.bags:
                fact += f" in {counts[j]:,} of {count_text(table.n_rows, 'instance')}"
            if self.needs[name] or name not in told:
                sentences[name] = f"{fact}{_consequence(self.needs[name])}."
        return sentences


def _consequence(blocked: dict[int, ColumnCondition]) -> str:
    if len(blocked) != 1:
        return f", so rules {listing(list(blocked))} cannot match" if blocked else ""
    [(number, condition)] = blocked.items()
    return f", so rule {number} ({Pattern([condition]).summary()}) cannot match"
