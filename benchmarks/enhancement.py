"""LIEML against its paper's table, under the paper's protocol: ten random 50/50 splits."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.model_selection import ShuffleSplit

from benchmarks import datasets, harness
from ruleml import LIEMLClassifier

MEASURES = ["average precision", "ranking loss", "one-error", "Hamming loss", "coverage"]
# Tao, Xu and Geng 2018.
PAPER = {
    "emotions": [0.745, 0.221, 0.350, 0.251, 0.347],
    "medical": [0.872, 0.026, 0.166, 0.015, 0.041],
    "langlog": [0.347, 0.144, 0.766, 0.015, 0.149],
    "enron": [0.698, 0.076, 0.225, 0.047, 0.226],
    "scene": [0.884, 0.065, 0.197, 0.083, 0.068],
    "yeast": [0.766, 0.170, 0.226, 0.195, 0.454],
    "slashdot": [0.708, 0.093, 0.387, 0.040, 0.109],
}


class Unenhanced(LIEMLClassifier):
    """The second step alone, on the labels as they are."""

    def _enhance(self, data: Any, random: Any) -> tuple[Any, np.ndarray]:
        features, signs = super()._enhance(data, random)
        self.numerical_labels_ = signs
        return features, signs


def measure(clf: Any, X: Any, Y: np.ndarray) -> list[float]:
    """The paper's measures. Those of ranking leave out the rows with no label."""
    hamming = (clf.predict(X) != Y).mean()
    labelled = Y.any(axis=1)
    scores, Y = clf.decision_function(X)[labelled], Y[labelled]
    return [
        metrics.label_ranking_average_precision_score(Y, scores),
        metrics.label_ranking_loss(Y, scores),
        1 - Y[np.arange(len(Y)), scores.argmax(axis=1)].mean(),
        hamming,
        (metrics.coverage_error(Y, scores) - 1) / Y.shape[1],
    ]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--splits", type=int, default=10, help="how many of the ten to run")
    parser.add_argument("--unenhanced", action="store_true", help="skip the first step")
    parser.add_argument("--landmarks", type=int, default=LIEMLClassifier().max_landmarks)
    parser.add_argument("--times", action="store_true", help="add the seconds of a fit")
    arguments = parser.parse_args()
    learner = Unenhanced if arguments.unenhanced else LIEMLClassifier
    rows = {}
    for name in arguments.sets or PAPER:
        X, labels = datasets.load_multilabel(arguments.folder, name)
        Y, results = labels.to_numpy(), []
        splits = ShuffleSplit(arguments.splits, test_size=0.5, random_state=arguments.seed)
        for train, test in splits.split(Y):
            fit = learner(max_landmarks=arguments.landmarks).fit
            clf, seconds = harness.timed(fit, datasets.take(X, train), Y[train])
            results.append([*measure(clf, datasets.take(X, test), Y[test]), seconds])
        *means, seconds = np.mean(results, axis=0)
        quoted = [f" ({value:.3f})" for value in PAPER[name]] if name in PAPER else [""] * 5
        cells = [f"{mean:.3f}{paper}" for mean, paper in zip(means, quoted, strict=True)]
        rows[name] = dict(zip(MEASURES, cells, strict=True))
        if arguments.times:
            rows[name]["fit seconds"] = f"{seconds:.2f}"
    print("The paper's figures are in brackets.\n")
    print(harness.markdown(pd.DataFrame(rows).T.rename_axis("set")))


if __name__ == "__main__":
    main()
