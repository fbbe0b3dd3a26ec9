"""Where a chart puts things, and what it calls them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from examples import mixed_model, mixed_table, normal_table
from gallery import two_models_of_three_classes
from sklearn.linear_model import LogisticRegression

from explainers import Explainer, compare
from explainers.plots.layout.style import NEUTRAL, RAMP

CLASSES = ["Adelie", "Chinstrap", "Gentoo"]


@pytest.fixture(scope="module")
def plots():
    return two_models_of_three_classes()


def places(figure):
    """The title of each panel, by the top and left of its plot."""
    found = {}
    for note in figure.layout.annotations:
        if note.xref != "paper":
            suffix = note.xref.split()[0][1:]
            x, y = (figure.layout[f"{name}axis{suffix}"].domain for name in "xy")
            found[-y[1], round(x[0], 6)] = note.text
    return dict(sorted(found.items()))


def headings(figure):
    return [note.text for note in figure.layout.annotations if note.font.weight == "bold"]


def lines(figure):
    found = {}
    for (top, _), title in places(figure).items():
        found.setdefault(top, []).append(title)
    return list(found.values())


@pytest.mark.parametrize("name", ["waterfall", "violins", "effects", "beeswarm", "surface"])
def test_each_class_has_a_line_and_each_model_a_column(plots, name):
    result, options = plots[name]
    wide, narrow = (result.plot(**options, width=width) for width in (900, 330))
    assert headings(wide) == headings(narrow) == CLASSES
    assert lines(wide) == [["forest", "logistic"]] * 3
    assert len({left for _, left in places(wide)}) == 2
    assert lines(narrow) == [["forest"], ["logistic"]] * 3


@pytest.mark.parametrize("name", ["bars", "partial", "curve", "diagnostics", "strength"])
def test_where_models_are_colours_each_class_has_a_column(plots, name):
    result, options = plots[name]
    assert {tuple(line) for line in lines(result.plot(**options, width=900))} == {tuple(CLASSES)}
    assert lines(result.plot(**options, columns=1))[:3] == [[name] for name in CLASSES]


def test_a_model_without_a_class_leaves_its_place_in_the_grid_empty(plots):
    result = plots["waterfall"][0]
    table = result.result.query("label != 'forest' or output != 'Chinstrap'")
    figure = type(result)({"result": table}, result.info).plot(width=900)
    assert len({left for (_, left), title in places(figure).items() if title == "logistic"}) == 1


def test_names_rename_classes_wherever_they_are_shown(plots):
    names = {"Adelie": "first <kind>", "Chinstrap": "second", "Gentoo": "third"}
    for result, options in plots.values():
        shown = json.dumps(json.loads(result.plot(**options, names=names).to_json()))
        assert not re.search("|".join([*CLASSES, "<kind>"]), shown)
        assert ("&lt;kind&gt;" in shown) == ("Adelie" in set(result.result["output"]))


@pytest.mark.parametrize("dtype", [int, bool, float])
def test_a_class_that_is_a_number_or_true_can_be_renamed(dtype):
    data = normal_table(20, "a").assign(sold=lambda d: (d.a > 0).astype(dtype))
    explainer = Explainer(LogisticRegression().fit(data[["a"]], data.sold), data, "sold")
    parts = explainer.predict_parts(data.iloc[0])
    for key in (dtype(1), "True" if dtype is bool else "1"):
        assert parts.plot(names={key: "a sale"}).layout.xaxis.title.text == "probability of a sale"
        assert "probability of a sale at" in parts.describe(names={key: "a sale"})


def test_the_name_of_a_numbered_column_is_not_given_to_the_class_of_that_number():
    data = normal_table(20, [0, 1])
    explainer = Explainer(LogisticRegression().fit(data, 1 * (data[0] > 0)), data)
    figure = explainer.predict_parts(data.iloc[0]).plot(names={1: "age"})
    assert figure.layout.xaxis.title.text == "probability of class 1"
    assert any(text.startswith("age = ") for text in figure.layout.yaxis.ticktext)


def value_ranges(figure):
    """The range of the axis that holds the estimates, in each panel of a profile."""
    found = {}
    for trace in figure.data:
        if trace.hoverinfo == "text":
            x, y = (figure.layout[f"{n[0]}axis{n[1:]}"] for n in (trace.xaxis, trace.yaxis))
            found[trace.xaxis] = x.range if y.fixedrange else y.range
    return list(found.values())


@pytest.mark.parametrize(
    "kind", ["partial", "accumulated", "conditional", "apc_curve", "single", "diagnostics"]
)
def test_profiles_share_their_axis_unless_asked_not_to(kind):
    data = mixed_table(60).assign(colour=lambda d: d.colour.replace("blue", "ultramarine"))
    explainer = Explainer(mixed_model(), data, data["size"])
    result = {
        "single": lambda: explainer.predict_profile(data.iloc[0], grid_points=5),
        "diagnostics": explainer.model_diagnostics,
        "apc_curve": lambda: explainer.model_profile(kind, neighbors="mahalanobis"),
    }.get(kind, lambda: explainer.model_profile(kind, grid_points=5))()
    shared, own = value_ranges(result.plot()), value_ranges(result.plot(share_y=False))
    assert len(set(shared)) == 1
    assert len(set(own)) == len(shared) >= 5


def test_the_datas_distribution_is_not_drawn_on_the_predictions_axis(plots):
    figure = plots["partial"][0].plot()
    estimates = {(t.xaxis, t.yaxis) for t in figure.data if t.hoverinfo == "text"}
    histograms = {(t.xaxis, t.yaxis) for t in figure.data if t.type == "bar"}
    assert len(histograms) == len(estimates) == 18
    assert not histograms & estimates


def test_targets_in_different_units_never_share_an_axis():
    data = normal_table(20, "ab")
    explainer = Explainer(lambda d: pd.DataFrame({"grams": 900 * d.a, "metres": d.b}), data)
    grams, metres = value_ranges(explainer.model_profile().plot())[:2]
    assert grams[1] > 100 * metres[1]
    for kind in ("waterfall", "bars"):
        layout = explainer.predict_parts(data.iloc[0]).plot(kind=kind).layout
        assert np.ptp(layout.xaxis.range) > 100 * np.ptp(layout.xaxis2.range)


def test_unordered_levels_are_sorted_by_effect_with_missing_last():
    worth = {"apricot": 2, "banana": 9, "cherry": -4, "damson": 5}
    data = pd.DataFrame({"fruit": [*worth, None]})
    explainer = Explainer(lambda d: d.fruit.map(worth).astype(float).fillna(99), data)
    figure = explainer.model_profile().plot()
    rows, (dots,) = figure.layout.yaxis.ticktext, (t for t in figure.data if t.hoverinfo == "text")
    assert rows == ("banana", "damson", "apricot", "cherry", "missing")
    assert {rows[int(y)]: x for x, y in zip(dots.x, dots.y, strict=True)} == worth | {"missing": 99}
    assert min(dots.marker.size) >= 10


@pytest.mark.parametrize(
    ("low", "high", "label"),
    [
        ("no", "Yes", "x"),
        (False, True, "x"),
        (0, 1, "x"),
        ("female", "male", "x<br>(yellow: male)"),
        (pd.Timestamp("2020"), pd.Timestamp("2021"), "x"),
    ],
)
def test_a_beeswarm_colours_both_values_of_a_yes_or_no_input(low, high, label):
    data = pd.DataFrame({"x": [high, low, None, low]})
    explainer = Explainer(lambda d: d.x.isin([high]) + 5.0 * d.x.isna(), data)
    figure = explainer.predict_parts(data).plot(kind="beeswarm")
    marker = figure.data[1].marker
    colors = [marker.colorscale[code][1] for code in marker.color]
    assert colors == [RAMP[-1], RAMP[0], NEUTRAL, RAMP[0]]
    assert figure.layout.yaxis.ticktext == (label,)


def test_models_asked_about_different_observations_keep_their_own_labels():
    data = mixed_table()
    first, second = (
        Explainer(mixed_model(i), data, label=label).predict_parts(data.iloc[i])
        for i, label in enumerate("pq")
    )
    assert lines(first.plot(second)) == [["p, observation 0"], ["q, observation 1"]]


def test_groups_of_several_models_differ_in_their_dots_too():
    data = mixed_table()
    models = compare(Explainer(mixed_model(0), data), Explainer(mixed_model(1), data))
    figure = models.model_profile(variables="colour", groups="flag").plot()
    assert (
        len({(t.marker.color, t.marker.symbol) for t in figure.data if t.hoverinfo == "text"}) == 4
    )
