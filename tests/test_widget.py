"""The live view shows what the public methods give, for whatever a user sets."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from examples import mixed_model, mixed_table, normal_table
from jupyter_lab import PATIENCE, running_notebook
from playwright.sync_api import expect

from explainers import Explainer, compare

DATA = mixed_table(80).assign(day=pd.date_range("2024-03-01", periods=80, tz="Europe/Paris"))


def model(rows):
    return mixed_model(3)(rows) + rows["day"].dt.day_of_year / 10


class Browser:
    """Sends a widget the requests that its page would."""

    def __init__(self, widget):
        self.widget, self.controls = widget, widget._layout["controls"]
        self.names = [control["name"] for control in self.controls]

    def ask(self, **request):
        self.widget._handle_custom_msg(request, [])
        return json.loads(json.dumps(self.widget._view, allow_nan=False))

    def type(self, name, text):
        return self.ask(changes=[{"control": self.names.index(name), "text": text}])

    def choose(self, name, text):
        at = self.names.index(name)
        return self.ask(changes=[{"control": at, "stop": self.controls[at]["stops"].index(text)}])

    def unusual(self):
        while False in (view := self.ask(judge=True))["judged"]:
            pass
        return {
            name for name, own in zip(self.names, view["judged"], strict=True) if own["unusual"]
        }


def test_the_bars_and_curves_are_the_models_own_after_each_kind_of_change():
    explainer, row = Explainer(model, DATA), DATA.iloc[[5]]
    page = Browser(explainer.explore(row))
    page.type("size", " 1.25 ")
    page.type("patchy", "")
    page.choose("count", "3")
    page.choose("grade", "high")
    page.choose("flag", "False")
    view = page.type("day", "2024-04-02")
    day = pd.Timestamp("2024-04-02", tz="Europe/Paris")
    row = row.assign(size=1.25, patchy=np.nan, count=3, grade="high", flag=False, day=day)
    pd.testing.assert_frame_equal(page.widget.row, row.astype(DATA.dtypes))
    bars, fixed, totals = view["models"][0]["bars"], DATA, [model(DATA).mean()]
    for bar in bars[1:-1]:
        name = bar["name"].partition(" = ")[0]
        fixed = fixed.assign(**{name: row[name].iloc[0]})
        totals.append(model(fixed).mean())
    np.testing.assert_allclose([bar["total"] for bar in bars], [*totals, *model(row)])
    for name, read in {"count": int, "colour": str, "patchy": float}.items():
        at = page.names.index(name)
        (points,), stops = view["curves"][at], page.controls[at]["stops"]
        expected = [model(row.assign(**{name: read(stops[int(x)])})).iloc[0] for x, *_ in points]
        assert len(points) > 2
        np.testing.assert_allclose([point[1] for point in points], expected)
    assert view["values"][page.names.index("patchy")] == ["missing", None, True]
    page.ask(reset=True)
    pd.testing.assert_frame_equal(page.widget.row, DATA.iloc[[5]])


def test_a_refused_value_leaves_the_row_as_it_was_and_says_why():
    def picky(rows):
        if (rows["a"] > 50).any() or rows["b"].between(0.5, 1.5).any():
            raise RuntimeError("out of my depth")
        return rows["a"] + rows["b"]

    X = pd.DataFrame({"a": np.arange(40.0), "b": [0, 2] * 20})
    page = Browser(Explainer(picky, X).explore(X.iloc[3], variables=["a", "b"]))
    for text, message in {"99": "out of my depth", "many": "got 'many'", "": "refuses"}.items():
        view = page.type("a", text)
        assert message in view["error"]["text"]
        assert view["values"][0][0] == "3"
    assert view["curves"][0]
    assert view["curves"][1] is None
    with pytest.raises(RuntimeError, match="depth"):
        page.widget.assign({"a": 99})
    assert page.type("a", "7")["error"] is None
    assert page.widget.break_down.result["prediction"][0] == pytest.approx(9)


def test_a_value_that_such_rows_never_have_is_marked():
    X = normal_table(500, "abc")
    X["b"] = X["a"] + 0.2 * X["b"]
    page = Browser(Explainer(lambda rows: rows.sum(axis=1), X).explore(dict.fromkeys("abc", 0)))
    assert page.unusual() == set()
    assert page.type("a", "1.5")["judged"] == [False] * 3
    assert page.unusual() == {"a", "b"}


def test_compared_models_share_the_controls_and_a_class_can_be_chosen():
    functions, X = [mixed_model(seed, n_classes=3) for seed in (1, 2)], DATA.drop(columns="day")
    widget = compare([Explainer(f, X) for f in functions]).explore(X.iloc[[0]], names={"size": "S"})
    page = Browser(widget)
    widget.assign({"size": 2})
    view = page.ask(output=1)
    expected = [f(X.iloc[[0]].assign(size=2))[0, 1] for f in functions]
    np.testing.assert_allclose([own["bars"][-1]["total"] for own in view["models"]], expected)
    assert "S = 2" in [bar["name"] for bar in view["models"][1]["bars"]]
    assert [len(points) for points in view["curves"][page.names.index("flag")]] == [2, 2]


def test_a_one_hot_group_is_one_menu_and_an_id_has_no_curve():
    X = pd.get_dummies(list("pqr") * 30, dtype=int).assign(id=[f"n{i}" for i in range(90)])
    groups = {"letter": list("pqr")}
    explainer = Explainer(lambda rows: rows["q"] + 2 * rows["r"], X, variable_groups=groups)
    page = Browser(explainer.explore(X.iloc[[0]]))
    assert [control["kind"] for control in page.controls] == ["menu", "text"]
    assert page.choose("letter", "r")["curves"][1] is None
    assert page.widget.row[list("pqr")].values.tolist() == [[0, 0, 1]]
    assert "never held 'new'" in page.type("id", "new")["notes"][0]


def test_on_wide_data_only_the_controls_in_sight_get_curves():
    X = normal_table(30, [f"x{i}" for i in range(73)])
    page = Browser(Explainer(lambda rows: rows.sum(axis=1), X).explore(X.iloc[0]))
    page.ask(sight=[40, 41])
    assert np.flatnonzero(list(map(bool, page.type("x0", "1")["curves"]))).tolist() == [40, 41]


def test_explore_names_its_extra_and_takes_one_row(monkeypatch):
    explainer = Explainer(model, DATA)
    with pytest.raises(ValueError, match="one observation, not 2"):
        explainer.explore(DATA.iloc[:2])
    monkeypatch.delitem(sys.modules, "explainers.widget.notebook")
    monkeypatch.setitem(sys.modules, "anywidget", None)
    with pytest.raises(ImportError, match=r"explainers\[widgets\]"):
        explainer.explore(DATA.iloc[0])


CELL = """
import pandas as pd
from explainers import Explainer

# The means are 5 and 0.5, so each step is plain arithmetic.
X = pd.DataFrame({"<b>$x$</b>": [*range(11)] * 20, "__proto__": ["<i>a</i>", "b"] * 110})
Explainer(lambda d: 10 * d["<b>$x$</b>"] + 8 * (d["__proto__"] == "b"), X).explore(X.iloc[[2]])
"""


def test_in_jupyterlab_a_control_changes_the_waterfall_to_the_right_numbers(tmp_path):
    with running_notebook(tmp_path, CELL) as page:
        view, wait, errors = page.locator(".ex-explorer"), {"timeout": 1000 * PATIENCE}, []
        view.wait_for()
        page.on("pageerror", lambda error: errors.append(str(error)))
        numbers, field = view.locator(".ex-number"), view.get_by_label("<b>$x$</b>", exact=True)
        expect(numbers).to_have_text(["54", "-30", "-4", "20"], **wait)

        view.get_by_role("slider").press("ArrowRight")
        expect(numbers).to_have_text(["54", "-20", "-4", "30"], **wait)
        expect(field).to_have_value("3", **wait)

        view.get_by_label("__proto__", exact=True).select_option("b")
        field.fill("25")
        field.press("Enter")
        expect(numbers).to_have_text(["54", "+200", "+4", "258"], **wait)
        names = ["average", "<b>$x$</b> = 25", "__proto__ = b", "prediction"]
        expect(view.locator(".ex-name")).to_have_text(names, **wait)
        expect(view.get_by_role("status")).to_contain_text("Unusual for such a row: <b>$x", **wait)
        widths = view.locator(".ex-bar").evaluate_all(
            "all => all.map(b => parseFloat(b.style.width))"
        )
        assert widths == pytest.approx([100 * 200 / 204, 100 * 4 / 204], abs=0.01)

        field.fill("")
        field.press("Enter")
        expect(view.get_by_role("alert")).to_contain_text("The model refuses it", **wait)
        expect(field).to_have_value("25", **wait)

        view.get_by_role("button", name="Reset").click()
        expect(numbers).to_have_text(["54", "-30", "-4", "20"], **wait)
        assert view.locator("b, i, mjx-container").count() == 0
        assert errors == []
