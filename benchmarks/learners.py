"""Every classifier with its defaults on the same few sets, to help in choosing one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, f1_score

import ruleml
from benchmarks import datasets, harness

SETS = {
    "tabular": ["car", "credit-g", "kr-vs-kp", "segment", "vehicle", "wdbc"],
    "multilabel": ["emotions", "flags", "medical"],
    "bags": ["musk1", "mutagenesis-atoms", "tiger"],
}


def classifiers() -> Iterator[Any]:
    for home in (ruleml, ruleml.multilabel):
        for kind in (getattr(home, name) for name in home.__all__):
            if isinstance(kind, type) and hasattr(kind, "fit") and is_classifier(kind()):
                yield kind


def load(folder: Path, task: str, name: str) -> tuple[Any, Any]:
    if task == "bags":
        return ruleml.group_bags(datasets.load_bags(folder, name), by="bag", target="label")
    return (datasets.load_tabular if task == "tabular" else datasets.load_multilabel)(folder, name)


def run(kind: Any, X: Any, y: Any, train: np.ndarray, test: np.ndarray) -> tuple[float, ...]:
    """The score, the conditions, and the milliseconds to fit and to predict."""
    fitted, fit = harness.timed(kind().fit, datasets.take(X, train), datasets.take(y, train))
    predicted, predict = harness.timed(fitted.predict, datasets.take(X, test))
    truth, model = datasets.take(y, test), getattr(fitted, "model_", None)
    readable = isinstance(model, ruleml.RuleModel) and not model.is_summarised
    labels = np.ndim(y) == 2
    score = (
        f1_score(truth, predicted, average="micro") if labels else accuracy_score(truth, predicted)
    )
    return score, max(model.n_conditions, 1) if readable else np.nan, 1000 * fit, 1000 * predict


def measure(kind: Any, task: str, arguments: Any) -> list[float]:
    by_set = []
    for name in SETS[task]:
        X, y = load(arguments.folder, task, name)
        folds = datasets.folds(y, arguments.folds, arguments.seed)
        if not by_set:
            run(kind, X, y, *folds[0])  # compiles
        runs = np.array([run(kind, X, y, *fold) for fold in folds])
        by_set.append([*runs[:, :2].mean(axis=0), *np.median(runs[:, 2:], axis=0)])
    score, *others = np.transpose(by_set)
    return [score.mean(), *map(harness.geometric_mean, others)]


def main() -> None:
    arguments, rows = harness.parser(__doc__).parse_args(), {}
    for kind in classifiers():
        tasks = ["multilabel"] * kind._takes_labels
        if kind.__name__ not in ruleml.multilabel.__all__:
            tasks = ["bags"] if kind._takes_bags else ["tabular", *tasks]
        for task in tasks:
            rows[task, f"`{kind.__name__}`"] = measure(kind, task, arguments)
    table = pd.DataFrame(rows, ["score", "conditions", "fit ms", "predict ms"]).T
    table = table.loc[list(SETS)].rename_axis(["data", "learner"]).reset_index(1)
    print(harness.markdown(table, {"score": ".3f"}))


if __name__ == "__main__":
    main()
