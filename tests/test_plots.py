"""What the figures hold. How they look is in the browser tests."""

from itertools import pairwise

import numpy as np
import pandas as pd
import plotly.io as pio
import pytest
from examples import mixed_model, mixed_table, normal_table, source_model, source_table
from gallery import three_variables
from plotly.offline import get_plotlyjs
from report_text import Page
from sklearn.linear_model import LogisticRegression

from explainers import Explainer, compare, write_report
from explainers.plots.layout.style import DOWN, UP

DATA = mixed_table()
EXPLAINER = Explainer(mixed_model(), DATA)


def bars(figure):
    return [trace for trace in figure.data if trace.type == "bar"]


def labels(figure):
    return [text.replace("<br>", " | ") for text in figure.layout.yaxis.ticktext]


def test_every_kind_of_plot_is_a_valid_figure_that_names_its_output():
    for name, (result, options) in three_variables().items():
        title = result.plot(**options).layout.title.text
        assert ("prediction" if name == "support" else "predicted price") in title


def test_the_smallest_steps_fold_into_their_sum_and_the_bars_still_join_up():
    result = EXPLAINER.predict_parts(DATA.iloc[0], "shap")
    steps, figure = result.result, result.plot(kind="waterfall", max_vars=3)
    (trace,), large = bars(figure), steps["contribution"].abs().rank(ascending=False) <= 3
    np.testing.assert_allclose(
        trace.x, [*steps["contribution"][large], steps["contribution"][~large].sum()]
    )
    ends = np.add(trace.base, trace.x)
    np.testing.assert_allclose([*trace.base, steps["prediction"][0]], [steps["baseline"][0], *ends])
    assert labels(figure)[-2:] == ["3 other variables", "prediction"]
    assert list(trace.marker.color) == [UP if x > 0 else DOWN for x in trace.x]


def test_values_read_as_given_and_a_pair_shows_both():
    row = {"zip": 94107, "year": 1987.0, "member": False, "day": pd.Timestamp("2024-01-31")}
    explainer = Explainer(lambda d: d.zip * 1.0, pd.DataFrame([row, row]))
    figure = explainer.predict_parts(row, order=[("zip", "year")]).plot(names={"zip": "ZIP code"})
    assert labels(figure)[1:-1] == [
        "year = 1987 | ZIP code = 94107",
        "day = 2024-01-31",
        "member = False",
    ]


def test_tiny_contributions_stay_distinct_and_digits_can_be_set():
    explainer = Explainer(
        lambda d: 1.234e-9 * d.a + 1.3e-9 * d.b, pd.DataFrame({"a": [0], "b": [0]})
    )
    result = explainer.predict_parts({"a": 1, "b": 1})
    for digits, expected in ((3, ["+1.3e-09", "+1.23e-09"]), (4, ["+1.3e-09", "+1.234e-09"])):
        written = next(
            trace
            for trace in result.plot(digits=digits).data
            if trace.type == "scatter" and trace.mode == "text"
        )
        assert [text.strip() for text in written.text] == expected


def test_ordered_levels_keep_their_order():
    assert EXPLAINER.model_profile(variables="grade").plot().layout.xaxis.ticktext == (
        "low",
        "mid",
        "high",
    )


def test_two_models_with_one_default_label_stay_two():
    results = [Explainer(mixed_model(seed), DATA).model_profile() for seed in (0, 1)]
    for figure in (results[0].plot(results[1]), results[0].plot(results[1:])):
        assert [trace.name for trace in figure.data if trace.showlegend] == ["model", "model (2)"]


def test_types_of_one_family_overlay_under_distinct_labels():
    figure = EXPLAINER.model_profile().plot(EXPLAINER.model_profile("accumulated"))
    assert [t.name for t in figure.data if t.showlegend] == [
        "model (partial)",
        "model (accumulated)",
    ]
    parts = [EXPLAINER.predict_parts(DATA.iloc[0], kind) for kind in ("break_down", "shap")]
    assert len(bars(parts[0].plot(parts[1], kind="waterfall"))) == 2
    assert len(bars(parts[0].plot(EXPLAINER.predict_parts(DATA.iloc[1])))) == 2


def test_an_overlay_has_the_marks_of_each_type_in_either_order():
    steps, shapley = (EXPLAINER.predict_parts(DATA.iloc[0], k) for k in ("break_down", "shap"))
    for figure in (steps.plot(shapley), shapley.plot(steps)):
        assert figure.layout.xaxis.title.text.startswith("contribution to")
    mean = EXPLAINER.model_profile(variables="size")
    single = EXPLAINER.predict_profile(DATA.iloc[0], variables="size")
    for figure in (mean.plot(single), single.plot(mean)):
        dots = [t.marker.symbol for t in figure.data if t.hoverinfo == "text"]
        assert list(np.hstack(dots)).count("diamond") == 1


def test_a_page_shows_performance_with_a_column_per_metric(tmp_path):
    result = Explainer(mixed_model(), DATA, DATA["size"]).model_performance()
    (table,) = Page(result.to_html(tmp_path / "page.html")).tables()
    assert list(table) == ["label", "output", *result.result["metric"]]


def test_other_scales_and_other_families_do_not_overlay():
    data = normal_table(20, "a")
    model = LogisticRegression().fit(data, data.a > 0)
    response, link = (Explainer(model, data, scale=s).model_profile() for s in ("response", "link"))
    with pytest.raises(ValueError, match="different scales: 'log-odds', 'response'"):
        response.plot(link)
    with pytest.raises(ValueError, match="Cannot overlay break-downs on profiles"):
        response.plot(EXPLAINER.predict_parts(DATA.iloc[0]))


def test_a_model_has_one_colour_in_every_plot():
    models = compare(
        {name: Explainer(mixed_model(i), DATA, DATA["size"]) for i, name in enumerate("zyx")}
    )
    figures = [
        result.plot()
        for result in (
            models.model_profile(),
            models.model_profile("apc"),
            models.model_parts(),
            models.model_performance(),
        )
    ]
    figures.append(models.predict_parts(DATA.iloc[0]).plot(kind="bars"))
    legends = [{t.name: t.line.color for t in figure.data if t.showlegend} for figure in figures]
    assert all(legend == legends[0] for legend in legends)
    assert len(set(legends[0].values())) == 3


def test_ice_curves_are_thinned_and_coloured_by_another_variable():
    data = normal_table(1000, "uv")
    result = Explainer(lambda d: d.u * d.v, data).model_profile(
        grid={"u": [0, 1]}, variables="u", n_curves=None
    )
    curves = [trace for trace in result.plot(color_by="v").data if trace.opacity == 0.5]
    ends = [trace.y[1::3] for trace in curves]
    assert sum(map(len, ends)) == 100
    assert all(lower.max() < higher.min() for lower, higher in pairwise(ends))


def test_a_point_with_low_support_is_hollow_and_says_so_on_hover():
    figure = (
        Explainer(source_model, source_table(2)).model_profile(variables="u", support=True).plot()
    )
    (dots,) = (trace for trace in figure.data if trace.hoverinfo == "text")
    assert list(dots.marker.symbol) == ["circle-open", "circle"]
    assert "support: 60" in dots.hovertext[0]
    assert "hollow dot" in figure.layout.annotations[-1].text


def test_many_observations_get_a_selector_or_a_beeswarm():
    few, many = (EXPLAINER.predict_parts(DATA.iloc[:count]).plot() for count in (3, 30))
    assert [button.label for button in few.layout.updatemenus[0].buttons] == [
        f"observation {i}" for i in range(3)
    ]
    assert "30 observations" in many.layout.title.text
    sizes = (
        EXPLAINER.predict_parts(DATA.iloc[:30])
        .result.groupby("variable")["contribution"]
        .agg(lambda c: c.abs().mean())
    )
    np.testing.assert_allclose(sorted(bars(many)[0].x), sorted(sizes))


def test_templates_and_titles_are_respected(monkeypatch):
    result, dark = EXPLAINER.model_profile(), pio.templates["plotly_dark"].layout.paper_bgcolor
    figure = result.plot(template="plotly_dark", title="Mine")
    assert (figure.layout.template.layout.paper_bgcolor, figure.layout.title.text) == (dark, "Mine")
    monkeypatch.setattr(pio.templates, "default", "plotly_dark")
    assert result.plot().layout.template.layout.paper_bgcolor == dark


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "page.html"
    path.write_text("old")
    with pytest.raises(UnicodeEncodeError):
        write_report([EXPLAINER.model_profile()] * 2, path, title="\ud800")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]
    with pytest.raises(FileNotFoundError, match="does not exist"):
        EXPLAINER.report(tmp_path / "absent" / "page.html")


def test_a_class_that_is_only_a_number_is_named_with_its_target():
    data = normal_table(20, "a").assign(sold=lambda d: 1 * (d.a > 0))
    explainer = Explainer(LogisticRegression().fit(data[["a"]], data.sold), data, "sold")
    assert "probability that sold is 1" in explainer.model_profile().plot().layout.title.text


def test_a_figure_checks_later_changes_and_has_its_own_copy_of_the_template():
    figure = EXPLAINER.predict_parts(DATA.iloc[0]).plot()
    assert figure.layout.template == pio.templates["plotly_white"]
    assert figure.update_layout(title="Mine").layout.title.text == "Mine"
    with pytest.raises(ValueError, match="height"):
        figure.layout.height = "tall"
    figure.layout.template.layout.font.color = "red"
    assert pio.templates["plotly_white"].layout.font.color != "red"


def test_a_page_does_not_depend_on_earlier_ones_or_take_a_title_for_its_script(tmp_path):
    result = EXPLAINER.predict_parts(DATA.iloc[:2])
    first, second = (
        result.to_html(tmp_path / name, title="<plotly.js>").read_text("utf-8") for name in "ab"
    )
    assert first == second
    assert "<title>&lt;plotly.js&gt;</title>" in first
    assert f'id="plotly">{get_plotlyjs()}</script>' in first
