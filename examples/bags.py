"""Which customers leave? Each is a bag of orders, and the label belongs to the whole bag."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import ruleml

random = np.random.default_rng(0)
n_orders = 3000
orders = pd.DataFrame(
    {
        "customer": random.integers(400, size=n_orders),
        "carrier": random.choice(["post", "courier", "pickup"], n_orders),
        "days": random.integers(1, 11, n_orders),
        "total": random.gamma(2, 30, n_orders).round(2),
    }
)
# A customer leaves after two slow deliveries by courier.
letdowns = ((orders.carrier == "courier") & (orders.days > 5)).groupby(orders.customer)
orders["outcome"] = np.where(letdowns.transform("sum") >= 2, "leaves", "stays")

bags, y = ruleml.group_bags(orders, by="customer", target="outcome")
bags, new_bags, y, new_y = train_test_split(bags, y, random_state=0)
leaver = new_bags[new_y.tolist().index("leaves")]
print(f"The orders of a customer who leaves:\n{leaver.reset_index(drop=True)}\n")

rules = ruleml.BagRuleClassifier().fit(bags, y)
print(rules.model_)
for classifier in (rules, ruleml.BagClassifier(values="counts").fit(bags, y)):
    print(f"\n{type(classifier).__name__}: accuracy {classifier.score(new_bags, new_y):.2f}")
    print(ruleml.explain(classifier, [leaver])[0])
