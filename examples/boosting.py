"""Diagnose two faults at once, having seen only one at a time."""

import numpy as np
import pandas as pd

import ruleml

SYMPTOMS = {
    "dead battery": ["dim lights", "slow crank"],
    "coolant leak": ["runs hot", "puddle"],
    "worn brakes": ["squeal", "soft pedal"],
}
random = np.random.default_rng(0)


def workshop(cases: list[tuple[str, ...]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The symptoms and the faults of one car for each case."""
    faults = pd.DataFrame({fault: [fault in case for case in cases] for fault in SYMPTOMS})
    symptoms = {
        symptom: random.random(len(cases)) < np.where(faults[fault], 0.9, 0.01)
        for fault, signs in SYMPTOMS.items()
        for symptom in signs
    }
    return pd.DataFrame(symptoms), faults


X, Y = workshop([(), *((fault,) for fault in SYMPTOMS)] * 200)
X_new, Y_new = workshop([("dead battery", "coolant leak"), ("coolant leak", "worn brakes")] * 200)

for masking in (None, "in-round"):
    clf = ruleml.AdaBoostMHClassifier(masking=masking).fit(X, Y)
    print(f"masking={masking}: {clf.score(X_new, Y_new):.0%} of double faults fully right")

print(f"\n{clf.model_}\n")
print(ruleml.explain(clf, X_new.head(1))[0])
