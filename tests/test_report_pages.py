"""What any page does for its reader, in Chromium: paper, phones, selectors, tables and schemes."""

import re

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from browser import (
    accessibility_faults,
    choose,
    chromium,
    downloaded_rows,
    drawn,
    opened,
    printed,
)
from examples import normal_table

from explainers import Explainer, compare, write_report

DATA = normal_table(60, ["alpha", "beta", "gamma"])
DATA.loc[1] = [40.0, 50.0, 60.0]
EXPLAINER = Explainer(lambda d: d.alpha + 2 * d.beta - d.gamma, DATA, DATA.beta, label="sum")
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1", "\uff1d1", "a;=1;", 'a;"=1']
PLAIN = ["</script><img src=x>", "<!--<script>", 'say "a,b"', "two\nlines", "Zürich", "(.*", "a-b"]
OWN_TABLE = pd.DataFrame(
    {"=name": [*FORMULAS, *PLAIN, *(f"row {i}" for i in range(983))], "x": -np.arange(1000) / 7}
)
X_RANGE = "figure => figure._fullLayout.xaxis.range"
HEIGHTS_OF_PARTS = """figure => [...figure.querySelectorAll("text, .nsewdrag")]
  .map(part => part.getBoundingClientRect())
  .map(box => [box.top, box.bottom].map(y => y - figure.getBoundingClientRect().top))"""
BACKGROUND = "element => getComputedStyle(element).backgroundColor"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def memo(tmp_path_factory):
    names = ["Zürich", "(.*", "<b>x</b>", *(f"case {i}" for i in range(11))]
    other = Explainer(lambda d: d.beta * 1.0, DATA, DATA.beta, label="other")
    figure = go.Figure(go.Bar(x=["own bar"], y=[1]))
    content = {
        "Purpose": "First paragraph.\n\n<i>Second</i> paragraph.",
        "Importance": compare(EXPLAINER, other).model_parts(),
        "Own": [OWN_TABLE, figure, go.Figure(figure.data, {"template": "ggplot2"})],
        "Cases": EXPLAINER.predict_parts(DATA[:14].set_axis(names)),
        "First case": EXPLAINER.predict_parts(DATA[:1]),
    }
    return write_report(content, tmp_path_factory.mktemp("memo") / "memo.html")


@pytest.fixture(scope="module")
def desktop(browser, memo):
    with opened(browser, memo, 1280) as page:
        yield page


class TestPaper:
    def test_every_chart_prints_whole_without_scrolling_also_behind_a_selector(
        self, browser, tmp_path
    ):
        rows = DATA[:5].assign(alpha=[101.0, 102, 103, 104, 105])
        path = write_report(["Text.\n\n" * 40, EXPLAINER.predict_parts(rows)], tmp_path / "p.html")
        with opened(browser, path, color_scheme="dark") as page:
            assert page.locator(".main-svg").count() == 0
            sheets = printed(page)
            fills = page.eval_on_selector_all(".sheet text", "all => all.map(t => t.style.fill)")
        assert len(sheets) > 2
        # A waterfall runs from its row "average", by its steps, to its row "prediction".
        rows = [re.findall(r"^(average|alpha = 10\d|prediction)\b(?! of)", s, re.M) for s in sheets]
        whole = [re.findall(r"average alpha = (\d+) prediction", " ".join(row)) for row in rows]
        assert [value for sheet in whole for value in sheet] == ["101", "102", "103", "104", "105"]
        assert all(int(re.findall(r"\d+", fill)[0]) < 140 for fill in fills)

    def test_a_chart_taller_than_a_page_is_divided_between_its_panels(self, browser, tmp_path):
        data = normal_table(30, [f"input_{i:02}" for i in range(24)])
        profile = Explainer(lambda d: d.sum(axis=1), data).model_profile(grid_points=3)
        with opened(browser, profile.to_html(tmp_path / "page.html")) as page:
            sheets = [re.findall(r"^input_\d\d|(?<= )input_\d\d", s, re.M) for s in printed(page)]
            figure = drawn(page)
            boxes = figure.evaluate(HEIGHTS_OF_PARTS)
            cuts = page.eval_on_selector_all(
                ".sheet svg:last-child", "all => all.map(svg => svg.viewBox.baseVal.y)"
            )
        assert len(cuts) > 1
        assert not [(box, cut) for box in boxes for cut in cuts[1:] if box[0] < cut < box[1]]
        assert {name for sheet in sheets for name in sheet} == set(data)


def test_on_a_phone_a_tap_gives_a_tooltip_and_turning_it_fits(browser, memo):
    with opened(browser, memo, 844, has_touch=True, is_mobile=True) as page:
        drawn(page.locator("#section-2"))
        figure = drawn(page.locator("#section-5"))
        for width, height in ((375, 800), (800, 375)):
            page.set_viewport_size({"width": width, "height": height})
            figure.scroll_into_view_if_needed()
            page.wait_for_function(
                "([figure, width]) => figure._fullLayout.width === width - 32",
                arg=[figure.element_handle(), width],
            )
            assert (
                page.evaluate("[document.documentElement.scrollWidth, innerWidth]") == [width] * 2
            )
            before, bar = figure.evaluate(X_RANGE), figure.locator(".bars .point").first
            bar.evaluate("bar => bar.scrollIntoView({block: 'center'})")
            box, frame = bar.bounding_box(), figure.bounding_box()
            middle = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            # Where a mouse finds the buttons that rescale, and then a double tap on the bar.
            for x, y in ((frame["x"] + frame["width"] - 15, frame["y"] + 12), middle, middle):
                page.touchscreen.tap(x, y)
            figure.locator(".hoverlayer", has_text="contribution").wait_for()
            assert figure.evaluate(X_RANGE) == before


def test_the_axes_the_table_and_the_keyboard_follow_a_single_figures_selector(browser, tmp_path):
    result = EXPLAINER.predict_parts(DATA[:3])
    with opened(browser, result.to_html(tmp_path / "page.html")) as page:
        assert drawn(page).evaluate(X_RANGE)[1] < 20
        assert page.locator(".updatemenu-header").count() == 0
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowRight")
        view = page.locator(".view:visible")
        figure = drawn(view)
        chosen = figure.evaluate(X_RANGE)
        assert chosen[1] > 40 + 2 * 50 - 60
        figure.evaluate("figure => Plotly.relayout(figure, {'xaxis.range': [0, 1]})")
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert figure.evaluate(X_RANGE) == pytest.approx(chosen)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        view.get_by_role("cell", name="50", exact=True).wait_for()
        header, *rows = downloaded_rows(page, view)
    table, expected = pd.DataFrame(rows, columns=header), result.result.query("observation == 1")
    assert table["value"].astype(float).tolist() == expected["value"].tolist()
    assert table["contribution"].astype(float).tolist() == expected["contribution"].tolist()


class TestTables:
    def test_a_download_has_every_row_with_numbers_as_numbers_and_no_formula(self, desktop):
        header, *rows = downloaded_rows(desktop, desktop.locator("#section-3"))
        texts = [row[0] for row in rows]
        assert header == ["'=name", "x"]
        assert [float(row[1]) for row in rows] == OWN_TABLE["x"].tolist()
        assert [text.replace("'", "") for text in texts] == OWN_TABLE["=name"].tolist()
        assert texts[len(FORMULAS) :] == OWN_TABLE["=name"].tolist()[len(FORMULAS) :]
        cells = [cell.strip(' "\t\r') for text in texts for cell in text.split(";")]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@", "\uff1d"))]

    def test_a_search_reaches_the_rows_that_are_not_on_show(self, desktop):
        table = desktop.locator("#section-3 .table")
        assert "the download has all 1,000 rows" in table.get_by_role("status").text_content()
        for query, found in (("ROW 982", "row 982"), ("zurich", "Zürich"), ("<img", PLAIN[0])):
            table.get_by_role("searchbox").fill(query)
            assert table.locator("tbody td:first-child").all_text_contents() == [found]
        assert desktop.locator("img, i, b").count() == 0
        table.get_by_role("searchbox").fill("")


def test_a_search_in_a_long_list_opens_the_match_and_takes_any_text(desktop):
    section = desktop.locator("#section-4")
    for query, found in (("(.*", "(.*"), ("<b>", "<b>x</b>"), ("zurich", "Zürich")):
        section.get_by_role("searchbox").first.fill(query)
        assert section.locator("label:visible").all_text_contents() == [found]
        assert section.locator(".name:visible").text_content() == f"Observation {found}"
    section.get_by_role("searchbox").first.fill("<img src=x onerror=alert(1)>")
    assert section.locator("fieldset [role=status]").text_content() == "0 of 14 match."
    section.get_by_role("searchbox").first.fill("")
    assert "For observation case 3," in choose(section, "case 3").text_content()


def test_the_page_and_its_charts_follow_the_scheme_and_pass_an_accessibility_check(desktop):
    def brightness(locator, expression=BACKGROUND):
        return int(re.findall(r"\d+", locator.evaluate(expression))[0])

    desktop.locator("#made summary").click()
    for scheme in ("dark", "light"):
        desktop.emulate_media(color_scheme=scheme)
        figures = [desktop.locator(".figure").nth(i) for i in range(3)]
        papers = []
        for figure in figures:
            figure.scroll_into_view_if_needed()
            figure.and_(desktop.locator(f"[data-state*={scheme}]")).wait_for()
            papers.append(brightness(figure.locator(".main-svg").first))
        is_dark = [level < 60 for level in (brightness(desktop.locator("body")), *papers)]
        # The last figure has a template of its own.
        assert is_dark == [scheme == "dark"] * 3 + [False]
        assert accessibility_faults(desktop) == []


@pytest.mark.parametrize(
    ("template", "scheme", "color"),
    [("plotly_dark", "light", "rgb(17, 17, 17)"), ("simple_white", "dark", "rgb(255, 255, 255)")],
)
def test_a_chosen_template_wins_over_the_scheme(browser, tmp_path, template, scheme, color):
    path = EXPLAINER.model_parts().to_html(tmp_path / "page.html", template=template)
    with opened(browser, path, color_scheme=scheme) as page:
        assert drawn(page).locator(".main-svg").first.evaluate(BACKGROUND) == color
        assert page.locator("body").evaluate(BACKGROUND) == color
        assert accessibility_faults(page) == []
