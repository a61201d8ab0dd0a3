"""AUC, size, stability and speed on the noisy, imbalanced risk sets, by the protocol."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks import datasets, harness, peers
from ruleml import LADClassifier

MODELS: dict[str, Callable[[], Any]] = {
    "default": LADClassifier,
    "compact": partial(LADClassifier, complexity=0.5),
    "roomy": partial(LADClassifier, complexity=5),
}
# Larger sets are scored on their first fold only. All folds count for the overlap.
MOST_ROWS_FOR_ALL_FOLDS = 20_000
FORMATS = dict.fromkeys(["AUC", "log loss"], ".3f") | {
    "over optbinning": "+.3f",
    "overlap": ".2f",
    "interactions": ".0%",
    "marked": ".1%",
}


def score_set(make: Callable[[], Any], X: Any, y: Any, folds: list[Any]) -> pd.Series:
    """`overlap` is the Jaccard index of the rules' sets of columns, between two folds."""
    records, column_sets = [], []
    for train, test in folds:
        model = make().fit(X.iloc[train], y.iloc[train]).model_
        probabilities, rules = model.predict_proba(X.iloc[test])[:, 1], model.to_frame()
        column_sets.append({frozenset(rule.pattern.columns) for rule in model.rules})
        records.append(
            {
                "AUC": roc_auc_score(y.iloc[test], probabilities),
                "log loss": log_loss(y.iloc[test], probabilities),
                "conditions": model.n_conditions,
                "interactions": np.mean([len(rule.pattern.columns) > 1 for rule in model.rules]),
                "marked": rules.contrary.astype(bool).mean(),
            }
        )
    means = pd.DataFrame(records[: 1 if len(y) > MOST_ROWS_FOR_ALL_FOLDS else None]).mean()
    overlaps = [len(a & b) / len(a | b) for a, b in combinations(column_sets, 2)]
    return pd.concat([means, pd.Series({"overlap": np.mean(overlaps or [np.nan])})])


def speed(X: Any, y: Any, train: np.ndarray, test: np.ndarray) -> dict[str, float]:
    known = X.iloc[train], y.iloc[train]
    ours = harness.timed(LADClassifier().fit, *known, repeat=3)[1]
    theirs = peers.run("lightgbm", *known, X.iloc[test], repeat=3).fit_seconds
    return {"LAD, ms": 1000 * ours, "LightGBM, ms": 1000 * theirs, "times faster": theirs / ours}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=["default", "roomy"])
    parser.add_argument("--speed", action="store_true", help="time the fit beside LightGBM's")
    arguments = parser.parse_args()
    names = harness.chosen_sets(arguments, "risk")
    sets = {name: datasets.load_risk(arguments.folder, name) for name in names}
    folds = {
        name: datasets.folds(y, arguments.folds, arguments.seed) for name, (_, y) in sets.items()
    }
    optbinning = datasets.peer_results(arguments.folder, "risk").loc["optbinning", "auc"]
    for model in arguments.models:
        scores = {name: score_set(MODELS[model], *sets[name], folds[name]) for name in names}
        table = pd.DataFrame(scores).T.rename_axis(model)
        table.insert(1, "over optbinning", table.AUC - optbinning)
        print(harness.markdown(harness.with_means(table, ["conditions"]), FORMATS), end="\n\n")
    if arguments.speed:
        table = pd.DataFrame({name: speed(*sets[name], *folds[name][0]) for name in names}).T
        print(harness.markdown(harness.with_means(table.rename_axis("fit"), list(table))))


if __name__ == "__main__":
    main()
