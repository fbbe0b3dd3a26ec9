"""Adapters and strategies defined outside the package."""

import subprocess
import sys
from typing import ClassVar

import numpy as np
import pytest
from examples import assert_same_numbers, every_method, expit, normal_table

from explainers import (
    Adapter,
    Explainer,
    Result,
    Strategy,
    compare,
    register_adapter,
    register_strategy,
)
from explainers.model import LOGIT, Encoding, LinearTerms, Outputs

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
