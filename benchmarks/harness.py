"""What the benchmarks share: arguments, timing and tables."""

import argparse
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from benchmarks import datasets


def parser(description: str | None, folds: int = datasets.N_FOLDS) -> argparse.ArgumentParser:
    """A parser with `folder`, `--sets`, `--folds` and `--seed`, to which a benchmark may add."""
    result = argparse.ArgumentParser(description=description)
    result.add_argument("folder", type=Path, help="the folder of benchmark data")
    result.add_argument("--sets", nargs="+", metavar="NAME", help="run only these sets")
    result.add_argument(
        "--folds", type=int, default=folds, help=f"how many of the 5 folds to run (default {folds})"
    )
    result.add_argument("--seed", type=int, default=0, help="of the folds; the protocol's is 0")
    return result


def chosen_sets(arguments: argparse.Namespace, task: str) -> list[str]:
    """The sets that `--sets` names, or all those of the task."""
    known = datasets.names(arguments.folder, task)
    if not known:
        raise SystemExit(f"{arguments.folder / task} holds no data sets")
    if unknown := sorted(set(arguments.sets or ()) - set(known)):
        raise SystemExit(f"no {task} set {', '.join(unknown)}; choose from {', '.join(known)}")
    return arguments.sets or known


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def timed(call: Callable[..., Any], *args: Any, repeat: int = 1) -> tuple[Any, float]:
    """The result of `call(*args)` on one thread, and the least seconds of `repeat` calls."""
    best = np.inf
    with _thread_pools().limit(limits=1):
        for _ in range(repeat):
            start = time.perf_counter()
            result = call(*args)
            best = min(best, time.perf_counter() - start)
    return result, best


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.mean(np.log(np.asarray(values, dtype=np.float64)))))


def with_means(table: pd.DataFrame, geometric: Sequence[str] = ()) -> pd.DataFrame:
    """Add a row of means: geometric for the named columns (sizes, times), else arithmetic."""
    means = {c: geometric_mean(table[c]) if c in geometric else table[c].mean() for c in table}
    return pd.concat([table, pd.DataFrame([means], index=["**mean**"])]).rename_axis(
        table.index.name
    )


def markdown(table: pd.DataFrame, formats: Mapping[str, str] | None = None) -> str:
    """A Markdown table, index first. `formats` maps columns to format specs such as ".1%"."""

    def cell(column: str, value: Any) -> str:
        if isinstance(value, str) or pd.isna(value):
            return value if isinstance(value, str) else ""
        default = ",.0f" if abs(value) >= 100 else ".3g"
        return format(value, (formats or {}).get(column, default))

    rows = [[table.index.name or "", *table.columns], ["---", *["---:"] * table.shape[1]]]
    rows += [[name, *map(cell, table.columns, row)] for name, *row in table.itertuples()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)
