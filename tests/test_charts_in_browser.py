"""Figures as a notebook shows them, in real headless Chromium."""

import numpy as np
import pandas as pd
import pytest
from browser import chromium
from examples import mixed_model, mixed_table, normal_table
from plotly.offline import get_plotlyjs

from explainers import Explainer, compare

DRAW = """async json => {
  Plotly.purge("figure");
  await Plotly.newPlot("figure", {...JSON.parse(json), config: {displayModeBar: true}});
}"""
#: The colour of each matching element's stroke, with all of its opacities as the alpha.
STROKES = """selector => [...document.querySelectorAll(selector)].map(path => {
  let alpha = Number(getComputedStyle(path).strokeOpacity);
  for (let at = path; at; at = at.parentElement) alpha *= getComputedStyle(at).opacity;
  return [...getComputedStyle(path).stroke.match(/[\\d.]+/g).slice(0, 3).map(Number), alpha];
})"""


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        page, errors = browser.new_page(viewport={"width": 900, "height": 900}), []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.set_content("<div id='figure'></div>")
        page.add_script_tag(content=get_plotlyjs())
        yield page
        assert errors == []


def show(page, figure):
    page.mouse.move(0, 0)
    page.evaluate(DRAW, figure.to_json())


def centre(mark):
    box = mark.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def wait_for_hover(page, mark, expected):
    page.mouse.move(*centre(mark), steps=2)
    page.locator(".hovertext", has_text=expected).wait_for(timeout=10_000)
    return page.locator(".hovertext tspan.line").all_text_contents()


def test_a_folded_waterfall_shows_and_draws_the_tables_cumulative(page):
    data = pd.DataFrame(np.zeros((1, 7)), columns=list("abcdefg"))
    explainer = Explainer(lambda d: 100 + d.to_numpy() @ [30, 2, 3, -20, 4, 1, 40], data)
    result = explainer.predict_parts(data.iloc[0] + 1, order=list(data))
    totals = result.result.set_index("variable")["cumulative"]
    show(page, result.plot(max_vars=3))
    ticks = {float(t.text_content()): centre(t)[0] for t in page.locator(".xtick text").all()}
    pixel = np.poly1d(np.polyfit(list(ticks), list(ticks.values()), 1))
    bars, start = page.locator(".bars .point").all(), 100
    places = {"a": "a = 1", "c": "b, c", "d": "d = 1", "f": "e, f", "g": "g = 1"}
    for bar, (last, place) in zip(bars, places.items(), strict=True):
        assert wait_for_hover(page, bar, place)[-1] == f"cumulative: {totals[last]:g}"
        box, ends = bar.bounding_box(), sorted([start, totals[last]])
        np.testing.assert_allclose([box["x"], box["x"] + box["width"]], pixel(ends), atol=2)
        start = totals[last]
    assert start == result.result["prediction"][0] == 160


@pytest.mark.parametrize("kind", ["waterfall", "bars", "violins"])
@pytest.mark.parametrize("reset", ["button", "double click"])
def test_resetting_the_axes_returns_to_the_chosen_observation(page, kind, reset):
    data = normal_table(20, "ab")
    rows = pd.DataFrame({"a": [1, -500], "b": [1, -300]})
    explainer = Explainer(lambda d: d.a + d.b, data)
    own = explainer.predict_parts(rows.iloc[1], keep_distributions=True).plot(kind=kind)
    expected = own.layout.xaxis.range
    show(page, explainer.predict_parts(rows, keep_distributions=True).plot(kind=kind))
    shown = "document.getElementById('figure').layout.xaxis.range"
    page.locator(".updatemenu-header").click()
    page.locator(".updatemenu-dropdown-button").nth(1).click()
    page.locator(".ytick", has_text="a = -500").wait_for()
    assert page.evaluate(shown) == pytest.approx(expected)
    page.locator("[data-title='Zoom in']").click()
    page.wait_for_function(f"low => {shown}[0] > low + 1", arg=expected[0])
    zoomed = page.evaluate(shown)
    if reset == "button":
        page.locator("[data-title='Reset axes']").click()
    else:
        page.mouse.dblclick(*centre(page.locator(".nsewdrag")), delay=20)
    page.wait_for_function(f"low => {shown}[0] != low", arg=zoomed[0])
    assert page.evaluate(shown) == pytest.approx(expected)
    assert page.locator(".textpoint text").count() == len(
        [text for trace in own.data if trace.type == "scatter" for text in trace.text or ()]
    )


def test_pointing_at_one_model_shows_all_with_their_labels_as_text(page):
    data = pd.DataFrame({"x": [0.0, 1.0, 2.0]})
    models = compare(
        {"<b>$a$": Explainer(lambda d: d.x / 3, data), "%{y}": Explainer(lambda d: 9 - d.x, data)}
    )
    show(page, models.model_profile().plot(names={"x": "dose"}))
    lines = wait_for_hover(page, page.locator(".scatterlayer .point").nth(1), "dose = 1")
    assert lines == ["dose = 1", "prediction", "<b>$a$: 0.333", "%{y}: 8", "share of rows: 33.3%"]


def contrast(stroke, background):
    def luminance(rgb):
        rgb = np.asarray(rgb) / 255
        linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    *rgb, alpha = stroke
    ratio = luminance(alpha * np.array(rgb) + (1 - alpha) * background) / luminance(
        [background] * 3
    )
    return max(ratio, 1 / ratio)


@pytest.mark.parametrize(("template", "background"), [("plotly_white", 255), ("plotly_dark", 17)])
def test_faded_lines_whiskers_and_frames_can_be_seen_on_light_and_dark(page, template, background):
    data = normal_table(200, "uv").assign(v=lambda d: d.u + d.v / 20)
    tied = Explainer(lambda d: d.u + d.v, data, data.u)
    faded = tied.model_profile(variables="u", support=True)
    assert faded.result["support"].min() < 0.2
    mixed = mixed_table()
    steps = Explainer(mixed_model(), mixed).predict_parts(mixed.iloc[0], "break_down_interactions")
    for figure, selector in [
        (faded.plot(template=template), ".js-line"),
        (tied.model_parts(n_repeats=3).plot(template=template), ".xerror"),
        (steps.plot(kind="effects", template=template), ".js-line"),
    ]:
        show(page, figure)
        assert min(contrast(s, background) for s in page.evaluate(STROKES, selector)) > 2.9
