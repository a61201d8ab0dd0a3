"""AdaBoost.MH beside one scikit-learn AdaBoost a label, and on label combinations never seen.

python -m benchmarks.boosting DATA peer [--rounds 50]    scores and times, at equal rounds
python -m benchmarks.boosting DATA faults [--disjoint]   fault diagnosis; reads no data
python -m benchmarks.boosting DATA classes               options, on the single-label sets
"""

import argparse
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import log_loss

from benchmarks import datasets, harness
from ruleml import AdaBoostMHClassifier

N_FAULTS, N_SYMPTOMS, SYMPTOMS_A_FAULT = 10, 60, 5
RAISED, BACKGROUND = 0.95, 0.01
TRAINING_ROWS, TEST_ROWS = 200, 20  # of each combination


def fault_data(seed: int, disjoint: bool = False) -> tuple[Any, Any, Any, Any]:
    """X and Y of single faults and of none, then X and Y of all pairs and triples."""
    random = np.random.default_rng(seed)
    causes, order = np.zeros((N_FAULTS, N_SYMPTOMS), int), random.permutation(N_SYMPTOMS)
    for fault in range(N_FAULTS):
        pool = order[fault * SYMPTOMS_A_FAULT :] if disjoint else random.permutation(N_SYMPTOMS)
        causes[fault, pool[:SYMPTOMS_A_FAULT]] = 1

    def rows(sizes: tuple[int, int], repeats: int) -> tuple[np.ndarray, np.ndarray]:
        sets = [faults for size in sizes for faults in combinations(range(N_FAULTS), size)]
        Y = np.array([np.isin(range(N_FAULTS), faults) for faults in sets], int).repeat(repeats, 0)
        silent = (1 - BACKGROUND) * (1 - RAISED) ** (Y @ causes)
        return random.random(silent.shape) >= silent, Y

    return *rows((0, 1), TRAINING_ROWS), *rows((2, 3), TEST_ROWS)


def faults(arguments: argparse.Namespace) -> str:
    records = []
    for seed in range(arguments.seed, arguments.seed + 10):
        X, Y, X_new, Y_new = fault_data(seed, arguments.disjoint)
        for masking in (None, "multi-pass", "in-round"):
            clf = AdaBoostMHClassifier(masking=masking).fit(X, Y)
            wrong, size = (clf.predict(X_new) != Y_new).any(axis=1), Y_new.sum(axis=1)
            errors = [wrong[size == 2].mean(), wrong[size == 3].mean(), wrong.mean()]
            records.append([str(masking), *errors, clf.model_.n_points])
    table = pd.DataFrame(records, columns=["masking", "pairs", "triples", "both", "points"])
    means = table.groupby("masking", sort=False).mean()
    return harness.markdown(means, dict.fromkeys(means.columns, ".3f") | {"points": ".0f"})


def one_for_each_label(X: Any, Y: np.ndarray, rounds: int) -> list[AdaBoostClassifier]:
    return [AdaBoostClassifier(n_estimators=rounds, random_state=0).fit(X, y) for y in Y.T]


def beside_peer(X: Any, Y: np.ndarray, train: Any, test: Any, rounds: int) -> dict[str, float]:
    known, new = datasets.take(X, train), datasets.take(X, test)
    clf, seconds = harness.timed(AdaBoostMHClassifier(rounds).fit, known, Y[train])
    ours = datasets.multilabel_scores(Y[test], clf.predict(new), clf.predict_proba(new))
    clf = AdaBoostMHClassifier().fit(known, Y[train])
    defaults = datasets.multilabel_scores(Y[test], clf.predict(new), clf.predict_proba(new))
    known, new = datasets.prepare_for_peers(known, new)
    # In the forms that its trees read, so that it does not convert them in each round.
    known = (known.tocsc() if sparse.issparse(known) else known).astype(np.float32)
    members, peer_seconds = harness.timed(one_for_each_label, known, Y[train], rounds)
    chances = np.column_stack([member.predict_proba(new) @ member.classes_ for member in members])
    theirs = datasets.multilabel_scores(Y[test], (chances > 0.5).astype(int), chances)
    return {
        "micro-F1, defaults": defaults["micro_f1"],
        "micro-F1": ours["micro_f1"],
        "peer's micro-F1": theirs["micro_f1"],
        "LRAP, defaults": defaults["lrap"],
        "LRAP": ours["lrap"],
        "peer's LRAP": theirs["lrap"],
        "fit s": seconds,
        "peer's fit s": peer_seconds,
        "times faster": peer_seconds / seconds,
    }


def peer(arguments: argparse.Namespace) -> str:
    AdaBoostMHClassifier().fit(np.arange(100.0)[:, None], np.arange(100) > 40)  # loads the kernels
    rows = {}
    for name in harness.chosen_sets(arguments, "multilabel"):
        X, Y = datasets.load_multilabel(arguments.folder, name)
        splits = datasets.folds(Y, arguments.folds, arguments.seed)
        results = [beside_peer(X, Y.to_numpy(), *split, arguments.rounds) for split in splits]
        rows[name] = pd.DataFrame(results).mean()
    table = pd.DataFrame(rows).T.rename_axis("set")
    scores, times = list(table.columns[:6]), list(table.columns[6:])
    return harness.markdown(harness.with_means(table, times), dict.fromkeys(scores, ".3f"))


def classes(arguments: argparse.Namespace) -> str:
    options: dict[str, dict[str, Any]] = {
        "defaults": {},
        "max_conditions=3": {"max_conditions": 3},
        "max_conditions=3, output_code=32": {"max_conditions": 3, "output_code": 32},
    }
    records = []
    for name in harness.chosen_sets(arguments, "tabular"):
        X, y = datasets.load_tabular(arguments.folder, name)
        for train, test in datasets.folds(y, arguments.folds, arguments.seed):
            for title, parameters in options.items():
                clf = AdaBoostMHClassifier(**parameters).fit(X.iloc[train], y.iloc[train])
                accuracy, model = clf.score(X.iloc[test], y.iloc[test]), clf.model_
                loss = log_loss(y.iloc[test], clf.predict_proba(X.iloc[test]), labels=clf.classes_)
                records.append([title, name, accuracy, loss, model.n_conditions, model.n_points])
    names = ["options", "set", "accuracy", "log loss", "conditions", "points"]
    by_set = pd.DataFrame(records, columns=names).groupby(names[:2], sort=False).mean()
    means = dict.fromkeys(names[2:4], "mean") | dict.fromkeys(names[4:], harness.geometric_mean)
    table = by_set.groupby("options", sort=False).agg(means)
    return harness.markdown(table, {"accuracy": ".1%"} | dict.fromkeys(names[4:], ".0f"))


def main() -> None:
    parts = {"peer": peer, "faults": faults, "classes": classes}
    parser = harness.parser(__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rounds", type=int, default=50, help="of both; 50 is the peer's default")
    parser.add_argument("--disjoint", action="store_true", help="no two faults share a symptom")
    arguments = parser.parse_args()
    print(parts[arguments.part](arguments))


if __name__ == "__main__":
    main()
