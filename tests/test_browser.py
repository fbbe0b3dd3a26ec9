"""Pages in real headless Chromium. Opening one fails on any network request or console error."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from browser import UNREADABLE, chromium, drawn_figures, opened
from examples import credit, mixed_model, mixed_table, pipeline
from gallery import SHAPES, write_gallery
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
    path = models.report(tmp_path / "report.html", observations=X.iloc[:3])
    assert path.stat().st_size < 7e6
    assert path.read_text(encoding="utf-8").count(get_plotlyjs()[:300]) == 1
    with opened(browser, path) as page:
        headings = [
            "Performance",
            "Importance",
            "Predictive comparisons",
            "Profiles",
            "Break-downs",
        ]
        assert page.locator("nav a").all_text_contents() == headings
        assert page.locator("#section-5 .main-svg").count() == 0
        assert [figure.evaluate(UNREADABLE) for figure in drawn_figures(page)] == [[]] * 5
        for number, count in ((4, 13), (5, 3)):
            section = page.locator(f"#section-{number}")
            names = section.locator("option").all_text_contents()
            assert len(names) == count
            for name in names:
                section.locator("select").select_option(name)
                figure = section.locator(".view:not([hidden]) .figure")
                figure.scroll_into_view_if_needed()
                figure.locator(".trace").first.wait_for(state="attached")
                assert name in figure.text_content()
        first_step = models.predict_parts(X.iloc[2]).result["contribution"][0]
        assert f"{first_step:+.3g}" in hover_text(page, figure.locator(".bars .point").first)
        assert "4,039 rows that all models share" in section.locator(".notes").text_content()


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
        texts = [figure.text_content() for figure in drawn_figures(page)]
        for text in texts:
            assert all(name in text for name in (*names, "<u>$y$", "<img src=x>"))
        assert page.locator("b, i, u, s, img").count() == 0
        assert page.locator("h1").text_content() == "<i>title"
        hovered = [hover_text(page, bar) for bar in page.locator("#section-1 .bars .point").all()]
        steps = parts.result[["variable", "value"]].to_numpy()
        assert all(
            f"{name} = {value}" in text for (name, value), text in zip(steps, hovered, strict=True)
        )


def test_a_figures_own_selector_switches_observations_on_a_dark_page(browser, tmp_path):
    data = mixed_table()
    result = Explainer(mixed_model(), data).predict_parts(data.iloc[:2])
    with opened(browser, result.to_html(tmp_path / "page.html", template="plotly_dark")) as page:
        (figure,) = drawn_figures(page)
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 17, 17)"
        figure.locator(".updatemenu-header").click()
        figure.locator(".updatemenu-dropdown-button").nth(1).click()
        figure.locator(".ytick", has_text=f"{data['size'][1]:.7g}").wait_for()
        assert figure.locator(".bars .point").count() == 6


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
