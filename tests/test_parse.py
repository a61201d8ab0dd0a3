import contextlib
import pickle
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ruleml
from ruleml.data.columns import Column, Kind, Schema
from ruleml.model import (
    Decision,
    Interval,
    Link,
    Membership,
    Output,
    Pattern,
    Rule,
    RuleGroup,
    RuleModel,
    parsing,
)
from ruleml.model.parsing import ParseError, parse_pattern
from tests.frames import MESSY_RULES, messy_frame
from tests.models import SHAPES, edge_data, random_model

KEYWORDS = """at least no none score of start test classes columns any under exactly add always if
then above otherwise label undecided locked contains does days"""
WORDS = st.text(max_size=6) | st.sampled_from(KEYWORDS.split())


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(WORDS, min_size=6, max_size=6, unique=True),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_any_name_and_number_read_back(words, cut):
    target, number, text, category, yes, no = words
    columns = Column(number, Kind.NUMBER, 0), Column(text, Kind.TEXT, 1)
    rule = Rule(Pattern([Interval(number, cut), Membership(text, (category,))]), {yes: 3})
    parts = Schema(columns, 2), [yes, no], [Output(yes), Output(no)], [RuleGroup([rule])]
    for choice in (Decision.HIGHEST, Link.SOFTMAX), (Decision.FIRST_POSITIVE, Link.CHAIN):
        model = RuleModel(*parts, *choice, target=target)
        parsed = ruleml.parse(str(model))
        assert (parsed.rules, parsed.schema, parsed.target) == ((rule,), model.schema, target)


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("200 < x < 750", "200 < x < 750"),
        ("750 >= x > 200.0", "200 < x <= 750"),
        ("x>200 AND x ≤ 750", "200 < x <= 750"),
        ("3 > x", "x < 3"),
        ("Always", "always"),
        ("x == −2.50", "x = -2.5"),
        ("c is 'a' or missing and d is not missing", '(c = "a" or missing) and d is present'),
        ('c IN {“b”, "a"} and c <> "z"', 'c in {"a", "b"}'),
        ("b = True", "b is true"),
        ("t > 2024-01-31T09:30:00Z", "t > 2024-01-31 09:30 UTC"),
    ],
)
def test_patterns_as_people_type_them(typed, printed):
    assert str(parse_pattern(typed)) == printed


@pytest.mark.parametrize(
    ("old", "new", "line", "column", "message"),
    [
        ("if `age (years)` >", "if agee >", 6, 13, "no column 'agee'"),
        ("if income", "if incom", 5, 13, "Did you mean 'income'"),
        ('= "north"', "= north", 8, 22, "in quotes"),
        ('= "north"', '= "north', 8, 22, "never closed"),
        ('= "north"', "> 3", 8, 13, "does not suit the text column"),
        ("+60 if", "+60.5 if", 9, 6, "no decimal point"),
        ("+60 if", "+60 for reviw if", 9, 14, "Did you mean 'review'"),
        ("+60 if", "+60 for accept if", 9, 6, "cannot take points"),
        ("+60 if", "if", 9, 28, 'Expected "and" or "then"'),
        ("2023-01-01", "2023-02-30", 9, 22, "no date 2023-02-30"),
        ("> 60 and", "> 60 or", 6, 32, "a rule for each side"),
        ("> 60 and", "> 60 and `age (years)` < 5 and", 6, 13, "can never hold"),
        ("> 60 and", "> 1,000 and", 6, 30, "found ','"),
        ("= review?", "= reject?", 7, 9, "has a test already"),
        ("decision = review", "verdict = review", 7, 9, "The target is 'decision'"),
        ("first test", "last test", 2, 1, "Leave this line out"),
        ("Scale: 10", "Scale: 0", 15, 1, "1 or more"),
        ("= accept", "= accept\n+9 if income > 5", 11, 4, "under no test"),
        ("Scale: 10", "Scale: 10\n+9 if income > 5", 16, 4, "under no test"),
        ("Scale: 10", "Above 0 is reject", 15, 7, "either tests or"),
        ("= accept", "= Accept", 10, 12, "accept is listed at the end"),
        ("Test 2: decision = review? Start at -30", "", 10, 12, "review is listed at the end"),
        ("member is false", "not member", 6, 36, "the opposite test"),
        ("member is false", "(member is false or income < 3)", 6, 53, "a rule for each side"),
    ],
)
def test_a_slip_is_placed_and_named(old, new, line, column, message):
    with pytest.raises(ParseError, match=message) as caught:
        ruleml.parse(MESSY_RULES.replace(old, new))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.line, error.column) == (line, column)
    assert str(error).startswith(f"line {line}, column {column}: ")


def test_points_as_people_type_them():
    typed = MESSY_RULES.replace("+61", "+ 61").replace("? Start at -30", "?\nStart at –30")
    assert str(ruleml.parse(typed)) == MESSY_RULES


def test_text_saved_on_windows():
    assert str(ruleml.parse("\ufeff" + MESSY_RULES.replace("\n", " \r\n"))) == MESSY_RULES


def test_a_column_added_by_hand_is_found_by_name_only():
    X, _ = messy_frame(5)
    text = MESSY_RULES.replace("Columns:", "Columns: debt number,")
    model = ruleml.parse(text.replace("income is missing", "debt > 3"))
    assert set(model.predict(X.assign(debt=4))) == {"reject"}
    with pytest.raises(ValueError, match="position of column 'debt'"):
        model.predict(X.to_numpy())


def test_text_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(parsing, "MOST_CHARACTERS", 100)
    with pytest.raises(ValueError, match="limited to 100"):
        ruleml.parse(MESSY_RULES)


@pytest.mark.parametrize("shape", SHAPES)
def test_mangled_text_is_refused_or_is_a_whole_model(shape):
    rng, original = random.Random(shape), random_model(shape)
    words, data = str(original).split(" "), edge_data(original, 5)
    junk = [*'(){}[],:#`"\\\n%', "9" * 30, "1e999", "-0", "9999-12-31", "always", "\x00", ""]
    for _ in range(60):
        mangled = list(words)
        for place in rng.sample(range(len(words)), rng.randint(1, 2)):
            mangled[place] = rng.choice(rng.choice([words, junk]))
        try:
            model = ruleml.parse(" ".join(mangled))
        except ValueError:
            continue
        again = ruleml.parse(str(model))
        assert str(again) == str(model)
        with contextlib.suppress(ValueError):  # the edit may have renamed a column
            np.testing.assert_array_equal(again.predict(data), model.predict(data))
