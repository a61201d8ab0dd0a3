import numpy as np
import pytest
from sklearn.datasets import load_iris, make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import ruleml


def probes(tree, X):
    """Rows with one value at or beside a threshold, or beside the float32 rounding around it."""
    rows = [X]
    for column, cut in zip(tree.tree_.feature, tree.tree_.threshold, strict=True):
        if column < 0 or np.isinf(cut):
            continue
        near = np.float32(cut)
        singles = [np.nextafter(near, np.float32(end)) for end in (-np.inf, np.inf)]
        points = [cut, float(near), *((float(near) + float(other)) / 2 for other in singles)]
        for value in (np.nextafter(p, end) for p in points for end in (-np.inf, p, np.inf)):
            rows.append(X[::5].copy())
            rows[-1][:, column] = value
    return np.vstack(rows)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ExtraTreeClassifier])
@pytest.mark.parametrize("options", [{}, {"max_leaf_nodes": 7, "class_weight": "balanced"}])
def test_the_same_predictions_at_every_edge(kind, options, tmp_path):
    X, y = load_iris(return_X_y=True)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    X[:30, 0] = np.nan
    tree = kind(random_state=0, **options).fit(X, np.array(["a", "b", "c"])[y])
    model, rows = ruleml.from_sklearn(tree), probes(tree, X)
    ruleml.save(model, tmp_path / "tree.json")
    for copy in (model, ruleml.parse(str(model)), ruleml.load(tmp_path / "tree.json")):
        np.testing.assert_array_equal(copy.predict(rows), tree.predict(rows))
        np.testing.assert_allclose(copy.predict_proba(rows), tree.predict_proba(rows), atol=1e-3)


def test_a_near_tie_keeps_its_winner():
    tree = DecisionTreeClassifier().fit([[0], [0]], ["a", "b"], sample_weight=[1, 1 + 1e-9])
    assert ruleml.from_sklearn(tree).predict([[0]]).tolist() == ["b"]


def test_labels_and_names():
    X, Y = make_multilabel_classification(random_state=0)
    Y[:, 0] = 1
    tree = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, Y)
    model = ruleml.from_sklearn(tree, [f"word {j}" for j in range(20)])
    np.testing.assert_array_equal(model.predict(X), tree.predict(X))
    assert "`word " in str(model)


def test_other_models_are_sent_to_distill():
    with pytest.raises(TypeError, match="distill"):
        ruleml.from_sklearn(RandomForestClassifier())
