"""Multiple-instance learning by bag encoding."""

from ruleml.learners.bags.classifier import BagClassifier
from ruleml.learners.bags.encoder import BagEncoder

__all__ = ["BagClassifier", "BagEncoder"]
