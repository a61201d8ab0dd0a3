"""Test, then train, in batches of 100: our Hoeffding tree beside one of river's for each label.

    python -m benchmarks.streams DATA

The rows come in the order of the file, and the first batch is only trained on. Each side gets its
quickest input ready made: ours arrays, or with `--frames` the frames as they were read; river dicts
of floats, zeros included, which it would otherwise take for missing.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import f1_score

from benchmarks import datasets, harness
from ruleml import HoeffdingTreeClassifier

SETS = ["yeast", "scene", "enron"]
BATCH = 100


def run_ours(batches: list[tuple[Any, Any]]) -> np.ndarray:
    tree, predicted = HoeffdingTreeClassifier().partial_fit(*batches[0]), []
    for X, Y in batches[1:]:
        predicted.append(tree.predict(X))
        tree.partial_fit(X, Y)
    return np.vstack(predicted)


def run_river(rows: list[dict], Y: np.ndarray) -> np.ndarray:
    from river.tree import HoeffdingTreeClassifier as RiverTree

    predicted = np.zeros(Y.shape, int)
    for label, answers in enumerate(Y.T.tolist()):
        tree = RiverTree(leaf_prediction="mc")
        for start in range(0, len(rows), BATCH):
            batch = slice(start, start + BATCH)
            if start:
                predicted[batch, label] = [tree.predict_one(row) for row in rows[batch]]
            for row, answer in zip(rows[batch], answers[batch], strict=True):
                tree.learn_one(row, answer)
    return predicted[BATCH:]


def compare(X: Any, Y: Any, frames: bool) -> dict[str, float]:
    dense, truth = X.toarray() if sparse.issparse(X) else np.asarray(X), Y.to_numpy()
    if not frames:
        X, Y = X if sparse.issparse(X) else dense, truth
    cuts = np.split(np.arange(len(Y)), range(BATCH, len(Y), BATCH))
    batches = [(datasets.take(X, rows), datasets.take(Y, rows)) for rows in cuts]
    ours, seconds = harness.timed(run_ours, batches, repeat=3)
    rows = [dict(enumerate(row)) for row in dense.astype(float).tolist()]
    theirs, their_seconds = harness.timed(run_river, rows, truth, repeat=3)
    return {
        "micro-F1": f1_score(truth[BATCH:], ours, average="micro"),
        "river's": f1_score(truth[BATCH:], theirs, average="micro"),
        "rows a second": len(Y) / seconds,
        "river's rows a second": len(Y) / their_seconds,
        "ratio": their_seconds / seconds,
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--frames", action="store_true", help="give our tree frames, not arrays")
    parser.set_defaults(sets=SETS)
    arguments = parser.parse_args()
    rows = {
        name: compare(*datasets.load_multilabel(arguments.folder, name), arguments.frames)
        for name in harness.chosen_sets(arguments, "multilabel")
    }
    table = pd.DataFrame(rows).T.rename_axis("set")
    print(harness.markdown(harness.with_means(table, geometric=list(table)[2:])))


if __name__ == "__main__":
    main()
