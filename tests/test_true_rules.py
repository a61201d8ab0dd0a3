"""A printed rule is a true one: planted terms come back, and noise gives nothing.

`test_weights` and `test_gaps` hold the cases of weights and gaps that all estimators share.
"""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.metrics import balanced_accuracy_score, log_loss

import ruleml
from benchmarks.planted import CONCEPTS, NOISE, noise, noise_bags, planted
from ruleml import (
    AdaBoostMHClassifier,
    AssociativeClassifier,
    BagRuleClassifier,
    HierarchicalLADClassifier,
    LADClassifier,
    LADPatternEncoder,
    NoRulesWarning,
)
from tests.estimators import each, rows_for
from tests.test_draw import svg_lines
from tests.test_weights import rare_risk

pytestmark = pytest.mark.filterwarnings("ignore::ruleml.NoRulesWarning")

LADS = [LADClassifier(), HierarchicalLADClassifier()]
SCORECARDS = [*LADS, AssociativeClassifier()]
LEARNERS = [*SCORECARDS, BagRuleClassifier(), AdaBoostMHClassifier()]
lad, scorecard, learner = each(LADS), each(SCORECARDS), each(LEARNERS)
warner = each([*LEARNERS, LADPatternEncoder()])


def column_sets(model):
    return sorted(sorted(rule.pattern.columns) for rule in model.rules)


def terms(concept):
    return sorted(sorted(columns) for _, columns, _ in CONCEPTS[concept])


def distinct(lists):
    return set(map(tuple, lists))


class Oracle(ClassifierMixin, BaseEstimator):
    """A teacher that answers by a function of the rows."""

    def __init__(self, answer):
        self.answer = answer

    def predict(self, X):
        return np.asarray(self.answer(X))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("concept", CONCEPTS)
def test_a_planted_concept_gives_just_its_terms(lad, concept, seed):
    assert column_sets(lad.fit(*planted(concept, 50_000, seed)).model_) == terms(concept)


@pytest.mark.parametrize("concept", CONCEPTS)
def test_so_it_does_with_three_classes(concept):
    model = LADClassifier().fit(*planted(concept, 50_000, 0, n_classes=3)).model_
    assert distinct(column_sets(model)) == distinct(terms(concept))


def test_mined_rules_invent_no_interaction():
    """Items are ranges fixed beforehand, so one term may take several rules."""
    model = AssociativeClassifier().fit(*planted("additive", 50_000, 0)).model_
    assert distinct(column_sets(model)) == distinct(terms("additive"))


def test_nine_in_ten_rules_are_true_over_tables_of_all_sizes(lad):
    shares = []
    for concept, n_rows, seed in itertools.product(CONCEPTS, [1000, 5000, 50_000], range(3)):
        printed = column_sets(lad.fit(*planted(concept, n_rows, seed)).model_)
        shares.append(sum(columns in terms(concept) for columns in printed) / len(printed))
    assert np.mean(shares) >= 0.9


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [(e, kind) for e in SCORECARDS for kind in NOISE if e._takes_labels or "labels" not in kind],
    ids=str,
)
def test_noise_gives_no_rule(estimator, kind):
    sizes = [clone(estimator).fit(*noise(kind, seed)).model_.n_conditions for seed in range(10)]
    assert np.count_nonzero(sizes) <= 1


@pytest.mark.parametrize(("n_bags", "n_fits"), [(200, 20), (5000, 3)])
def test_bags_of_noise_give_no_rule(n_bags, n_fits):
    tables = (noise_bags(n_bags, seed) for seed in range(n_fits))
    sizes = [BagRuleClassifier().fit(*table).model_.n_conditions for table in tables]
    assert np.count_nonzero(sizes) <= n_fits / 10


@pytest.mark.parametrize("kind", NOISE)
def test_boosting_on_noise_is_as_good_as_the_constant(kind):
    def loss(y, proba):
        return log_loss(y.ravel(), proba.ravel()) if y.ndim > 1 else log_loss(y, proba)

    ratios = []
    for seed in range(5):
        (X, y), (new, y_new) = noise(kind, seed), noise(kind, seed + 100)
        shares = y.mean(axis=0) if y.ndim > 1 else np.bincount(y) / len(y)
        boosted = AdaBoostMHClassifier().fit(X, y).predict_proba(new)
        ratios.append(loss(y_new, boosted) / loss(y_new, np.tile(shares, (len(new), 1))))
    assert np.mean(ratios) < 1.02


def test_a_teacher_that_guesses_gives_no_rule():
    sizes = []
    for seed in range(10):
        X, y = noise("plain", seed)
        teacher = DummyClassifier(strategy="uniform", random_state=seed).fit(X, y)
        sizes.append(ruleml.distill(teacher, X).n_conditions)
    assert np.count_nonzero(sizes) <= 1


def test_a_balanced_rare_risk_gives_its_one_rule(lad):
    """Some seventy rows have the rare class, so any one table may misplace the cut."""
    lad.set_params(class_weight="balanced")
    new, y_new = rare_risk(50_000, seed=99)
    fits = [clone(lad).fit(*rare_risk(6000, seed)) for seed in range(5)]
    assert sum(column_sets(fit.model_) == [["x0"]] for fit in fits) >= 4
    assert np.median([balanced_accuracy_score(y_new, fit.predict(new)) for fit in fits]) > 0.74


def test_a_rare_corner_of_a_million_rows_is_found(lad):
    random = np.random.default_rng(0)
    X = random.random((1_000_000, 10), np.float32)
    corner = (X[:, 0] > 0.95) & (X[:, 1] < 0.1) & (X[:, 2] > 0.9)
    lad.fit(X, random.random(len(X)) < np.where(corner, 0.9, 0.05))
    assert column_sets(lad.model_) == [["x0", "x1", "x2"]]
    assert (lad.predict(X) != corner).sum() < 0.1 * corner.sum()


@pytest.mark.parametrize("n_shops", [1000, 30_000])
def test_many_shops_are_told_apart_and_summarised_in_a_picture(lad, n_shops):
    random = np.random.default_rng(0)
    shops = np.arange(n_shops).repeat(40)
    X = pd.DataFrame({"shop": pd.Categorical.from_codes(shops, [f"s{n}" for n in range(n_shops)])})
    rates = np.where(random.random(n_shops) < 0.3, 0.9, 0.1)[shops]
    y, y_new = random.random((2, len(X))) < rates
    assert lad.fit(X, y).score(X, y_new) > 0.88
    assert len(" ".join(svg_lines(ruleml.draw(lad.model_).svg))) < 2000


@pytest.mark.parametrize("rare", ["fraud", "suspect"])  # before "ok" in the alphabet, and after
def test_a_gap_is_ordinary_and_the_explanation_mentions_it(learner, rare):
    X, gap = pd.DataFrame({"amount": range(1000)}), pd.DataFrame({"amount": [np.nan]})
    learner.fit(rows_for(learner, X), np.where(X.amount >= 980, rare, "ok"))
    (explanation,) = ruleml.explain(learner, rows_for(learner, gap))
    assert explanation.prediction == "ok"
    assert "amount" in str(explanation) and "missing" in str(explanation)


@pytest.mark.parametrize("rare", ["fraud", "suspect"])
def test_a_gap_is_ordinary_in_a_distilled_model(rare):
    teacher = Oracle(lambda X: np.where(X.amount >= 980, rare, "ok"))
    model = ruleml.distill(teacher, pd.DataFrame({"amount": range(1000)}))
    assert model.predict(pd.DataFrame({"amount": [np.nan, 999]})).tolist() == ["ok", rare]


def census(n_rows):
    """Like the adult data: a gain that is mostly 0 and otherwise telling, among noisy effects."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "gain": (random.random(n_rows) < 0.1) * random.lognormal(8.5, 1, n_rows).round(),
            "age": random.integers(17, 80, n_rows),
            "married": random.random(n_rows) < 0.45,
            "school": random.integers(5, 17, n_rows),
        }
    )
    log_odds = 5 * (X.gain > 5000) + 2.2 * X.married + 1.5 * (X.age > 30) + 1.8 * (X.school > 12)
    return X, random.random(n_rows) < expit(log_odds - 4.6)


def assert_a_blank_gain_is_as_its_median(predict, X):
    blanked, median, large = (predict(X.assign(gain=v)) for v in (np.nan, 0, 20_000))
    assert (large != median).mean() > 0.5
    assert (blanked == median).mean() > 0.97


def test_a_blanked_gain_is_about_as_its_median(learner):
    X, y = census(3000)
    learner.fit(rows_for(learner, X), y)
    assert_a_blank_gain_is_as_its_median(lambda X: learner.predict(rows_for(learner, X)), X[:300])


def test_a_blanked_gain_is_about_as_its_median_in_a_distilled_model():
    X, y = census(3000)
    model = ruleml.distill(AdaBoostMHClassifier().fit(X, y), X)
    assert_a_blank_gain_is_as_its_median(model.predict, X)


@pytest.mark.parametrize(
    "estimator",
    [
        LADClassifier(max_rules=6, max_conditions=1),
        HierarchicalLADClassifier(max_rules=6, max_conditions=1),
        AssociativeClassifier(max_rules=6, max_conditions=1),
        AdaBoostMHClassifier(6),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_telling_gap_does_not_hide_in_a_threshold(estimator):
    """Like the Framingham data: the few patients with no BMI are at risk, whatever it was."""
    random = np.random.default_rng(0)
    age, bmi = random.integers(32, 70, 4000), random.normal(26, 4, 4000).round(1)
    X = pd.DataFrame({"age": age, "BMI": np.where(random.random(4000) < 0.02, np.nan, bmi)})
    y = random.random(4000) < expit(-2.4 + 1.2 * (age > 50) + 2.2 * X.BMI.isna())
    model = clone(estimator).fit(X, y).model_
    texts = {str(rule.pattern) for rule in model.rules}
    assert texts & {"BMI is missing", "BMI is present"}
    # No cut on BMI may select nearly the same rows as "is missing" does, or "is present".
    for rule, rows in zip(model.rules, model.firing(X).toarray().T, strict=True):
        if "BMI <" in str(rule.pattern) or "BMI >" in str(rule.pattern):
            assert abs(np.corrcoef(rows, X.BMI.isna())[0, 1]) < 0.7


@pytest.mark.parametrize("counts", [[50] * 20, [400, 300, 300], [300, 300, 400]], ids=len)
def test_constant_columns_give_the_class_shares(learner, counts):
    y = np.arange(len(counts)).repeat(counts)
    X = rows_for(learner, np.ones((1000, 2)))
    learner.fit(X, y)
    np.testing.assert_allclose(learner.predict_proba(X[:1])[0], np.divide(counts, 1000), rtol=0.1)
    assert counts[learner.predict(X[:1])[0]] == max(counts)


def test_a_customers_age_and_one_purchase_make_one_rule():
    random = np.random.default_rng(0)
    bags = [
        pd.DataFrame(
            {
                "age": age,
                "kind": random.choice(["food", "fuel", "travel", "crypto"], 12),
                "amount": random.exponential(70, 12).round(),
            }
        )
        for age in random.integers(18, 80, 500)
    ]
    y = [((bag.age < 50) & (bag.kind == "crypto") & (bag.amount > 100)).any() for bag in bags]
    fitted = BagRuleClassifier().fit(bags, y)
    assert column_sets(fitted.model_) == [["age", "amount", "kind"]]
    assert fitted.score(bags, y) > 0.99


@pytest.mark.parametrize("size", [100, 1000])
def test_a_witness_of_two_conditions_is_found_in_large_bags(size):
    random = np.random.default_rng(0)
    instances, y = random.random((300, size, 4)), np.arange(300) % 2 == 0
    # Either condition alone holds for many instances of every bag.
    instances[(instances[..., 0] > 0.9) & (instances[..., 1] > 0.9), 1] *= 0.9
    instances[y, 0, :2] = random.uniform(0.9, 1, (150, 2))
    fitted = BagRuleClassifier().fit(list(instances[:200]), y[:200])
    assert column_sets(fitted.model_) == [["x0", "x1"]]
    assert fitted.score(list(instances[200:]), y[200:]) > 0.9


def test_a_fit_with_no_rule_says_so(warner):
    X, y = np.ones((100, 2)), np.arange(100) % 2
    with pytest.warns(
        NoRulesWarning, match=f"{type(warner).__name__} found no rule.*chance"
    ) as said:
        warner.fit(rows_for(warner, X), y)
    assert [warning.filename for warning in said] == [__file__]


def test_a_fit_with_a_rule_or_with_one_class_says_nothing(warner):
    X = np.arange(100)[:, None]
    with warnings.catch_warnings():
        warnings.simplefilter("error", NoRulesWarning)
        for y in (X[:, 0] >= 50, np.zeros(100)):
            warner.fit(rows_for(warner, X), y)


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (LADClassifier(min_support=1001, max_rules=5), "min_support=1001"),
        (LADClassifier(complexity=1e-4), "complexity=0.0001"),
        (LADClassifier(min_purity=1), "min_purity=1"),
        (
            LADClassifier(complexity=1e-4, min_support=1001),
            "complexity=0.0001 and min_support=1001",
        ),
        (HierarchicalLADClassifier(min_purity=0.99), "min_purity=0.99"),
        (LADPatternEncoder(min_support=1001), "min_support=1001"),
        (AssociativeClassifier(min_confidence=0.99), "min_confidence=0.99"),
        (AssociativeClassifier(price=1000), "price=1000"),
        (AdaBoostMHClassifier(min_gain=1000), "min_gain=1000"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_the_warning_names_just_the_setting_that_stood_in_the_way(estimator, named):
    rows = np.arange(1000)
    X, y = rows[:, None] % 2, (rows % 2 == 0) ^ (rows < 200)
    with pytest.warns(NoRulesWarning) as said:
        estimator = clone(estimator).fit(X, y)
    assert len(said) == 1 and f". {named} stood in the way" in str(said[0].message)
    assert not estimator.model_.n_conditions


def test_no_setting_is_blamed_where_there_is_nothing_to_find():
    with pytest.warns(NoRulesWarning, match="chance") as said:
        LADClassifier(min_support=20).fit(np.arange(100)[:, None] // 2, np.arange(100) % 2)
    assert "min_support" not in str(said[0].message)


def test_the_warning_names_weights_that_leave_too_few_rows():
    X, y = planted("mixed", 2000, 0)
    with pytest.warns(NoRulesWarning, match="sample_weight stood in the way"):
        LADClassifier().fit(X, y, np.where(np.arange(2000) < 2, 1e6, 1))
