"""Test, then train, in batches of 100: our Hoeffding tree beside one of river's for each label.

    python -m benchmarks.streams FOLDER
    python -m benchmarks.streams FOLDER --labels 2   # quicker: time river on 2 labels, and scale

The rows come in the order of the file. The first batch is only trained on. river gets its dicts
ready made, and for sparse data they hold the zeros too, which it would otherwise take for missing.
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


def run_ours(batches: list[tuple[Any, pd.DataFrame]]) -> np.ndarray:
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


def compare(X: Any, Y: pd.DataFrame, n_labels: int | None) -> dict[str, float]:
    cuts = np.split(np.arange(len(Y)), range(BATCH, len(Y), BATCH))
    batches = [(datasets.take(X, rows), Y.iloc[rows]) for rows in cuts]
    ours, seconds = harness.timed(run_ours, batches, repeat=2)  # the first run loads the kernels
    rows = pd.DataFrame(X.toarray() if sparse.issparse(X) else X).to_dict("records")
    theirs, their_seconds = harness.timed(run_river, rows, Y.to_numpy()[:, :n_labels])
    their_seconds *= Y.shape[1] / theirs.shape[1]
    truth = Y.to_numpy()[BATCH:]
    complete = theirs.shape == truth.shape
    return {
        "micro-F1": f1_score(truth, ours, average="micro"),
        "river's": f1_score(truth, theirs, average="micro") if complete else np.nan,
        "rows a second": len(Y) / seconds,
        "river's rows a second": len(Y) / their_seconds,
        "ratio": their_seconds / seconds,
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--labels", type=int, help="run river on this many labels only")
    parser.set_defaults(sets=SETS)
    arguments = parser.parse_args()
    rows = {
        name: compare(*datasets.load_multilabel(arguments.folder, name), arguments.labels)
        for name in harness.chosen_sets(arguments, "multilabel")
    }
    print(harness.markdown(pd.DataFrame(rows).T.rename_axis("set")))


if __name__ == "__main__":
    main()
