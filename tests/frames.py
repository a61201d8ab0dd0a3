"""Generated data with known answers."""

import numpy as np
import pandas as pd

REGIONS = ["north", "south", "R&D <east>", "O'Hare"]


def messy_frame(n_rows=400, seed=0):
    """Awkward names, gaps, text, booleans and dates, with three classes decided by four rules."""
    rng = np.random.default_rng(seed)
    income = rng.normal(50_000, 15_000, n_rows).round(2)
    X = pd.DataFrame(
        {
            "age (years)": rng.integers(18, 85, n_rows),
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, income),
            "region": pd.Series(rng.choice(REGIONS, n_rows)).mask(rng.random(n_rows) < 0.05),
            "member": rng.random(n_rows) < 0.5,
            "signup": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(0, 1500, n_rows), unit="D"),
        }
    )
    reject = X["income"].isna() | ((X["age (years)"] > 60) & ~X["member"])
    review = (X["region"] == "north") | (X["signup"] > "2023-01-01")
    return X, pd.Series(
        np.select([reject, review], ["reject", "review"], "accept"), name="decision"
    )


MESSY_RULES = """\
decision: 3 classes, 4 rules, 5 conditions
Add up each test's points. The first test above 0 decides.

Test 1: decision = reject? Start at -32
  1. +61 if income is missing  # no proof of income
  2. +58 if `age (years)` > 60 and member is false
Test 2: decision = review? Start at -30
  3. +62 if region = "north"
  4. +60 if signup > 2023-01-01
Otherwise: decision = accept

Classes: accept, reject, review
Columns: `age (years)` integer @0, income number @1, region text @2, member boolean @3,
    signup date @4 (of 5 in a frame)
Scale: 10
Probabilities: chain  # in proportion to sigmoid(least margin on the way to the class / scale)"""
