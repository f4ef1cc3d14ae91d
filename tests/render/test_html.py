import math
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heldout.core.evidence import (
    Crosstab,
    ExampleRows,
    GroupAllocation,
    GroupSample,
    Location,
    ScatterSample,
    Timeline,
)
from heldout.core.report import ChecklistItem, Finding, Passed, Report, Scores, ScoreStep, Unchecked
from tests.render.samples import make_full_report


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(re.sub(r"<style>.*?</style>", "", html, count=1, flags=re.DOTALL))

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def find_all(self, tag_name):
        return [attributes for tag, attributes in self.elements if tag == tag_name]

    def get_structure(self):
        return {(tag, *attributes) for tag, attributes in self.elements}


def render_evidence(*evidence):
    finding = Finding("target-leak", "leak", "Message.", "Fix.", evidence=evidence)
    return Report("audit", "a.csv", (finding,)).to_html()


def test_every_plot_is_an_svg_with_a_text_alternative():
    labels = [svg["aria-label"] for svg in ParsedPage(make_full_report().to_html()).find_all("svg")]
    assert len(labels) == 7
    assert "as given: 0.980 (95% confidence interval 0.970 to 0.990, baseline 0.500)" in labels[0]
    assert "On both sides, for example: customer" in labels[1]
    assert "None of the customer values shown has rows on both sides." in labels[2]
    assert "100%: 0.200 (0.170 to 0.230)" in labels[-1]


def test_structure_and_score_are_separate_sections_before_the_fix():
    text = ParsedPage(make_full_report().to_html()).text
    parts = ["Structure:", "Score: the impact", "A flat curve does not clear", "cv = heldout.Folds"]
    assert sorted(parts, key=text.index) == parts


def test_a_curve_is_shown_without_a_finding_too():
    assert "A flat curve does not clear" in replace(make_full_report(), findings=()).to_html()


def test_training_markers_are_filled_and_held_out_ones_open():
    entity = GroupSample("a", (1, 2, 3), (False, False, True), held_out_when_grouped=True)
    groups = re.findall(
        r'<g class="(.*?)">(.*?)</g>', render_evidence(GroupAllocation("k", "v", (entity,)))
    )
    marker_counts = [(css_class, circles.count("<circle")) for css_class, circles in groups]
    assert marker_counts == [("train", 2), ("test open", 1), ("train", 0), ("test open", 3)]


def test_a_score_is_drawn_at_its_position_on_the_axis():
    scores = Scores("r2", None, (ScoreStep("as given", 0.8), ScoreStep("honest", 0.2)))
    html = Report("audit", "a", scores=scores).to_html()
    ticks = {label: x for x, label in re.findall(r'<text x="([\d.]+%)"[^>]*>(0\.\d)<', html)}
    assert [dot["cx"] for dot in ParsedPage(html).find_all("circle")] == [
        ticks["0.8"],
        ticks["0.2"],
    ]


@pytest.mark.parametrize("render", [Report.to_html, Report._repr_html_])
@pytest.mark.parametrize(
    "name", ["<script>a</script>", '"><img src=x>', "' onload='a", "{{ 6*7 }}"]
)
def test_users_text_stays_text(render, name):
    page = ParsedPage(render(make_full_report(name)))
    assert page.get_structure() == ParsedPage(render(make_full_report())).get_structure()
    assert f"412 of 500 test rows belong to a {name} that" in page.text
    assert f"group={name!r})" in page.text


def test_the_page_needs_no_network_and_no_script():
    html = make_full_report().to_html()
    assert not re.search(r"<script|<link|https?:|src=|href=|url\(|@import", html)


def test_a_fragment_styles_only_itself():
    fragment = make_full_report()._repr_html_()
    css = re.search(r"<style>(.*?)</style>", fragment, re.DOTALL)[1]
    selectors = re.findall(r"([^{}]+)\{", re.sub(r"\(.*?\)", "", css))
    parts = [part for each in selectors if "@media" not in each for part in each.split(",")]
    assert len(parts) > 50
    assert [part for part in parts if ".heldout" not in part] == []
    assert "<html" not in fragment


def test_undecodable_file_names_can_be_written(tmp_path):
    make_full_report("caf\udce9").to_html(tmp_path / "report.html")
    assert "caf\\udce9.csv" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["customer", '"' * 100, '"\x01😀' * 3000], ids=len)
def test_the_page_stays_small_and_counts_what_it_leaves_out(name):
    report, indices = make_full_report(name), range(3000)
    html = replace(
        report,
        findings=report.findings * 1000,
        scores=replace(report.scores, steps=report.scores.steps * 50),
        unchecked=tuple(Unchecked("a", f"{n}{name}", Location(name)) for n in indices),
        passed=tuple(Passed("a", f"{n}{name}") for n in indices),
        checklist=tuple(ChecklistItem(name, "failed", name) for _ in indices),
        facts=(name,) * 100,
    ).to_html()
    assert len(html.encode()) < 300_000
    assert "1,000 leaks found" in html
    assert re.search(r"And 2,\d+ more", html)


def test_large_evidence_is_downsampled_and_still_drawn():
    indices = range(20_000)
    names = tuple(map(str, indices))
    html = render_evidence(
        ScatterSample("x", "y", tuple((n, n % 97) for n in indices)),
        Timeline("day", names, (1,) * len(names), (2,) * len(names)),
        Crosstab("x", "y", names[:99], names[:99], ((1,) * 99,) * 99),
        ExampleRows("Rows", names[:2000], (names[:2000],) * 50),
    )
    assert len(ParsedPage(html).find_all("svg")) == 3
    assert "40,000 test rows" in html
    assert "The first 16 of 2,000 columns" in html


@given(st.lists(st.floats(), max_size=4))
def test_any_numbers_give_a_drawable_plot(values):
    entity = GroupSample("a", tuple(values), (True,) * len(values), True)
    html = render_evidence(
        ScatterSample("x", "y", tuple((v, v) for v in values)), GroupAllocation("k", "v", (entity,))
    )
    steps = tuple(ScoreStep("step", value, value, math.inf, value) for value in values)
    html += Report("audit", "a", scores=Scores("r2", None, steps)).to_html()
    assert not re.search(r'"-?(nan|inf)', html)
