"""Tag support tickets with association rules: one model for all tickets, or rules for each."""

import numpy as np
import pandas as pd

import ruleml

random = np.random.default_rng(0)
N_TICKETS = 1500
X = pd.DataFrame(
    {
        "channel": random.choice(["email", "phone", "chat"], N_TICKETS),
        "plan": random.choice(["free", "team", "enterprise"], N_TICKETS, p=[0.6, 0.3, 0.1]),
        "days open": random.integers(0, 30, N_TICKETS),
        "says refund": random.random(N_TICKETS) < 0.2,
        "says crash": random.random(N_TICKETS) < 0.3,
        "says lawyer": random.random(N_TICKETS) < 0.01,
    }
)
escalated = X["says crash"] & (X["plan"] == "enterprise")
causes = {
    "billing": X["says refund"],
    "bug": X["says crash"],
    "urgent": escalated | X["says lawyer"] | (X["days open"] > 25),
    "legal": X["says lawyer"],
}
Y = pd.DataFrame({tag: cause & (random.random(N_TICKETS) < 0.9) for tag, cause in causes.items()})
train, test = slice(0, 1000), slice(1000, None)

eager = ruleml.AssociativeClassifier().fit(X[train], Y[train])
print(eager.model_)
measures = eager.model_.to_frame()[["pattern", "support", "precision", "lift"]]
print(f"\n{measures.round(2).to_string()}\n")

lazy = ruleml.LazyAssociativeClassifier().fit(X[train], Y[train])
print(ruleml.explain(lazy, X[test][X[test]["says lawyer"]])[0], end="\n\n")

for learner in (eager, lazy):
    print(f"{type(learner).__name__}: {learner.score(X[test], Y[test]):.0%} of tickets fully right")
