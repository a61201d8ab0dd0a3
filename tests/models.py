"""Seeded random models of every shape, rows that probe their edges, and a reference reader.

Points are small, so ties are common. Names and values hold what breaks careless quoting.
"""

import math
import random
import re
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd

from ruleml.data.columns import Column, Kind, Level, Schema, to_number
from ruleml.model import (
    AMOUNT,
    LABEL_COUNT,
    Contains,
    Decision,
    Evidence,
    Heads,
    Helper,
    InstanceCount,
    Interval,
    Link,
    Membership,
    Odds,
    Output,
    Pattern,
    Presence,
    Rule,
    RuleGroup,
    RuleModel,
    ScoreTest,
    Special,
    Splits,
    Tree,
    Truth,
)

FIRST_SHAPES = [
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
GRADES = ("AAA", "BB", "B", 'C "x"', "CC", "1")
GRADE = Column("grade", Kind.ORDERED, 8, GRADES)
DELAY = Column("delay", Kind.NUMBER, 9, special=(-7, 0.1, 9999), training_range=(-2.5, 52_000))
AT = Column("at", Kind.TIME, 10, training_range=(time(0), time(23, 30)))
MONTH = Column("month", Kind.MONTH, 11)
QUARTER = Column(
    "quarter", Kind.QUARTER, 12, training_range=(Level(0, "0000Q1"), Level(8096, "2024Q1"))
)
WAIT = Column("days", Kind.DURATION, 13, training_range=(timedelta(0), timedelta(hours=36)))
BODY = Column("contains", Kind.WORDS, 14)
NEW_COLUMNS = (GRADE, DELAY, AT, MONTH, QUARTER, WAIT, BODY)
CUTS |= {
    Kind.TIME: [time(0, 1), time(9, 30, 15, 250), time(18)],
    Kind.DURATION: [-timedelta(hours=25), timedelta(0), timedelta(seconds=1.5), timedelta(days=2)],
    Kind.MONTH: [MONTH.level(name) for name in ("1999-12", "2024-01", "2024-10")],
    Kind.QUARTER: [QUARTER.level(name) for name in ("2023Q4", "2024Q1", "2025Q3")],
    Kind.ORDERED: [GRADE.level(name) for name in GRADES[1::2]][:2],
}
PHRASES = ("refund", "credit card", "zoë", "2", "οδος")
DOCUMENTS = (
    *("REFUND my credit-card!", "refunds; credit, then card", "Zoe\u0308_2", "ZOË: 22 refund"),
    *("", "ΟΔΟΣ", "credit\n card % 2", "prefund οδοσ"),
)
# The shapes that only format version 2 holds, and the columns that each draws on.
NEW_SHAPES = {
    **dict.fromkeys(["cut_off", "cut_off_chain", "concluding", "undecided", "rule_set"], COLUMNS),
    **dict.fromkeys(
        ["concluded_labels", "concluding_tree", "sums", "factors", "sum_trees"], COLUMNS
    ),
    "ordered": (GRADE, DELAY, COLUMNS[1]),
    "clocks": (AT, MONTH, QUARTER),
    "clock_tree": (*COLUMNS[:2], GRADE, AT, MONTH, QUARTER, WAIT),
    "durations": (WAIT, COLUMNS[1]),
    "words": (BODY, COLUMNS[1]),
    "bag_columns": (*COLUMNS[:2], *(replace(c, per_bag=True) for c in (GRADE, DELAY, COLUMNS[3]))),
    "bag_words": (BODY, COLUMNS[1]),
}
SHAPES = [*FIRST_SHAPES, *NEW_SHAPES]
CLASS_SETS = [
    ("a & b", "if", 'it\'s "ok"\\\n', "年齢"),
    ("1", "2", "no", "yes"),
    (-1, 1, 2, 30),
    (0.0, 1.0, 2.0, 3.0),
]


def random_model(shape, seed=0):
    rng = random.Random(f"{shape} {seed}")
    classes = CLASS_SETS[seed % len(CLASS_SETS)]
    if shape in NEW_SHAPES:
        return _new_model(rng, shape, seed, classes)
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


def _new_model(rng, shape, seed, classes):
    columns, bags = NEW_SHAPES[shape], shape.startswith("bag")
    fields = {"bags": bags, "target": "the verdict"}
    schema = Schema(columns, len(COLUMNS) + len(NEW_COLUMNS))

    def rules(names, count):
        made = [_rule(rng, names, bags, (), columns) for _ in range(count)]
        return [replace(made[0], locked=True, note="agreed; see # 4"), *made[1:]]

    if shape in ("sums", "factors", "sum_trees"):
        return _amount_model(rng, shape, seed, schema, rules([AMOUNT], 9), fields)
    if shape == "cut_off":
        classes = classes[:2]
        schema = replace(schema, columns=(replace(columns[0], monotonic=-1), *columns[1:]))
    fields["evidence"] = Evidence(400, dict.fromkeys(classes, 400 / len(classes)))
    if shape.startswith("cut_off"):
        *tests, last = rng.sample(classes, len(classes))
        outputs = [Output(n, 600, threshold=600 + rng.randint(-2, 2)) for n in tests]
        odds = Odds(600, 0.25, 2.5) if shape == "cut_off" else None
        choice = Decision.FIRST_POSITIVE, Link.ODDS if odds else Link.PRODUCT
        groups = [RuleGroup(rules([name], 5)) for name in tests]
        return RuleModel(
            schema, classes, [*outputs, Output(last)], groups, *choice, odds=odds, **fields
        )
    if "conclud" in shape or shape in ("undecided", "rule_set"):
        return _concluding_model(rng, shape, seed, schema, classes, rules(classes, 5), fields)
    groups = [RuleGroup(rules(classes, 10)), RuleGroup(rules(classes, 3), first_match=True)]
    if shape == "clock_tree":
        groups = [random_tree(rng, classes, columns)]
    outputs = [Output(name, scale=4) for name in classes]
    return RuleModel(schema, classes, outputs, groups, Decision.HIGHEST, Link.SOFTMAX, **fields)


def _amount_model(rng, shape, seed, schema, rules, fields):
    rules = [replace(r, evidence=Evidence(40, {}, rng.uniform(-5, 5e5))) for r in rules]
    groups = [RuleGroup(rules[:6]), RuleGroup(rules[6:], first_match=True)][: 1 + seed % 2]
    if shape == "sum_trees":
        trees = [random_tree(rng, (AMOUNT,)) for _ in range(1 + seed % 2)]
        groups = [replace(tree, means=[rng.random() for _ in tree.leaves]) for tree in trees]
    link, scale = (Link.FACTORS, 100) if shape == "factors" else (Link.SUM, 1)
    fields |= {"unit": Decimal(("1000", "0.1", "0.025", "1")[seed % 4])}
    fields |= {"evidence": Evidence(400, {}, 1234.5678)}
    return RuleModel(
        schema, (), [Output(AMOUNT, 1803, scale)], groups, Decision.AMOUNT, link, **fields
    )


def _concluding_model(rng, shape, seed, schema, classes, sources, fields):
    answers = [(), classes[:1], classes[1:3]] if shape == "concluded_labels" else list(classes)

    def stated(answer):
        """Any class may be concluded, however unlikely, and a rule may state no percentage."""
        named = rng.sample(classes, rng.randint(0, 2))
        shares = {name: rng.choice([0, 0.05, 0.123456]) for name in named}
        return shares | ({answer: rng.choice([0.3, 0.75])} if answer in classes and named else {})

    def evidence(answer):
        return Evidence(40, {answers[0] if answer is None else answer: rng.randint(10, 40)})

    if shape != "undecided" and (shape == "concluding" or seed % 2):
        sources.append(Rule(Pattern(), {}))
    picks = [rng.choice([*answers, *[None] * (shape == "undecided")]) for _ in sources]
    rules = [
        Rule.concluding(r.pattern, answer, stated(answer), evidence(answer), r.note, r.locked)
        for r, answer in zip(sources, picks, strict=True)
    ]
    group = RuleGroup(rules, first_match=True)
    if shape == "concluding_tree":
        tree = random_tree(rng, classes)
        marks = np.zeros_like(tree.heads.points)
        marks[tree.heads.starts[tree.leaves]] = 1
        shares = [stated(classes[o]) for o in tree.heads.outputs[marks > 0]]
        group = replace(tree, heads=tree.heads._replace(points=marks), probabilities=shares)
    decision = Decision.MOST_PRECISE if shape == "rule_set" else Decision.FIRST_MATCH
    fields |= {"separator": ";"} if shape == "concluded_labels" else {}
    return RuleModel(
        schema, classes, [*map(Output, answers)], [group], decision, Link.STATED, **fields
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


def _rule(rng, names, bags, tests, columns=COLUMNS):
    if bags:
        conditions = [_count(rng, columns) for _ in range(rng.randint(1, 2))]
        if own := [column for column in columns if column.per_bag]:
            conditions[: rng.randint(0, 1)] = [random_condition(rng, rng.choice(own))]
    else:
        conditions = [*_pattern(rng, columns)]
    if tests and rng.random() < 0.7:
        test = ScoreTest(rng.choice(tests), rng.random() < 0.5, rng.randint(-1, 1))
        conditions = [test, *conditions[1:]]
    heads = rng.sample(names, rng.randint(1, min(2, len(names))))
    counts = {name: rng.randint(0, 20) for name in heads if not isinstance(name, Helper)}
    points = {name: rng.choice([-3, -1, 1, 2, 3]) for name in heads}
    try:
        return Rule(Pattern(conditions), points, Evidence(40, counts))
    except ValueError:  # two counts that contradict each other
        return _rule(rng, names, bags, tests, columns)


def _pattern(rng, columns):
    conditions = [random_condition(rng, c) for c in rng.sample(columns, rng.randint(1, 2))]
    if isinstance(first := conditions[0], Contains) and rng.random() < 0.4:
        conditions.append(replace(first, phrase="my", negated=first.phrase != "refund"))
    return Pattern(conditions)


def _count(rng, columns):
    pattern = _pattern(rng, columns) if rng.random() < 0.9 else Pattern()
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
    if column.kind is Kind.WORDS:
        return Contains(column.name, rng.choice(PHRASES), coin(), coin())
    if column.special and coin():
        return Special(column.name, rng.sample(column.special, rng.randint(1, 2)), coin(), coin())
    if column.kind.is_categorical and (column.kind is not Kind.ORDERED or coin()):
        values = tuple(rng.sample(column.categories, rng.randint(1, 3)))
        return Membership(column.name, values, coin(), coin())
    low, high = sorted(rng.sample(CUTS[column.kind], 2), key=to_number)
    if rng.random() < 0.1 and low not in column.special and column.kind is not Kind.ORDERED:
        return Interval(column.name, low, low, True, True, coin())
    low, high = rng.choice([(low, None), (None, high), (low, high)])
    return Interval(column.name, low, high, coin(), not coin(), coin())


def random_tree(rng, outputs, columns=COLUMNS):
    """No path tests a column twice, so every leaf can be reached."""
    nodes, sets, heads, waiting = [], [], [], [list(range(len(columns)))]
    for free in waiting:
        if len(free) <= len(columns) - 3 or (nodes and rng.random() < 0.2):
            nodes.append((-1, math.nan, False, -1, -1))
            sets.append([])
            places = rng.sample(range(len(outputs)), min(3, len(outputs)))
            heads.append([(o, rng.randint(1, 4)) for o in places])
            continue
        column = columns[place := rng.choice(free)]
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
    return Tree(columns, splits, outputs, Heads(_starts(heads), places, points, points, rows))


def _starts(lists):
    return np.cumsum([0, *map(len, lists)])


def edge_rows(n_rows=300, seed=0, columns=COLUMNS):
    """A frame of values at and beside every cut, with missing values and unseen categories."""
    rng = random.Random(seed)
    dtypes = {
        **dict.fromkeys([Kind.TEXT, Kind.ORDERED, Kind.WORDS, Kind.TIME], object),
        Kind.DURATION: "timedelta64[us]",
        Kind.MONTH: "period[M]",
        Kind.QUARTER: "period[Q]",
        Kind.BOOLEAN: "boolean",
        Kind.DATE: "datetime64[us]",
        Kind.DATETIME: "datetime64[us]",
        Kind.UTC_DATETIME: "datetime64[us, UTC]",
    }
    frame = {}
    for column in columns:
        choices = _edge_values(column)
        values = [None if rng.random() < 0.15 else rng.choice(choices) for _ in range(n_rows)]
        frame[column.name] = pd.Series(values, dtype=dtypes.get(column.kind, float))
    return pd.DataFrame(frame)


def _edge_values(column):
    if column.kind is Kind.BOOLEAN:
        return [False, True]
    if column.kind.is_categorical:
        return [*column.categories, 99 if column.kind is Kind.CODE else "never seen"]
    if column.kind is Kind.WORDS:
        return DOCUMENTS
    cuts = [*CUTS[column.kind], *column.special]
    if column.kind in (Kind.MONTH, Kind.QUARTER):
        return [pd.Period(cut.name) + shift for cut in cuts for shift in (-1, 0, 1)]
    if column.kind is Kind.TIME:
        moments = [datetime.combine(date(2000, 1, 1), cut) for cut in cuts]
        return [(m + timedelta(microseconds=shift)).time() for m in moments for shift in (-1, 0, 1)]
    if column.kind.is_temporal or column.kind is Kind.DURATION:
        step = timedelta(days=1) if column.kind is Kind.DATE else timedelta(microseconds=1)
        return [cut + shift * step for cut in cuts for shift in (-1, 0, 1)]
    beside = [math.nextafter(cut, end) for cut in cuts for end in (-math.inf, math.inf)]
    return [*cuts, *beside, -math.inf, math.inf]


def edge_data(model, n_rows=300, seed=0):
    """Edge rows or, for a model of bags, a list of frames of 1 to 8 of them."""
    columns = (*COLUMNS, *(c for c in NEW_COLUMNS if c.name in model.schema.index))
    if not model.bags:
        return edge_rows(n_rows, seed, columns)
    ends = np.cumsum(np.random.default_rng(seed).integers(1, 9, n_rows))
    rows = edge_rows(int(ends[-1]), seed, columns)
    lasts = np.repeat(ends - 1, np.diff(ends, prepend=0))
    for name in (column.name for column in model.schema.columns if column.per_bag):
        rows[name] = rows[name].iloc[lasts].set_axis(rows.index)
    return [rows.iloc[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def as_records(data):
    """Rows as dicts of plain Python values, with no key for a missing one."""
    if isinstance(data, list):
        return [as_records(bag) for bag in data]
    return [
        {name: _plain(value) for name, value in row.items() if not pd.isna(value)}
        for row in data.to_dict("records")
    ]


def _plain(value):
    if isinstance(value, pd.Timedelta):
        return value.to_pytimedelta()
    if isinstance(value, pd.Period):
        return str(value)
    return value.to_pydatetime() if isinstance(value, pd.Timestamp) else value


def true_answers(model, data):
    """A `y` on which the model is right wherever it answers."""
    predicted = model.predict(data)
    return (
        [model.classes[0] if a is None else a for a in predicted]
        if predicted.dtype == object
        else predicted
    )


def holds(condition, row, scores=None):
    """What a person with the printout and a pencil would say."""
    if isinstance(condition, ScoreTest):
        return (scores[condition.output] > condition.points) == condition.above
    if isinstance(condition, InstanceCount):
        count = sum(all(holds(c, instance) for c in condition.pattern) for instance in row)
        count = Fraction(count, len(row)) if condition.share else count
        return condition.at_least <= count and (condition.below is None or count < condition.below)
    value = (row[0] if isinstance(row, list) else row).get(condition.column)
    if value is None:
        return condition.or_missing
    if isinstance(condition, Presence):
        return not condition.missing
    if isinstance(condition, Truth):
        return value == condition.value
    if isinstance(condition, Membership | Special):
        return (value in condition.values) != condition.negated
    if isinstance(condition, Contains):
        words = re.findall(r"[^\W_]+", value.replace("e\u0308", "ë").casefold())
        return (f" {condition.phrase} " in f" {' '.join(words)} ") != condition.negated
    if condition.column == DELAY.name and value in DELAY.special:
        return False
    if condition.column == GRADE.name and value not in GRADES:
        return False
    low, high = (
        datetime(bound.year, bound.month, bound.day) if type(bound) is date else bound
        for bound in (condition.low, condition.high)
    )
    if isinstance(low or high, Level):
        place = GRADES.index if condition.column == GRADE.name else pd.Period
        value, low, high = place(value), low and place(low.name), high and place(high.name)
    above = low is None or value > low or (condition.low_closed and value == low)
    return above and (high is None or value < high or (condition.high_closed and value == high))


def reference_rules(model, row, scores=None):
    """The rules that count. `scores` is kept up to date, for the rules that test it."""
    counted = []
    for group in model.groups:
        fired = [rule for rule in group.rules if all(holds(c, row, scores) for c in rule.pattern)]
        for rule in fired[:1] if group.first_match else fired:
            counted.append(rule)
            for name, gain in rule.points.items() if scores else ():
                scores[name] += gain
    return counted


def reference_scores(model, row):
    scores = {output.name: output.start for output in model.outputs}
    reference_rules(model, row, scores)
    return scores


def reference_amount(model, row):
    """An exact fraction."""
    [output], gains = model.outputs, [sum(r.points.values()) for r in reference_rules(model, row)]
    if model.link is Link.SUM:
        return (output.start + sum(gains)) * Fraction(model.unit)
    factors = (1 + Fraction(gain, output.scale) for gain in gains)
    return output.start * Fraction(model.unit) * math.prod(factors)


def reference_answer(model, scores):
    """A class, None for undecided, or a list of 0 and 1."""
    names = [output.name for output in model.answers]
    if model.decision.picks_one:
        best = max(names, key=scores.get)
        if model.decision is Decision.FIRST_POSITIVE:
            best = next((o.name for o in model.answers if scores[o.name] > o.threshold), names[-1])
        if model.concludes and not any(scores.values()):
            best = None
        return [int(label in (best or ())) for label in model.classes] if model.multilabel else best
    free = [output for output in model.answers if output.constant is None]
    ranked = sorted(free, key=lambda output: -scores[output.name])
    if model.decision is Decision.TOP_K:
        k = Fraction(scores[LABEL_COUNT], model.outputs[model.output_index[LABEL_COUNT]].scale)
        chosen = ranked[: max(math.floor(k + Fraction(1, 2)), model.min_labels)]
    else:
        chosen = [o for o in free if scores[o.name] > o.threshold] or ranked[: model.min_labels]
    return [int(output.constant or output in chosen) for output in model.answers]
