"""Confidence-rated boosting of stumps and short patterns."""

from ruleml.learners.boosting.estimator import AdaBoostMHClassifier

__all__ = ["AdaBoostMHClassifier"]
