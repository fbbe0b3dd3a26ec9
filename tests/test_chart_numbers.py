"""What a chart prints, draws and shows on hovering is the number of its axis, and of the table."""

import re

import numpy as np
import pandas as pd
import pytest
from examples import mixed_model, mixed_table, normal_table
from hypothesis import given, settings
from hypothesis import strategies as st

from explainers import Explainer, Result, compare
from explainers.plots import Chart, Panel, bar_chart
from explainers.plots.layout.formatting import hover

DATA = mixed_table(60)
MODELS = compare(
    {name: Explainer(mixed_model(i), DATA, DATA["size"]) for i, name in enumerate("pq")}
)


def bars(figure):
    return [trace for trace in figure.data if trace.type == "bar"]


def labels(axis):
    return [text.replace("<br>", " ") for text in axis.ticktext]


def hovers(figure):
    texts = (t.hovertext for t in figure.data if t.hoverinfo == "text")
    return [x.replace("<br>", " | ") for own in texts for x in np.ravel(own) if x]


@pytest.fixture(scope="module")
def linear_apc():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"income": rng.normal(0, 900, 300), "share": rng.random(300) / 10})
    data["flag"], data["answer"] = 1 * (rng.random(300) < 0.1), rng.choice(["no", "yes"], 300)
    data["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, 300), "D")
    data["age"] = rng.normal(40, 9, 300)

    def model(d):
        days = (d.day - data.day[0]).dt.days
        return -0.002 * d.income + 7 * d.share + 3 * d.flag - 5 * (d.answer == "yes") + days + d.age

    return Explainer(model, data).model_profile(
        "apc", variables=list(data), neighbors="mahalanobis", transition={"age": (50, 30)}
    )


def test_apc_draws_the_change_for_the_step_that_each_row_names(linear_apc):
    figure = linear_apc.plot()
    sizes, changes = bars(figure)
    np.testing.assert_allclose(sizes.x, linear_apc.result["impact_absolute"])
    drawn = dict(zip(labels(figure.layout.yaxis2), changes.x, strict=True))
    expected = {"day (+20 days)": 20, "answer (no → yes)": -5}
    expected |= {"income (+1,000)": -2, "flag (+1)": 3, "share (+0.02)": 0.14}
    (age,) = (name for name in drawn if re.fullmatch(r"age \(50\S* → 30\S*\)", name))
    assert drawn == pytest.approx(expected | {age: -20})


def test_apc_has_a_row_per_unit_and_marks_a_poor_match_like_low_overlap(linear_apc):
    table = linear_apc.result
    second = table[table["variable"] == "age"].assign(unit="+1", impact=1.0, impact_absolute=1.0)
    table = pd.concat([table, second], ignore_index=True)
    table["match"] = np.where(table["variable"] == "income", "poor", "good")
    table.loc[table["variable"] == "share", "overlap"] = 0.01
    figure = type(linear_apc)({"result": table}, linear_apc.info).plot()
    rows = labels(figure.layout.yaxis)
    assert sum(row.startswith("age (") for row in rows) == 2
    for trace in bars(figure):
        pale = {rows[round(y)] for y in trace.y[trace.marker.opacity < 1]}
        assert pale == {"income poorly matched", "share not supported"}
    assert any("poor match" in text for text in hovers(figure))


def test_every_printed_number_is_its_bars_length_and_stands_before_all_marks(linear_apc):
    results = [linear_apc, MODELS.model_parts(n_repeats=2), MODELS.predict_parts(DATA.iloc[0])]
    results += [
        MODELS.predict_parts(DATA.iloc[0], "shap"),
        MODELS.model_parts("interactions", n_rows=9),
    ]
    for result in results:
        figure = result.plot(digits=6)
        for bar, text in zip(figure.data, figure.data[1:], strict=False):
            if bar.type == "bar":
                printed = [float(number.strip().replace(",", "")) for number in text.text]
                np.testing.assert_allclose(printed, bar.x, rtol=1e-5)
                np.testing.assert_array_equal(text.y, bar.y)
                reach = np.nan_to_num(0 if bar.error_x.array is None else bar.error_x.arrayminus)
                tips = (0 if bar.base is None else bar.base) + bar.x - reach
                assert text.textposition == "middle left"
                assert text.x.max() < tips.min()


def test_slopes_share_an_axis_as_changes_for_a_named_step():
    data = normal_table(200, "ab") * [1000, 0.01]
    result = Explainer(lambda d: d.a / 1000 - 300 * d.b, data).model_profile(
        "apc_curve", neighbors="mahalanobis"
    )
    figure = result.plot()
    assert [note.text for note in figure.layout.annotations[:2]] == ["a +1,000", "b +0.01"]
    first, second = (trace.y for trace in figure.data if trace.hoverinfo == "text")
    np.testing.assert_allclose([first, second], np.repeat([[1], [-3]], len(first), axis=1))
    assert "per unit: -300" in hovers(figure)[-1]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(-50, 50), min_size=7, max_size=7), st.integers(1, 7))
def test_a_waterfalls_bars_join_up_at_the_tables_running_totals(slopes, max_vars):
    data = pd.DataFrame(np.zeros((1, 7)), columns=list("abcdefg"))
    explainer = Explainer(lambda d: 9 + d.to_numpy() @ slopes, data)
    figure = explainer.predict_parts(data.iloc[0] + 1, order=list(data)).plot(max_vars=max_vars)
    (trace,), rows = bars(figure), labels(figure.layout.yaxis)[1:-1]
    counts = [int(row.split()[0]) if "other" in row else 1 for row in rows]
    totals = 9 + np.cumsum(slopes)[np.cumsum(counts) - 1]
    assert sum(counts) == 7
    starts = np.array(trace.base, float)
    np.testing.assert_allclose(starts + trace.x, totals)
    np.testing.assert_allclose(starts, [9, *totals[:-1]])
    assert [float(text.rpartition("cumulative: ")[2]) for text in trace.hovertext] == list(totals)
    named = sorted((abs(x) for x, n in zip(trace.x, counts, strict=True) if n == 1), reverse=True)
    assert named[:max_vars] == sorted(np.abs(slopes), reverse=True)[:max_vars]


@pytest.mark.parametrize(
    ("ask", "column", "options"),
    [
        (lambda: MODELS.model_profile(variables="size", grid_points=3), "estimate", {}),
        (
            lambda: MODELS.model_profile(
                variables=[("count", "size")], grid={"count": range(5), "size": range(5)}
            ),
            "estimate",
            {},
        ),
        (lambda: MODELS.model_diagnostics(variables="colour"), "estimate", {}),
        (lambda: MODELS.model_profile("apc", neighbors="mahalanobis"), "impact_absolute", {}),
        (lambda: MODELS.predict_parts(DATA.iloc[0]), "contribution", {}),
        (lambda: MODELS.predict_parts(DATA.iloc[0]), "contribution", {"kind": "bars"}),
        (lambda: MODELS.predict_parts(DATA.iloc[:2]), "contribution", {"kind": "beeswarm"}),
        (lambda: MODELS.predict_parts(DATA.iloc[0], keep_distributions=True), "cumulative", {}),
    ],
)
def test_hover_shows_all_models_rounded_and_names_the_quantity(ask, column, options):
    result = ask()
    texts, table = hovers(result.plot(digits=2, **options)), result.result
    table = table.sort_values("variable", kind="stable")
    assert all("predicted size" in text.replace(" | ", " ") for text in texts)
    found = (re.findall(r"\| [pq]: (\S+)", text) for text in texts)
    shown = {tuple(float(number) for number in pair) for pair in found if "none" not in pair}
    assert all(len(pair) == 2 for pair in shown)
    p, q = (
        table[column][table["label"] == label].map(lambda x: float(f"{x:.2g}")) for label in "pq"
    )
    assert set(zip(p, q, strict=True)) <= shown


def test_the_hover_of_an_outside_chart_follows_digits():
    class Dot(Result):
        def chart(self, style):
            trace = {"x": [0], "y": [0], "hovertext": [hover("<b>", ("pi", np.pi), ("n", 12345))]}
            return Chart("Dot", "", {"": [Panel(traces=[trace])]}, style)

    source = MODELS.model_profile(variables="flag")
    result = Dot({"result": source.result}, source.info)
    assert hovers(result.plot()) == ["&lt;b&gt; | pi: 3.14 | n: 12,345"]
    assert hovers(result.plot(digits=5)) == ["&lt;b&gt; | pi: 3.1416 | n: 12,345"]


class Ranked(Result):
    def chart(self, style):
        return bar_chart(self.result, "size", style, interval=("lower", "upper"))


def grouped(labels):
    index = pd.MultiIndex.from_product([labels, ["north", "south"], ["a", "b"]])
    table = index.to_frame(index=False, name=["label", "group", "variable"])
    size = np.arange(len(table), 0.0, -1)
    table = table.assign(
        type="ranked", output="prediction", size=size, lower=size - 1, upper=2 * size
    )
    info = MODELS.model_profile(variables="flag").info
    return table, {label: info[label] for label in labels}


def test_bar_chart_draws_an_interval_from_two_columns_and_a_colour_per_group():
    table, info = grouped(["p"])
    figure = Ranked({"result": table}, info).plot()
    assert [trace.name for trace in figure.data if trace.showlegend] == ["north", "south"]
    north, south = bars(figure)
    assert north.marker.color != south.marker.color
    assert list(north.x - north.error_x.arrayminus) == [3, 2]
    assert list(north.x + north.error_x.array) == [8, 6]
    assert figure.layout.xaxis.range[1] > 8
    assert hovers(figure)[0] == "a | size | north: 4 (3 to 8) | south: 2 (1 to 4)"
    with pytest.raises(ValueError, match="Unknown column 'upper'"):
        Ranked({"result": table.drop(columns="upper")}, info).plot()


def test_with_several_models_each_group_of_a_ranking_has_a_panel():
    table, info = grouped(["p", "q"])
    strengths = MODELS.model_parts("interactions", n_rows=9)
    both = pd.concat([strengths.result.assign(group=name) for name in ("north", "south")])
    for result in (Ranked({"result": table}, info), type(strengths)({"result": both}, info)):
        figure = result.plot()
        titles = [note.text for note in figure.layout.annotations if note.xref != "paper"]
        assert titles[:2] == ["north", "south"]
        assert [trace.xaxis for trace in bars(figure)[:4]] == ["x", "x", "x2", "x2"]
        assert figure.layout.xaxis.range == figure.layout.xaxis2.range
