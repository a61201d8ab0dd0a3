"""From a file's columns to what `fit` learns from: targets, features, bags and weights."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ruleml.cli.inputs import answered_rows, find_column, find_columns, group
from ruleml.cli.terminal import say
from ruleml.data.files import Part
from ruleml.data.files.cells import FLAG_WORDS
from ruleml.data.files.parts import counted, listed
from ruleml.data.sources import take_rows
from ruleml.data.table import learn_table

_TARGET_NAME = re.compile(r"class|label|target|y", re.I)
_KEY_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|idx|key|no|nr|num|number|row|serial)\.?$|^id[\W_]|^unnamed|^#$)"
    r"|[a-z]I[dD]$"
)
_FEWEST_KEYS = 8


class Task(NamedTuple):
    X: Any
    y: Any  # a Series of classes, or a frame of labels
    weights: np.ndarray | None
    bag: str | None
    counted: bool = False  # whether the weights count repeated rows

    @property
    def multilabel(self) -> bool:
        return self.y.ndim == 2

    def take(self, rows: np.ndarray) -> "Task":
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(X=take_rows(self.X, rows), y=self.y.iloc[rows], weights=weights)


def make_task(
    part: Part,
    target: list[str] | None,
    bag: str | None,
    weight: str | None,
    count: str | None,
    ignore: list[str] | None,
    use: list[str] | None,
) -> Task:
    frame = part.frame
    targets = find_columns(target, frame, "--target") or _default_targets(part)
    bag = find_column(bag, frame, "--bag") or part.bag
    option = "--count" if count else "--weight"
    weight = find_column(count or weight, frame, option) or part.weight
    roles = [*targets, *filter(None, [bag, weight])]
    if len(set(roles)) < len(roles):
        raise ValueError(f"--target, --bag and {option} must name different columns.")
    if bag is None and "bag" in frame and "bag" not in roles:
        say("Each row is a case of its own. If 'bag' groups rows into bags, add --bag bag.")

    frame = answered_rows(frame, targets)
    if weight:
        _check_weights(frame[weight], option)
    X = _features(frame.drop(columns=roles), part, ignore, use)
    if bag:
        shared = [name for name in roles if name != bag]
        X, frame, _ = group(pd.concat([X, frame[roles]], axis=1), bag, list(X.columns), shared)
    y = _labels(frame[targets]) if len(targets) > 1 else _classes(frame[targets[0]])
    if not weight:
        return Task(X, y, None, bag)
    weights = frame[weight].to_numpy(np.float64)
    # A row of weight 0 is absent, so it must not take a place in a fold either.
    return Task(X, y, weights, bag, bool(count)).take(np.flatnonzero(weights))


def _check_weights(column: pd.Series, option: str) -> None:
    start = f"{option}: {column.name!r}"
    if column.dtype.kind not in "iuf" or column.hasnans:
        raise ValueError(f"{start} must hold a number in every row.")
    values = column.to_numpy(np.float64)
    if len(wrong := values[(values < 0) | np.isinf(values)]):
        raise ValueError(f"{start} holds {wrong[0]:g}. Use finite numbers of 0 or more.")
    if not values.any():
        raise ValueError(f"{start} is 0 in every row, which leaves nothing to learn from.")
    if option == "--count" and len(wrong := values[values % 1 > 0]):
        raise ValueError(
            f"{start} holds {wrong[0]}, which is no number of rows. If it says how much each row "
            "matters, use --weight."
        )


def _default_targets(part: Part) -> list[str]:
    last = part.frame.columns[-1 - bool(part.weight)]
    if part.targets:
        return part.targets
    if part.last_is_target or _TARGET_NAME.fullmatch(last):
        say(f"Took the last column, {last!r}, as the target. --target names another.")
        return [last]
    raise ValueError(
        f"Name the column to predict with --target. The columns are {listed(part.frame, 20)}."
    )


def _classes(column: pd.Series) -> pd.Series:
    column = pd.Series(np.asarray(column), name=column.name).infer_objects()
    if column.dtype.kind == "f" and (column % 1 == 0).all():  # floats only because of gaps
        column = column.astype(np.int64)
    distinct = column.nunique()
    if column.dtype.kind in "fM" or distinct > max(20, len(column) / 2):
        raise ValueError(
            f"The target {column.name!r} has {counted(distinct, 'different value')}, such as "
            f"{column.iloc[0]}, so it is a quantity or a name. These learners predict classes: "
            "pick another --target, or cut this one into ranges."
        )
    return column


def _labels(frame: pd.DataFrame) -> pd.DataFrame:
    labels = {}
    for name, column in frame.items():
        codes, distinct = pd.factorize(np.asarray(column))
        flags = [FLAG_WORDS.get(str(value).lower()) for value in distinct]
        if None in flags:
            raise ValueError(
                f"Several targets must each be 0 or 1, but {name!r} holds "
                f"{distinct.tolist()[flags.index(None)]!r}. Fit them one at a time with --target."
            )
        labels[name] = np.array(flags, np.int8)[codes]
    return pd.DataFrame(labels)


def _features(
    X: pd.DataFrame, part: Part, ignore: list[str] | None, use: list[str] | None
) -> pd.DataFrame:
    wanted = set(find_columns(use, part.frame, "--use"))
    reasons = dict.fromkeys(part.targets, "targets in this file")
    if part.weight:
        reasons[part.weight] = "the file's own weights"
    reasons |= dict.fromkeys(find_columns(ignore, part.frame, "--ignore"), "as asked")
    for name, dtype in X.dtypes.items():
        is_first = name == part.frame.columns[0]
        if name in wanted:
            reasons.pop(name, None)
            if dtype.kind == "O":
                X[name] = X[name].astype("category")
        elif name in reasons or isinstance(dtype, pd.SparseDtype):
            continue
        elif pd.api.types.is_object_dtype(dtype) and X[name].map(pd.api.types.is_list_like).any():
            reasons[name] = "lists or records"
        elif X.shape[1] > 1 and _is_key(X[name], is_first):
            reasons[name] = "row numbers or keys; --use keeps a column"
        elif dtype.kind == "O" and learn_table(X[[name]]).identifiers:
            reasons[name] = "text that hardly repeats; --use keeps a column"
    left_out = [name for name in X if name in reasons]
    for reason in dict.fromkeys(reasons[name] for name in left_out):
        say(f"Left out {listed(n for n in left_out if reasons[n] == reason)} ({reason}).")
    if len(left_out) == X.shape[1]:
        raise ValueError("No column is left to learn from. Check --separator, --ignore and --use.")
    if part.frame.columns[-1] == f"column{part.frame.shape[1]}":
        # Later files with no header are matched by position, so every column keeps its place.
        return X.assign(**dict.fromkeys(left_out, ""))
    return X.drop(columns=left_out)


def _is_key(column: pd.Series, is_first: bool) -> bool:
    """Whether whole numbers or declared categories name the rows, and do not measure them."""
    if len(column) < _FEWEST_KEYS or column.dtype.kind not in "iufO":
        return False
    distinct = column.nunique()
    if distinct < 0.9 * len(column):
        return False
    if column.dtype.kind == "O":
        return isinstance(column.dtype, pd.CategoricalDtype)
    if not (column.dropna() % 1 == 0).all():
        return False
    name, low, high = str(column.name), column.min(), column.max()
    counts_rows = low in (0, 1) and high - low < 1.1 * distinct and distinct == len(column)
    is_long_and_nameless = name == "column1" and low >= 10_000
    return bool(
        _KEY_NAME.search(name)
        or is_long_and_nameless
        or (counts_rows and (is_first or column.is_monotonic_increasing))
    )
