"""Accuracy, size and the quality of probabilities on the tabular sets, by the protocol."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import datasets, harness, peers
from ruleml import HierarchicalLADClassifier, LADClassifier

MODELS: dict[str, Callable[[], Any]] = {
    "default": LADClassifier,
    "hierarchical": HierarchicalLADClassifier,
    "compact": partial(LADClassifier, complexity=0.5),
    "roomy": partial(LADClassifier, complexity=5),
    "pure": partial(LADClassifier, min_purity=1),
    "random-order": partial(HierarchicalLADClassifier, partition="random"),
    "forest": partial(peers.make, "forest"),
    "lightgbm": partial(peers.make, "lightgbm"),
}
SIZES = ["conditions", "points"]
FORMATS = {
    "accuracy": ".2%",
    "log loss": ".3f",
    "calibration error": ".3f",
    "worst against JRip": "+.1%",
}


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, in ten bins of equal width."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def score_fold(name: str, X: Any, y: Any, train: np.ndarray, test: np.ndarray, fold: int) -> dict:
    model, known, new = MODELS[name](), X.iloc[train], X.iloc[test]
    if name in peers.NAMES:
        known, new = peers.prepare_for_peers(known, new)
    elif name == "random-order":
        model.set_params(random_state=fold)
    probabilities = model.fit(known, y.iloc[train]).predict_proba(new)
    truth = model.classes_ == y.iloc[test].to_numpy()[:, None]
    right = model.predict(new) == y.iloc[test].to_numpy()
    is_likeliest = truth[np.arange(len(test)), probabilities.argmax(axis=1)]
    rules = getattr(model, "model_", None)
    return {
        "accuracy": right.mean(),
        "conditions": rules.n_conditions if rules else np.nan,
        "points": rules.n_points if rules else np.nan,
        "log loss": -np.log(np.maximum((probabilities * truth).sum(axis=1), 1e-6)).mean(),
        "calibration error": calibration_error(probabilities.max(axis=1), is_likeliest),
    }


def score_model(name: str, arguments: Any) -> pd.DataFrame:
    """Each set's means over the folds."""
    kept = arguments.keep and arguments.keep / f"{name}.csv"
    if kept and kept.exists():
        return pd.read_csv(kept, index_col="set")
    means = {}
    for data in harness.chosen_sets(arguments, "tabular"):
        X, y = datasets.load_tabular(arguments.folder, data)
        if arguments.multiclass and y.nunique() < 3:
            continue
        folds = enumerate(datasets.folds(y, arguments.folds, arguments.seed))
        means[data] = pd.DataFrame(score_fold(name, X, y, *rows, i) for i, rows in folds).mean()
    table = pd.DataFrame(means).T.rename_axis("set")
    if kept:
        kept.parent.mkdir(exist_ok=True)
        table.to_csv(kept)
    return table


def plot(summary: pd.DataFrame, recorded: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    ax = Figure(figsize=(7, 4.2), dpi=130, layout="constrained").subplots()
    ours = summary.dropna(subset="conditions")
    knob = ours[ours.index.isin(["compact", "default", "roomy"])].sort_values("conditions")
    ax.plot(knob.conditions, 100 * knob.accuracy, color="C0")
    points = [(f"LAD {name}", row.conditions, row.accuracy, "C0") for name, row in ours.iterrows()]
    for name in ("jrip", "part", "figs", "cart", "boomer-50", "ruleopt"):
        peer = recorded.loc[name]
        points.append((name, harness.geometric_mean(peer.conditions), peer.accuracy.mean(), "0.4"))
    for name, size, accuracy, colour in points:
        ax.plot(size, 100 * accuracy, "o", color=colour)
        offset = (-70, 5) if name == "LAD default" else (6, -11)
        ax.annotate(name, (size, 100 * accuracy), offset, textcoords="offset points", color=colour)
    for name in ("lightgbm", "forest"):
        level = 100 * recorded.loc[name, "accuracy"].mean()
        ax.axhline(level, color="0.6", linestyle=":")
        ax.text(16, level + 0.04, name, color="0.4")
    ticks = [25, 50, 100, 200, 400, 800]
    ax.set(
        xscale="log",
        xlim=(15, 900),
        ylim=(87, 92.8),
        xlabel="conditions (geometric mean)",
        ylabel="accuracy, %",
    )
    ax.set_xticks(ticks, list(map(str, ticks)))
    ax.minorticks_off()
    ax.figure.savefig(path)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS)[:2])
    parser.add_argument("--multiclass", action="store_true", help="only sets of 3 or more classes")
    parser.add_argument("--by-set", action="store_true", help="print each set's figures too")
    parser.add_argument("--plot", type=Path, help="draw accuracy against size to this file")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse results")
    arguments = parser.parse_args()
    recorded, means = datasets.peer_results(arguments.folder, "tabular"), {}
    for name in arguments.models:
        table = score_model(name, arguments)
        if arguments.by_set:
            print(name, harness.markdown(table, FORMATS), "", sep="\n\n")
        table[SIZES] = table[SIZES].clip(lower=1)  # one empty model must not zero a geometric mean
        means[name] = harness.with_means(table, SIZES).iloc[-1].to_dict()
        means[name]["worst against JRip"] = (
            table.accuracy - recorded.loc["jrip", "accuracy"]
        ).min()
    summary = pd.DataFrame(means).T.rename_axis("model")
    print(harness.markdown(summary, FORMATS))
    if arguments.plot:
        plot(summary, recorded, arguments.plot)


if __name__ == "__main__":
    main()
