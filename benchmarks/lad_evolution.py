"""What the genetic algorithm adds: two concepts on 0/1 columns, among ten columns of noise."""

import warnings

import numpy as np
import pandas as pd

from benchmarks import harness
from ruleml import LADClassifier, NoRulesWarning

CONCEPTS = {
    "11-multiplexer": (11, lambda X: X[np.arange(len(X)), 3 + X[:, :3] @ [4, 2, 1]]),
    "3-bit parity": (3, lambda X: X[:, :3].sum(axis=1) % 2),
}


def main() -> None:
    warnings.simplefilter("ignore", NoRulesWarning)
    figures = {}
    for name, (width, concept) in CONCEPTS.items():
        for title, options in (("defaults", {}), ("`n_generations=0`", {"n_generations": 0})):
            scores = []
            for seed in range(10):
                known, new = np.random.default_rng(seed).integers(2, size=(2, 4000, width + 10))
                fitted = LADClassifier(random_state=seed, **options).fit(known, concept(known))
                scores.append(fitted.score(new, concept(new)))
            wins = sum(score >= 0.99 for score in scores)
            figures[f"{name}, {title}"] = {"seeds at 99%": f"{wins} of 10", "mean": np.mean(scores)}
    print(harness.markdown(pd.DataFrame(figures).T.rename_axis("concept"), {"mean": ".1%"}))


if __name__ == "__main__":
    main()
