"""LAD on a million generated rows beside LightGBM, how its time grows, and its start-up."""

import argparse
import os
import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np
import pandas as pd

from benchmarks import harness, peers
from ruleml import LADClassifier

LOAD = "import pandas, sklearn.datasets as d; X, y = d.load_wine(return_X_y=True, as_frame=True); "
TREE = LOAD + "from sklearn.tree import DecisionTreeClassifier as C; C().fit(X, y)"
RULES = LOAD + "import ruleml; str(ruleml.HierarchicalLADClassifier().fit(X, y).model_)"


def generate(n_rows: int, n_columns: int, n_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Each class has a box, a slope and an interaction on some of the first ten columns."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    scores = random.gumbel(size=(n_classes, n_rows))
    for score in scores:
        a, b, c, d, e = (X[:, column] for column in random.permutation(10)[:5])
        score += 4 * ((a > 0.5) & (b < 0)) + c + 2 * (d * e > 0)
    return X, scores.argmax(axis=0)


def against_lightgbm(n_rows: int) -> pd.DataFrame:
    X, y = generate(n_rows + 100_000, 50)
    known, new, figures = (X[:n_rows], y[:n_rows]), (X[n_rows:], y[n_rows:]), {}
    for name, model in (("LAD", LADClassifier()), ("LightGBM", peers.make("lightgbm"))):
        model.fit(X[:2000], y[:2000]).predict(X[:10])
        figures[name] = {
            "fit, s": harness.timed(model.fit, *known)[1],
            "predict all rows, s": harness.timed(model.predict, known[0])[1],
            "predict one row, µs": 1e6 * harness.timed(model.predict, X[:1], repeat=200)[1],
            "error on new rows, %": 100 * (1 - model.score(*new)),
        }
    one_job, two_jobs = (
        harness.timed(LADClassifier(n_jobs=n_jobs).fit, *known, repeat=5)[1] for n_jobs in (1, 2)
    )
    tracemalloc.start()
    LADClassifier().fit(*known)
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"`n_jobs=2` is {one_job / two_jobs:.2f} times as fast (best of five). The fit allocates "
        f"at most {memory / 1e6:.0f} MB, for an input of {known[0].nbytes / 1e6:.0f} MB.\n"
    )
    table = pd.DataFrame(figures).rename_axis(f"{n_rows:,} rows, 50 columns")
    return table.assign(ratio=table.LightGBM / table.LAD)


def growth() -> pd.DataFrame:
    shapes = {"5,000 x 20, 3 classes": (5000, 20, 3), "10 times the rows": (50_000, 20, 3)}
    shapes |= {"10 times the columns": (5000, 200, 3), "10 times the classes": (5000, 20, 30)}
    figures = {}
    for name, shape in shapes.items():
        fitted, seconds = harness.timed(LADClassifier().fit, *generate(*shape))
        rules = len(fitted.model_.rules)
        figures[name] = {"rules": rules, "ms a rule": 1000 * seconds / rules}
    table = pd.DataFrame(figures).T.rename_axis("growth")
    return table.assign(ratio=table["ms a rule"] / table["ms a rule"].iloc[0])


def start_up() -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as cache:

        def run(script: str) -> None:
            environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
            subprocess.run(
                [sys.executable, "-c", script], env=environment, check=True, capture_output=True
            )

        seconds = {
            "a scikit-learn tree": harness.timed(run, TREE, repeat=3)[1],
            "LAD, the first run": harness.timed(run, RULES)[1],
            "LAD, later runs": harness.timed(run, RULES, repeat=3)[1],
        }
    table = pd.DataFrame({"s": seconds}).rename_axis("a whole script")
    return table.assign(ratio=table.s / table.s.iloc[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    for table in (against_lightgbm(parser.parse_args().rows), growth(), start_up()):
        print(harness.markdown(table), end="\n\n")


if __name__ == "__main__":
    main()
