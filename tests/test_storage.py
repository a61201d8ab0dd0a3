import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ruleml
from ruleml.data.atomic import replacing
from ruleml.model import RuleModel, file_format, storage
from tests.models import NEW_SHAPES, edge_data, random_model

# Files as each format version wrote them, beside their printouts and what that release
# answered for them. They never change.
FIXTURES = Path(__file__).parent / "saved_models"


@pytest.fixture
def saved(tmp_path):
    ruleml.save(random_model("chain"), tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_files_and_printouts_of_every_version_answer_as_they_did(path):
    recorded = json.loads((FIXTURES / f"{path.parent.name}_answers.json").read_bytes())[path.stem]
    loaded = ruleml.load(path)
    parsed = ruleml.parse(path.with_suffix(".txt").read_text(encoding="utf-8"))
    for model in (loaded, parsed, ruleml.parse(loaded.to_text())):
        data = edge_data(model, 8)
        assert model.predict(data).tolist() == recorded["answers"]
        if not model.is_amount:
            probabilities = model.predict_proba(data)
            np.testing.assert_allclose(probabilities, recorded["probabilities"], atol=1e-11)
        assert [*map(model.rule_text, model.rules)] == [*map(loaded.rule_text, loaded.rules)]
        assert declarations(model) == declarations(loaded)


def declarations(model):
    columns = {replace(column, categories=()) for column in model.schema.columns}
    return (
        model.decision,
        model.link,
        model.target,
        model.odds,
        model.unit,
        model.separator,
        columns,
    )


def test_a_version_1_file_is_saved_again_as_the_present_version(tmp_path):
    old = FIXTURES / "v1" / "chain.json"
    ruleml.save(ruleml.load(old), tmp_path / "new.json")
    before, after = (json.loads(path.read_bytes()) for path in (old, tmp_path / "new.json"))
    assert (before["version"], after["version"]) == (1, file_format.VERSION)
    read = file_format.ModelRecord.model_validate
    assert read(file_format.migrated(before)) == read(after)


def test_every_version_has_its_fixtures():
    versions = {path.parent.name for path in FIXTURES.glob("*/*.json")}
    assert versions == {f"v{version + 1}" for version in range(file_format.VERSION)}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:400], "damaged.*line"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: '{"rules": []}', "not a ruleml model"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "version 3.*Upgrade"),
        (lambda text: text.replace('"scale":4', '"scale":"4"', 1), r"at outputs\.0\.scale"),
        (lambda text: text.replace('"name":"income"', '"name":"other"'), "no column 'income'"),
    ],
)
def test_a_bad_file_is_named(saved, spoil, message):
    saved.write_text(spoil(saved.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(ValueError, match=message) as caught:
        ruleml.load(saved)
    assert "model.json" in str(caught.value)


def test_a_file_past_the_limit_is_neither_read_nor_written(saved, monkeypatch):
    before = saved.read_bytes()
    monkeypatch.setattr(storage, "MOST_BYTES", 100)
    with pytest.raises(ValueError, match="limit"):
        ruleml.load(saved)
    with pytest.raises(ValueError, match="limit"):
        ruleml.save(random_model("list"), saved)
    assert saved.read_bytes() == before


def test_a_failed_write_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(KeyboardInterrupt), replacing(saved) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


@pytest.mark.parametrize(
    "shape", ["tree", "top_k", "pairwise", "label_set_chain", "bags", *NEW_SHAPES]
)
def test_an_edited_file_is_refused_or_runs_as_it_prints(shape, tmp_path):
    rng, path, original = random.Random(shape), tmp_path / "model.json", random_model(shape)
    ruleml.save(original, path)
    text, data, accepted = path.read_bytes(), edge_data(original, 20), 0
    junk = [
        -1,
        0,
        1,
        2,
        7,
        10**6,
        2**31 - 1,
        10**30,
        0.5,
        None,
        True,
        "",
        "present",
        "date",
        [],
        {},
    ]
    for _ in range(150):
        content = json.loads(text)
        node, key = rng.choice(list(places(content)))
        node[key] = rng.choice(junk)
        path.write_text(json.dumps(content), encoding="utf-8")
        try:
            model = ruleml.load(path)
            run = RuleModel.predict if model.is_amount else RuleModel.predict_proba
            figures, printout = run(model, data), model.to_text()
        except ValueError:
            continue
        accepted += 1
        assert (run(ruleml.parse(printout), data) == figures).all(), (key, node[key])
    assert accepted > 10
