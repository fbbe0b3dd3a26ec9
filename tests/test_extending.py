"""Adapters and strategies defined outside the package."""

import subprocess
import sys
from typing import ClassVar

import numpy as np
import pytest
from examples import assert_same_numbers, every_method, expit, normal_table
from report_text import Page

from explainers import (
    Adapter,
    Explainer,
    PartialDependence,
    Result,
    Strategy,
    compare,
    register_adapter,
    register_strategy,
    write_report,
)
from explainers.model import LOGIT, Encoding, LinearTerms, Outputs
from explainers.plots import Chart, Panel, Style, bar_chart

DATA = normal_table(40, "ab")


class Scorecard:
    points = (("b", 2.0), ("a", -1.0))


class ScorecardAdapter(Adapter):
    name = "scorecard"

    def __init__(self, model, context=None):
        super().__init__(model, context)
        self.columns, self.slopes = zip(*model.points, strict=True)
        self.outputs, self.link = Outputs("probability", ("keep", "drop")), LOGIT

    @classmethod
    def accepts(cls, model):
        return isinstance(model, Scorecard)

    def margin(self, frame):
        return frame.to_numpy() @ self.slopes

    def predict(self, frame):
        return expit(self.margin(frame))

    def encoding(self):
        return Encoding(self.columns, np.asarray)

    def form(self):
        return LinearTerms(np.zeros(1), np.array(self.slopes)[:, None], [(0,), (1,)])


def test_an_outside_adapter_serves_every_method_and_gets_the_fast_engine(monkeypatch):
    monkeypatch.setattr("explainers.model.registry._registered", {})
    by_instance = Explainer(Scorecard(), DATA, adapter=ScorecardAdapter(Scorecard()))
    register_adapter(ScorecardAdapter)
    expected = every_method(Explainer(lambda d: expit(2 * d.b - d.a), DATA), DATA.iloc[0])
    for explainer in (by_instance, Explainer(Scorecard(), DATA)):
        for method, result in every_method(explainer, DATA.iloc[0]).items():
            assert_same_numbers(result, expected[method])
            assert result.info["Scorecard"].engine == "linear"


def test_an_adapter_arrives_through_its_entry_point_and_a_broken_one_only_warns(tmp_path):
    (tmp_path / "plug.py").write_text(
        "from explainers import Adapter\n"
        "class Slopes(Adapter):\n"
        "    name = 'slopes'\n"
        "    accepts = classmethod(lambda cls, model: isinstance(model, dict))\n"
        "    def predict(self, frame): return frame['x0'] * self.model['x0']\n"
    )
    (folder := tmp_path / "plug-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: plug\nVersion: 1\n")
    (folder / "entry_points.txt").write_text(
        "[explainers.adapters]\nslopes = plug:Slopes\nbroken = plug:Absent\n"
    )
    script = (
        "from explainers import Explainer; print(Explainer({'x0': 3}, [[1], [2]]).predict([5]))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert run.stdout == "[15.]\n"
    assert "'broken' failed to load" in run.stderr


class Ceiling(Strategy):
    """The mean prediction with an input at a high quantile."""

    type: ClassVar[str] = "ceiling"
    method: ClassVar[str] = "model_profile"

    share: float = 0.9

    def compute(self, job):
        frame = job.sample.frame
        swept = job.engine.sweep([frame[[name]].quantile([self.share]) for name in frame])
        table = job.table(
            {"variable": list(frame)}, {"estimate": np.vstack([s.mean for s in swept])}
        )
        return job.result(table, Result)


def test_an_outside_strategy_works_alone_compared_and_on_a_page(tmp_path):
    explainers = [Explainer(lambda d, k=k: k * d.a, DATA) for k in (1, 2)]
    assert explainers[0].model_profile(Ceiling(share=1)).result["estimate"][0] == pytest.approx(
        DATA.a.max()
    )
    register_strategy(Ceiling)
    result = compare(explainers).model_profile("ceiling", share=0)
    assert result.result["estimate"][2] == pytest.approx(2 * DATA.a.min())
    assert "model (2)" in result.to_html(tmp_path / "page.html").read_text()
    with pytest.raises(ValueError, match="Did you mean 'share'"):
        Ceiling(shares=1)


class SwingResult(Result):
    """A row per variable, with its ``swing``."""

    family = "swings"
    guide = "Each bar is the change in the mean prediction from a low to a high value of an input."
    plot_options = ()

    def chart(self, style: Style) -> Chart:
        return bar_chart(self.result, "swing", style, title="Swing")


class Swing(Strategy):
    """The change in the mean prediction between two quantiles of each numeric input."""

    type: ClassVar[str] = "swing"
    method: ClassVar[str] = "model_parts"

    tail: float = 0.1

    def compute(self, job):
        inputs = job.sample.frame.select_dtypes("number")
        grids = [inputs[[name]].quantile([self.tail, 1 - self.tail]) for name in inputs]
        swings = [curve.mean[1] - curve.mean[0] for curve in job.engine.sweep(grids)]
        table = job.table({"variable": list(inputs)}, {"swing": np.array(swings)})
        return job.result(table, SwingResult)


def bars(figure):
    return [trace for trace in figure.data if trace.type == "bar"]


class TestAnOutsideResultWithAPlot:
    first = Explainer(lambda d: d.a - 3 * d.b, DATA, label="first")
    second = Explainer(lambda d: 2 * d.a, DATA, label="second")

    def test_alone_it_ranks_the_variables_and_takes_the_plot_options(self):
        result = self.first.model_parts(Swing(tail=0))
        figure = result.plot(names={"b": "Bee"})
        assert figure.layout.title.text == "Swing: prediction (first)"
        assert figure.layout.yaxis.ticktext == ("Bee", "a")
        np.testing.assert_allclose(bars(figure)[0].x, [np.ptp(DATA.a), -3 * np.ptp(DATA.b)])
        assert result.plot(max_vars=1).layout.yaxis.ticktext == ("b",)

    def test_compared_or_overlaid_it_has_a_bar_for_each_model(self):
        compared = compare(self.first, self.second).model_parts(Swing).plot()
        assert [trace.name for trace in compared.data if trace.showlegend] == ["first", "second"]
        assert len({trace.marker.color for trace in bars(compared)}) == 2
        overlaid = self.first.model_parts(Swing).plot(self.second.model_parts(Swing))
        assert overlaid.to_json() == compared.to_json()

    def test_it_has_a_panel_for_each_output(self):
        explainer = Explainer(lambda d: d.rename(columns={"a": "x", "b": "y"}), DATA)
        assert [trace.xaxis for trace in bars(explainer.model_parts(Swing).plot())] == ["x", "x2"]

    def test_on_a_page_it_has_its_figure_guide_and_table(self, tmp_path):
        results = [self.first.model_parts(Swing), self.first.model_profile()]
        page = Page(write_report(results, tmp_path / "page.html"))
        assert page.headings[0] == "Swing"
        assert page.texts("caption")[0].startswith("Swing: prediction")
        assert SwingResult.guide in page.reading
        assert "swing" in page.tables()[0]

    def test_a_table_that_does_not_suit_a_bar_chart_is_refused(self):
        table = self.first.model_parts(Swing).result
        with pytest.raises(ValueError, match=r"Unknown column 'swings'\. Did you mean 'swing'"):
            bar_chart(table, "swings", Style())
        with pytest.raises(ValueError, match="one row per label, output and variable"):
            bar_chart(table.iloc[[0, 0]], "swing", Style())

    def test_it_can_draw_its_own_panels(self):
        class Dots(SwingResult):
            def chart(self, style):
                dots = {"x": self.result["swing"], "y": [0, 1], "mode": "markers"}
                panel = Panel(traces=[dots], rows=list(self.result["variable"]))
                return Chart("Swing", style.quantity(self.result), {"": [panel]}, style)

        result = self.first.model_parts(Swing)
        figure = Dots({"result": result.result}, result.info).plot()
        np.testing.assert_allclose(figure.data[0].x, result.result["swing"])


def test_a_profile_with_an_outside_type_is_drawn_under_that_name():
    class Marginal(PartialDependence):
        type: ClassVar[str] = "marginal"

    explainer = Explainer(lambda d: d.a, DATA)
    figure = explainer.model_profile(Marginal).plot(explainer.model_profile())
    assert figure.layout.title.text.startswith("marginal and Partial dependence")
