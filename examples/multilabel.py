"""Compare problem transformations, print a chain of rules, and distill a black box."""

import pandas as pd
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split

import ruleml
from ruleml import multilabel

counts, flags = make_multilabel_classification(600, 8, n_classes=3, random_state=1)
X = pd.DataFrame(counts, columns=["goal", "vote", "bank", "coach", "tax", "law", "cup", "fund"])
Y = pd.DataFrame(flags, columns=["sport", "politics", "business"])
X_train, X_test, Y_train, Y_test = train_test_split(X, Y, random_state=0)

learners = {
    "binary relevance": multilabel.BinaryRelevance(),
    "chain": multilabel.ClassifierChain(),
    "label powerset": multilabel.LabelPowerset(),
    "pairwise": multilabel.Pairwise(),
    "RAkEL of regressions": multilabel.RAkEL(LogisticRegression(max_iter=1000), n_labels=2),
    "ML-kNN": multilabel.MLkNN(),
}
for name, learner in learners.items():
    f1 = f1_score(Y_test, learner.fit(X_train, Y_train).predict(X_test), average="micro")
    error = multilabel.one_error(Y_test, learner.predict_proba(X_test))
    print(f"{name:>20}: micro-F1 {f1:.2f}, one-error {error:.2f}")

print(f"\n{learners['chain'].model_}\n")
print(ruleml.explain(learners["ML-kNN"], X_test.head(1))[0], end="\n\n")
print(repr(ruleml.distill(learners["RAkEL of regressions"], X_train)))
