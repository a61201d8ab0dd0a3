"""Associative classification: rules mined from itemsets, once for all rows or for each query."""

from ruleml.learners.association.eager import AssociativeClassifier
from ruleml.learners.association.lazy import LazyAssociativeClassifier

__all__ = ["AssociativeClassifier", "LazyAssociativeClassifier"]
