"""The project's label-blind trees, grown as suits an encoding: many, shallow, on one sample."""

import numpy as np

from ruleml.data.table import Table
from ruleml.learners.arguments import draw_seeds
from ruleml.learners.random_trees.growth import Grower
from ruleml.learners.running import in_shares
from ruleml.model import Splits

# Cuts anywhere in a node's range set outliers apart. So that skewed columns are also cut where
# their values crowd, every fourth tree cuts between two of the node's instances.
_RANKED_EVERY = 4
# Up to this many values, even a sample of mostly zeros is read column by column.
_MOST_DENSE_CELLS = 2**23


def region_trees(
    table: Table, n_trees: int, max_depth: int | None, seed: int, n_jobs: int | None
) -> list[Splits]:
    """Every column that varies in a node has the same chance, as in the bag-encoding paper.

    A large sparse sample is the exception: its columns are drawn among the stored entries.
    """
    plain, ranked = Grower(table, max_depth), Grower(table, max_depth, by_rank=1.0)
    sample = plain.sample(None, by_columns=table.n_rows * len(table.columns) <= _MOST_DENSE_CELLS)
    tasks = [
        (plain if number % _RANKED_EVERY else ranked, own_seed)
        for number, own_seed in enumerate(draw_seeds(seed, n_trees), 1)
    ]
    grown = in_shares(
        lambda share: [grower.grow(sample, own_seed)[:2] for grower, own_seed in share],
        tasks,
        n_jobs,
    )
    # Shortening the cuts tree by tree would take longer than growing the trees.
    trees, aboves = zip(*grown, strict=True)
    cuts = np.concatenate([tree.threshold for tree in trees])
    plain.shorten(cuts, np.concatenate(aboves), np.concatenate([tree.column for tree in trees]))
    parts = np.split(cuts, np.cumsum(list(map(len, aboves[:-1]))))
    return [tree._replace(threshold=part) for tree, part in zip(trees, parts, strict=True)]
