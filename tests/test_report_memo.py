"""What `write_report` puts on a page, read from the file."""

import re

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import polars as pl
import pytest
from examples import normal_table
from hypothesis import given
from hypothesis import strategies as st
from report_text import Page

from explainers import Explainer, compare, write_report

DATA = normal_table(80, "ab")
EXPLAINER = Explainer(lambda d: 3 * d.a + d.b, DATA, 3 * DATA.a + DATA.b + DATA.a**2 / 9)


def test_text_tables_figures_and_results_stay_in_their_order(tmp_path):
    figure, table = go.Figure(go.Bar(y=[1])), pd.DataFrame({"cost": [1.5]})
    items = ["Opening.", EXPLAINER.model_parts(), "One.\n\n  Two.", table, figure, "Closing."]
    page = Page(write_report(items, tmp_path / "page.html"))
    order = [
        element.text if "prose" in element.classes else element.classes[0]
        for element in page.root.find("prose", "caption", "figure", "table")
    ]
    result = ["caption", "figure", "table"]
    assert order == ["Opening.", *result, "One.", "Two.", "table", "figure", "Closing."]


def test_a_heading_takes_one_item_or_a_list(tmp_path):
    content = {"Aim": "Why.", 2024: ["Text.", pl.DataFrame({"n": [1, None]})]}
    page = Page(path := write_report(content, tmp_path / "page.html"))
    assert page.headings == ["Aim", "2024", "How this was made"]
    assert page.tables()[0]["n"].tolist() == [1, None]
    assert path.stat().st_size < 1e5, "a page without charts needs no plotly.js"


@given(st.text("<>/&\"'{}%!-= \\ébr"))
def test_any_text_comes_back_as_it_was_given(tmp_path, text):
    text = f"</script><!--<script>{text}."
    content = {text: [text, pd.DataFrame({text: [text]})]}
    page = Page(write_report(content, tmp_path / "page.html", title=text))
    assert page.headings[0] == page.texts("prose")[0] == page.texts("h1")[0] == text
    assert page.tables()[0].to_dict("list") == {text: [text]}


def test_a_tables_labels_and_values_are_kept(tmp_path):
    frame = pd.DataFrame({"g": ["x", "y"], "id": [2**60 + 1, -(2**60)], "v": np.float32([0.1, 2])})
    summary = frame.groupby("g").agg({"v": ["min", "max"], "id": ["min"]})
    tables = Page(write_report([summary, frame["v"]], tmp_path / "page.html")).tables()
    assert tables[0].to_dict("list") == {
        "g": ["x", "y"],
        "v, min": [0.1, 2],
        "v, max": [0.1, 2],
        "id, min": [str(2**60 + 1), str(-(2**60))],
    }
    assert list(tables[1]) == ["v"]


@pytest.mark.parametrize("content", [[], {}, [3], {"a": {"b": "c"}}, None, [["nested"]]])
def test_what_a_page_cannot_hold_is_refused(content, tmp_path):
    with pytest.raises(TypeError, match="takes one or more results, texts"):
        write_report(content, tmp_path / "page.html")


def test_swapped_arguments_are_refused(tmp_path):
    with pytest.raises(TypeError, match="and then a path"):
        write_report(str(tmp_path / "page.html"), [EXPLAINER.model_parts()])


def test_several_results_open_with_a_finding_each_which_is_not_said_again(tmp_path):
    results = {"Fit": EXPLAINER.model_performance(), "Inputs": EXPLAINER.model_parts()}
    page = Page(write_report(results, tmp_path / "page.html"))
    for heading, result in results.items():
        first = result.describe().split("\n\n")[0]
        assert page.findings[heading] == first
        assert page.reading.count(first) == 1
    assert page.broken_links == []


def test_a_note_is_said_once_and_advice_for_programmers_comes_last(tmp_path):
    models = compare(EXPLAINER, Explainer(lambda d: d.a, DATA[:70], EXPLAINER.y[:70]))
    results = [models.model_parts(n_rows=50), models.model_profile(variables="a", intervals=True)]
    page = Page(write_report(results, tmp_path / "page.html", max_vars=1))
    assert page.reading.count("70 rows that all models share") == 1
    assert "No bands" in page.reading
    assert not re.search("draws=|max_vars|random_state|sample of 50", page.reading)
    for words in ("draws=", "max_vars", "random_state=0", "a sample of 50 of the 70 rows"):
        assert words in page.closing


def test_a_summary_of_many_observations_stays_one_chart(tmp_path):
    result = EXPLAINER.predict_parts(DATA[:20], "shap")
    for options, n_charts in (({}, 20), ({"kind": "bars"}, 20), ({"kind": "beeswarm"}, 1)):
        page = Page(write_report([result], tmp_path / "page.html", **options))
        assert len(page.root.find("figure")) == n_charts
