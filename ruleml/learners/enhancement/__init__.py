"""Label enhancement: from labels of 0 and 1 to numerical ones, and a classifier built on them."""

from ruleml.learners.enhancement.estimators import LabelEnhancer, LIEMLClassifier

__all__ = ["LIEMLClassifier", "LabelEnhancer"]
