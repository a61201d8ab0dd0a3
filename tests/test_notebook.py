"""What a notebook shows of models, explanations and pictures."""

from html.parser import HTMLParser

import pytest

import ruleml
from ruleml.model import Explanation, Reason
from tests.frames import MESSY_RULES
from tests.models import SHAPES, edge_data, random_model
from tests.test_draw import APPLICANT, big_model


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("shape", SHAPES)
def test_a_model_shows_its_graph_and_text_and_an_explanation_its_reasons(shape):
    model = random_model(shape)
    page = Page(model._repr_html_())
    assert "svg" in page.tags and str(model) in page.text
    explanation = ruleml.explain(model, edge_data(model, 1))[0]
    shown = Page(explanation._repr_html_()).text
    assert all(reason.text in shown for reason in explanation.reasons)
    assert explanation.conclusion in shown


def test_an_explanation_shows_the_points_and_the_smallest_change():
    explanation = ruleml.explain(ruleml.parse(MESSY_RULES), APPLICANT)[0]
    text = " ".join(Page(explanation._repr_html_()).text.split())
    assert text.startswith("Prediction: review (probability")
    assert "+62 Rule 3" in text and text.endswith(str(explanation.change))


def test_markup_in_names_stays_text():
    name = "<script>alert(1)</script>"
    model = ruleml.parse(MESSY_RULES.replace('"north"', f'"{name}"'))
    for shown in (model, Explanation(name, [Reason(name)], name)):
        page = Page(shown._repr_html_())
        assert "script" not in page.tags and name in page.text


def test_a_big_model_does_not_swell_the_notebook():
    html = big_model("set", 5, 3000)._repr_html_()
    assert len(html) < 300_000 and "more lines" in html


def test_a_picture_with_no_path_shows_as_svg():
    assert ruleml.draw(ruleml.parse(MESSY_RULES))._repr_svg_().startswith("<svg ")
