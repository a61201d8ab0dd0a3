"""Bags with planted concepts."""

import numpy as np
import pandas as pd


def atoms(n, random, inside):
    """Instances that all have, or all lack, `element = "n" and charge > 0.3`."""
    element, charge = random.choice([*"chno"], 60 * n), random.uniform(-1, 1, 60 * n).round(2)
    kept = np.flatnonzero(((element == "n") & (charge > 0.3)) == inside)[:n]
    return {"element": element[kept], "charge": charge[kept], "mass": random.normal(size=n)}


def molecules(n_bags, matches, seed=0):
    """Bags of 8 to 20 atoms, and how many in each have the concept: one of `matches`."""
    random = np.random.default_rng(seed)
    counts, sizes = random.choice(matches, n_bags), random.integers(8, 21, n_bags)
    planted = np.concatenate(
        [random.permutation(size) < count for size, count in zip(sizes, counts, strict=True)]
    )
    hits, misses = (pd.DataFrame(atoms(len(planted), random, side)) for side in (True, False))
    table = misses.mask(pd.Series(planted), hits, axis=0)
    ends = sizes.cumsum()
    return [table.iloc[end - size : end] for size, end in zip(sizes, ends, strict=True)], counts


def marked_bags(n_bags=60, seed=0):
    """Bags of 1, 2, 3 and 5 instances and three classes, and the instance that marks each class."""
    random = np.random.default_rng(seed)
    bags, marks = [], []
    for number in range(n_bags):
        values = random.random(([1, 2, 3, 5][number % 4], 3))
        marks.append(int(random.integers(len(values))))
        values[marks[-1], number % 3] += 3
        bags.append(pd.DataFrame(values, columns=["a", "b", "c"]))
    return bags, np.array(["ant", "bee", "cat"])[np.arange(n_bags) % 3], marks
