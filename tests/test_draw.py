"""Pictures: legible whatever the model, and true to what the model does."""

import itertools
import warnings
import xml.etree.ElementTree as ET
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier

import ruleml
from ruleml.data.columns import Column, Kind, Schema
from ruleml.explainers import drawing
from ruleml.explainers.drawing import typeface
from ruleml.explainers.drawing.palette import CLASS_COLORS
from ruleml.explainers.drawing.shapes import Block, Line
from ruleml.model import (
    Decision,
    Evidence,
    Interval,
    Link,
    Membership,
    Output,
    Pattern,
    Rule,
    RuleGroup,
    RuleModel,
)
from tests.frames import MESSY_RULES
from tests.models import SHAPES, edge_data, random_model

APPLICANT = {"age (years)": 40, "income": 900.5, "region": "north", "member": True}


def svg_lines(svg):
    return ["".join(text.itertext()) for text in ET.fromstring(svg).findall(".//{*}text")]


def page_of(model, row=None, max_rules=None):
    return drawing._fitted(model, row, 0, max_rules, None, typeface.Typeface(embed=True))[1]


def first_row(model):
    data = edge_data(model, 1)
    return data[0] if model.bags else data.iloc[0]


def big_model(layout, n_classes, n_rules):
    """Rule 7 is by far the most important."""
    rng = np.random.default_rng(0)
    columns = tuple(Column(f"x{j}", Kind.NUMBER, j) for j in range(20))
    classes = [f"kind {i:03}" for i in range(n_classes)]
    rules = []
    for i in range(n_rules):
        pattern = Pattern(Interval(f"x{j}", low=int(i % 9)) for j in rng.permutation(20)[:3])
        name, rows = classes[i * (n_classes - 1) // n_rules], 500 if i == 6 else 20
        rules.append(Rule(pattern, {name: 90 if i == 6 else 3}, Evidence(rows, {name: rows / 2})))
    decision, link = {
        "chain": (Decision.FIRST_POSITIVE, Link.CHAIN),
        "labels": (Decision.THRESHOLD, Link.SIGMOID),
    }.get(layout, (Decision.HIGHEST, Link.SOFTMAX))
    outputs = [Output(name) for name in classes]
    groups = [RuleGroup(rules, first_match=layout == "list")]
    evidence = Evidence(1000, dict.fromkeys(classes, 1000 / n_classes))
    return RuleModel(
        Schema(columns, 20), classes, outputs, groups, decision, link, evidence=evidence
    )


def text_boxes(block, x=0, y=0):
    return [
        (left, base - 0.8 * line.size, left + line.width, base + 0.24 * line.size)
        for left, base, line in block.marks(x, y)
        if isinstance(line, Line)
    ]


def cards(block, x=0, y=0):
    for dx, dy, item in block.items:
        if isinstance(item, Block):
            yield from [(x + dx, y + dy, item)] if item.name else cards(item, x + dx, y + dy)


def crossings(boxes, others):
    a, b = np.array(boxes).reshape(-1, 1, 4), np.array(others).reshape(1, -1, 4)
    return (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]) > 0).all(axis=2)


def assert_within(boxes, left, top, right, bottom):
    for box in boxes:
        assert left <= box[0] and top <= box[1] and box[2] <= right and box[3] <= bottom


def assert_tidy(page):
    """No text or card overlaps another, and no text leaves its card or strays onto one."""
    texts, placed = text_boxes(page), list(cards(page))
    frames = [(x, y, x + card.width, y + card.height) for x, y, card in placed]
    assert_within(texts + frames, 0, 0, page.width, page.height)
    assert crossings(texts, texts).sum() == len(texts)
    assert crossings(frames, frames).sum() == len(frames)
    for (x, y, card), frame in zip(placed, frames, strict=True):
        assert_within(own := text_boxes(card, x, y), *frame)
        assert crossings(texts, [frame]).sum() == len(own)


@pytest.mark.parametrize("shape", SHAPES)
def test_nothing_overlaps_or_is_clipped(shape):
    model = random_model(shape)
    assert_tidy(page_of(model, first_row(model)))
    assert_tidy(page_of(random_model(shape, 1), max_rules=3))


@pytest.mark.parametrize(
    ("layout", "n_classes", "n_rules"),
    [
        ("chain", 2, 200),
        ("chain", 26, 2000),
        ("set", 26, 1000),
        ("list", 3, 1000),
        ("labels", 160, 1000),
    ],
)
def test_a_big_model_is_cut_to_what_matters_and_says_so(layout, n_classes, n_rules):
    model = big_model(layout, n_classes, n_rules)
    page = page_of(model)
    assert_tidy(page)
    short, long = sorted((page.width, page.height))
    assert long <= min(3200, 5 * short)
    svg = drawing.to_svg(page, "")
    n_shown = svg.count("<title>Rule ")
    assert 12 <= n_shown <= 64
    assert "<title>Rule 7: " in svg
    told = f"Showing {n_shown} of {n_rules:,} rules ({n_rules - n_shown:,} left out)"
    assert told in " ".join(svg_lines(svg))


def test_a_big_png_stays_under_5000_pixels(tmp_path):
    ruleml.draw(big_model("chain", 300, 600), tmp_path / "big.png")
    assert 3000 < max(Image.open(tmp_path / "big.png").size) < 5000


def test_huge_names_sets_and_patterns_still_fit():
    values = tuple(f"value number {i}" for i in range(500))
    columns = (
        Column("W" * 400, Kind.TEXT, 0, values),
        *(Column(f"{'long name ' * 30}{j}", Kind.NUMBER, j) for j in range(1, 40)),
    )
    long = Pattern(Interval(column.name, 1, 2) for column in columns[1:])
    rules = [Rule(Pattern([Membership("W" * 400, values)]), {"M" * 300: 1})]
    rules += [Rule(long, {"M" * 300: 2})] * 8
    outputs = [Output("M" * 300), Output("")]
    model = RuleModel(
        Schema(columns, 40),
        ["M" * 300, ""],
        outputs,
        [RuleGroup(rules)],
        Decision.HIGHEST,
        Link.SOFTMAX,
    )
    assert_tidy(page := page_of(replace(model, target="T" * 500)))
    assert max(page.width, page.height) <= 3200
    text = " ".join(svg_lines(ruleml.draw(model, max_rules=9).svg))
    assert "and 490 more" in text and "and 27 more conditions" in text


def test_the_picture_says_what_the_model_says():
    lines = svg_lines(ruleml.draw(ruleml.parse(MESSY_RULES)).svg)
    expected = ["decision", "3 classes, 4 rules, 5 conditions", "Test 1: reject?", "start at −32"]
    expected += ["+58", "age (years) > 60 and member is false", "no proof of income", "above 0"]
    assert set(expected) <= set(lines)
    assert lines.index("Test 1: reject?") < lines.index("Test 2: review?")


def test_a_row_shows_its_sums_and_the_values_at_fault():
    lines = svg_lines(ruleml.draw(ruleml.parse(MESSY_RULES), row=APPLICANT | {"member": False}).svg)
    assert {"✗ age (years) is 40", '✓ region is "north"', "✗ signup is missing"} <= set(lines)
    assert {"This row: stays at −32", "This row: −30 + 62 = 32"} <= set(lines)
    assert any(line.startswith("This row: ●\xa0review (probability") for line in lines)


def test_a_path_deeper_than_the_picture_still_ends_at_its_leaf():
    X = np.arange(60.0)[:, None]
    model = ruleml.from_sklearn(DecisionTreeClassifier().fit(X, np.arange(60) % 2))
    depths = [len(model.groups[0].path(leaf)) for leaf in model.groups[0].leaves]
    row = int(np.argmax(depths))
    assert depths[row] > 20
    assert_tidy(page := page_of(model, X[row]))
    assert f"<title>Rule {model.firing(X[[row]]).indices[0] + 1}: " in drawing.to_svg(page, "")


@pytest.mark.parametrize("name", ['R&D <"x">', "</script>", "$x^2$ \\N", "]]>"])
def test_names_stay_text(name, tmp_path):
    X, y = load_wine(return_X_y=True)
    tree = DecisionTreeClassifier(max_depth=1, random_state=0).fit(X[:, :1], np.where(y, name, "b"))
    model = ruleml.from_sklearn(tree, [name], target=name)
    lines = svg_lines(ruleml.draw(model).svg)
    assert name in lines and f"●\xa0{name}" in lines
    assert f"{name} ≤ {model.rules[0].pattern.conditions[0].high}" in " ".join(lines)
    ruleml.draw(model, tmp_path / "names.png")
    assert Image.open(tmp_path / "names.png").format == "PNG"


def test_a_class_keeps_its_colour_whatever_the_order_of_tests():
    for seed in range(0, 12, 4):
        model = random_model("chain", seed)
        graph = ruleml.to_networkx(model)
        colors = {node["output"]: node["color"] for _, node in graph.nodes(data=True)}
        assert [colors[name] for name in model.classes] == list(CLASS_COLORS[:4])


def test_colours_differ_for_colour_blind_readers():
    """Machado, Oliveira and Fernandes's (2009) protanopia and deuteranopia, compared in CIELAB."""
    eyes = [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ]
    to_xyz = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
    linear = (np.array([list(bytes.fromhex(color[1:])) for color in CLASS_COLORS]) / 255) ** 2.2
    for eye in eyes:
        x, y, z = np.cbrt(to_xyz @ np.clip(eye @ linear.T, 0, 1))
        lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
        assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(lab, 2)) > 14


def test_a_glyph_that_no_font_has_is_spelled_out_with_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(typeface, "_other_font", lambda character: None)
    model = replace(ruleml.parse(MESSY_RULES), target="年齢")
    with pytest.warns(UserWarning, match="No font on this machine has 年 齢"):
        ruleml.draw(model, tmp_path / "lacking.png")
    ruleml.draw(model, tmp_path / "spelled.png", title="\\u5e74\\u9f62")
    assert (tmp_path / "lacking.png").read_bytes() == (tmp_path / "spelled.png").read_bytes()
    with warnings.catch_warnings(action="error"):
        assert "年齢" in svg_lines(ruleml.draw(model).svg)


def test_a_glyph_that_dejavu_lacks_comes_from_another_font(tmp_path, monkeypatch):
    stix = f"{matplotlib.get_data_path()}/fonts/ttf/STIXGeneral.ttf"
    monkeypatch.setattr(typeface, "_installed_fonts", lambda: [stix])
    monkeypatch.setattr(typeface, "_other_font", typeface._other_font.__wrapped__)
    with warnings.catch_warnings(action="error"):
        ruleml.draw(ruleml.parse(MESSY_RULES), tmp_path / "other.pdf", title="𝔄")
    assert b"STIXGeneral" in (tmp_path / "other.pdf").read_bytes()


@pytest.mark.parametrize("suffix", ["png", "pdf"])
def test_threads_and_matplotlib_styles_change_nothing(suffix, tmp_path):
    model, paths = ruleml.parse(MESSY_RULES), [tmp_path / f"{i}.{suffix}" for i in range(3)]
    ruleml.draw(model, paths[0])
    style = {"savefig.bbox": "tight", "figure.dpi": 50, "text.usetex": True, "font.size": 30}
    with matplotlib.rc_context(style), ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda path: ruleml.draw(model, path), paths[1:]))
        assert matplotlib.rcParams["savefig.bbox"] == "tight"
    assert len({path.read_bytes() for path in paths}) == 1


def test_a_png_needs_no_program_on_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    ruleml.draw(ruleml.parse(MESSY_RULES), tmp_path / "a.PNG")
    colors = Image.open(tmp_path / "a.PNG").convert("RGB").getcolors(2**20)
    assert set(CLASS_COLORS[:3]) <= {f"#{bytes(color).hex()}" for _, color in colors}


@pytest.mark.parametrize(
    ("shape", "name", "options", "message"),
    [
        ("chain", "a.jpg", {}, r"\.png, \.svg, \.pdf or \.dot"),
        ("chain", "a.svg", {"max_rules": 0}, "2 or more"),
        ("chain", "a.svg", {"tree": 1}, "has no trees"),
        ("forest", "a.svg", {"tree": 3}, "from 0 to 2"),
        ("chain", "a.svg", {"row": 3}, "not its position"),
        ("bags", "a.svg", {"row": edge_data(random_model("bags"), 2)}, "holds 2 bags"),
        ("chain", "a.svg", {"row": {"income": "plenty"}}, "income"),
        ("chain", "a.svg", {"row": edge_data(random_model("chain"), 2)}, "holds 2 rows"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(shape, name, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        ruleml.draw(random_model(shape), tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
