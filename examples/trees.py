"""Random decision trees on a label matrix, and a Hoeffding tree on a stream."""

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import ruleml

rng = np.random.default_rng(0)


def readings(n_rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Made-up sensor readings, and the faults that go with them."""
    X = pd.DataFrame(
        {
            "temperature": rng.integers(40, 110, n_rows),
            "pressure": rng.normal(5, 1, n_rows).round(1),
            "pump": rng.choice(["A", "B", "C"], n_rows),
        }
    )
    leak = (X["pressure"] < 4.5) & (X["pump"] == "B")
    return X, pd.DataFrame({"overheating": X["temperature"] > 90, "leak": leak})


X_new, Y_new = readings(1000)

forest = ruleml.RandomDecisionTreesClassifier().fit(*readings(1000))
print(forest.model_)
print(f"\nmicro-F1: {f1_score(Y_new, forest.predict(X_new), average='micro'):.3f}\n")
print(ruleml.explain(forest, X_new[Y_new["leak"]])[0], end="\n\n")

tree = ruleml.HoeffdingTreeClassifier(max_leaves=8)
for batch in range(1, 21):
    tree.partial_fit(*readings(100))
    if batch in (1, 5, 20):
        score = f1_score(Y_new, tree.predict(X_new), average="micro")
        print(f"after {batch * 100} rows: {len(tree.model_.rules)} leaves, micro-F1 {score:.3f}")
print(f"\n{tree.model_}")
