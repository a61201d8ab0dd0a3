"""Bags as fixed-length vectors."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import csr_array
from sklearn.base import TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions

from ruleml.data.bags import BagList, Bags, check_bags
from ruleml.data.table import Table
from ruleml.learners.arguments import draw_seeds
from ruleml.learners.bags.counting import Piece, count_bags, join_pieces
from ruleml.learners.bags.regions import ClusterRegions, Regions, TreeRegions
from ruleml.learners.bags.trees import region_trees
from ruleml.learners.base import Estimator
from ruleml.learners.random_trees.growth import sample_rows
from ruleml.learners.running import map_jobs, with_progress
from ruleml.model import Tree

# Bags are copied into one table in runs of about this many values.
_RUN_CELLS = 2**22
_POSITIVE = Interval(Integral, 1, None, closed="left")


class BagEncoder(TransformerMixin, Estimator):
    """Describe each bag by how its instances spread over regions of instance space.

    Random trees that never see a label cut the instances into nested regions. A bag becomes the
    share of its instances in each region, so any ordinary learner can take it from there.

    Parameters
    ----------
    encoding : {"path", "terminal", "kmeans"}
        The regions: every node of every tree, only the leaves, or k-means clusters.
    values : {"shares", "counts"}
        Whether the number of instances in a region is divided by the size of the bag.
    n_estimators, max_depth : int
        The number of trees and their depth. A tree has at most `2 ** (max_depth + 1) - 1` nodes.
    n_clusters : int
        For "kmeans". There are fewer if the instances have fewer distinct values.
    max_samples : int or None
        The regions are drawn on a random sample of at most this many instances. All instances are
        counted.
    sparse_output : bool
        False gives a dense array, which `set_output` needs to make a frame.
    categorical_features : names, positions or a mask
        The columns whose numbers stand for categories.
    random_state, n_jobs, verbose
        As in scikit-learn. The result is the same for any `n_jobs`.

    Examples
    --------
    >>> bags = [np.array([[1.5], [1.5], [9.0], [9.0]]), np.array([[9.0]])]
    >>> encoder = BagEncoder(n_estimators=1, max_depth=1).fit(bags)
    >>> encoder.get_feature_names_out().tolist()
    ['always', 'x0 <= 5', 'x0 > 5 or missing']
    >>> encoder.transform(bags).toarray().tolist()
    [[1.0, 0.5, 0.5], [1.0, 0.0, 1.0]]

    References
    ----------
    E. Ş. Küçükaşcı and M. G. Baydoğan, "Bag encoding strategies in multiple instance learning
    problems", Information Sciences, 2018.
    """

    _takes_bags = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "encoding": [StrOptions({"path", "terminal", "kmeans"})],
        "values": [StrOptions({"shares", "counts"})],
        "n_estimators": [_POSITIVE],
        "max_depth": [_POSITIVE],
        "n_clusters": [_POSITIVE],
        "max_samples": [_POSITIVE, None],
        "sparse_output": ["boolean"],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        encoding: str = "path",
        *,
        values: str = "shares",
        n_estimators: int = 100,
        max_depth: int = 6,
        n_clusters: int = 100,
        max_samples: int | None = 20_000,
        sparse_output: bool = True,
        categorical_features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.encoding = encoding
        self.values = values
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.n_clusters = n_clusters
        self.max_samples = max_samples
        self.sparse_output = sparse_output
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> "BagEncoder":
        """Draw the regions from a list of bags. `y` is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The same as `fit` and then `transform`, but the bags are read once."""
        return self._output(self._encode(self._fit(X)))

    def transform(self, X: Any) -> Any:
        """A (bags, regions) CSR array."""
        self._check_fitted()
        return self._output(self._encode(X if isinstance(X, Bags) else check_bags(X)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Each region's pattern. One that comes again is marked "#2", "#3" and so on."""
        self._check_fitted()
        known = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        if input_features is not None and not np.array_equal(input_features, known):
            raise ValueError(
                "input_features must be the training columns' names, which the patterns use. "
                "To rename them, fit on frames."
            )
        seen: Counter[str] = Counter()
        names = []
        for name in self.regions_.names():
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name}  #{seen[name]}")
        return np.array(names, object)

    def bag_tree(self, bag: Any, tree: int = 0) -> tuple[Tree, np.ndarray]:
        """One of the trees, and each of its nodes' share of one bag's instances."""
        bags, regions = self._read([bag]), self.regions_
        if not isinstance(regions, TreeRegions):
            raise ValueError('The "kmeans" encoding has no trees. Use "path" or "terminal".')
        if not 0 <= tree < len(regions.trees):
            raise ValueError(f"There is no tree {tree}. Pick one of 0 to {len(regions.trees) - 1}.")
        nodes = TreeRegions([regions.trees[tree]], bags.instances, False, regions.max_depth)
        shares = join_pieces(count_bags(bags, nodes, shares=True), len(nodes.parents))
        return regions.tree(tree), shares.toarray()[0]

    def _fit(self, X: Any) -> Bags | BagList:
        """Gives the bags back, as read so far."""
        self._validate_params()
        bags: Any = X if isinstance(X, Bags) else check_bags(X)
        seed = self.seed_ = draw_seeds(self.random_state, 1)[0] % 2**32
        rows = sample_rows(int(bags.starts[-1]), self.max_samples, seed)
        if rows is not None and isinstance(bags, BagList) and bags.n_cells > 4 * _RUN_CELLS:
            sample = self._learn_features(bags.thinned(rows)).instances
            # Of a column that is empty in the sample, not even the kind is known.
            arrays = zip(sample.columns, sample.arrays, strict=False)
            empty = {column.name for column, values in arrays if np.isnan(values).all()}
            self._schema = self._schema.keep(set(self._schema.index) - empty)
        else:
            bags = self._learn_features(bags)
            sample = bags.instances if rows is None else bags.instances.take(rows)
        self.regions_ = self._draw_regions(sample.narrow(self._schema), seed)
        return bags

    def _draw_regions(self, sample: Table, seed: int) -> Regions:
        if not sample.columns:
            raise ValueError(
                "The bags hold nothing but identifiers. Add the instances' own columns."
            )
        if self.encoding == "kmeans":
            return ClusterRegions(sample, self.n_clusters, seed)
        trees = region_trees(sample, self.n_estimators, self.max_depth, seed, self.n_jobs)
        return TreeRegions(trees, sample, self.encoding == "terminal", self.max_depth)

    def _encode(self, bags: Bags | BagList) -> csr_array:
        n_workers, n_instances = effective_n_jobs(self.n_jobs), int(bags.starts[-1])
        length = _RUN_CELLS // self._schema.width
        if n_workers > 1:  # each worker holds its run's entries
            length = min(length, 4 * _RUN_CELLS // self.regions_.most_per_instance)
        runs = list(bags.runs(max(1, min(length, -(-n_instances // n_workers)))))
        turns = [runs[start : start + n_workers] for start in range(0, len(runs), n_workers)]
        pieces = map(self._count_turn, with_progress(turns, len(turns), "Encoding", self.verbose))
        return join_pieces(chain.from_iterable(pieces), len(self.regions_.parents))

    def _count_turn(self, runs: list[Any]) -> Iterator[Piece]:
        if len(runs) == 1:
            return self._count(runs[0])
        return iter(map_jobs(self._count_whole, runs, self.n_jobs))

    def _count(self, run: Bags | BagList) -> Iterator[Piece]:
        return count_bags(self._read(run), self.regions_, self.values == "shares")

    def _count_whole(self, run: Bags | BagList) -> Piece:
        matrix = join_pieces(self._count(run), len(self.regions_.parents))
        return Piece(matrix.indptr[1:].astype(np.int64), matrix.indices, matrix.data)

    def _output(self, matrix: csr_array) -> Any:
        return matrix if self.sparse_output else matrix.toarray()
