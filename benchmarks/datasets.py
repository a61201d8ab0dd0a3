"""The benchmark sets, their folds and scores, and the peers' recorded results.

A data folder holds `tabular/`, `risk/`, `multilabel/` and `bags/`, and a `peers-TASK.csv` each.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import metrics
from sklearn.model_selection import KFold, StratifiedKFold

from ruleml.data.files import read_table

N_FOLDS = 5
# These files' own `-C` is absent or stale. Negative counts are taken from the end.
ARFF_LABELS = {"bibtex": -159, "enron": -53, "langlog": -75, "medical": -45, "slashdot": 22}
FLAGS_CODED = [
    "landmass", "zone", "language", "religion", "crescent", "triangle", "icon", "animate", "text",
]  # fmt: skip


def names(folder: str | Path, task: str) -> list[str]:
    """The sets of a task: "tabular", "risk", "multilabel" or "bags"."""
    return sorted(path.name.split(".")[0] for path in Path(folder, task).glob("*.gz"))


def _read_csv(folder: str | Path, task: str, name: str) -> pd.DataFrame:
    path = Path(folder, task, f"{name}.csv.gz")
    return pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)


def load_tabular(folder: str | Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The raw features, with digit-coded categories as `category`, and the class."""
    X = _read_csv(folder, "tabular", name)
    y = X.pop(X.columns[-1])
    if name == "dermatology":
        X = X.astype(dict.fromkeys(X.columns.drop("Age"), "category"))
    return X, y


def load_risk(folder: str | Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The raw features, and 1 for the event."""
    X = _read_csv(folder, "risk", name)
    return X, X.pop(X.columns[-1])


def load_multilabel(folder: str | Path, name: str) -> tuple[Any, pd.DataFrame]:
    """The features (a frame, or a CSR matrix for the text sets) and a 0/1 frame of labels."""
    if name in ARFF_LABELS:
        frame = read_table(Path(folder, "multilabel", f"{name}.arff.gz"), labels=ARFF_LABELS[name])
        labels, frame.attrs = frame.attrs["targets"], {}
        X = frame.drop(columns=labels).sparse.to_coo()
        return sparse.csr_matrix(X), frame[labels].astype(np.int64)
    frame = _read_csv(folder, "multilabel", name)
    labels = [column for column in frame if column.startswith("label:")]
    X = frame.drop(columns=labels)
    if name == "flags":
        X = X.astype(dict.fromkeys(FLAGS_CODED, "category"))
    return X, frame[labels].rename(columns=lambda column: column.removeprefix("label:"))


def load_bags(folder: str | Path, name: str) -> pd.DataFrame:
    """One instance a row: `bag`, the features, and the bag's `label`."""
    return _read_csv(folder, "bags", name)


def folds(y: Any, n: int = N_FOLDS, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
    """The first `n` of the protocol's five (train, test) pairs; `y` has one entry a row or bag."""
    splitter = StratifiedKFold if np.ndim(y) == 1 else KFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter(N_FOLDS, shuffle=True, random_state=seed).split(y, y))[:n]


def take(data: Any, rows: np.ndarray) -> Any:
    """Rows of a frame, series, array, sparse matrix or list of bags."""
    if isinstance(data, list):
        return [data[row] for row in rows]
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]


def peer_results(folder: str | Path, task: str) -> pd.DataFrame:
    """Recorded results by (peer, data): `peer_results(...).loc["jrip", "accuracy"]`."""
    return pd.read_csv(Path(folder, f"peers-{task}.csv"), index_col=["peer", "data"]).sort_index()


def prepare_for_peers(train: Any, test: Any) -> tuple[Any, Any]:
    """One-hot categories and median-filled gaps, learned on `train`. Sparse data passes through."""
    if not isinstance(train, pd.DataFrame):
        return train, test
    known = pd.get_dummies(train).dropna(axis=1, how="all").astype(np.float64)
    new = pd.get_dummies(test).reindex(columns=known.columns, fill_value=0).astype(np.float64)
    medians = known.median()
    return known.fillna(medians).to_numpy(), new.fillna(medians).to_numpy()


def top_k(probabilities: np.ndarray) -> np.ndarray:
    """Each row's k likeliest labels, k being its rounded sum of probabilities and at least 1."""
    k = np.maximum(np.rint(probabilities.sum(axis=1)), 1)
    ranks = np.argsort(np.argsort(-probabilities, axis=1, kind="stable"), axis=1)
    return (ranks < k[:, None]).astype(np.int64)


def multilabel_scores(Y: Any, predicted: Any, probabilities: Any = None) -> dict[str, float]:
    """The protocol's scores, named as in `peers-multilabel.csv`."""
    Y, predicted = (a.toarray() if sparse.issparse(a) else np.asarray(a) for a in (Y, predicted))
    scores = {
        "micro_f1": metrics.f1_score(Y, predicted, average="micro", zero_division=0),
        "subset_accuracy": (predicted == Y).all(axis=1).mean(),
        "hamming": (predicted != Y).mean(),
    }
    if probabilities is not None:
        probabilities, labelled = np.asarray(probabilities), Y.any(axis=1)
        scores["micro_f1_top_k"] = metrics.f1_score(Y, top_k(probabilities), average="micro")
        scores["lrap"] = metrics.label_ranking_average_precision_score(
            Y[labelled], probabilities[labelled]
        )
    return {name: float(score) for name, score in scores.items()}
