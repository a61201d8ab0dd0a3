"""Logical analysis of data on the wine and breast cancer sets that come with scikit-learn."""

from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.model_selection import train_test_split

import ruleml

wine = load_wine(as_frame=True)
X, X_new, y, y_new = train_test_split(wine.data, wine.target_names[wine.target], random_state=0)

# One test for each class, read from the top.
chain = ruleml.HierarchicalLADClassifier().fit(X, y)
print(chain.model_, f"\nAccuracy on new wines: {chain.score(X_new, y_new):.1%}\n")
print(ruleml.explain(chain, X_new.head(1))[0], "\n")

# Patterns that the classes share, built around one that an expert wants to keep.
shared = ruleml.LADClassifier(patterns=["alcohol > 13 and proline > 800"], max_rules=5).fit(X, y)
print(shared.model_, f"\nAccuracy on new wines: {shared.score(X_new, y_new):.1%}\n")

# How much accuracy a shorter model would cost.
print(ruleml.complexity_curve(*load_breast_cancer(return_X_y=True, as_frame=True)).round(3))
