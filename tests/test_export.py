"""Every shape of model gives the same answers in every engine that takes it."""

from functools import cache

import numpy as np
import pytest

from ruleml import export
from tests import engines
from tests.models import SHAPES, as_records, edge_data, random_model

ENGINES = ["python", "clips", "prolog", "sqlite", "duckdb", "pmml"]


def run(engine, model, data):
    if engine in ("sqlite", "duckdb"):
        query = export(model, "sql", dialect=engine, scores=True)
        return engines.run_sql(getattr(engines, f"ask_{engine}"), query, data, model)
    arguments = [model] if engine in ("clips", "prolog") else []
    return getattr(engines, f"run_{engine}")(export(model, engine), as_records(data), *arguments)


def assert_agrees(outcomes, model, data):
    answers = model.predict(data).tolist()
    if model.multilabel:
        answers = [[model.classes[i] for i in np.flatnonzero(flags)] for flags in answers]
    assert [outcome.answer for outcome in outcomes] == answers
    if outcomes[0].scores is not None:
        assert [outcome.scores for outcome in outcomes] == model.scores(data).tolist()
    if outcomes[0].fired is not None:
        fired = [np.flatnonzero(row).tolist() for row in model.firing(data).toarray()]
        assert [outcome.fired for outcome in outcomes] == fired


def check(engine, model, data):
    if engine == "pmml" and (model.multilabel or model.bags):
        with pytest.raises(ValueError, match="one class to a row"):
            export(model, "pmml")
    else:
        assert_agrees(run(engine, model, data), model, data)


@cache
def example(shape, seed):
    model = random_model(shape, seed)
    return model, edge_data(model, 25 if model.bags else 120, seed)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("engine", ENGINES)
def test_every_shape_agrees_at_its_edges(engine, shape, seed):
    check(engine, *example(shape, seed))
