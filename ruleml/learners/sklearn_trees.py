"""`from_sklearn`: a scikit-learn decision tree as a `RuleModel`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from ruleml.data.columns import Column, Kind, Schema
from ruleml.data.sources import unique_names
from ruleml.model import Decision, Evidence, Heads, Link, Output, RuleModel, Splits, Tree

_SCALE = 10_000


def from_sklearn(
    tree: Any, feature_names: Sequence[str] | None = None, target: str = "y"
) -> RuleModel:
    """Convert a fitted decision tree classifier, keeping its predictions.

    scikit-learn rounds each value to float32 before it compares, and a `RuleModel` never rounds.
    So each threshold becomes the greatest float64 that scikit-learn sends left, which takes up to
    17 digits to print. Missing values go the way that they do in scikit-learn. Probabilities agree
    to about 0.001. A tree with several 0/1 outputs becomes a multilabel model.

    `feature_names` names the columns of a tree that was fitted on an array.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [3], [4]], ["low", "low", "high", "high"])
    >>> from_sklearn(tree).predict([[2.5], [2.6]]).tolist()
    ['low', 'high']
    """
    tree = getattr(tree, "best_estimator_", tree)
    if not isinstance(tree, DecisionTreeClassifier):
        raise TypeError(
            f"from_sklearn takes a decision tree classifier, not a {type(tree).__name__}. "
            "For any other classifier, use ruleml.distill."
        )
    check_is_fitted(tree)
    schema, nodes = _schema(tree, feature_names), tree.tree_
    inner = nodes.children_left >= 0
    splits = Splits(
        np.where(inner, nodes.feature, -1),
        np.where(inner, _float64_cuts(nodes.threshold), np.nan),
        nodes.missing_go_to_left.astype(bool),
        nodes.children_left,
        nodes.children_right,
        np.zeros(nodes.node_count + 1),
        np.zeros(0),
    )
    multilabel = tree.n_outputs_ > 1
    classes, shares, points = _label_points(tree) if multilabel else _class_points(tree)
    rows = nodes.weighted_n_node_samples
    entries = sparse.csr_array((shares > 0) & ~inner[:, None])
    places = entries.nonzero()
    counts = (shares * rows[:, None]).round(9)
    heads = Heads(entries.indptr, entries.indices, points[places], counts[places], rows)
    return RuleModel(
        schema,
        classes,
        [Output(name, scale=_SCALE, threshold=_SCALE // 2 * multilabel) for name in classes],
        [Tree(schema.columns, splits, classes, heads)],
        Decision.THRESHOLD if multilabel else Decision.HIGHEST,
        Link.FREQUENCY,
        target=target,
        evidence=Evidence(rows[0], dict(zip(classes, counts[0], strict=True))),
    )


def _schema(tree: Any, feature_names: Sequence[str] | None) -> Schema:
    given = getattr(tree, "feature_names_in_", None) if feature_names is None else feature_names
    width = tree.n_features_in_
    names = [f"x{j}" for j in range(width)] if given is None else unique_names(given, "The tree")
    if len(names) != width:
        raise ValueError(f"The tree has {width} columns, but feature_names has {len(names)}.")
    columns = tuple(Column(name, Kind.NUMBER, j) for j, name in enumerate(names))
    return Schema(columns, width, named=given is not None)


def _float64_cuts(thresholds: np.ndarray) -> np.ndarray:
    """The greatest float64 that is at most each threshold once it is rounded to float32."""
    below = thresholds.astype(np.float32)
    below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
    middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    cuts = np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))
    return np.where(np.isinf(thresholds), np.inf, cuts)


def _class_points(tree: Any) -> tuple[tuple[Any, ...], np.ndarray, np.ndarray]:
    shares = tree.tree_.value[:, 0]
    points, winners = np.rint(shares * _SCALE), shares.argmax(axis=1)
    # Rounding must not let an earlier class tie with the winner.
    overtaken = np.flatnonzero(points.argmax(axis=1) != winners)
    points[overtaken, winners[overtaken]] += 1
    return tuple(tree.classes_.tolist()), shares, points


def _label_points(tree: Any) -> tuple[tuple[Any, ...], np.ndarray, np.ndarray]:
    values = tree.tree_.value
    shares, chosen = np.zeros(values.shape[:2]), np.zeros(values.shape[:2], bool)
    for label, classes in enumerate(tree.classes_):
        if not set(classes.tolist()) <= {0, 1}:
            raise ValueError(f"Output {label} of the tree is not 0/1. Fit a tree for it alone.")
        shares[:, label] = values[:, label, : len(classes)] @ classes
        chosen[:, label] = classes[values[:, label].argmax(axis=1)]
    points, half = np.rint(shares * _SCALE), _SCALE // 2
    points = np.where(chosen, np.maximum(points, half + 1), np.minimum(points, half))
    return tuple(range(tree.n_outputs_)), shares, points
