"""What the LAD estimators share: their parameters, and the way from data to a rule model."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from deap.tools import Logbook
from joblib import effective_n_jobs
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from ruleml.data.table import Table
from ruleml.data.target import Target
from ruleml.data.training import Training
from ruleml.engine.sampling import Sample, Sampler
from ruleml.engine.settings import Settings
from ruleml.learners.arguments import as_counts, own_random
from ruleml.learners.base import Estimator
from ruleml.learners.lad.tasks import (
    LABEL_SCALE,
    Solution,
    Task,
    scale_for,
    solve,
    to_rules,
    with_evidence,
)
from ruleml.learners.thresholds import least_labels, threshold_points
from ruleml.model import (
    ColumnCondition,
    Decision,
    Evidence,
    Link,
    Output,
    Pattern,
    Rule,
    RuleGroup,
    RuleModel,
)
from ruleml.model.checks import schema_read_by

_COUNT = Interval(Integral, 1, None, closed="left")


@dataclass(kw_only=True, eq=False, repr=False)
class LADEstimator(Settings, Estimator):
    """Learns one discriminant for all classes or labels. Subclasses may plan other tasks."""

    patterns: Any = None
    class_weight: Any = None
    frequency_weights: bool = False
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: Any = False

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "complexity": [Interval(Real, 0, 1000, closed="right")],
        "max_rules": [_COUNT, None],
        "max_conditions": [_COUNT, None],
        "min_support": [
            Interval(Integral, 0, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="both"),
        ],
        "min_purity": [Interval(Real, 0, 1, closed="both")],
        "support_set": ["boolean"],
        "max_bins": [Interval(Integral, 2, None, closed="left")],
        "population_size": [_COUNT],
        "n_populations": [_COUNT],
        "n_generations": [Interval(Integral, 0, None, closed="left")],
        "patterns": ["array-like", str, Pattern, None],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "frequency_weights": ["boolean"],
        "categorical_features": "no_validation",
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """Reading so long a signature on every fit would take a tenth of a small one."""
        return super()._get_param_names()

    def _learn_model(self, X: Any, y: Any, sample_weight: Any) -> RuleModel:
        training = self._learn_training(X, y, sample_weight)
        experts, seed = self._experts(), self._seed()
        if experts:
            training = training._replace(table=_with_categories_of(experts, training.table))
            self._schema = training.table.schema.keep(self._schema.index)
        weights, classes = self._loss_weights(training), training.target.classes
        with _threads(self.n_jobs) as each:
            sampler = Sampler(training, weights, self.max_bins, seed, each)
            each = map if sampler.is_whole else each
            sample = sampler.draw(sampler.stages[0], None)
            tasks = self._plan(sample, experts, seed)
            solutions = self._solve(tasks, sample, seed, [None] * len(tasks), each)
            groups = to_rules(solutions, sample.binned, classes)
            for stage in sampler.stages[1:]:
                earlier = [(solution, sample.binned) for solution in solutions]
                sample = sampler.draw(stage, self._assemble(solutions, groups, training))
                solutions = self._solve(tasks, sample, seed, earlier, each)
                groups = to_rules(solutions, sample.binned, classes)
            groups = with_evidence(tasks, groups, training, each)
        self.logbook_ = _join_logbooks(solutions)
        groups = [
            [r for r in rules if r.pattern in experts or self._is_within_limits(r, training)]
            for rules in groups
        ]
        return self._assemble(solutions, groups, training)

    def _plan(self, sample: Sample, experts: list[Pattern], seed: int) -> list[Task]:
        target = sample.target
        outputs = list(range(len(target.classes)))
        if target.multilabel:
            outputs = [k for k, value in enumerate(self._constants) if value is None]
        elif len(outputs) <= 2:
            outputs = outputs[1:]
        return [Task(outputs, self._settings(), experts)] if outputs else []

    def _solve(
        self,
        tasks: list[Task],
        sample: Sample,
        seed: int,
        earlier: list[Any],
        each: Callable[..., Any],
    ) -> list[Solution]:
        pairs = zip(tasks, earlier, strict=True)
        return [solve(task, sample, seed, start, each, self.verbose) for task, start in pairs]

    def _assemble(
        self,
        solutions: Sequence[Solution],
        groups: Sequence[Sequence[Rule]],
        training: Training,
    ) -> RuleModel:
        table, target, weights, _ = training
        starts = {
            k: s for one in solutions for k, s in zip(one.task.outputs, one.starts, strict=True)
        }
        outputs = [
            Output(name, starts.get(k, 0), scale_for(target))
            for k, name in enumerate(target.classes)
        ]
        evidence = Evidence.of(target, weights)
        decision, link, min_labels = Decision.HIGHEST, Link.SOFTMAX, 0
        if target.multilabel:
            decision, link = Decision.THRESHOLD, Link.SIGMOID
            outputs = self._label_outputs(outputs)
            min_labels = least_labels(target)
        elif solutions and len(starts) < len(outputs):
            decision, link = Decision.FIRST_POSITIVE, Link.CHAIN
            tests, counts = [], dict(evidence.counts)
            for output in (outputs[k] for k in starts):
                tests.append(replace(output, evidence=Evidence(sum(counts.values()), counts)))
                counts.pop(output.name, None)
            outputs = tests + [output for k, output in enumerate(outputs) if k not in starts]
        return RuleModel(
            table.schema, target.classes, outputs, list(map(RuleGroup, groups)), decision, link,
            min_labels, target=target.name, evidence=evidence,
        )  # fmt: skip

    def _label_outputs(self, outputs: list[Output]) -> list[Output]:
        points = threshold_points(getattr(self, "threshold", 0.5), Link.SIGMOID, LABEL_SCALE)
        return [
            replace(output, threshold=points)
            if constant is None
            else replace(
                output,
                start=(1 if constant else -1) * 10 * LABEL_SCALE,
                constant=constant,
            )
            for output, constant in zip(outputs, self._constants, strict=True)
        ]

    def _settings(self) -> Settings:
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(own_random(self.random_state).randint(2**31))

    def _loss_weights(self, training: Training) -> np.ndarray:
        """Sample and class weights, which count as rows. Their mean is raised to at least 1."""
        _, target, weights, _ = training
        self._constants = target.constants() if target.multilabel else []
        total = as_counts(weights).sum()
        if self.class_weight is not None:
            weights = weights * _class_weights(self.class_weight, target, weights)[target.codes]
        return weights * (total / weights.sum())

    def _experts(self) -> list[Pattern]:
        """The user's patterns, checked against the columns and the limits."""
        if self.patterns is None:
            return []
        from ruleml.model.parsing import parse_pattern

        given = [self.patterns] if isinstance(self.patterns, str | Pattern) else self.patterns
        texts = (str(item.pattern if isinstance(item, Rule) else item) for item in given)
        patterns = list(dict.fromkeys(parse_pattern(text, self._schema) for text in texts))
        if self.max_rules is not None and len(patterns) > self.max_rules:
            raise ValueError(
                f"max_rules is {self.max_rules}. Raise it to keep all {len(patterns)} patterns."
            )
        for pattern in patterns:
            if not pattern or not all(isinstance(c, ColumnCondition) for c in pattern):
                raise ValueError(f"The pattern {str(pattern)!r} must test columns, as in: age > 60")
        return patterns

    def _is_within_limits(self, rule: Rule, training: Training) -> bool:
        """A sample only estimates support and purity, so they are checked on all the rows."""
        if not (self.min_support or self.min_purity):
            return True
        least = self.least_support(training.weights.sum()) * (1 - 1e-9)
        rows = rule.evidence.rows if rule.evidence else 0
        return rows >= least and (rule.precision or 0) >= self.min_purity - 1e-12


def _with_categories_of(patterns: list[Pattern], table: Table) -> Table:
    """An expert may name categories that these rows happen to lack."""
    read = schema_read_by([RuleGroup([Rule(pattern, {}) for pattern in patterns])], table.schema)
    columns = tuple(read[c.name] if c.name in read.index else c for c in table.columns)
    return replace(table, schema=replace(table.schema, columns=columns))


def _class_weights(class_weight: Any, target: Target, weights: np.ndarray) -> np.ndarray:
    if target.multilabel:
        raise ValueError(
            "class_weight needs one class a row. For labels, use sample_weight or threshold."
        )
    if class_weight == "balanced":
        return 1 / target.totals(weights)
    factors = np.array([class_weight.get(name, 1) for name in target.classes], np.float64)
    strangers = [name for name in class_weight if name not in target.classes]
    # A fold may lack a rare class, so a stranger is a slip only if some class has no weight.
    if strangers and not set(target.classes) <= set(class_weight):
        raise ValueError(
            f"class_weight names {strangers[0]!r}, but the classes are {list(target.classes[:20])}."
        )
    if not (np.isfinite(factors).all() and factors.min() >= 0 and factors.any()):
        raise ValueError("class_weight needs finite weights of 0 or more, and one above 0.")
    return factors


def _join_logbooks(solutions: Sequence[Solution]) -> Logbook:
    logbook = Logbook()
    logbook.header = ["node", "rule", "gen", "max", "avg", "size"]
    logbook.extend(
        {"node": node, **entry} for node, s in enumerate(solutions) for entry in s.logbook
    )
    return logbook


@contextmanager
def _threads(n_jobs: int | None) -> Iterator[Callable[..., Any]]:
    """A `map` for steps of a millisecond or two, which joblib's dispatch would outlast."""
    if (n_threads := effective_n_jobs(n_jobs)) == 1:
        yield map
    else:
        with ThreadPoolExecutor(n_threads) as pool:
            yield pool.map
