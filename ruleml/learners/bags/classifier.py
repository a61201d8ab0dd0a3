"""Bag encoding, followed by any classifier."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.multioutput import MultiOutputClassifier
from sklearn.utils import get_tags
from sklearn.utils._param_validation import HasMethods
from sklearn.utils.metaestimators import available_if

from ruleml.data.bags import Bags
from ruleml.data.target import Target
from ruleml.learners.bags.blend import RegionBlend
from ruleml.learners.bags.encoder import BagEncoder
from ruleml.learners.bags.profile import Profile
from ruleml.learners.bags.reasons import Inquiry
from ruleml.learners.base import Classifier
from ruleml.learners.wrapping import check_takes_weights, fit_clone
from ruleml.model import Explanation, OnDemand, Tree

_LEAST_PROBABILITY = 1e-12
_FEWEST_TREES, _MOST_ENTRIES = 16, 64_000_000
# Bags are encoded and classified in runs of about this many instances.
_RUN_INSTANCES = 2**13


def _default_trees(bags: Bags, max_depth: int) -> int:
    """Enough to try each column near a root, as far as memory allows."""
    wanted = np.clip(3 * len(bags.instances.columns), 200, 600)
    entries_a_tree = np.minimum(bags.sizes * (max_depth + 1), 2 ** min(max_depth + 1, 40)).sum()
    return int(np.clip(_MOST_ENTRIES // entries_a_tree, _FEWEST_TREES, wanted))


def _gives_probabilities(self: "BagClassifier") -> bool:
    return self.estimator is None or hasattr(self.estimator, "predict_proba")


def _gives_scores(self: "BagClassifier") -> bool:
    return _gives_probabilities(self) or hasattr(self.estimator, "decision_function")


class BagClassifier(Classifier):
    """Classify bags of instances by the regions in which their instances fall.

    A `BagEncoder` turns each bag into one vector, and an ordinary classifier learns from those. It
    assumes nothing about how instances decide a bag's class. It is the accurate one of the bag
    learners, and has no `model_` to read: `explain` accounts for one prediction at a time, and
    `BagRuleClassifier` gives rules.

    Parameters
    ----------
    estimator : classifier or None
        Any scikit-learn classifier. By default, a ridge regression on all regions is averaged with
        extra trees on those that go most with the classes.
    n_estimators : int or None
        The number of trees. None means three a column, within 200 and 600; or as few as 16, where
        more would give the encoded bags over 64 million entries.
    encoding, values, max_depth, n_clusters, max_samples, categorical_features
        As in `BagEncoder`, but with deeper trees.
    frequency_weights : bool
        Whether `sample_weight` counts repeated bags. By default it says how much each bag matters,
        and its scale changes nothing. The regions are drawn without weights in both cases.
    random_state, n_jobs, verbose
        As in scikit-learn. `random_state` also seeds an `estimator` that has no seed of its own.

    Attributes
    ----------
    encoder_ : BagEncoder
    estimator_ : classifier or None
        None if the training bags all had the same answer. Of labels, it sees those that vary.
    classes_ : ndarray

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> bags = [random.random((5, 2)) for _ in range(40)]
    >>> for bag in bags[:20]:
    ...     bag[3, 0] += 2
    >>> clf = BagClassifier().fit(bags, ["active"] * 20 + ["inert"] * 20)
    >>> why = clf.explain(bags)[0]
    >>> why.prediction, why.instances
    ('active', [3])

    References
    ----------
    E. Ş. Küçükaşcı and M. G. Baydoğan, "Bag encoding strategies in multiple instance learning
    problems", Information Sciences, 2018. The paper classifies with a random forest.
    """

    no_model_reason = (
        "it classifies encoded bags with any classifier. Use explain for one bag's reasons, or "
        "BagRuleClassifier for rules."
    )
    _takes_bags = _takes_labels = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BagEncoder._parameter_constraints,
        "estimator": [HasMethods(["fit", "predict"]), None],
        "n_estimators": [*BagEncoder._parameter_constraints["n_estimators"], None],
        "frequency_weights": ["boolean"],
    }
    del _parameter_constraints["sparse_output"]

    def __init__(
        self,
        estimator: Any = None,
        *,
        encoding: str = "path",
        values: str = "shares",
        n_estimators: int | None = None,
        max_depth: int = 8,
        n_clusters: int = 100,
        max_samples: int | None = 20_000,
        frequency_weights: bool = False,
        categorical_features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.encoding = encoding
        self.values = values
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.n_clusters = n_clusters
        self.max_samples = max_samples
        self.frequency_weights = frequency_weights
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "BagClassifier":
        """Learn from a list of bags, with a class or a row of labels and a weight for each."""
        _, target, weights, bags = self._learn_training(X, y, sample_weight)
        assert bags is not None
        settings = self.get_params(deep=False)
        del settings["estimator"], settings["frequency_weights"]
        settings["n_estimators"] = self.n_estimators or _default_trees(bags, self.max_depth)
        self.encoder_ = BagEncoder(**settings).set_output(transform="default")
        encoded = self.encoder_.fit_transform(bags)
        self._profile = Profile.of(encoded, target.matrix.toarray(), weights)
        self._multilabel = target.multilabel
        constants = target.constants()
        self._always = np.array([constant is True for constant in constants])
        self._varying = np.flatnonzero([constant is None for constant in constants])
        self.estimator_: Any = None
        if len(self._varying):
            self._fit_estimator(encoded, target, None if sample_weight is None else weights)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each bag's class or, after fitting a label matrix, a matrix of 0 and 1."""
        flags = self._ask(self._read(X), "predict")
        return (
            flags.astype(self._label_dtype) if self._multilabel else self.classes_[flags.argmax(1)]
        )

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class or label, in the order of `classes_`."""
        chances = self._ask(self._read(X), "predict_proba")
        least = _LEAST_PROBABILITY * self._multilabel
        return chances.clip(least, 1 - least)

    @available_if(_gives_scores)
    def decision_function(self, X: Any) -> np.ndarray:
        """Log-odds or, failing those, the estimator's scores. Two classes get one column."""
        scores = self._ask(self._read(X), self._method)
        if self._method == "predict_proba":
            scores = scores.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            scores = np.log(scores) - np.log1p(-scores)
        return scores[:, 1] if scores.shape[1] == 2 and not self._multilabel else scores

    def explain(self, X: Any) -> Sequence[Explanation]:
        """For each bag, the regions and the instances that drove its prediction."""
        bags = self._read(X)
        return OnDemand(bags.n_rows, partial(self._explain, bags))

    def bag_tree(self, bag: Any, tree: int = 0) -> tuple[Tree, np.ndarray]:
        """One of the encoder's trees, and each of its nodes' share of one bag's instances."""
        self._check_fitted()
        return self.encoder_.bag_tree(bag, tree)

    @property
    def _method(self) -> str:
        """The finest figure that the estimator gives."""
        if _gives_probabilities(self):
            return "predict_proba"
        return "decision_function" if _gives_scores(self) else "predict"

    def _fit_estimator(self, encoded: csr_array, target: Target, weights: Any) -> None:
        estimator = (
            RegionBlend(None, self.n_jobs) if self.estimator is None else clone(self.estimator)
        )
        for name, seed in estimator.get_params().items():
            if name.rpartition("__")[2] == "random_state" and seed is None:
                estimator.set_params(**{name: self.encoder_.seed_})
        if weights is not None:
            check_takes_weights(estimator, self.frequency_weights)
        tags = get_tags(estimator)
        self._dense = not tags.input_tags.sparse
        if target.multilabel:
            y = target.matrix[:, self._varying].toarray().astype(np.int64)
            if y.shape[1] == 1:
                y = y[:, 0]
            elif not (tags.classifier_tags and tags.classifier_tags.multi_label):
                estimator = MultiOutputClassifier(estimator, n_jobs=self.n_jobs)
        else:
            y = self.classes_[target.codes]
        X = encoded.toarray() if self._dense else encoded
        self.estimator_ = fit_clone(estimator, X, y, weights, self.frequency_weights)

    def _ask(self, bags: Bags, method: str) -> np.ndarray:
        """The estimator's figures, with one column for each class or label."""
        fixed = 2.0 * self._always - 1 if method == "decision_function" else 1.0 * self._always
        figures = np.tile(fixed, (bags.n_rows, 1))
        if self.estimator_ is not None:
            runs = map(self.encoder_._encode, bags.runs(_RUN_INSTANCES))
            figures[:, self._varying] = np.vstack([self._figures(run, method) for run in runs])
        return figures

    def _figures(self, encoded: csr_array, method: str) -> np.ndarray:
        estimator = self.estimator_
        X = encoded.toarray() if self._dense else encoded
        if isinstance(estimator, MultiOutputClassifier) and method == "decision_function":
            return np.column_stack([one.decision_function(X) for one in estimator.estimators_])
        if method == "predict" and not self._multilabel:
            if not _gives_probabilities(self):
                return estimator.predict(X)[:, None] == self.classes_
            method = "predict_proba"  # so that the two never disagree
        figures = getattr(estimator, method)(X)
        if isinstance(figures, list):  # one pair of columns a label
            return np.column_stack([label[:, 1] for label in figures])
        if figures.ndim == 1:
            figures = np.column_stack([-figures, figures])
        return figures[:, -len(self._varying) :]

    def _explain(self, bags: Bags, number: int) -> Explanation:
        instances, labels, method = bags.bag(number), self.classes_.tolist(), self._method
        bag = Bags(instances, np.array([0, instances.n_rows]))
        figures, flags = self._ask(bag, method)[0], self._ask(bag, "predict")[0]
        chosen = np.flatnonzero(flags).tolist() if self._multilabel else [int(flags.argmax())]
        amounts, reasons = self.encoder_._encode(bag).toarray()[0], []
        for output in np.intersect1d(chosen, self._varying).tolist():
            inquiry = Inquiry(
                instances,
                amounts,
                self.encoder_.regions_,
                self._profile,
                output,
                labels[output],
                partial(lambda column, rest: self._ask(rest, method)[:, column], output),
                "probability" if method == "predict_proba" else "score",
                self.values == "shares",
            )
            reasons += inquiry.reasons(figures[output])
        conclusion = (
            f"These stand out among the {len(amounts):,} regions that the classifier weighs."
            if reasons
            else "No region of this bag stands out from the training bags."
        )
        scores = dict(zip(labels, figures.tolist(), strict=True))
        if self._multilabel:
            return Explanation(tuple(labels[k] for k in chosen), reasons, conclusion, scores)
        chance = scores[labels[chosen[0]]] if method == "predict_proba" else None
        return Explanation(labels[chosen[0]], reasons, conclusion, scores, chance)
