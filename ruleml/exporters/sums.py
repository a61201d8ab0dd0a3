"""Scores as sums of terms, for SQL and PMML, in which a rule cannot add to a variable."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ruleml.exporters.plan import Entry, Plan, Section


class Lookup(NamedTuple):
    """The points that a score gets from a first-match group, by the rule that the group took."""

    section: Section
    points: dict[int, float]


@dataclass
class Sum:
    """A score's terms: rules that add, and lookups. All are known once `stage` has run."""

    stage: int = 0
    rules: list[Entry] = field(default_factory=list)
    lookups: list[Lookup] = field(default_factory=list)


def score_sums(plan: Plan) -> dict[str, Sum]:
    """The sum behind each score, by its name."""
    sums = {score.name: Sum() for score in plan.scores}
    for section in plan.sections:
        points: dict[str, dict[int, float]] = {}
        for entry in section.entries:
            for name, gain in entry.points.items():
                sums[name].stage = max(sums[name].stage, section.stage)
                if section.group.first_match:
                    points.setdefault(name, {})[entry.number] = gain
                else:
                    sums[name].rules.append(entry)
        for name, by_rule in points.items():
            sums[name].lookups.append(Lookup(section, by_rule))
    return sums


def by_stage(plan: Plan, sums: dict[str, Sum]) -> list[tuple[list[Section], list[str]]]:
    """For each stage, the first-match groups to run and then the scores to add up."""
    stages: list[tuple[list[Section], list[str]]] = [([], []) for _ in range(plan.n_stages)]
    for section in plan.sections:
        if section.group.first_match:
            stages[section.stage][0].append(section)
    for name, total in sums.items():
        stages[total.stage][1].append(name)
    return stages
