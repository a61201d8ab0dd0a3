"""A `RuleModel` as source text for other engines, which then give exactly its answers."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from ruleml.data.table import did_you_mean
from ruleml.exporters.clips import write_clips
from ruleml.exporters.plan import Plan
from ruleml.exporters.pmml import write_pmml
from ruleml.exporters.prolog import write_prolog
from ruleml.exporters.python import write_python
from ruleml.exporters.sql import write_sql
from ruleml.model import model_of

__all__ = ["FORMATS", "export"]

_WRITERS: dict[str, Callable[..., str]] = {
    "clips": write_clips,
    "prolog": write_prolog,
    "sql": write_sql,
    "python": write_python,
    "pmml": write_pmml,
}
FORMATS = tuple(_WRITERS)


def export(model: Any, format: str, *, prefix: str = "", **options: Any) -> str:
    """The source text of a program that predicts exactly as the model does.

    The text begins with a comment that shows how to call it. Save it as UTF-8.

    Parameters
    ----------
    model : fitted estimator or RuleModel
    format : {"clips", "prolog", "sql", "python", "pmml"}
    prefix : str, default=""
        Put before the names that the program defines, as in "credit_", so that several models
        can share one engine.
    table : str, default="data"
        SQL only: the table or view to score, spelled as in a query.
    dialect : {"sqlite", "duckdb", "postgres", "spark"}, default="sqlite"
        SQL only.
    bag : str, default="bag"
        SQL only, for a model of bags: the column that says to which bag a row belongs.
    scores : bool, default=False
        SQL only: also add a column with each score.

    Raises
    ------
    ValueError
        If the format cannot express the model, or its engine could not run it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from ruleml import from_sklearn
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = from_sklearn(DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, y))
    >>> module = {}
    >>> exec(export(model, "python"), module)
    >>> module["predict"]({"petal length (cm)": 5.9, "petal width (cm)": 2.3})
    2
    """
    name = str(format).lower()
    if name not in _WRITERS:
        raise ValueError(
            f"There is no format {format!r}. Choose from {', '.join(FORMATS)}."
            + did_you_mean(name, FORMATS)
        )
    taken = ["prefix", *list(inspect.signature(_WRITERS[name]).parameters)[1:]]
    if unknown := [option for option in options if option not in taken]:
        raise TypeError(
            f"The {name} format has no option {unknown[0]!r}. It takes: {', '.join(taken)}."
        )
    if not (isinstance(prefix, str) and re.fullmatch(r"([a-z][a-z0-9_]*)?", prefix)):
        raise ValueError(
            f"The prefix {prefix!r} is not a name in every engine. Use a small letter and then "
            "small letters, digits or underscores, as in 'credit_'."
        )
    return _WRITERS[name](Plan(model_of(model), prefix), **options)
