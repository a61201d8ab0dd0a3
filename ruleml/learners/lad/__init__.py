"""Logical analysis of data."""

from ruleml.learners.lad.classifier import LADClassifier, LADPatternEncoder
from ruleml.learners.lad.curve import complexity_curve
from ruleml.learners.lad.hierarchy import HierarchicalLADClassifier

__all__ = [
    "HierarchicalLADClassifier",
    "LADClassifier",
    "LADPatternEncoder",
    "complexity_curve",
]
