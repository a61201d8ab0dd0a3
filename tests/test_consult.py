import itertools

import pytest

import ruleml
from tests.frames import MESSY_RULES
from tests.models import as_records, edge_data, random_model
from tests.test_explain import SINGLE


@pytest.mark.parametrize("shape", [shape for shape in SINGLE if shape not in ("tree", "words")])
def test_it_stops_only_when_nothing_else_could_matter(shape):
    model = random_model(shape, 2)
    others = as_records(edge_data(model, 300, seed=5))
    for row in as_records(edge_data(model, 5)):
        case = ruleml.consult(model)
        while not case.done:
            assert "Rule" in case.why()
            case.answer(row.get(case.question.column))
        completions = [row, *(other | case.facts for other in others)]
        assert set(model.predict(completions).tolist()) == {case.prediction}


def test_it_stops_as_soon_as_nothing_else_could_matter():
    # No row earns both +4s, which bounds on the sum alone cannot see.
    rules = "+4 if x > 3\n+4 if x <= 3 and z is true\n+2 if y is true\n+1 if w is true"
    model = ruleml.parse(f"Test 1: a? Start at -5\n{rules}\nOtherwise: b")
    values = {"x": [0, 9, None], **dict.fromkeys("yzw", (True, False, None))}
    rows = [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]
    for row in rows[::4]:
        case = ruleml.consult(model)
        while not case.done:
            assert len(set(model.predict([other | case.facts for other in rows]))) > 1
            case.answer(row[case.question.column])
    assert ruleml.consult(model).answer(False, "y").prediction == "b"


def test_a_person_at_the_terminal():
    replies = {
        "income": iter(["why", "12,5", "12.5"]),
        "age": iter(["unknown"]),
        "member": iter(["Yes"]),
        "signup": iter(["1/2/2020", "2020-02-01"]),
        "region": iter(["nrth", " North "]),
    }
    said = []

    def ask(prompt):
        return next(next(answers for name, answers in replies.items() if name in prompt))

    case = ruleml.consult(ruleml.parse(MESSY_RULES))
    assert case.run(ask, said.append) == "review"
    assert case.facts["region"] == "north"
    assert any("Did you mean 'north'?" in line for line in said)
    assert said[-1] == '  Rule 3 gives +62 for review, because region is "north".'


def test_unknown_is_missing_and_a_slip_changes_nothing():
    case = ruleml.consult(ruleml.parse(MESSY_RULES))
    with pytest.raises(ValueError, match="number"):
        case.answer("plenty", "income")
    assert case.facts == {}
    assert case.answer("unknown", "income").prediction == "reject"


def test_models_of_labels_bags_amounts_or_free_text_are_refused():
    for shape in ("threshold", "bags", "sums"):
        with pytest.raises(ValueError, match="one class"):
            ruleml.consult(random_model(shape))
    with pytest.raises(ValueError, match="free text"):
        ruleml.consult(random_model("words"))
