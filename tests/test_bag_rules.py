"""BagRuleClassifier finds planted concepts, within its limits, and its model is like any other."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import ruleml
from ruleml.data.bags import learn_bags
from ruleml.kernels.bits import unpack
from ruleml.kernels.literals import ABOVE, AT_MOST, OR_MISSING
from ruleml.learners.bag_rules import search as searching
from ruleml.learners.bag_rules import training_set
from ruleml.learners.bag_rules.quotas import GradHess, Quota
from ruleml.model import Pattern, cover
from tests.bags import molecules

CONCEPTS = {
    "at least 1 instance has": ([0, 0, 1, 2], lambda n: n >= 1),
    "at least 3 instances have": (range(6), lambda n: n >= 3),
    # Both classes have 3 matches on average.
    "2 to 4 instances have": ([0, 1, 2, 3, 3, 4, 5, 6], lambda n: (n >= 2) & (n <= 4)),
}


def diffuse_bags(n_bags, seed):
    """Every column says a little about the class."""
    random = np.random.default_rng(seed)
    y = np.arange(n_bags) % 2
    return list(random.normal(0.2 * y[:, None, None], size=(n_bags, 5, 20))), y


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("quota", CONCEPTS)
def test_a_planted_concept_gives_just_its_rule(quota, noise):
    matches, holds = CONCEPTS[quota]
    bags, counts = molecules(250, matches)
    y = holds(counts) ^ (np.random.default_rng(1).random(250) < noise)
    classifier = ruleml.BagRuleClassifier().fit(bags, y)
    (rule,) = classifier.model_.rules
    assert str(rule.pattern).startswith(f'{quota} element = "n" and charge > ')
    bags, counts = molecules(200, matches, seed=1)
    assert classifier.score(bags, holds(counts)) > 0.97


def test_a_share_is_told_from_a_count():
    random = np.random.default_rng(0)
    bags = [pd.DataFrame({"late": random.random(n) < random.random()}) for n in range(5, 205)]
    y = [5 * bag["late"].sum() >= 2 * len(bag) for bag in bags]
    (rule,) = ruleml.BagRuleClassifier().fit(bags, y).model_.rules
    assert str(rule.pattern).removesuffix(" or missing") in (
        "at least 40% of instances have late is true",
        "at least 61% of instances have late is false",
    )


def test_two_concepts_that_must_both_be_present():
    bags = list(np.random.default_rng(0).random((400, 10, 4)))
    y = [(bag[:, 0] > 0.9).any() and (bag[:, 1] < 0.1).any() for bag in bags]
    classifier = ruleml.BagRuleClassifier().fit(bags[:300], y[:300])
    assert classifier.model_.n_conditions == 2 and classifier.score(bags[300:], y[300:]) > 0.97


def test_gaps_codes_and_the_size_of_a_bag_can_decide():
    random = np.random.default_rng(0)
    bags = [
        pd.DataFrame(
            {"x": random.choice([np.nan, *range(8)], n), "code": random.integers(9, size=n)}
        )
        for n in random.integers(2, 9, 120)
    ]
    for text, holds in {
        "at least 1 instance has x is missing": lambda bag: bag["x"].isna().any(),
        "at least 1 instance has code = 4": lambda bag: (bag["code"] == 4).any(),
        "at least 5 instances have any values": lambda bag: len(bag) >= 5,
    }.items():
        classifier = ruleml.BagRuleClassifier(categorical_features=["code"])
        model = classifier.fit(bags, list(map(holds, bags))).model_
        assert [str(rule.pattern) for rule in model.rules] == [text]


def test_thin_evidence_fills_the_model_and_it_is_like_any_other(tmp_path):
    (bags, y), (new, new_y) = diffuse_bags(120, 0), diffuse_bags(300, 1)
    model = ruleml.BagRuleClassifier().fit(bags, y).model_
    assert 15 < model.n_conditions <= 36
    assert roc_auc_score(new_y, model.decision_function(new)) > 0.78
    covered = model.firing(bags).toarray()
    assert [rule.evidence.rows for rule in model.rules] == covered.sum(axis=0).tolist()
    ruleml.save(model, tmp_path / "model.json")
    for twin in (ruleml.parse(str(model)), ruleml.load(tmp_path / "model.json")):
        np.testing.assert_array_equal(twin.predict_proba(new), model.predict_proba(new))
    assert "instance" in ruleml.to_graphviz(model).source


def test_limits_hold():
    bags, y = diffuse_bags(120, 0)
    assert ruleml.BagRuleClassifier(max_total_conditions=5).fit(bags, y).model_.n_conditions == 5
    assert len(ruleml.BagRuleClassifier(max_rules=3).fit(bags, y).model_.rules) == 3
    bags, counts = molecules(100, [0, 3])
    rules = ruleml.BagRuleClassifier(max_conditions=1).fit(bags, counts > 0).model_.rules
    assert {rule.pattern.size for rule in rules} == {1}


def test_a_sample_of_many_bags_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(training_set, "MOST_INSTANCES", 1000)
    instances = np.random.default_rng(0).random((3000, 4, 2))
    instances[:30, 2, 1] += 2
    y = np.arange(3000) < 30
    classifier = ruleml.BagRuleClassifier().fit(list(instances), y)
    assert classifier.score(list(instances), y) == 1
    assert classifier.model_.rules[0].evidence.rows == 30


@pytest.mark.parametrize("quota", [Quota(1), Quota(2, 4), Quota(40, share=True)])
@pytest.mark.parametrize("test", [AT_MOST, ABOVE, AT_MOST | OR_MISSING, ABOVE | OR_MISSING])
def test_a_sweep_finds_the_best_cut_and_printing_keeps_its_bags(test, quota):
    random = np.random.default_rng(test)
    values = [np.nan, -np.inf, np.inf, *random.normal(size=20)]
    bags = learn_bags([random.choice(values, (n, 1)) for n in random.integers(1, 9, 50)])
    search = searching.BagSearch(bags, np.ones(50), None, seed=0)
    derivatives = GradHess.of(random.normal(size=50), random.random(50), 1.0)

    def gain(literal):
        found = searching.BagTest((literal,), quota)
        passes = search.passes(found)
        assert (unpack(cover([Pattern([search.condition(found)])], bags), 50)[0] == passes).all()
        return derivatives.gain(derivatives.gradients @ passes, derivatives.hessians @ passes)

    best = max(gain(level << 3 | test) for level in range(21))
    assert gain(search._sweep(test, ()).best_literal(quota, derivatives)) == pytest.approx(best)
