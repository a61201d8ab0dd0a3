"""Time random decision trees beside scikit-learn's extra trees, at 100 trees and on one thread.

    python -m benchmarks.trees DATA           # the ratios on the multilabel sets
    python -m benchmarks.trees DATA --large   # time and peak memory on a large sparse table

On sets of over 50 labels the peers take minutes, so unless `--full` is given they grow 20 trees
and their times are scaled. `benchmarks.multilabel` measures the scores.
"""

import resource
import sys
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier

from benchmarks import datasets, harness
from ruleml import RandomDecisionTreesClassifier

N_TREES = 100
PEERS = {"extra trees": "sqrt", "max_features=1": 1}


def seconds(estimator: Any, X: Any, Y: Any, X_test: Any) -> np.ndarray:
    """Of `fit`, and of the first `predict_proba` after it."""
    fitted, fit = harness.timed(estimator.fit, X, Y)
    return np.array([fit, harness.timed(fitted.predict_proba, X_test)[1]])


def compare(
    X: Any, Y: pd.DataFrame, train: np.ndarray, test: np.ndarray, full: bool
) -> dict[str, float]:
    X, X_test, Y = datasets.take(X, train), datasets.take(X, test), Y.iloc[train]
    RandomDecisionTreesClassifier(1).fit(X, Y).predict_proba(X_test)  # loads the kernels
    ours = seconds(RandomDecisionTreesClassifier(N_TREES), X, Y, X_test)
    row = {"fit s": ours[0], "predict s": ours[1]}
    X, X_test = datasets.prepare_for_peers(X, X_test)
    n_trees = N_TREES if full or Y.shape[1] <= 50 else 20
    for name, max_features in PEERS.items():
        peer = ExtraTreesClassifier(n_trees, max_features=max_features, random_state=0)
        ratios = seconds(peer, X, Y.to_numpy(), X_test) * N_TREES / n_trees / ours
        row |= {f"fit, × {name}": ratios[0], f"predict, × {name}": ratios[1]}
    return row


def scattered(shape: tuple[int, int], a_row: int, seed: int) -> sparse.csr_array:
    """Ones with no structure at all, which makes for the deepest trees and the fullest leaves."""
    columns = np.random.default_rng(seed).integers(shape[1], size=shape[0] * a_row, dtype=np.int32)
    starts = np.arange(shape[0] + 1, dtype=np.int32) * a_row
    matrix = sparse.csr_array((np.ones(len(columns), bool), columns, starts), shape)
    matrix.sum_duplicates()
    return matrix


def large() -> pd.DataFrame:
    X, Y = scattered((100_000, 10_000), 50, 0).astype(float), scattered((100_000, 1000), 5, 1)
    forest, fit = harness.timed(RandomDecisionTreesClassifier().fit, X, Y)
    predict = harness.timed(forest.predict, X[:10_000])[1]
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    row = {"fit s": fit, "predict 10,000 rows s": predict, "peak GB": peak}
    return pd.DataFrame([row], ["100,000 rows, 10,000 columns, 1,000 labels"])


def main() -> None:
    parser = harness.parser(__doc__, folds=1)
    parser.add_argument("--large", action="store_true", help="fit a large generated table instead")
    parser.add_argument("--full", action="store_true", help="always give the peers 100 trees")
    arguments = parser.parse_args()
    if arguments.large:
        print(harness.markdown(large()))
        return
    rows = {}
    for name in harness.chosen_sets(arguments, "multilabel"):
        X, Y = datasets.load_multilabel(arguments.folder, name)
        folds = datasets.folds(Y, arguments.folds, arguments.seed)
        rows[name] = pd.DataFrame([compare(X, Y, *fold, arguments.full) for fold in folds]).mean()
    table = pd.DataFrame(rows).T.rename_axis("set")
    print(harness.markdown(harness.with_means(table, geometric=list(table))))


if __name__ == "__main__":
    main()
