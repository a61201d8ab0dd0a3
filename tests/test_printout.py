"""What a person reads: numbers, names, widths, base rates and marks."""

import re
from dataclasses import replace

import pytest

import ruleml
from ruleml.data.columns import Column, Kind, Schema
from ruleml.model import (
    Decision,
    Evidence,
    Interval,
    Link,
    Membership,
    Output,
    Pattern,
    Rule,
    RuleGroup,
    RuleModel,
)
from tests.frames import MESSY_RULES
from tests.models import SHAPES, edge_data, random_model
from tests.test_draw import svg_lines

MARK = "only given the other rules"
SCHEMA = Schema(tuple(Column(f"x{j}", Kind.NUMBER, j) for j in range(40)), 40)


def rule(j, points, rows, counts):
    return Rule(Pattern([Interval(f"x{j}", low=j)]), points, Evidence(rows, counts))


def two_classes():
    rules = [
        rule(0, {1: 9}, 100, {0: 60, 1: 40}),
        rule(1, {1: -5}, 500, {0: 480, 1: 20}),
        rule(2, {1: -3}, 200, {0: 160, 1: 40}),
    ]
    outputs, choice = (
        [Output(1, -20, 10), Output(0, 0, 10)],
        (Decision.FIRST_POSITIVE, Link.PRODUCT),
    )
    totals = Evidence(1000, {0: 900, 1: 100})
    return RuleModel(
        SCHEMA, [0, 1], outputs, [RuleGroup(rules)], *choice, target="default", evidence=totals
    )


def test_two_classes_read_as_one_score():
    assert str(two_classes()).splitlines()[:7] == [
        "default: 2 classes, 3 rules, 3 conditions",
        "Add up the points. Above 0 is default = 1, otherwise default = 0.",
        "",
        "Start at -20       # 1,000 rows, 10% default = 1",
        "  1. +9 if x0 > 0  # 100 rows, 40% default = 1",
        "  2. -5 if x1 > 1  # 500 rows, 4% default = 1",
        f"  3. -3 if x2 > 2  # 200 rows, 20% default = 1, {MARK}",
    ]


def test_nothing_speaks_of_tests_or_of_a_bare_class_without_a_chain(tmp_path):
    model, row = two_classes(), {"x0": 5, "x1": 0, "x2": 5}
    ruleml.report(model, tmp_path / "a.html", [row], [1], cases=1)
    page = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", "", (tmp_path / "a.html").read_text())
    picture = " ".join(svg_lines(ruleml.draw(model, row=row).svg))
    for text in (str(model), str(ruleml.explain(model, row)[0]), picture, page):
        assert not re.search(r"(?i)\btests?\b|(for|class|Prediction:) [01]\b", text)
        assert "default = 1" in text and MARK in text


def test_contrary_points_are_judged_against_the_rows_of_their_own_test():
    rules = [
        rule(0, {"b": 4}, 100, {"b": 40, "c": 60}),
        rule(1, {"b": -4}, 100, {"b": 40, "c": 60}),
        rule(2, {"b": 4}, 100, {"b": 50, "c": 50}),
    ]
    outputs = [Output("a"), Output("b", evidence=Evidence(400, {"b": 200, "c": 200})), Output("c")]
    totals = Evidence(1000, {"a": 600, "b": 200, "c": 200})
    choice = Decision.FIRST_POSITIVE, Link.PRODUCT
    chain = RuleModel(SCHEMA, "abc", outputs, [RuleGroup(rules)], *choice, evidence=totals)
    assert chain.to_frame()["contrary"].tolist() == [True, False, False]
    flat = replace(chain, decision=Decision.HIGHEST, link=Link.SOFTMAX)
    assert flat.to_frame()["contrary"].tolist() == [False, True, False]
    for unjudged in (
        replace(flat, link=Link.FREQUENCY),
        replace(flat, groups=[RuleGroup(rules, first_match=True)]),
        replace(flat, evidence=None),
    ):
        assert MARK not in str(unjudged)


def test_the_mark_names_the_contrary_one_of_several_heads():
    rules = [rule(0, {"a": 4, "b": 2}, 100, {"a": 90})]
    parts = SCHEMA, "ab", [Output("a"), Output("b")], [RuleGroup(rules)]
    totals = Evidence(1000, {"a": 100, "b": 100})
    model = RuleModel(*parts, Decision.THRESHOLD, Link.SIGMOID, evidence=totals)
    line = f"  1. if x0 > 0 then +4 for a, +2 for b  # 100 rows, 90% a, 0% b, +2 for b {MARK}"
    assert line in str(model).splitlines()


def test_a_model_with_no_rule_says_so():
    model = replace(two_classes(), groups=[])
    assert "There are no rules, so every row gets the same answer: default = 0." in str(model)
    edited = ruleml.parse(str(model).replace("Columns: none", "+30 if x > 1\nColumns: x number"))
    assert edited.predict([{"x": 2}, {"x": 0}]).tolist() == [1, 0]


@pytest.mark.parametrize("shape", SHAPES)
def test_rules_are_numbered_as_in_explanations(shape):
    model = random_model(shape)
    lines = dict(re.findall(r"^ +(\d+)\. (.*)", str(model), re.M))
    assert list(lines) == [str(number + 1) for number in range(len(model.rules))]
    for reason in ruleml.explain(model, edge_data(model, 1))[0].reasons:
        if reason.rule and reason.rule.pattern:
            assert str(reason.rule.pattern).split()[0] in lines[str(reason.index + 1)]


def test_numbers_and_lines_that_are_commented_out_mean_nothing():
    edited = MESSY_RULES.replace("1. ", "").replace("  3. ", "  # 5. +1 if x > 1\n  40. ")
    assert str(ruleml.parse(edited)) == MESSY_RULES


def test_long_rules_sets_heads_and_notes_wrap_and_read_back():
    classes = [f"kind, and then {i}" for i in range(30)]
    values = tuple(f"a, b and then # {i}" for i in range(200))
    schema = Schema((*SCHEMA.columns, Column("shop", Kind.TEXT, 40, values)), 41)
    rules = [
        Rule(Pattern(Interval(f"x{j}", low=j) for j in range(40)), {classes[0]: 1}),
        Rule(Pattern([Membership("shop", values)]), dict.fromkeys(classes, 2)),
        Rule(Pattern([Interval("x0", low=1)]), {classes[1]: 1}, note="see  # note, and " * 30),
    ]
    parts = schema, classes, list(map(Output, classes)), [RuleGroup(rules)]
    model = RuleModel(*parts, Decision.HIGHEST, Link.SOFTMAX)
    assert max(map(len, str(model).splitlines())) <= 120
    assert ruleml.parse(str(model)).rules == model.rules


def test_a_note_outlives_new_evidence_and_old_figures_do_not():
    model = two_classes()
    noted = ruleml.parse(str(model).replace(MARK, f"{MARK}; agreed with Ann; see file")).rules[2]
    measured = replace(noted, evidence=Evidence(50, {0: 49, 1: 1}))
    assert model.comment(measured) == "50 rows, 2% default = 1; agreed with Ann; see file"
