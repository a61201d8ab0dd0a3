"""Read each file of the data folder's `files/`, and check it against its published description."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.harness import markdown, timed
from ruleml.data.files import read_table

# `counts` is a column and how often it has each value; `labels` counts the 1s among the targets.
ANSWERS: dict[str, dict[str, Any]] = {
    "vote.arff": {"shape": (435, 17), "numeric": 0, "missing": 392,
                  "counts": ("Class", {"democrat": 267, "republican": 168})},
    "labor.arff": {"shape": (57, 17), "missing": 326, "counts": ("class", {"good": 37, "bad": 20})},
    "airline.arff": {"shape": (144, 2), "numeric": 1, "targets": [], "first date": "1949-01-01"},
    "FilterTest.arff": {"shape": (21, 7), "numeric": 2, "missing": 6},
    "flags.arff": {"shape": (194, 26), "numeric": 10, "targets": range(19, 26), "a row": 3.392},
    "medical.arff": {"shape": (978, 1494), "targets": range(1449, 1494), "a row": 1.245},
    "SLASHDOT-F.arff": {"shape": (3782, 1101), "targets": range(22), "a row": 1.181},
    "Music-test.arff": {"shape": (101, 77), "targets": range(71, 77), "labels": 196},
    "solar_flare.arff": {"shape": (323, 13), "numeric": 0, "targets": range(3)},
    "mutagenesis3_atoms.arff": {"shape": (1618, 12), "bags": 188, "numeric": 10,
                                "counts": ("class", {1: 125, 0: 63})},
    "miml_birds_random_20test.arff": {"shape": (434, 58), "bags": 52, "numeric": 38,
                                      "targets": range(39, 58)},
    "breast-cancer-wisconsin.data": {"shape": (699, 11), "numeric": 11, "missing": 16,
                                     "counts": ("column11", {2: 458, 4: 241})},
    "adult-head.data": {"shape": (1000, 15), "numeric": 6, "missing": 142,
                        "counts": ("column15", {"<=50K": 768, ">50K": 232})},
    "winequality-red.csv": {"shape": (1599, 12), "numeric": 12,
                            "counts": ("quality", {3: 10, 4: 53, 5: 681, 6: 638, 7: 199, 8: 18})},
    "winequality-red-decimal-comma.csv": {"shape": (1599, 13), "numeric": 13, "missing": 0},
    "titanic.csv": {"shape": (891, 12), "missing": 177 + 687 + 2,
                    "counts": ("Survived", {0: 549, 1: 342})},
}  # fmt: skip


def faults(frame: pd.DataFrame, answer: dict[str, Any]) -> list[str]:
    targets, bag = frame.attrs["targets"], frame.attrs["bag"]
    units = frame.drop_duplicates(bag) if bag else frame
    column = answer.get("counts", [None])[0]
    facts = {
        "shape": lambda: frame.shape,
        "numeric": lambda: frame.drop(columns=targets).select_dtypes("number").shape[1],
        "missing": lambda: frame.isna().to_numpy().sum(),
        "counts": lambda: (column, units[column].value_counts().to_dict()),
        "targets": lambda: [frame.columns.get_loc(name) for name in targets],
        "labels": lambda: units[targets].to_numpy().sum(),
        "a row": lambda: round(units[targets].to_numpy().sum() / len(units), 3),
        "bags": lambda: len(units),
        "first date": lambda: str(frame["Date"].min().date()),
    }
    wanted = {fact: list(v) if isinstance(v, range) else v for fact, v in answer.items()}
    return [f"{fact} is {facts[fact]()}" for fact in wanted if facts[fact]() != wanted[fact]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of benchmark data")
    folder = parser.parse_args().folder / "files"
    rows = {}
    for name, answer in ANSWERS.items():
        frame, seconds = timed(read_table, folder / name, repeat=2)
        rows[name] = {
            "read as": ", ".join(frame.attrs["notes"]),
            "ms": 1000 * seconds,
            "check": "; ".join(faults(frame, answer)) or "right",
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("file")
    print(markdown(table, {"ms": ".0f"}))
    raise SystemExit(int((table["check"] != "right").any()))


if __name__ == "__main__":
    main()
