"""The Hoeffding tree, which learns from a stream in bounded memory."""

from ruleml.learners.hoeffding.classifier import HoeffdingTreeClassifier

__all__ = ["HoeffdingTreeClassifier"]
