"""One-versus-all, one-versus-one and hierarchical LAD on the tabular sets with over two classes.

    python -m benchmarks.decompositions DATA

This is the comparison of Kim and Choi (2015), with LAD on shared patterns beside it.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from sklearn.base import clone

from benchmarks import datasets, harness
from ruleml import HierarchicalLADClassifier, LADClassifier
from ruleml.multilabel import BinaryRelevance, Pairwise

LEARNERS = {
    "one-versus-all": BinaryRelevance(),
    "one-versus-one": Pairwise(),
    "hierarchical": HierarchicalLADClassifier(),
    "shared patterns": LADClassifier(),
}
COSTS = ["conditions", "points", "fit s"]
FORMATS = {"accuracy": ".1%", "conditions": ",.0f", "points": ",.0f"}


def records(arguments: Any) -> Iterator[dict[str, Any]]:
    """One for each set, fold and learner."""
    is_warm = False
    for name in harness.chosen_sets(arguments, "tabular"):
        X, y = datasets.load_tabular(arguments.folder, name)
        for train, test in (
            datasets.folds(y, arguments.folds, arguments.seed) if y.nunique() > 2 else ()
        ):
            for title, learner in LEARNERS.items():
                fit = clone(learner).fit
                fitted, seconds = harness.timed(
                    fit, X.iloc[train], y.iloc[train], repeat=2 - is_warm
                )
                yield {
                    "learner": title,
                    "set": name,
                    "accuracy": fitted.score(X.iloc[test], y.iloc[test]),
                    "conditions": fitted.model_.n_conditions,
                    "points": fitted.model_.n_points,
                    "fit s": seconds,
                }
            is_warm = True


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--by-set", action="store_true", help="also print each set's accuracies")
    arguments = parser.parse_args()
    results = pd.DataFrame(records(arguments))
    if results.empty:
        parser.error("none of these sets has more than two classes")
    by_set = results.groupby(["learner", "set"], sort=False).mean()
    if arguments.by_set:
        accuracies = by_set["accuracy"].unstack("learner")[list(LEARNERS)]
        print(harness.markdown(accuracies, dict.fromkeys(LEARNERS, ".1%")), end="\n\n")
    means = {title: harness.with_means(by_set.loc[title], COSTS).iloc[-1] for title in LEARNERS}
    summary = pd.DataFrame(means).T.rename_axis("LAD")
    summary["time against hierarchical"] = summary["fit s"] / summary.loc["hierarchical", "fit s"]
    print(harness.markdown(summary, FORMATS))


if __name__ == "__main__":
    main()
