"""The learners by their names on the command line."""

from operator import attrgetter
from typing import Any

import ruleml

LEARNERS = {
    "lad": "LADClassifier",
    "hierarchical": "HierarchicalLADClassifier",
    "associative": "AssociativeClassifier",
    "lazy": "LazyAssociativeClassifier",
    "random-trees": "RandomDecisionTreesClassifier",
    "hoeffding": "HoeffdingTreeClassifier",
    "boosting": "AdaBoostMHClassifier",
    "lieml": "LIEMLClassifier",
    "bag-rules": "BagRuleClassifier",
    "bag": "BagClassifier",
}


def default_learner(bags: bool, multilabel: bool) -> str:
    if bags:
        return "bag-rules"
    return "lad" if multilabel else "hierarchical"


def make_learner(name: str, settings: dict[str, Any]) -> Any:
    """An unfitted estimator. The setting `estimator` takes another learner's name."""
    if name not in LEARNERS:
        raise ValueError(f"There is no learner {name!r}. Choose from {', '.join(LEARNERS)}.")
    learner = attrgetter(LEARNERS[name])(ruleml)()
    for key, value in sorted(settings.items()):  # `estimator` before `estimator__max_rules`
        if key not in (known := learner.get_params()):
            raise ValueError(f"{name} has no setting {key!r}. It has {', '.join(known)}.")
        learner.set_params(**{key: make_learner(value, {}) if key == "estimator" else value})
    return learner


def check_suits(name: str, learner: Any, bags: bool, multilabel: bool) -> None:
    def suits(candidate: Any) -> bool:
        return candidate._takes_bags == bags and (candidate._takes_labels or not multilabel)

    if not suits(learner):
        others = ", ".join(other for other in LEARNERS if suits(make_learner(other, {})))
        data = (
            f"{'bags' if bags else 'rows'} with {'several labels' if multilabel else 'one class'}"
        )
        hint = (
            "Name the column that groups rows with --bag, or use" if learner._takes_bags else "Use"
        )
        raise ValueError(f"{name} does not learn from {data}. {hint} one of {others}.")
