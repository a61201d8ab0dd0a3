"""From a finished run of boosting to a `RuleModel`."""

from collections.abc import Sequence

import numpy as np

from ruleml.data.training import Training
from ruleml.engine.assembly import RuleSum, assemble, scored_outputs
from ruleml.engine.gaps import as_departures, with_typical_gaps
from ruleml.engine.literals import to_patterns
from ruleml.learners.boosting.codes import distances
from ruleml.learners.boosting.rounds import SCALE, Booster
from ruleml.model import Pattern, RuleModel


def label_model(booster: Booster, data: Training) -> RuleModel:
    """Each label that varies has the points of its own column of the booster."""
    patterns, points = _merged(booster)
    return _model(data, scored_outputs(data.target), patterns, points, SCALE)


def class_model(booster: Booster, data: Training, words: np.ndarray) -> RuleModel:
    """Each class has the points of the bits that are set in its code word."""
    patterns, points = _merged(booster)
    points = words @ points
    # Only differences between classes count, and taking off the median leaves the fewest points.
    points -= np.sort(points, axis=0)[(len(words) - 1) // 2]
    # Each bit in which two words differ gives its own estimate of their classes' log-odds.
    scale = round(SCALE * distances(words).mean()) if len(words) > 1 else SCALE
    return _model(data, range(len(words)), patterns, points, scale)


def _merged(booster: Booster) -> tuple[list[Pattern], np.ndarray]:
    """The distinct patterns, and by label the start and then their summed points."""
    candidates, found = booster.candidates, list(booster.points)
    points = np.column_stack([booster.start, *booster.points.values()])
    written = with_typical_gaps(candidates.search, as_departures(candidates.search, found, points))
    merged: dict[Pattern, np.ndarray] = {}
    for pattern, head in zip(to_patterns(candidates.binned, written), points.T[1:], strict=True):
        merged[pattern] = merged.get(pattern, 0) + head
    return list(merged), np.column_stack([points[:, 0], *merged.values()])


def _model(
    data: Training, outputs: Sequence[int], patterns: list[Pattern], points: np.ndarray, scale: int
) -> RuleModel:
    return assemble([RuleSum(outputs, patterns, points / scale)] if outputs else [], data, scale)
