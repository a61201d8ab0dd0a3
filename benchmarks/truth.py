"""Whether the printed rules are true: on planted concepts, and on noise."""

import argparse
import warnings
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import ruleml
from benchmarks import harness
from benchmarks.planted import CONCEPTS, NOISE, noise, noise_bags, planted

SIZES = (1000, 5000, 50_000)
SCORECARDS = (ruleml.LADClassifier, ruleml.HierarchicalLADClassifier, ruleml.AssociativeClassifier)


def true_and_recovered(learner: Any, concept: str, *shape: int) -> tuple[float, float]:
    """A rule is true, and a term is recovered, if the two read the same set of columns."""
    terms = {frozenset(columns) for _, columns, _ in CONCEPTS[concept]}
    rules = learner().fit(*planted(concept, *shape)).model_.rules
    printed = [frozenset(rule.pattern.columns) for rule in rules]
    return np.mean([one in terms for one in printed] or [1]), len(terms & {*printed}) / len(terms)


def planted_table(n_seeds: int) -> pd.DataFrame:
    rows = {}
    for learner, n_classes in product(SCORECARDS, (2, 3)):
        means = {
            f"{n_rows:,} rows": np.mean(
                [
                    true_and_recovered(learner, concept, n_rows, seed, n_classes)
                    for concept, seed in product(CONCEPTS, range(n_seeds))
                ],
                axis=0,
            )
            for n_rows in SIZES
        }
        means["mean"] = np.mean(list(means.values()), axis=0)
        cells = {size: f"{true:.2f}; {recovered:.2f}" for size, (true, recovered) in means.items()}
        rows[f"`{learner.__name__}`, {n_classes} classes"] = cells
    return pd.DataFrame(rows).T.rename_axis("true; recovered")


def noise_table(n_seeds: int) -> pd.DataFrame:
    def count(learner: Any, make: Any, kind: Any) -> int:
        return sum(learner().fit(*make(kind, s)).model_.n_conditions > 0 for s in range(n_seeds))

    rows = {
        f"`{learner.__name__}`": {
            kind: count(learner, noise, kind)
            for kind in NOISE
            if learner._takes_labels or "labels" not in kind
        }
        for learner in (*SCORECARDS, ruleml.AdaBoostMHClassifier)
    }
    rows["`BagRuleClassifier`"] = {
        f"{n_bags:,} bags": count(ruleml.BagRuleClassifier, noise_bags, n_bags)
        for n_bags in (200, 5000)
    }
    return pd.DataFrame(rows).T.rename_axis(f"fits of {n_seeds} with a rule")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    n_seeds = parser.parse_args().seeds
    warnings.simplefilter("ignore", ruleml.NoRulesWarning)
    for table in (planted_table, noise_table):
        print(harness.markdown(table(n_seeds)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
