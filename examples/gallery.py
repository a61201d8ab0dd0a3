"""Make the pictures of docs/gallery.md from scikit-learn's bundled data and generated data.

Run as `python examples/gallery.py [FOLDER]`. The folder is docs/images by default.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial import KDTree
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.model_selection import train_test_split

import ruleml

WIDEST = 1600


def wine() -> tuple[pd.DataFrame, pd.Series]:
    X, y = load_wine(return_X_y=True, as_frame=True)
    return X, y.map({0: "cultivar A", 1: "cultivar B", 2: "cultivar C"}).rename("wine")


def named(data: Any, target: str) -> tuple[pd.DataFrame, pd.Series]:
    return data.data, pd.Series(data.target_names[data.target], name=target)


def loans(n_rows: int) -> tuple[pd.DataFrame, pd.Series]:
    """Made-up applications, decided by a policy from which one case in thirty strays."""
    rng = np.random.default_rng(0)
    income = rng.normal(52_000, 15_000, n_rows).round(-2)
    X = pd.DataFrame(
        {
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, income),
            "late payments": rng.poisson(1.3, n_rows),
            "owns a home": rng.random(n_rows) < 0.45,
            "purpose": rng.choice(["car", "education", "holiday", "start-up"], n_rows),
            "customer since": pd.Timestamp("2019-01-01")
            + pd.to_timedelta(rng.integers(0, 1800, n_rows), unit="D"),
        }
    )
    reject = X["income"].isna() | ((X["late payments"] > 1) & ~X["owns a home"])
    review = (X["purpose"] == "start-up") | (X["customer since"] > "2023-01-01")
    y = pd.Series(np.select([reject, review], ["reject", "review"], "accept"), name="loan")
    return X, y.mask(rng.random(n_rows) < 1 / 30, rng.permutation(y))


def weather(n_rows: int = 1500) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Made-up days, each with the things to take along."""
    rng = np.random.default_rng(0)
    sky = rng.choice(["clear", "cloudy", "rain"], n_rows)
    heat, wind = rng.integers(-5, 35, n_rows), rng.integers(0, 60, n_rows)
    Y = pd.DataFrame(
        {
            "umbrella": (sky == "rain") & (wind <= 35),
            "coat": (heat < 8) | ((sky == "rain") & (wind > 35)),
            "sun cream": (sky == "clear") & (heat > 20),
            "hat": (heat < 8) | ((sky == "clear") & (heat > 20)),
        }
    )
    X = pd.DataFrame({"sky": sky, "temperature (°C)": heat, "wind (km/h)": wind})
    return X, Y ^ (rng.random(Y.shape) < 0.02)


def accounts(n_bags: int = 400) -> tuple[list[pd.DataFrame], pd.Series]:
    """Made-up card accounts, each a bag of payments."""
    rng = np.random.default_rng(0)
    bags, flagged = [], []
    for size in rng.integers(6, 30, n_bags):
        amount, hour = rng.lognormal(3.6, 1.3, size).round(), rng.integers(0, 24, size)
        place = rng.choice(["abroad", "online", "shop"], size, p=[0.2, 0.3, 0.5])
        bags.append(pd.DataFrame({"amount": amount, "hour": hour, "place": place}))
        at_night = (place == "online") & (hour < 5)
        flagged.append(((place == "abroad") & (amount > 300)).any() or at_night.sum() >= 3)
    return bags, pd.Series(np.where(flagged, "suspect", "normal"), name="account")


def shrink(path: Path) -> None:
    """Keep the repository small: fewer pixels, and a palette that keeps the flat colours exact."""
    image = Image.open(path).convert("RGB")
    image.thumbnail((WIDEST, 2 * WIDEST))
    colors = np.array([color for _, color in sorted(image.getcolors(2**24), reverse=True)])
    blends = image.reduce(2).quantize(192, Image.Quantize.MAXCOVERAGE).getpalette()[: 192 * 3]
    palette = np.vstack([colors[:64], np.reshape(blends, (-1, 3))])
    # Pillow's own lookup is approximate, and would turn the white page grey.
    nearest = np.zeros((256, 256, 256), np.uint8)
    nearest[*colors.T] = KDTree(palette).query(colors)[1]
    small = Image.fromarray(nearest[*np.moveaxis(np.asarray(image), 2, 0)])
    small.putpalette(palette.ravel().tolist())
    small.save(path)


def photograph_report(path: Path) -> None:
    """A screenshot of a report, which needs Chromium."""
    if not (browser := shutil.which("chromium")):
        print(f"Skipped {path.name}: chromium is not installed.")
        return
    X, X_new, y, y_new = train_test_split(*loans(2000), random_state=0)
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "report.html")
        clf = ruleml.HierarchicalLADClassifier().fit(X, y)
        ruleml.report(clf, page, X_new, y_new)
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
        flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        flags += [f"--user-data-dir={scratch}/profile", "--window-size=1180,2150"]
        command = [browser, *flags, "--hide-scrollbars", f"--screenshot={path}", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True)
    shrink(path)


def main(folder: Path) -> None:
    def draw(name: str, clf: Any, **options: Any) -> None:
        ruleml.draw(clf, path := folder / f"{name}.png", **options)
        shrink(path)
        print(f"Wrote {path}.")

    draw("readme", ruleml.HierarchicalLADClassifier().fit(*wine()))
    draw("rule-set", ruleml.LADClassifier().fit(*wine()))
    tumours = named(load_breast_cancer(as_frame=True), "tumour")
    draw("scorecard", ruleml.LADClassifier().fit(*tumours))
    irises = named(load_iris(as_frame=True), "iris")
    draw("rule-list", ruleml.AssociativeClassifier(combine="first").fit(*irises))

    X, y = loans(2000)
    applicant = X[(X["purpose"] == "start-up") & (y == "review")].iloc[0]
    draw("row", ruleml.HierarchicalLADClassifier().fit(X, y), row=applicant)
    draw("tree", ruleml.HoeffdingTreeClassifier(max_leaves=6).fit(*loans(20_000)))
    forest = ruleml.RandomDecisionTreesClassifier(max_depth=3).fit(*wine())
    draw("forest", forest, row=wine()[0].iloc[70], tree=2)

    draw("multilabel", ruleml.LADClassifier(max_rules=6).fit(*weather()), title="What to take")
    bags, flags = accounts()
    draw(
        "bag-rules",
        ruleml.BagRuleClassifier().fit(bags, flags),
        row=bags[flags.eq("suspect").argmax()],
    )
    draw("path-encoding", ruleml.BagEncoder(max_depth=3).fit(bags), row=max(bags, key=len))
    digits = named(load_digits(as_frame=True), "digit")
    draw("big", ruleml.HierarchicalLADClassifier().fit(*digits))
    photograph_report(folder / "report.png")


if __name__ == "__main__":
    target = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs/images")
    target.mkdir(parents=True, exist_ok=True)
    main(target.resolve())
