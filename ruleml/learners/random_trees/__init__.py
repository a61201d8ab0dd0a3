"""Random decision trees: grown without labels, which only fill their leaves."""

from ruleml.learners.random_trees.classifier import RandomDecisionTreesClassifier

__all__ = ["RandomDecisionTreesClassifier"]
