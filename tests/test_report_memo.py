"""What `write_report` puts on a page, read from the file."""

import json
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


def test_several_results_open_with_their_findings_and_keep_them_in_their_sections(tmp_path):
    results = {"Fit": EXPLAINER.model_performance(), "Inputs": EXPLAINER.model_parts()}
    page = Page(write_report(results | {"Again": results["Fit"]}, tmp_path / "page.html"))
    for heading, result in results.items():
        assert page.findings[heading] == result.describe().replace("\n\n", "\n")
    for section, name in zip(page.root.find("titled"), ["Fit", "Inputs", "Fit"], strict=False):
        assert "\n\n".join(x.text for x in section.find("finding")) == results[name].describe()
    assert page.broken_links == []


def test_the_opening_tells_of_a_failure_on_later_rows_though_its_result_has_tabs(tmp_path):
    rows = normal_table(1500, "abc")
    y = rows.a + rows.c
    earlier, later = (
        Explainer(lambda d: d.a, rows[["a", "b"]], y + bias, label=label)
        for label, bias in (("earlier", 0), ("later", 5))
    )
    both = compare(earlier, later, rows="own")
    content = {"Errors": both.model_diagnostics(), "Alone": later.model_diagnostics()}
    page = Page(write_report(content, tmp_path / "page.html"))
    assert len(page.root.find("view")) == 4
    assert "In earlier, " in page.findings["Errors"]
    for text in page.findings.values():
        assert re.search("In later, [^.]* too low", text)
    assert page.broken_links == []


def test_every_model_has_its_turn_in_the_opening_and_a_link_says_that_there_is_more(tmp_path):
    rows = normal_table(200, "ab").assign(g=list("wxyz") * 50)
    models = compare({name: Explainer(lambda d: d.a, rows, rows.a) for name in ("one", "two")})
    result = models.model_profile(variables="a", groups="g")
    page = Page(write_report({"Curves": result, "Fit": models.model_performance()}, tmp_path / "p"))
    assert [page.findings["Curves"].count(f"In {name}, ") > 0 for name in ("one", "two")] == [1, 1]
    assert page.texts("evidence")[0] == "More findings"


def test_a_count_of_differences_is_followed_by_the_clearest(tmp_path):
    rows = normal_table(300, "ab")
    explainer = Explainer(lambda d: d.a + 2 * d.b, rows, rows.a)
    gaps = explainer.model_profile(grid_points=6, intervals="rows").versus("value")
    page = Page(write_report({"Gaps": gaps, "Fit": explainer.model_performance()}, tmp_path / "p"))
    assert re.search(r"The clearest follow\.\n.* higher at b = ", page.findings["Gaps"])


@pytest.mark.parametrize("as_dict", [False, True])
def test_the_users_summary_comes_before_the_findings(as_dict, tmp_path):
    results = [EXPLAINER.model_performance(), EXPLAINER.model_parts()]
    content = {None: "All is well.", "Results": results} if as_dict else ["All is well.", *results]
    parts = Page(write_report(content, tmp_path / "page.html")).root.find("prose", "findings")
    assert [part.classes for part in parts] == [["prose"], ["findings"]]


def test_reasons_show_their_numbers_rounded_and_download_every_column(tmp_path):
    reasons = EXPLAINER.predict_parts(DATA[:4], "shap").reasons()
    page = Page(write_report([reasons], tmp_path / "page.html"))
    spec = json.loads(page.root.find("table")[0].find("script")[0].children[0])
    is_rounded = {column["name"]: column["rounded"] for column in spec["columns"]}
    assert list(is_rounded) == [name for name in reasons if name not in ("type", "members")]
    assert is_rounded["contribution"]
    assert not is_rounded["value"]
    assert [column["name"] for column in spec["download"]] == list(reasons)


@pytest.mark.parametrize(
    ("kind", "has_intervals"),
    [(None, True), ("metrics", True), ("roc", False), ("confusion", False), ("gains", False)],
)
def test_only_a_chart_that_draws_intervals_says_what_they_cover(kind, has_intervals, tmp_path):
    classifier = Explainer(lambda d: 1 / (1 + np.exp(-d.a)), DATA, (DATA.a + DATA.b > 0) * 1)
    result = classifier.model_performance()
    figure = " ".join(note.text for note in result.plot(kind=kind).layout.annotations)
    page = Page(result.to_html(tmp_path / "page.html", kind=kind)).reading
    assert ["The 95% intervals" in text for text in (figure, page)] == [has_intervals] * 2


def test_a_band_in_a_view_keeps_the_note_on_intervals(tmp_path):
    page = Page(write_report([EXPLAINER.model_profile(intervals="rows")], tmp_path / "page.html"))
    assert len(page.root.find("view")) == 2
    assert page.reading.count("The 95% intervals") == 1


def test_an_empty_title_gives_a_bare_figure():
    result = EXPLAINER.model_parts(n_rows=50)
    usual, bare = result.plot(), result.plot(title="")
    assert "sample of 50" in usual.to_json()
    assert "sample of 50" not in bare.to_json()
    assert usual.layout.title.text
    assert not bare.layout.title.text
    assert bare.data == usual.data


def test_a_note_is_said_once_and_advice_for_programmers_comes_last(tmp_path):
    models = compare(EXPLAINER, Explainer(lambda d: d.a, DATA[:70], EXPLAINER.y[:70]))
    results = [models.model_parts(n_rows=50), models.model_profile(variables="a", intervals=True)]
    page = Page(write_report(results, tmp_path / "page.html", max_vars=1))
    assert page.reading.count("70 rows that all models share") == 1
    assert "own uncertainty is not known" in page.reading
    assert not re.search("draws=|max_vars|random_state|sample of 50", page.reading)
    for words in ("draws=", "max_vars", "random_state=0", "a sample of 50 of the 70 rows"):
        assert words in page.closing


def test_a_summary_of_many_observations_stays_one_chart(tmp_path):
    result = EXPLAINER.predict_parts(DATA[:20], "shap")
    for options, n_charts in (({}, 20), ({"kind": "bars"}, 20), ({"kind": "beeswarm"}, 1)):
        page = Page(write_report([result], tmp_path / "page.html", **options))
        assert len(page.root.find("figure")) == n_charts
