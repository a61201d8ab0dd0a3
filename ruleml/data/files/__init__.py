"""Read users' files."""

from pathlib import Path

import pandas as pd

from ruleml.data.files.arff import read_arff
from ruleml.data.files.table import Options


def read_table(path: str | Path, *, labels: str | int | None = None) -> pd.DataFrame:
    table = next(read_arff(Path(path), Options(labels=labels), None))
    table.frame.attrs = {"targets": table.targets, "bag": table.bag}
    return table.frame
