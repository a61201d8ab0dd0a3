"""The peers, with the protocol's settings. Each runs on one thread and times only its own work.

`run("jrip", X_train, y_train, X_test)` takes the raw data that `datasets` gives.
"""

import atexit
import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from benchmarks.datasets import prepare_for_peers
from benchmarks.harness import timed

WEKA_JAR = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
NAMES = ("jrip", "boomer-50", "boomer", "seco", "lightgbm", "forest", "extra-trees")
_MLRL_ONE_THREAD = dict.fromkeys(
    ["parallel_rule_refinement", "parallel_statistic_update", "parallel_prediction"], "false"
)


@dataclass
class Result:
    predicted: np.ndarray
    fit_seconds: float
    predict_seconds: float
    probabilities: np.ndarray | None = None  # (rows, labels), for multilabel data
    rules: int | None = None
    conditions: int | None = None


def make(name: str) -> Any:
    """An unfitted peer that takes the output of `prepare_for_peers`. JRip has only `run`."""
    if name in ("boomer", "boomer-50"):
        from mlrl.boosting import BoomerClassifier

        small = {"max_rules": 50, "shrinkage": 0.6, "feature_sampling": "none"}
        return BoomerClassifier(**_MLRL_ONE_THREAD, **(small if name == "boomer-50" else {}))
    if name == "seco":
        from mlrl.seco import SeCoClassifier

        return SeCoClassifier(**_MLRL_ONE_THREAD)
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=1, verbose=-1, random_state=0)
    forests = {"forest": RandomForestClassifier, "extra-trees": ExtraTreesClassifier}
    return forests[name](random_state=0)


def run(name: str, X_train: Any, y_train: Any, X_test: Any, repeat: int = 1) -> Result:
    """Fit one of `NAMES` `repeat` times, keeping the least time, and predict `X_test`."""
    if name == "jrip":
        return _run_jrip(X_train, y_train, X_test, repeat)
    train, test = prepare_for_peers(X_train, X_test)
    y = np.asarray(y_train)
    is_mlrl = name in ("boomer", "boomer-50", "seco")
    if y.ndim == 1:
        classes, y = np.unique(y, return_inverse=True)
        target = np.eye(len(classes), dtype=np.uint8)[y] if is_mlrl else y
    else:
        target = y
    model, fit_seconds = timed(make(name).fit, train, target, repeat=repeat)

    one_hot = is_mlrl and y.ndim == 1
    predicted, seconds = timed(model.decision_function if one_hot else model.predict, test)
    predicted = predicted.toarray() if sparse.issparse(predicted) else predicted
    result = Result(predicted, fit_seconds, seconds)
    if y.ndim == 1:
        result.predicted = classes[predicted.argmax(axis=1) if one_hot else predicted]
    elif name != "seco":
        result.probabilities = _label_probabilities(model, test)
    if is_mlrl:
        result.rules, result.conditions = _mlrl_size(model)
    return result


def _label_probabilities(model: Any, X: Any) -> np.ndarray:
    probabilities = model.predict_proba(X)
    if not isinstance(probabilities, list):
        return probabilities
    # A forest gives one array a label, with a single column if the label was constant.
    pairs = zip(probabilities, model.classes_, strict=True)
    return np.column_stack([shares @ classes for shares, classes in pairs])


def _mlrl_size(model: Any) -> tuple[int, int]:
    bodies = [rule.body for rule in model.model_]
    tests = [[getattr(b, key) for key in dir(b) if key.endswith("_indices")] for b in bodies]
    sizes = [sum(len(indices) for indices in rule if indices is not None) for rule in tests]
    return int(np.count_nonzero(sizes)), sum(sizes)


@cache
def _jvm() -> subprocess.Popen[str]:
    source = Path(__file__).with_name("JRipServer.java")
    command = ["java", "-XX:+UseSerialGC", "-cp", WEKA_JAR, str(source)]
    jvm = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(jvm.communicate)
    # Let the JIT compile the numeric and the nominal paths before anything is timed.
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    _ask_jrip(jvm, X, y, X, 20)
    X, y = load_digits(return_X_y=True, as_frame=True)
    X = (X // 6).astype("category")
    _ask_jrip(jvm, X, y, X, 5)
    return jvm


def _run_jrip(X_train: Any, y_train: Any, X_test: Any, repeat: int) -> Result:
    return _ask_jrip(_jvm(), pd.DataFrame(X_train), y_train, pd.DataFrame(X_test), repeat)


def _ask_jrip(
    jvm: subprocess.Popen[str], train: pd.DataFrame, y: Any, test: pd.DataFrame, repeat: int
) -> Result:
    assert jvm.stdin and jvm.stdout
    frame = pd.concat([train, test], ignore_index=True).set_axis(range(train.shape[1]), axis=1)
    classes = pd.Categorical(np.asarray(y))
    frame = pd.concat([frame, pd.Series(classes, name="class")], axis=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.arff")
        path.write_text(_as_arff(frame))
        print(path, len(train), repeat, sep="\t", file=jvm.stdin, flush=True)
        answer = jvm.stdout.readline().split()
    if not answer:
        raise RuntimeError(f"JRip stopped; it needs a JDK and Weka 3.6 at WEKA_JAR ({WEKA_JAR})")
    predicted = np.asarray(classes.categories)[np.array(answer[4:], dtype=int)]
    return Result(predicted, float(answer[0]), float(answer[1]), None, *map(int, answer[2:4]))


def _as_arff(frame: pd.DataFrame) -> str:
    """Names and categories become numbers, so that nothing needs quoting."""
    lines, columns = ["@relation data"], {}
    numeric = frame.select_dtypes("number")
    for name, column in frame.items():
        kind = "numeric"
        if name not in numeric:
            column = column.astype("category")
            kind = "{" + ",".join(map(str, range(len(column.cat.categories)))) + "}"
            column = column.cat.codes.astype("Int64").where(column.notna())
        lines.append(f"@attribute {name} {kind}")
        columns[name] = column
    rows = pd.DataFrame(columns).to_csv(header=False, index=False, na_rep="?")
    return "\n".join([*lines, "@data", rows])
