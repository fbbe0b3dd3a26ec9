"""Pages in real headless Chromium. Opening one fails on any network request or console error."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from browser import (
    UNREADABLE,
    accessibility_faults,
    choose,
    chromium,
    drawn,
    drawn_figures,
    opened,
)
from examples import credit, pipeline
from gallery import SHAPES, write_gallery
from playwright.sync_api import expect
from plotly.offline import get_plotlyjs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from explainers import Explainer, compare, write_report


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def hover_text(page, mark):
    mark.evaluate("mark => mark.scrollIntoView({block: 'center'})")
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    return page.locator(".hovertext").text_content()


def test_a_report_on_three_credit_models_is_small_offline_and_interactive(browser, tmp_path):
    X, y = credit()
    rows = X.assign(Status=y).dropna()
    fits = [
        pipeline(final, X).fit(X, y) for final in (RandomForestClassifier(10), LogisticRegression())
    ]
    glm = smf.glm("Status ~ " + " + ".join(X), rows, family=sm.families.Binomial()).fit()
    models = compare(*(Explainer(fit, X, y) for fit in fits), Explainer(glm, rows, "Status"))
    path = models.report(tmp_path / "report.html", X.iloc[:3], protected="Records")
    assert path.stat().st_size < 7e6
    assert path.read_text(encoding="utf-8").count(get_plotlyjs()[:300]) == 1
    with opened(browser, path, 1280) as page:
        assert "4,039 rows that all models share" in page.locator("header").text_content()
        assert page.locator("#observations .main-svg").count() == 0
        faults = [figure.evaluate(UNREADABLE) for figure in drawn_figures(page)]
        assert faults == [[]] * len(faults)
        assert len(faults) >= 12
        assert accessibility_faults(page) == []

        link = page.locator(".findings a[href^='#input-']").nth(1)
        link.focus()
        page.keyboard.press("Enter")
        view = page.locator("#inputs .view:visible", has_text=f"Input {link.text_content()}")
        expect(view.locator(".name")).to_be_in_viewport()
        assert link.text_content() in drawn(view).text_content()
        assert page.locator("#inputs").get_by_role("radio").count() == 13

        figure = drawn(choose(page.locator("#observations"), "2"))
        first_step = models.predict_parts(X.iloc[2]).result["contribution"][0]
        assert f"{first_step:+.3g}" in hover_text(page, figure.locator(".bars .point").first)


@pytest.mark.parametrize("shape", SHAPES)
def test_no_text_overlaps_or_is_clipped_at_notebook_or_phone_width(browser, tmp_path, shape):
    names, path = write_gallery(shape, tmp_path / "gallery.html")
    for width in (760, 375):
        with opened(browser, path, width) as page:
            faults = [figure.evaluate(UNREADABLE) for figure in drawn_figures(page)]
            assert dict(zip(names, faults, strict=True)) == {name: [] for name in names}
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_hostile_names_stay_text(browser, tmp_path):
    names = ["<b>x</b>", "</script><i>", "$x$", "%{y}", "{{7*7}}&amp;"]
    data = pd.DataFrame({name: np.roll(names * 4, shift) for shift, name in enumerate(names)})

    def model(d):
        chance = sum(d[name].str.len() * (1 + i) for i, name in enumerate(names)) / 200
        return pd.DataFrame({"no": 1 - chance, "<u>$y$": chance})

    explainer = Explainer(model, data, ["no", "<u>$y$"] * 10, label="<img src=x>")
    parts = explainer.predict_parts(data.iloc[:1].set_axis(["<s>"]))
    results = [
        parts,
        compare(explainer, explainer).model_profile("apc"),
        explainer.model_profile(),
        explainer.model_parts(),
    ]
    with opened(browser, write_report(results, tmp_path / "page.html", title="<i>title")) as page:
        texts = [figure.locator("..").inner_text() for figure in drawn_figures(page)]
        for text in texts:
            assert all(name in text for name in (*names, "<u>$y$", "<img src=x>"))
        assert page.locator("b, i, u, s, img").count() == 0
        assert page.locator("h1").text_content() == "<i>title"
        hovered = [hover_text(page, bar) for bar in page.locator("#section-1 .bars .point").all()]
        steps = parts.result[["variable", "value"]].to_numpy()
        assert all(
            f"{name} = {value}" in text for (name, value), text in zip(steps, hovered, strict=True)
        )


def test_hostile_names_stay_text_in_a_reports_findings_and_links(browser, tmp_path):
    name, level, label = "<img src=x>", "</dd><script>alert(1)</script>", '"><b>'
    data = pd.DataFrame({name: ["=1+1", level] * 40, "{{x}}": np.arange(80) % 7})
    y = pd.Series(5 * (data[name] == level) + np.sin(np.arange(80)), name="<i>y")
    explainer = Explainer(lambda d: 5.0 * (d[name] == level), data, y, label=label)
    path = explainer.report(
        tmp_path / "page.html", data[:2].set_axis(["<s>", "<u>"]), protected=name
    )
    with opened(browser, path, 375) as page:
        findings = page.locator(".findings").text_content()
        assert f"<i>y is lower where {name} is =1+1 rather than {level}" in findings
        assert label in findings
        assert level in choose(page.locator("#observations"), "<u>").text_content()
        assert page.locator("b, i, u, s, img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_dates_read_the_same_in_every_time_zone(browser, tmp_path):
    data = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=9), "x": np.arange(9.0)})
    explainer = Explainer(lambda d: d.day.dt.day * d.x, data)
    path = explainer.model_profile(variables=["day", ("x", "day")]).to_html(tmp_path / "page.html")
    texts = []
    for zone in ("UTC", "America/Los_Angeles", "Asia/Kolkata"):
        with opened(browser, path, timezone_id=zone) as page:
            (figure,) = drawn_figures(page)
            texts.append(figure.text_content())
    assert texts[0] == texts[1] == texts[2]
    assert "Jan 1" in texts[0]
    assert ":00" not in texts[0]
