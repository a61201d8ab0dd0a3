import dataclasses
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ruleml
from ruleml.model import Contains, Interval, Link, Membership, Pattern, Presence, Rule, Tree
from ruleml.model.conditions import intersect
from tests.frames import MESSY_RULES, messy_frame
from tests.models import (
    COLUMNS,
    NEW_COLUMNS,
    SHAPES,
    as_records,
    edge_data,
    edge_rows,
    holds,
    random_condition,
    random_model,
    reference_amount,
    reference_answer,
    reference_scores,
)

every_shape = pytest.mark.parametrize("shape", SHAPES)


@every_shape
def test_predicts_as_a_reader_would(shape):
    for seed in range(4):
        model = random_model(shape, seed)
        data = edge_data(model, 30 if model.bags else 70, seed)
        if model.is_amount:
            amounts = [float(reference_amount(model, row)) for row in as_records(data)]
            slack = 1e-12 if model.link is Link.FACTORS else 0
            np.testing.assert_allclose(model.predict(data), amounts, rtol=slack)
            continue
        expected = [reference_scores(model, row) for row in as_records(data)]
        assert model.scores(data).tolist() == [list(scores.values()) for scores in expected]
        assert model.predict(data).tolist() == [reference_answer(model, s) for s in expected]


@every_shape
def test_text_file_and_pickle_are_the_model(shape, tmp_path):
    for seed in range(6):
        model = random_model(shape, seed)
        data = edge_data(model, 40 if model.bags else 150)
        ruleml.save(model, tmp_path / "model.json")
        loaded, parsed = ruleml.load(tmp_path / "model.json"), ruleml.parse(str(model))
        predicted = model.predict(data)
        for copy in (loaded, parsed, pickle.loads(pickle.dumps(model))):
            # A parsed tree is a list, which cannot be known to answer every row.
            alike = copy.abstains == model.abstains
            np.testing.assert_array_equal(copy.predict(data), predicted, strict=alike)
            if not model.is_amount:
                np.testing.assert_array_equal(copy.predict_proba(data), model.predict_proba(data))
            assert copy.n_conditions == model.n_conditions
        assert str(loaded) == str(model)
        assert loaded.to_frame().equals(model.to_frame())
        reprinted = str(parsed).replace("Otherwise: undecided\n" * (shape == "concluding_tree"), "")
        assert reprinted.splitlines()[1:] == str(model).splitlines()[1:]


@pytest.mark.parametrize("shape", [s for s in SHAPES if not random_model(s).is_amount])
def test_probabilities_agree_with_the_decision(shape):
    for seed in range(4):
        model = random_model(shape, seed)
        data = model.read(edge_data(model, 100))
        probabilities = model.predict_proba(data)
        if model.multilabel:
            assert ((probabilities > 0) & (probabilities < 1)).all()
        else:
            np.testing.assert_allclose(probabilities.sum(axis=1), 1)
            likeliest = model.classes_[probabilities.argmax(axis=1)]
            if model.link in (Link.SOFTMAX, Link.FREQUENCY, Link.CHAIN) or shape == "binary":
                assert (likeliest == model.predict(data)).all()


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "factors"])
def test_fired_rules_add_up_to_the_scores(shape):
    model = random_model(shape, 1)
    data = edge_data(model, 80)
    points = [[rule.points.get(o.name, 0) for o in model.outputs] for rule in model.rules]
    sums = model.firing(data) @ np.reshape(points, (-1, len(model.outputs)))
    assert (sums + [output.start for output in model.outputs] == model.scores(data)).all()


@pytest.mark.parametrize(
    "shape", ["label_chain", "forest", "bags", "words", "bag_words", "factors", "undecided"]
)
def test_a_prediction_does_not_depend_on_its_batch(shape):
    model = random_model(shape)
    data = as_records(edge_data(model, 37))
    run = model.predict if model.is_amount else model.predict_proba
    alone = np.concatenate([run([row]) for row in data])
    np.testing.assert_allclose(run(data * 130), np.concatenate([alone] * 130), rtol=1e-12)


def test_many_threads_share_one_model():
    model, frames = random_model("forest"), [edge_rows(500, seed) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(model.predict_proba, frames))
    np.testing.assert_array_equal(together, [model.predict_proba(frame) for frame in frames])


def test_merged_conditions_mean_both():
    rng, rows = random.Random(0), as_records(edge_rows(200, 0, COLUMNS + NEW_COLUMNS))
    for _ in range(800):
        column = rng.choice(COLUMNS + NEW_COLUMNS)
        first, second = random_condition(rng, column), random_condition(rng, column)
        if {type(first), type(second)} == {Interval, Membership}:
            with pytest.raises(ValueError, match="one column in two ways"):
                intersect(first, second)
            continue
        if isinstance(first, Contains) and isinstance(second, Contains):
            second = dataclasses.replace(second, phrase=first.phrase)
        both = intersect(first, second)
        expected = [holds(first, row) and holds(second, row) for row in rows]
        assert [both is not None and holds(both, row) for row in rows] == expected


def test_size_counts_what_is_printed():
    conditions = [Interval("a", 1, 2), Membership("b", ("x", "y", "z")), Presence("c", True)]
    assert Pattern(conditions).size == 2 + 3 + 1


def test_the_true_rules_of_the_messy_frame():
    X, y = messy_frame()
    model = ruleml.parse(MESSY_RULES)
    assert (model.predict(X) == y).all()
    assert str(model) == MESSY_RULES
    assert model.predict(X.head(0)).shape == (0,)
    assert model.to_frame()["pattern"][2] == 'region = "north"'


def test_a_model_cannot_change():
    model = random_model("tree")
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.target = "other"
    with pytest.raises(TypeError):
        model.rules[0].points["other"] = 1
    with pytest.raises(ValueError, match="read-only"):
        model.groups[0].splits.left[0] = 0


def test_points_are_integers():
    with pytest.raises(TypeError):
        Rule(Pattern(), {"a": 0.5})


def test_a_forest_prints_a_summary_that_does_not_parse():
    model = random_model("forest")
    forest = dataclasses.replace(model, groups=model.groups * 60)
    assert all(isinstance(group, Tree) for group in forest.groups)
    assert len(str(forest).splitlines()) < 15
    with pytest.raises(ValueError, match="to_text"):
        ruleml.parse(str(forest))
    X = edge_rows()
    np.testing.assert_array_equal(ruleml.parse(forest.to_text()).scores(X), forest.scores(X))
