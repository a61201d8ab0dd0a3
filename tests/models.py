"""Seeded random models of every shape, rows that probe their edges, and a reference reader.

Points are small, so ties are common. Names and values hold what breaks careless quoting.
"""

import math
import random
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction

import numpy as np
import pandas as pd

from ruleml.data.columns import Column, Kind, Schema, to_number
from ruleml.model import (
    LABEL_COUNT,
    Decision,
    Evidence,
    Heads,
    Helper,
    InstanceCount,
    Interval,
    Link,
    Membership,
    Output,
    Pattern,
    Presence,
    Rule,
    RuleGroup,
    RuleModel,
    ScoreTest,
    Splits,
    Tree,
    Truth,
)

SHAPES = [
    "binary",
    "chain",
    "highest",
    "list",
    "tree",
    "forest",
    "threshold",
    "at_least_one",
    "top_k",
    "label_sets",
    "label_set_chain",
    "pairwise",
    "label_chain",
    "bags",
    "bag_labels",
    "constant",
]
TEXTS = ("north", "O'Hare", 'R&D <"x">', "a\\b", "two\nlines", "-- /* ; % #", "年齢", "2", "", "NA")
COLUMNS = (
    Column("age (years)", Kind.INTEGER, 0),
    Column("income", Kind.NUMBER, 1),
    Column('R&D <"x">', Kind.TEXT, 2, tuple(sorted(TEXTS))),
    Column("a and b", Kind.BOOLEAN, 3),
    Column("年齢", Kind.CODE, 4, (-1, 0, 2, 7.5)),
    Column("class", Kind.DATE, 5),
    Column("it's `2x`\\\n*/ #", Kind.DATETIME, 6),
    Column("score", Kind.UTC_DATETIME, 7),
)
SCHEMA = Schema(COLUMNS, len(COLUMNS))
CUTS = {
    Kind.INTEGER: [-3, 0, 18, 60, 1_700_000_099],
    Kind.NUMBER: [-2.5, 0, 1.95e-06, 0.1, 0.30000000000000004, 52_000, 1e22],
    Kind.DATE: [date(1960, 2, 29), date(2023, 1, 1), date(2023, 1, 2)],
    Kind.DATETIME: [datetime(2023, 1, 1), datetime(2023, 1, 1, 9, 30, 15, 250)],
    Kind.UTC_DATETIME: [datetime(1999, 12, 31, 23, tzinfo=UTC), datetime(2024, 6, 1, tzinfo=UTC)],
}
CLASS_SETS = [
    ("a & b", "if", 'it\'s "ok"\\\n', "年齢"),
    ("1", "2", "no", "yes"),
    (-1, 1, 2, 30),
    (0.0, 1.0, 2.0, 3.0),
]


def random_model(shape, seed=0):
    rng = random.Random(f"{shape} {seed}")
    classes = CLASS_SETS[seed % len(CLASS_SETS)]
    if shape == "binary":
        classes = (False, True) if seed % 2 else classes[:2]
    answers = list(classes)
    if shape.startswith("label_set"):
        answers = [(), classes[:1], classes[1:3], classes]
    chained = shape in ("binary", "chain", "label_set_chain", "bags")
    if chained:
        rng.shuffle(answers)
    scored = answers[:-1] if chained else answers
    helpers = {"top_k": [LABEL_COUNT], "pairwise": [Helper("a ] b"), Helper("c vs d")]}.get(
        shape, []
    )
    decision = Decision.FIRST_POSITIVE if chained else Decision.HIGHEST
    if shape in ("threshold", "at_least_one", "label_chain", "bag_labels", "top_k"):
        decision = Decision.TOP_K if shape == "top_k" else Decision.THRESHOLD
    link = {Decision.FIRST_POSITIVE: Link.CHAIN, Decision.HIGHEST: Link.SOFTMAX}.get(decision)
    link = Link.PRODUCT if chained and seed % 2 else link
    link = Link.FREQUENCY if shape in ("tree", "forest", "top_k") else link or Link.SIGMOID
    outputs = [
        Output(name, rng.randint(-2, 2) if name in scored + helpers else 0, scale=4)
        for name in answers + helpers
    ]
    if decision is Decision.THRESHOLD:
        outputs = [replace(output, threshold=rng.randint(-1, 2)) for output in outputs]
    if not decision.picks_one and seed % 2:
        outputs[:2] = replace(outputs[0], constant=True), replace(outputs[1], constant=False)
    return RuleModel(
        SCHEMA,
        classes,
        outputs,
        _groups(rng, shape, scored, helpers, chained),
        decision,
        link,
        min_labels=int(shape == "at_least_one" or (shape == "top_k" and seed % 3 > 0)),
        bags=shape.startswith("bag"),
        target="the verdict",
        evidence=Evidence(400, dict.fromkeys(classes, 400 / len(classes))),
    )


def _groups(rng, shape, scored, helpers, chained):
    def rules(names, count, tests=()):
        return [_rule(rng, names, shape.startswith("bag"), tests) for _ in range(count)]

    if shape == "constant":
        return []
    if chained:
        return [RuleGroup(rules([name], 4)) for name in scored]
    if shape == "list":
        return [RuleGroup([*rules(scored, 8), Rule(Pattern(), {scored[1]: 2})], first_match=True)]
    if shape in ("tree", "forest", "top_k"):
        return [random_tree(rng, (*scored, *helpers)) for _ in range(1 if shape == "tree" else 3)]
    if shape == "pairwise":
        duels = [RuleGroup(rules([helper], 3)) for helper in helpers]
        return [*duels, RuleGroup(rules(scored, 6, helpers))]
    if shape == "label_chain":
        return [RuleGroup(rules([name], 4, scored[:i])) for i, name in enumerate(scored)]
    return [RuleGroup(rules(scored, 10)), RuleGroup(rules(scored, 3), first_match=True)]


def _rule(rng, names, bags, tests):
    conditions = [_count(rng) for _ in range(rng.randint(1, 2))] if bags else [*_pattern(rng)]
    if tests and rng.random() < 0.7:
        test = ScoreTest(rng.choice(tests), rng.random() < 0.5, rng.randint(-1, 1))
        conditions = [test, *conditions[1:]]
    heads = rng.sample(names, rng.randint(1, min(2, len(names))))
    counts = {name: rng.randint(0, 20) for name in heads if not isinstance(name, Helper)}
    points = {name: rng.choice([-3, -1, 1, 2, 3]) for name in heads}
    try:
        return Rule(Pattern(conditions), points, Evidence(40, counts))
    except ValueError:  # two counts that contradict each other
        return _rule(rng, names, bags, tests)


def _pattern(rng):
    return Pattern(random_condition(rng, c) for c in rng.sample(COLUMNS, rng.randint(1, 2)))


def _count(rng):
    pattern = _pattern(rng) if rng.random() < 0.9 else Pattern()
    if rng.random() < 0.4:
        half, eighth = Fraction(1, 2), Fraction(1, 8)
        return InstanceCount(pattern, *rng.choice([(half, None), (0, half), (eighth, 1)]), True)
    return InstanceCount(
        pattern, *rng.choice([(1, None), (2, None), (0, 1), (0, 3), (1, 2), (2, 5)])
    )


def random_condition(rng, column):
    def coin():
        return rng.random() < 0.4

    if rng.random() < 0.15:
        return Presence(column.name, coin())
    if column.kind is Kind.BOOLEAN:
        return Truth(column.name, coin(), coin())
    if column.kind.is_categorical:
        values = tuple(rng.sample(column.categories, rng.randint(1, 3)))
        return Membership(column.name, values, coin(), coin())
    low, high = sorted(rng.sample(CUTS[column.kind], 2))
    if rng.random() < 0.1:
        return Interval(column.name, low, low, True, True, coin())
    low, high = rng.choice([(low, None), (None, high), (low, high)])
    return Interval(column.name, low, high, coin(), not coin(), coin())


def random_tree(rng, outputs):
    """No path tests a column twice, so every leaf can be reached."""
    nodes, sets, heads, waiting = [], [], [], [list(range(len(COLUMNS)))]
    for free in waiting:
        if len(free) <= 5 or (nodes and rng.random() < 0.2):
            nodes.append((-1, math.nan, False, -1, -1))
            sets.append([])
            heads.append([(o, rng.randint(1, 4)) for o in rng.sample(range(len(outputs)), 3)])
            continue
        column = COLUMNS[place := rng.choice(free)]
        cut, missing_left, codes = 0.5, rng.random() < 0.5, []
        if rng.random() < 0.15:
            cut, missing_left = math.inf, False
        elif column.kind.is_categorical:
            cut, codes = math.nan, sorted(rng.sample(range(len(column.categories)), 2))
        elif column.kind is not Kind.BOOLEAN:
            cut = to_number(rng.choice(CUTS[column.kind]))
        nodes.append((place, cut, missing_left, len(waiting), len(waiting) + 1))
        sets.append(codes)
        heads.append([])
        waiting += [[other for other in free if other != place]] * 2
    splits = Splits(*zip(*nodes, strict=True), _starts(sets), [c for codes in sets for c in codes])
    places, points = zip(*(entry for head in heads for entry in head), strict=True)
    rows = [sum(gain for _, gain in head) for head in heads]
    return Tree(COLUMNS, splits, outputs, Heads(_starts(heads), places, points, points, rows))


def _starts(lists):
    return np.cumsum([0, *map(len, lists)])


def edge_rows(n_rows=300, seed=0):
    """A frame of values at and beside every cut, with missing values and unseen categories."""
    rng = random.Random(seed)
    dtypes = {
        Kind.TEXT: object,
        Kind.BOOLEAN: "boolean",
        Kind.DATE: "datetime64[us]",
        Kind.DATETIME: "datetime64[us]",
        Kind.UTC_DATETIME: "datetime64[us, UTC]",
    }
    frame = {}
    for column in COLUMNS:
        choices = _edge_values(column)
        values = [None if rng.random() < 0.15 else rng.choice(choices) for _ in range(n_rows)]
        frame[column.name] = pd.Series(values, dtype=dtypes.get(column.kind, float))
    return pd.DataFrame(frame)


def _edge_values(column):
    if column.kind is Kind.BOOLEAN:
        return [False, True]
    if column.kind.is_categorical:
        return [*column.categories, "never seen" if column.kind is Kind.TEXT else 99]
    cuts = CUTS[column.kind]
    if column.kind.is_temporal:
        step = timedelta(days=1) if column.kind is Kind.DATE else timedelta(microseconds=1)
        return [cut + shift * step for cut in cuts for shift in (-1, 0, 1)]
    beside = [math.nextafter(cut, end) for cut in cuts for end in (-math.inf, math.inf)]
    return [*cuts, *beside, -math.inf, math.inf]


def edge_data(model, n_rows=300, seed=0):
    """Edge rows or, for a model of bags, a list of frames of 1 to 8 of them."""
    if not model.bags:
        return edge_rows(n_rows, seed)
    ends = np.cumsum(np.random.default_rng(seed).integers(1, 9, n_rows))
    rows = edge_rows(int(ends[-1]), seed)
    return [rows.iloc[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def as_records(data):
    """Rows as dicts of plain Python values, with no key for a missing one."""
    if isinstance(data, list):
        return [as_records(bag) for bag in data]
    return [
        {
            name: value.to_pydatetime() if isinstance(value, pd.Timestamp) else value
            for name, value in row.items()
            if not pd.isna(value)
        }
        for row in data.to_dict("records")
    ]


def holds(condition, row, scores=None):
    """What a person with the printout and a pencil would say."""
    if isinstance(condition, ScoreTest):
        return (scores[condition.output] > condition.points) == condition.above
    if isinstance(condition, InstanceCount):
        count = sum(all(holds(c, instance) for c in condition.pattern) for instance in row)
        count = Fraction(count, len(row)) if condition.share else count
        return condition.at_least <= count and (condition.below is None or count < condition.below)
    value = row.get(condition.column)
    if value is None:
        return condition.or_missing
    if isinstance(condition, Presence):
        return not condition.missing
    if isinstance(condition, Truth):
        return value == condition.value
    if isinstance(condition, Membership):
        return (value in condition.values) != condition.negated
    low, high = (
        datetime(bound.year, bound.month, bound.day) if type(bound) is date else bound
        for bound in (condition.low, condition.high)
    )
    above = low is None or value > low or (condition.low_closed and value == low)
    return above and (high is None or value < high or (condition.high_closed and value == high))


def reference_scores(model, row):
    scores = {output.name: output.start for output in model.outputs}
    for group in model.groups:
        fired = [rule for rule in group.rules if all(holds(c, row, scores) for c in rule.pattern)]
        for rule in fired[:1] if group.first_match else fired:
            for name, gain in rule.points.items():
                scores[name] += gain
    return scores


def reference_answer(model, scores):
    """A class, or a list of 0 and 1."""
    names = [output.name for output in model.answers]
    if model.decision.picks_one:
        best = max(names, key=scores.get)
        if model.decision is Decision.FIRST_POSITIVE:
            best = next((name for name in names[:-1] if scores[name] > 0), names[-1])
        return [int(label in best) for label in model.classes] if model.multilabel else best
    free = [output for output in model.answers if output.constant is None]
    ranked = sorted(free, key=lambda output: -scores[output.name])
    if model.decision is Decision.TOP_K:
        k = Fraction(scores[LABEL_COUNT], model.outputs[model.output_index[LABEL_COUNT]].scale)
        chosen = ranked[: max(math.floor(k + Fraction(1, 2)), model.min_labels)]
    else:
        chosen = [o for o in free if scores[o.name] > o.threshold] or ranked[: model.min_labels]
    return [int(output.constant or output in chosen) for output in model.answers]
