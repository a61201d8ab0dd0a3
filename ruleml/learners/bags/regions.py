"""The regions of instance space in which a bag's instances are counted: nodes, or clusters."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

from ruleml.data.numeric import Matrix, learn_numeric
from ruleml.data.table import Table
from ruleml.kernels.bits import unpack
from ruleml.kernels.routing import find_leaves
from ruleml.model import Heads, Pattern, Splits, Tree, cover


class Regions(Protocol):
    """Numbered regions, some inside others."""

    parents: np.ndarray  # int32: the region around each one, which comes before it, or -1
    most_per_instance: int  # no instance lies in more regions

    def locate(self, instances: Table) -> np.ndarray:
        """The innermost regions of the instances, as an int32 (partitions, instances) array."""

    def members(self, instances: Table, regions: Sequence[int]) -> np.ndarray:
        """A boolean (regions, instances) array."""

    def pattern(self, region: int) -> Pattern | None:
        """The conditions that mark out a region, if it has any."""

    def names(self) -> Iterator[str]:
        """Each region in words."""


class TreeRegions:
    """All nodes of some trees or, if `terminal`, their leaves: tree by tree, and depth first."""

    def __init__(self, trees: list[Splits], table: Table, terminal: bool, max_depth: int) -> None:
        self.trees, self.columns, self.max_depth = trees, table.columns, max_depth
        sizes = [len(splits.column) for splits in trees]
        self.node_starts = np.cumsum([0, *sizes])
        is_leaf = np.concatenate([splits.column for splits in trees]) < 0
        self.nodes = np.flatnonzero(is_leaf | (not terminal))  # each region's, across all trees
        self.node_regions = np.zeros(len(is_leaf), np.int32)
        self.node_regions[self.nodes] = np.arange(len(self.nodes))
        self.parents = np.full(len(self.nodes), -1, np.int32)
        self.most_per_instance = len(trees) * (1 if terminal else max_depth + 1)
        if not terminal:
            inner, offsets = np.flatnonzero(~is_leaf), np.repeat(self.node_starts[:-1], sizes)
            for side in ([splits.left for splits in trees], [splits.right for splits in trees]):
                self.parents[(np.concatenate(side) + offsets)[inner]] = inner

    def locate(self, instances: Table) -> np.ndarray:
        values, places = instances.block(0, instances.n_rows), np.arange(len(self.columns))
        leaves = np.empty((len(self.trees), instances.n_rows), np.int32)
        for splits, found in zip(self.trees, leaves, strict=True):
            find_leaves(splits, places, values, found)
        return self.node_regions.take(leaves + self.node_starts[:-1, None].astype(np.int32))

    def members(self, instances: Table, regions: Sequence[int]) -> np.ndarray:
        return unpack(cover(list(map(self.pattern, regions)), instances), instances.n_rows)

    def pattern(self, region: int) -> Pattern:
        tree = int(np.searchsorted(self.node_starts, self.nodes[region], "right")) - 1
        return Pattern(self.tree(tree).path(self.nodes[region] - self.node_starts[tree]))

    def names(self) -> Iterator[str]:
        counted = np.zeros(self.node_starts[-1], bool)
        counted[self.nodes] = True
        for number, start in enumerate(self.node_starts[:-1]):
            tree, waiting = self.tree(number), {0: Pattern()}
            for node in range(tree.n_nodes):
                pattern = waiting.pop(node)
                if counted[start + node]:
                    yield str(pattern)
                if tree.splits.column[node] >= 0:
                    left, right = tree.branches(node)
                    waiting[tree.splits.left[node]] = Pattern([*pattern, left])
                    waiting[tree.splits.right[node]] = Pattern([*pattern, right])

    def tree(self, number: int) -> Tree:
        """One tree, whose leaves give no points."""
        splits, nothing = self.trees[number], np.empty(0)
        zeros = np.zeros(len(splits.column) + 1)
        return Tree(self.columns, splits, (), Heads(zeros, nothing, nothing, nothing, zeros[1:]))


class ClusterRegions:
    """The k-means clusters of the instances, with numbers scaled and categories one-hot."""

    most_per_instance = 1

    def __init__(self, table: Table, n_clusters: int, random_state: Any) -> None:
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning
        from threadpoolctl import threadpool_limits

        self.coding = learn_numeric(table)
        kmeans = KMeans(min(n_clusters, table.n_rows), random_state=random_state)
        # On several threads the centres would depend on the order in which sums arrive.
        with warnings.catch_warnings(), threadpool_limits(1, "openmp"):
            warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than clusters
            kmeans.fit(_with_small_indices(self.coding.encode(table)))
        self.centres = kmeans.cluster_centers_[np.unique(kmeans.labels_)]
        self.parents = np.full(len(self.centres), -1, np.int32)

    def locate(self, instances: Table) -> np.ndarray:
        nearness = self.coding.encode(instances) @ self.centres.T - (self.centres**2).sum(1) / 2
        return nearness.argmax(axis=1).astype(np.int32)[None]

    def members(self, instances: Table, regions: Sequence[int]) -> np.ndarray:
        return self.locate(instances) == np.array(regions)[:, None]

    def pattern(self, region: int) -> None:
        return None

    def names(self) -> Iterator[str]:
        return (f"cluster {number}" for number in range(len(self.centres)))


def _with_small_indices(matrix: Matrix) -> Matrix:
    """scikit-learn's k-means refuses 64-bit indices."""
    if isinstance(matrix, np.ndarray):
        return matrix
    indices, starts = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return csr_array((matrix.data, indices, starts), matrix.shape)
