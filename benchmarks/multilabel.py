"""Score and time multilabel learners beside their peers, on the same folds and one thread.

    python -m benchmarks.multilabel DATA AssociativeClassifier --peers seco --folds 1
    python -m benchmarks.multilabel DATA "RAkEL(n_labels=2)" MLkNN --by-set

The decision rule alone moves micro-F1 a lot. So besides its own predictions, every learner's
probabilities are also scored under two common rules: top-k, and each label over `--threshold`
(or the likeliest label if none is).
"""

import ast
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import ruleml
from benchmarks import datasets, harness, peers

SCORES = {
    "micro_f1": "micro-F1",
    "micro_f1_top_k": "top-k",
    "micro_f1_threshold": "threshold",
    "lrap": "LRAP",
}
COSTS = ["conditions", "points", "fit s", "predict s"]
FORMATS = dict.fromkeys(SCORES.values(), ".3f") | dict.fromkeys(COSTS[:2], ",.0f")


def build(node: ast.expr) -> Any:
    """The estimator that `Name` or `Name(parameter=value, ...)` spells, or else a literal."""
    if isinstance(node, ast.Name):
        return getattr(ruleml if node.id in ruleml.__all__ else ruleml.multilabel, node.id)()
    if isinstance(node, ast.Call):
        return build(node.func).set_params(**{k.arg: build(k.value) for k in node.keywords})
    return ast.literal_eval(node)


def run_ours(estimator: Any, X: Any, Y: Any, X_test: Any) -> tuple[peers.Result, int | None]:
    """Its result, with the time of `predict_proba`, and the number of its non-zero points."""
    fitted, fit_seconds = harness.timed(clone(estimator).fit, X, Y)
    probabilities, seconds = harness.timed(fitted.predict_proba, X_test)
    result = peers.Result(fitted.predict(X_test), fit_seconds, seconds, probabilities)
    model = getattr(fitted, "model_", None)
    if model is None or model.is_summarised:
        return result, None
    result.conditions = model.n_conditions
    return result, model.n_points


def measures(Y: Any, result: peers.Result, threshold: float) -> dict[str, Any]:
    scores = datasets.multilabel_scores(Y, result.predicted, result.probabilities)
    if (chances := result.probabilities) is not None:
        flags = chances > threshold
        flags[np.arange(len(flags)), chances.argmax(axis=1)] = True
        scores["micro_f1_threshold"] = datasets.multilabel_scores(Y, flags)["micro_f1"]
    return {title: scores.get(name) for name, title in SCORES.items()} | {
        "conditions": result.conditions,
        "fit s": result.fit_seconds,
        "predict s": result.predict_seconds,
    }


def records(arguments: Any) -> Iterator[dict[str, Any]]:
    """One for each set, fold and learner."""
    ours = {text: build(ast.parse(text, mode="eval").body) for text in arguments.learners}
    for place, name in enumerate(harness.chosen_sets(arguments, "multilabel")):
        X, Y = datasets.load_multilabel(arguments.folder, name)
        if not place:  # compile or load the kernels before anything is timed
            few = datasets.take(X, np.arange(150))
            for estimator in ours.values():
                run_ours(estimator, few, Y.iloc[:150, :6], few)
        for train, test in datasets.folds(Y, arguments.folds, arguments.seed):
            data = datasets.take(X, train), Y.iloc[train], datasets.take(X, test)
            for learner in [*ours, *arguments.peers]:
                if learner in ours:
                    result, points = run_ours(ours[learner], *data)
                else:
                    result, points = peers.run(learner, *data), None
                found = measures(Y.iloc[test], result, arguments.threshold)
                yield {"learner": learner, "set": name, "points": points, **found}


def ratios(means: pd.DataFrame, ours: list[str], theirs: list[str]) -> pd.DataFrame:
    """How many times faster each of ours is than each peer."""
    rows = {
        f"{learner} / {peer}": {
            "fit": means.loc[peer, "fit s"] / means.loc[learner, "fit s"],
            "fit and predict, against their fit": means.loc[peer, "fit s"]
            / means.loc[learner, ["fit s", "predict s"]].sum(),
        }
        for learner in ours
        for peer in theirs
    }
    return pd.DataFrame(rows).T.rename_axis("times faster")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("learners", nargs="*", help="as in MLkNN or 'MLkNN(n_neighbors=5)'")
    parser.add_argument("--peers", nargs="+", default=[], choices=["seco", "boomer", "extra-trees"])
    parser.add_argument("--threshold", type=float, default=1 / 3, help="default 1/3")
    parser.add_argument("--by-set", action="store_true", help="also print a table a learner")
    arguments = parser.parse_args()
    if not arguments.learners and not arguments.peers:
        parser.error("name at least one learner or peer")
    results = pd.DataFrame(records(arguments)).set_index(["learner", "set"]).astype(float)
    means = {}
    for learner, rows in results[[*SCORES.values(), *COSTS]].groupby("learner", sort=False):
        table = harness.with_means(rows.groupby("set", sort=False).mean(), geometric=COSTS)
        means[learner] = table.iloc[-1]
        if arguments.by_set:
            print(learner, harness.markdown(table, FORMATS), sep="\n\n", end="\n\n")
    summary = pd.DataFrame(means).T.rename_axis("learner")
    print(harness.markdown(summary, FORMATS))
    if arguments.learners and arguments.peers:
        print("\n" + harness.markdown(ratios(summary, arguments.learners, arguments.peers)))


if __name__ == "__main__":
    main()
