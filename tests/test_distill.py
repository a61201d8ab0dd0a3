import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_wine, make_multilabel_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ruleml
from ruleml.learners.distillation import _with_crosses
from tests.frames import messy_frame

X, y = load_wine(return_X_y=True, as_frame=True)
TEACHER = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)


def test_it_gives_a_short_model_and_its_held_out_fidelity(tmp_path):
    model = ruleml.distill(TEACHER, X, max_rules=6)
    held_out = X.iloc[list(model.held_out)]
    assert isinstance(model, ruleml.RuleModel) and len(model.rules) <= 6 and len(held_out) == 44
    assert 0.85 < model.fidelity == (model.predict(held_out) == TEACHER.predict(held_out)).mean()
    assert pickle.loads(pickle.dumps(model)).fidelity == model.fidelity
    ruleml.save(model, tmp_path / "model.json")
    for copy in (ruleml.load(tmp_path / "model.json"), ruleml.parse(str(model))):
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))


def test_held_out_rows_do_not_shape_the_rules():
    rng = np.random.default_rng(0)
    rows = rng.random((200, 30))
    memoriser = KNeighborsClassifier(1).fit(rows, rng.random(200) < 0.5)
    model = ruleml.distill(memoriser, rows, holdout=0.5, max_rules=60)
    fitted = np.delete(rows, model.held_out, axis=0)
    assert (model.predict(fitted) == memoriser.predict(fitted)).mean() > 0.9
    assert model.fidelity < 0.7


def test_the_evidence_counts_only_real_rows():
    model = ruleml.distill(TEACHER, X)
    fitted = X.drop(index=list(model.held_out))
    for rule, rows in zip(model.rules, model.firing(fitted).toarray().T, strict=True):
        assert rule.evidence.rows == rows.sum()
        assert rule.evidence.counts.get(1, 0) == (TEACHER.predict(fitted)[rows] == 1).sum()


def test_the_rules_of_a_teacher_on_a_raw_frame_come_back():
    frame, decision = messy_frame(400)
    teacher = ruleml.HierarchicalLADClassifier().fit(frame, decision)
    model = ruleml.distill(teacher, pl.from_pandas(frame.assign(leak=decision)))
    assert model.fidelity >= 0.97 and "leak" not in str(model)
    assert "income is missing" in str(model)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_label_matrix_keeps_its_names(container):
    rows, Y = make_multilabel_classification(200, 8, n_classes=3, random_state=0)
    teacher = ruleml.LIEMLClassifier().fit(container(rows), pd.DataFrame(Y, columns=[*"abc"]))
    model = ruleml.distill(teacher, container(rows), n_synthetic=500)
    ours, theirs = (m.predict(rows[list(model.held_out)]) for m in (model, teacher))
    assert model.classes == ("a", "b", "c")
    assert model.fidelity == (ours == theirs).all(axis=1).mean()
    assert 0.75 < model.label_fidelity == pytest.approx(f1_score(theirs, ours, average="micro"))


def test_a_classifier_of_bags():
    rng = np.random.default_rng(0)
    bags = [rng.random((4, 2)) for _ in range(120)]
    teacher = ruleml.BagClassifier().fit(bags, [bag[:, 0].max() > 0.85 for bag in bags])
    model = ruleml.distill(teacher, bags)
    assert model.bags and model.fidelity > 0.85


def test_another_student_is_cloned_and_obeys_the_limit():
    student = ruleml.AssociativeClassifier(combine="first")
    model = ruleml.distill(TEACHER, X, student=student, max_rules=4, n_synthetic=0)
    assert model.groups[0].first_match and len(model.rules) <= 4
    assert not hasattr(student, "model_")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_cross_takes_its_cells_from_two_rows(container):
    rows = np.arange(20)[:, None] * np.ones(12) * (np.arange(12) % 3 - 1.5)
    crossed = _with_crosses(container(rows), 50, None, np.random.default_rng(0))
    crossed = crossed.toarray() if sparse.issparse(crossed) else np.asarray(crossed)
    np.testing.assert_array_equal(crossed[:20], rows)
    assert [len(set(row)) for row in crossed[20:] / rows[1]] == [2] * 50


@pytest.mark.parametrize(
    ("teacher", "rows", "options", "error", "message"),
    [
        (LogisticRegression(), X, {}, NotFittedError, "not fitted"),
        (LinearRegression().fit(X, y), X, {}, TypeError, "fitted classifier"),
        (TEACHER, X, {"holdout": 1}, ValueError, "holdout"),
        (TEACHER, X.head(1), {}, ValueError, "too few rows"),
    ],
)
def test_bad_input_is_named(teacher, rows, options, error, message):
    with pytest.raises(error, match=message):
        ruleml.distill(teacher, rows, **options)


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray])
def test_identifiers_yield_no_rules_though_crosses_repeat_them(container):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((80, 6))).add_prefix("x")
    frame.insert(0, "id", [f"case-{row}" for row in range(80)])
    rows = container(frame)
    teacher = ruleml.RandomDecisionTreesClassifier(30).fit(rows, random.random(80) < 0.5)
    model = ruleml.distill(teacher, rows, max_rules=14)
    assert model.rules
    assert "case-" not in str(model)
