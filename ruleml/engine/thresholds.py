"""From a probability threshold on labels to the terms of a model."""

import math

import numpy as np

from ruleml.data.target import Target
from ruleml.model import Link


def threshold_points(probability: float, link: Link, scale: int) -> int:
    """The highest score at which a label's probability is at most `probability`."""
    if link is Link.FREQUENCY:
        return math.floor(probability * (scale + 2) - 1)
    return math.floor(scale * math.log(probability / (1 - probability)))


def varying_labels(target: Target) -> np.ndarray:
    """A flag for each label that some training rows have and others lack."""
    return np.array([constant is None for constant in target.constants()])


def least_labels(target: Target) -> int:
    """1 if a row must get a label that is not constant, because every training row has one."""
    return int(target.multilabel and (target.matrix @ varying_labels(target).astype(float)).all())
