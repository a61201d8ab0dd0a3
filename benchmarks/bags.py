"""The bag learners beside the bag-encoding paper's recipe, built from scikit-learn's parts.

Our learners get the raw bags. The recipe gets its instances stacked and one-hot, outside its time.
"""

import time
import tracemalloc
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.ensemble import RandomForestClassifier, RandomTreesEmbedding
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

import ruleml
from benchmarks import datasets, harness

PUBLISHED = {"tiger": 0.910, "fox": 0.712, "elephant": 0.944}
AUCS = dict.fromkeys(["AUC", "recipe's AUC", "published"], ".3f")


def load(arguments: Namespace, name: str) -> tuple[list[pd.DataFrame], pd.Series]:
    return ruleml.group_bags(datasets.load_bags(arguments.folder, name), "bag", "label")


def stacked(bags: list[pd.DataFrame]) -> tuple[np.ndarray, np.ndarray]:
    frame = pd.concat(bags, ignore_index=True)
    return datasets.prepare_for_peers(frame, frame[:1])[0], np.array(list(map(len, bags)))


def recipe_encoding(instances: np.ndarray, sizes: np.ndarray) -> csr_array:
    trees = RandomTreesEmbedding(100, max_depth=6, random_state=0)
    paths, _ = trees.fit(instances).decision_path(instances)
    parts = np.repeat(1 / sizes, sizes), np.arange(len(instances)), np.cumsum([0, *sizes])
    return csr_array(parts) @ paths


def recipe(instances: np.ndarray, sizes: np.ndarray, y: pd.Series) -> RandomForestClassifier:
    encoded = recipe_encoding(instances, sizes).toarray()
    return RandomForestClassifier(300, random_state=0).fit(encoded, y)


def splits(arguments: Namespace, name: str) -> Iterator[tuple[Any, ...]]:
    bags, y = load(arguments, name)
    for train, test in datasets.folds(y, arguments.folds, arguments.seed):
        yield tuple(datasets.take(data, rows) for rows in (train, test) for data in (bags, y))


def classifier(arguments: Namespace, name: str) -> Iterator[dict[str, float]]:
    for bags, y, new_bags, new_y in splits(arguments, name):
        fitted, seconds = harness.timed(ruleml.BagClassifier().fit, bags, y)
        row = {"AUC": roc_auc_score(new_y, fitted.decision_function(new_bags))}
        row["recipe's AUC"] = datasets.peer_results(arguments.folder, "bags").auc[
            "path-forest", name
        ]
        if not arguments.scores_only:
            _, theirs = harness.timed(recipe, *stacked(bags), y)
            row |= {"fit s": seconds, "recipe s": theirs, "times faster": theirs / seconds}
        yield row


def rules(arguments: Namespace, name: str) -> Iterator[dict[str, float]]:
    for bags, y, new_bags, new_y in splits(arguments, name):
        fitted, seconds = harness.timed(ruleml.BagRuleClassifier().fit, bags, y)
        row = {
            "AUC": roc_auc_score(new_y, fitted.decision_function(new_bags)),
            "conditions": fitted.model_.n_conditions,
            "points": fitted.model_.n_points,
        }
        yield row if arguments.scores_only else row | {"fit s": seconds}


def encoder(arguments: Namespace, name: str) -> Iterator[dict[str, float]]:
    bags, _ = load(arguments, name)
    _, ours = harness.timed(ruleml.BagEncoder().fit_transform, bags, repeat=3)
    instances, sizes = stacked(bags)
    arrays = np.split(instances, sizes.cumsum()[:-1])
    _, alike = harness.timed(ruleml.BagEncoder().fit_transform, arrays, repeat=3)
    _, theirs = harness.timed(recipe_encoding, instances, sizes, repeat=3)
    yield {
        "scikit-learn ms": 1000 * theirs,
        "ms, same arrays": 1000 * alike,
        "times faster": theirs / alike,
        "ms, raw frames": 1000 * ours,
        "times faster, raw": theirs / ours,
    }


def published(arguments: Namespace, name: str) -> Iterator[dict[str, float]]:
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=arguments.seed)
    bags, y = load(arguments, name)
    aucs = cross_val_score(ruleml.BagClassifier(), bags, y, cv=folds, scoring="roc_auc")
    yield {"AUC": aucs.mean(), "published": PUBLISHED[name]}


def large(n_instances: int = 5_000_000, size: int = 500, n_compared: int = 200_000) -> str:
    """Memory on generated instances of 20 columns, and speed on as many as scikit-learn bears."""
    instances = np.random.default_rng(0).normal(size=(n_instances, 20))
    bags = np.split(instances, n_instances // size)
    few, sizes = bags[: n_compared // size], np.full(n_compared // size, size)
    _, ours = harness.timed(ruleml.BagEncoder().fit_transform, few)
    _, theirs = harness.timed(recipe_encoding, instances[:n_compared], sizes)
    tracemalloc.start()
    start, matrix = time.perf_counter(), ruleml.BagEncoder().fit_transform(bags)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    output = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes
    return (
        f"{n_compared:,} instances: {ours:.2f} s, scikit-learn {theirs:.2f} s "
        f"({theirs / ours:.1f} times faster).\n{n_instances:,} instances: {seconds:.1f} s; input "
        f"{instances.nbytes / 1e6:,.0f} MB, output {output / 1e6:,.0f} MB, and at the peak "
        f"{(peak - output) / 1e6:,.0f} MB besides."
    )


def main() -> None:
    parts = {part.__name__: part for part in (classifier, encoder, rules, published)}
    parser = harness.parser(__doc__, folds=1)
    parser.add_argument(
        "--parts", nargs="+", choices=[*parts, "large"], default=["classifier", "encoder", "rules"]
    )
    parser.add_argument("--scores-only", action="store_true", help="time nothing")
    arguments = parser.parse_args()
    warm = list(np.random.default_rng(0).normal(size=(40, 5, 2)))
    for learner in (ruleml.BagClassifier, ruleml.BagRuleClassifier):
        learner().fit(warm, [bag.max() > 1.5 for bag in warm]).predict(warm)
    for part in arguments.parts:
        if part == "large":
            print(f"{large()}\n")
            continue
        names = list(PUBLISHED) if part == "published" else harness.chosen_sets(arguments, "bags")
        rows = {name: pd.DataFrame(parts[part](arguments, name)).mean() for name in names}
        table = pd.DataFrame(rows).T.rename_axis(part)
        table = harness.with_means(table, [name for name in table if name not in AUCS])
        print(harness.markdown(table, AUCS), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
