"""Rules about bags: how many of their instances match a pattern."""

from ruleml.learners.bag_rules.classifier import BagRuleClassifier

__all__ = ["BagRuleClassifier"]
