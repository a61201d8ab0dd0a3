"""A short rule model of bags."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from ruleml.data.bags import Bags
from ruleml.data.binning import balanced_mass
from ruleml.data.target import Target
from ruleml.kernels.bits import unpack
from ruleml.learners.arguments import draw_seeds
from ruleml.learners.bag_rules.scorecard import Lesson, Limits, Scorecard
from ruleml.learners.bag_rules.teacher import Teacher
from ruleml.learners.base import RuleClassifier
from ruleml.learners.lad.tasks import SCALE
from ruleml.learners.running import with_progress
from ruleml.learners.thresholds import least_labels, varying_labels
from ruleml.model import (
    Decision,
    Evidence,
    Link,
    Output,
    Pattern,
    Rule,
    RuleGroup,
    RuleModel,
    cover,
)

_USUAL_SIZE = 30
_SIZE_AN_OUTPUT = 5
# The search reads a sample of the bags if they have more instances than this.
_MOST_INSTANCES = 2**17
_FEWEST_SAMPLED_BAGS = 300
# Weak rules are added if the teacher knows better by this many standard errors. Less will do
# where the model would otherwise have no rule at all.
_LEAST_LEAD, _LEAST_LEAD_ON_NOTHING = 2.5, 1.0
_COUNT = Interval(Integral, 1, None, closed="left")


class BagRuleClassifier(RuleClassifier):
    """A few rules about bags, whose points add up to a decision.

    A rule asks how many of a bag's instances match a pattern: at least one (presence), at least
    some number or share (threshold), or a number within two bounds (count). LAD's search proposes
    the patterns, and each is judged by the log loss that it saves on whole bags.

    First come the rules that are beyond doubt, so a clear concept gives just its own rules. If a
    bag encoding then still foresees their mistakes, the evidence is spread thin, and weaker rules
    fill the rest of `max_total_conditions`. They are chosen on the training bags together with
    mixtures of them that the encoding labels. Points and rules are all that the model keeps.

    With more than about 130,000 instances, the search reads a sample of the bags.

    Parameters
    ----------
    max_total_conditions : int or None
        The most conditions in the model, as in `n_conditions`. None means 30, or 5 for each class
        or label if that is more.
    max_rules : int or None
        The most rules in the model.
    max_conditions : int or None
        The most conditions in one rule.
    categorical_features : names, positions or a mask
        The columns whose numbers stand for categories.
    random_state, n_jobs, verbose
        As in scikit-learn. Only the encoding uses `n_jobs`; the model is the same for any number.

    Attributes
    ----------
    model_ : RuleModel
    classes_ : ndarray

    Examples
    --------
    >>> import pandas as pd
    >>> random = np.random.default_rng(0)
    >>> bags = [pd.DataFrame({"element": random.choice([*"chno"], 6)}) for _ in range(100)]
    >>> y = ["active" if (bag.element == "n").sum() >= 2 else "inert" for bag in bags]
    >>> print(BagRuleClassifier().fit(bags, y).model_.rules[0].pattern)
    at least 2 instances have element = "n"

    References
    ----------
    The three kinds of concept are those of Weidmann, Frank and Pfahringer (2003), as Küçükaşcı and
    Baydoğan describe them in "Bag encoding strategies in multiple instance learning problems",
    Information Sciences, 2018. The learner is our own.
    """

    _takes_bags = _takes_labels = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "max_total_conditions": [_COUNT, None],
        "max_rules": [_COUNT, None],
        "max_conditions": [_COUNT, None],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        *,
        max_total_conditions: int | None = None,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        categorical_features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.max_total_conditions = max_total_conditions
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "BagRuleClassifier":
        """Learn from a list of bags, with a class or a row of labels and a weight for each."""
        _, target, weights, bags = self._learn_training(X, y, sample_weight)
        assert bags is not None
        outputs = np.flatnonzero(varying_labels(target)).tolist()
        if len(outputs) == 2 and not target.multilabel:
            outputs = outputs[1:]
        patterns, heads = [], np.zeros((1, 0))
        if outputs:
            seed = draw_seeds(self.random_state, 1)[0] % 2**32
            card = self._learn(_lesson(bags, target, weights, outputs, seed), seed)
            patterns, heads = [Pattern([card.search.condition(t)]) for t in card.tests], card.heads
        self.model_ = _assemble(patterns, heads, outputs, bags, target, weights)
        return self

    def _learn(self, lesson: Lesson, seed: int) -> Scorecard:
        size = max(_USUAL_SIZE, _SIZE_AN_OUTPUT * lesson.truth.shape[1])
        size = self.max_total_conditions or size
        limits = Limits(size, self.max_rules or size, self.max_conditions)
        clear = self._grow(Scorecard(lesson, limits, seed), clear=True)
        if clear.is_done:
            return clear
        teacher = Teacher(lesson, seed, self.n_jobs)
        if teacher.lead(clear) < (_LEAST_LEAD if clear.tests else _LEAST_LEAD_ON_NOTHING):
            return clear
        # Mixtures bring no new values, so the literals keep their meaning.
        card = Scorecard(teacher.enriched(), limits, seed)
        for test, head in zip(clear.tests, clear.heads[1:], strict=True):
            card.add(test, int(np.abs(head).argmax()))
        return self._grow(card, clear=False)

    def _grow(self, card: Scorecard, clear: bool) -> Scorecard:
        title = "Clear rules" if clear else "Weak rules"
        for _ in with_progress(card.grow(clear), card.limits.rules, title, self.verbose):
            pass
        return card


def _lesson(
    bags: Bags, target: Target, weights: np.ndarray, outputs: list[int], seed: int
) -> Lesson:
    """The bags to search, and their weights in the loss, whose mean is at least 1."""
    wanted = max(_FEWEST_SAMPLED_BAGS, _MOST_INSTANCES / bags.sizes.mean())
    total = max(weights.sum(), bags.n_rows)
    if wanted < bags.n_rows:
        mass = balanced_mass(target, weights)
        chances = np.minimum(1, wanted * mass / mass.sum())
        kept = np.flatnonzero(np.random.default_rng(seed).random(bags.n_rows) < chances)
        # A sample holds only as much evidence as it has bags.
        weights = (weights / chances)[kept]
        total = weights.sum() ** 2 / (weights**2).sum()
        bags, target = bags.regroup(list(map(bags.places, kept.tolist()))), target.take(kept)
    truth, exclusive = (
        target.matrix[:, outputs].toarray(),
        len(outputs) > 1 and not target.multilabel,
    )
    return Lesson(bags, truth, weights * (total / weights.sum()), exclusive)


def _assemble(
    patterns: Sequence[Pattern],
    heads: np.ndarray,
    outputs: list[int],
    bags: Bags,
    target: Target,
    weights: np.ndarray,
) -> RuleModel:
    """The model with whole points. `heads` has the log-odds of the start, and then of each rule."""
    names, is_binary = [target.classes[k] for k in outputs], len(outputs) == 1
    if is_binary and patterns and not target.multilabel and heads[1:].min() < -heads[1:].max():
        names, heads = [target.classes[0]], -heads  # so that the strongest rule speaks for the test
    merged: dict[Pattern, np.ndarray] = {}
    for pattern, head in zip(patterns, heads[1:], strict=True):
        merged[pattern] = merged.get(pattern, 0) + head
    rules = []
    for pattern, head in sorted(merged.items(), key=lambda item: -np.abs(item[1]).max()):
        points: dict[Any, int] = dict(
            zip(names, np.rint(SCALE * head).astype(int).tolist(), strict=True)
        )
        covered = unpack(cover([pattern], bags), bags.n_rows)[0]
        rules.append(Rule(pattern, points, Evidence.of(target, weights * covered)))
    # The half point puts even odds between 0 and 1, since a score must be above 0.
    starts = dict(zip(names, np.rint(SCALE * heads[0] + 0.5 * is_binary).astype(int), strict=True))
    scores = [Output(name, starts.get(name, 0), SCALE) for name in target.classes]
    decision, link = Decision.HIGHEST, Link.SOFTMAX
    if target.multilabel:
        decision, link = Decision.THRESHOLD, Link.SIGMOID
        for k, constant in enumerate(target.constants()):
            if constant is not None:
                start = (10 if constant else -10) * SCALE
                scores[k] = Output(target.classes[k], start, SCALE, constant=constant)
    elif is_binary:
        decision, link = Decision.FIRST_POSITIVE, Link.CHAIN
        scores.sort(key=lambda score: score.name not in names)
    return RuleModel(
        bags.instances.schema,
        target.classes,
        scores,
        [RuleGroup([rule for rule in rules if rule.points])],
        decision,
        link,
        least_labels(target),
        bags=True,
        target=target.name,
        evidence=Evidence.of(target, weights),
    )
