"""From a finished run of boosting to a `RuleModel`."""

import numpy as np

from ruleml.data.training import Training
from ruleml.engine.literals import to_patterns
from ruleml.kernels.bits import unpack
from ruleml.learners.boosting.codes import distances
from ruleml.learners.boosting.rounds import SCALE, Booster
from ruleml.learners.thresholds import least_labels, varying_labels
from ruleml.model import (
    Decision,
    Evidence,
    Link,
    Output,
    Pattern,
    Rule,
    RuleGroup,
    RuleModel,
    cover,
)

# A constant label starts at these log-odds, or at their opposite.
_CERTAIN = 20


def label_model(booster: Booster, data: Training) -> RuleModel:
    """Each label that varies has the points of its own column of the booster."""
    target, constants = data.target, data.target.constants()
    free = varying_labels(target)
    starts = np.where([bool(constant) for constant in constants], 1, -1) * _CERTAIN * SCALE
    starts[free] = booster.start
    patterns, points = _merged(booster)
    heads = np.zeros((len(patterns), len(free)), np.int64)
    heads[:, free] = points
    outputs = [
        Output(label, start, SCALE, constant=constant)
        for label, start, constant in zip(target.classes, starts, constants, strict=True)
    ]
    return _model(data, outputs, patterns, heads, Decision.THRESHOLD, Link.SIGMOID)


def class_model(booster: Booster, data: Training, words: np.ndarray) -> RuleModel:
    """Each class has the points of the bits that are set in its code word."""
    patterns, points = _merged(booster)
    heads = np.vstack([booster.start, points]) @ words.T
    # Only differences between classes count, and taking off the median leaves the fewest points.
    heads -= np.sort(heads, axis=1)[:, [(len(words) - 1) // 2]]
    # Each bit in which two words differ gives its own estimate of their classes' log-odds.
    scale = round(SCALE * distances(words).mean()) if len(words) > 1 else SCALE
    outputs = [
        Output(label, start, scale)
        for label, start in zip(data.target.classes, heads[0], strict=True)
    ]
    return _model(data, outputs, patterns, heads[1:], Decision.HIGHEST, Link.SOFTMAX)


def _merged(booster: Booster) -> tuple[list[Pattern], np.ndarray]:
    """The distinct patterns in the order in which they were found, and their summed points."""
    merged: dict[Pattern, np.ndarray] = {}
    patterns = to_patterns(booster.candidates.binned, list(booster.points))
    for pattern, points in zip(patterns, booster.points.values(), strict=True):
        merged[pattern] = merged.get(pattern, 0) + points
    table = np.array(list(merged.values()), np.int64)
    return list(merged), table.reshape(len(merged), booster.n_labels)


def _model(
    data: Training,
    outputs: list[Output],
    patterns: list[Pattern],
    heads: np.ndarray,
    decision: Decision,
    link: Link,
) -> RuleModel:
    table, target, weights = data.table, data.target, data.weights
    classes, by_class, rules = target.classes, target.matrix.T.astype(np.float64), []
    for pattern, head, bits in zip(patterns, heads, cover(patterns, table), strict=True):
        if head.any():
            covered = weights * unpack(bits, table.n_rows)
            named = np.argsort(-head, kind="stable")
            named = named[head[named] != 0].tolist()
            counts = (by_class @ covered).tolist()
            evidence = Evidence(covered.sum(), dict(zip(classes, counts, strict=True)))
            rules.append(Rule(pattern, {classes[k]: head[k] for k in named}, evidence))
    return RuleModel(
        table.schema,
        classes,
        outputs,
        [RuleGroup(rules)],
        decision,
        link,
        min_labels=least_labels(target),
        target=target.name,
        evidence=Evidence.of(target, weights),
    )
