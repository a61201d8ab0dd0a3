"""The time of `fit` for both default LAD classifiers, beside JRip and 50-rule BOOMER."""

import pandas as pd

from benchmarks import datasets, harness, peers
from ruleml import HierarchicalLADClassifier, LADClassifier

OURS = {"LAD": LADClassifier, "hierarchical": HierarchicalLADClassifier}
PEERS = ("jrip", "boomer-50")
LARGE = 10_000


def main() -> None:
    parser = harness.parser(__doc__, folds=1)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    arguments, seconds, large = parser.parse_args(), {}, []
    for learner in OURS.values():  # compile, or load the compiled code
        learner().fit(*datasets.load_tabular(arguments.folder, "hypothyroid"))
    for name in harness.chosen_sets(arguments, "tabular"):
        X, y = datasets.load_tabular(arguments.folder, name)
        repeat, times = (3 if len(y) < 2000 else 1), []
        large += [name] * (len(y) > LARGE)
        for train, test in datasets.folds(y, arguments.folds, arguments.seed):
            known = X.iloc[train], y.iloc[train]
            ours = [harness.timed(c().fit, *known, repeat=repeat)[1] for c in OURS.values()]
            theirs = [
                peers.run(p, *known, X.iloc[test], repeat).fit_seconds for p in arguments.peers
            ]
            times.append(ours + theirs)
        seconds[name] = pd.DataFrame(times, columns=[*OURS, *arguments.peers]).mean()
    table = 1000 * pd.DataFrame(seconds).T
    groups = {f"**over {LARGE:,} rows**": table.loc[large], "**all sets**": table}
    means = {
        title: rows.apply(harness.geometric_mean) for title, rows in groups.items() if len(rows)
    }
    shown = pd.concat([table.loc[large], pd.DataFrame(means).T]).rename_axis("fit, ms")
    for peer in arguments.peers:
        for ours in OURS:
            shown[f"{peer} / {ours}"] = shown[peer] / shown[ours]
    print(harness.markdown(shown))


if __name__ == "__main__":
    main()
