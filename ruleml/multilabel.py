"""Multilabel learning by any classifier: problem transformations, ML-kNN and ranking measures."""

from ruleml.learners.multilabel.measures import (
    one_error,
    one_error_scorer,
    scaled_coverage,
    scaled_coverage_scorer,
)
from ruleml.learners.multilabel.neighbours import MLkNN
from ruleml.learners.multilabel.pairwise import Pairwise
from ruleml.learners.multilabel.powerset import LabelPowerset, PrunedSets, RAkEL
from ruleml.learners.multilabel.relevance import BinaryRelevance, ClassifierChain

__all__ = [
    "BinaryRelevance",
    "ClassifierChain",
    "LabelPowerset",
    "MLkNN",
    "Pairwise",
    "PrunedSets",
    "RAkEL",
    "one_error",
    "one_error_scorer",
    "scaled_coverage",
    "scaled_coverage_scorer",
]
