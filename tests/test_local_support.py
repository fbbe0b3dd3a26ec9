"""Break-downs and what-if curves say when they lean on rows that cannot exist."""

import numpy as np
import pandas as pd
import pytest
from examples import normal_table
from saved_results import cost, orders
from scipy.stats import norm

from explainers import Explainer, compare, load

SPREAD = 0.5


def total(rows):
    return 3 * rows.u + 2 * rows.v + rows.w


@pytest.fixture(scope="module")
def data():
    return normal_table(1500, "uvw").assign(u=lambda d: d.v + SPREAD * d.u)


@pytest.fixture(scope="module")
def explainer(data):
    return Explainer(total, data)


USUAL, IMPOSSIBLE = {"u": 1.5, "v": 1.4, "w": 0.2}, {"u": 1.5, "v": -1.4, "w": 0.2}


def test_a_what_if_is_plausible_in_the_central_95_percent_given_the_other_inputs(explainer):
    rows = pd.DataFrame({"u": [-1, 0.0, 1], "v": [-1, 0.0, 1], "w": 0.0})
    table = explainer.predict_profile(rows, variables="u", support=True).result
    distance = (table["value"].astype(float) - table["observation"].map(rows.v)).abs() / SPREAD
    assert (table["support"][distance < 1.3] == 1).all()
    assert (table["support"][distance > 2.8] == 0).all()


def test_an_observations_own_point_is_judged_too(explainer):
    result = explainer.predict_profile(pd.DataFrame([USUAL, IMPOSSIBLE]), support=True)
    own = result.result.query("observed").set_index(["observation", "variable"])["support"]
    assert own.unstack()[["u", "v", "w"]].to_numpy().tolist() == [[1, 1, 1], [0, 0, 1]]
    assert "observation 1, the observation's own value of u and v is rare" in result.describe()
    assert "observation 0, the observation's own" not in result.describe()
    symbols = [
        s for t in result.plot().data if t.type == "scatter" for s in np.ravel(t.marker.symbol)
    ]
    assert symbols.count("diamond-open") == 2


def test_a_partial_profiles_support_is_the_mean_of_the_rows_own(data):
    explainer, options = Explainer(total, data[:300]), {"variables": "u", "support": True}
    options["grid"] = {"u": [-1.0, 0.25, 2.0]}
    own = explainer.predict_profile(data[:300], **options).result.query("not observed")
    mean = explainer.model_profile(**options).result["support"]
    np.testing.assert_allclose(own.groupby("value")["support"].mean(), mean, atol=0.01)


def test_few_usual_rows_are_doubted_however_many_inputs_they_have():
    data = normal_table(1000, "abcdefgh")
    curves = Explainer(lambda d: d.a, data).predict_profile(data[:300], support=True, grid_points=2)
    own = curves.result.query("observed").groupby("observation")["support"].min()
    assert 0.01 < (own == 0).mean() < 0.1


@pytest.mark.parametrize("kind", ["break_down", "break_down_interactions"])
def test_support_falls_while_only_one_of_two_correlated_inputs_is_fixed(explainer, kind):
    result = explainer.predict_parts(USUAL, kind, order=["u", "v"], support=True)
    reach = norm.isf(0.025 / 3) * SPREAD
    share = norm.cdf(1.5 + reach) - norm.cdf(1.5 - reach)
    np.testing.assert_allclose(result.result["support"], [share, 1, 1], atol=0.09)
    assert "After fixing u, most of the rows" in result.describe()
    assert "that of v" in result.describe()
    assert "observation itself" not in result.describe()
    plain = explainer.predict_parts(USUAL, kind, order=["u", "v"]).result
    pd.testing.assert_frame_equal(result.result.drop(columns="support"), plain)


def test_a_row_stays_implausible_when_an_unrelated_input_is_fixed(explainer):
    support = explainer.predict_parts(USUAL, order=["u", "w"], support=True).result["support"]
    assert support[1] == pytest.approx(support[0], abs=0.05)


def test_an_impossible_observation_ends_without_support(explainer):
    result = explainer.predict_parts(IMPOSSIBLE, support=True)
    assert result.result["support"].iloc[-1] == 0
    assert "The observation itself" in result.describe()


def test_usual_values_of_independent_inputs_raise_no_doubt():
    explainer, row = Explainer(total, normal_table(800, "uvw")), {"u": 0.8, "v": -0.7, "w": 0.1}
    steps = explainer.predict_parts(row, support=True)
    assert steps.result["support"].min() > 0.9
    assert steps.describe() == explainer.predict_parts(row).describe()
    curves = explainer.predict_profile(row, support=True)
    assert curves.describe() == explainer.predict_profile(row).describe()


def test_grouped_inputs_are_fixed_together_and_so_stay_plausible(data):
    grouped = Explainer(total, data, variable_groups={"both": ["u", "v"]})
    assert grouped.predict_parts(USUAL, support=True).result["support"].min() > 0.9


@pytest.mark.parametrize("kind", ["waterfall", "bars", "violins"])
def test_a_step_of_low_support_is_drawn_pale(explainer, kind, tmp_path):
    result = explainer.predict_parts(USUAL, support=True, keep_distributions=True)
    figure = load(result.save(tmp_path / "steps.json")).plot(kind=kind)
    opacities = [
        opacity
        for trace in figure.data
        if trace.type in ("bar", "violin")
        for opacity in np.ravel(trace.opacity or trace.marker.opacity)
    ]
    assert sum(opacity < 0.5 for opacity in opacities) == 1
    assert "low support" in figure.to_json()


def test_matching_uses_only_rows_that_exist():
    data = (normal_table(200, "uvw") > 0).astype(int)
    steps = Explainer(total, data).predict_parts(data[:1], reference="matching", support=True)
    assert (steps.result["support"] == 1).all()


def test_counts_equal_repeated_rows_with_levels_dates_and_missing_values():
    data, counts = orders(), 1 + np.arange(60) % 3
    weighted = Explainer(cost, data, weights=counts)
    repeated = Explainer(cost, data.iloc[np.arange(60).repeat(counts)])
    for verb in ("predict_parts", "predict_profile"):
        first, second = (
            getattr(e, verb)(data.iloc[6:8], support=True).result["support"]
            for e in (weighted, repeated)
        )
        np.testing.assert_allclose(first, second)
    assert first.min() < first.max()


def test_a_compared_model_is_judged_on_the_inputs_that_it_takes(data, explainer):
    small = Explainer(lambda d: d.u + d.w, data[["u", "w"]], label="small")
    table = compare(explainer, small).predict_parts(USUAL | {"u": 1.2}, support=True).result
    lowest = table.groupby("label")["support"].min()
    assert lowest["total"] < 0.55 < 0.85 < lowest["small"]


def test_too_many_checks_are_refused():
    data = normal_table(500, [f"x{i}" for i in range(40)])
    with pytest.raises(ValueError, match="support=True would judge"):
        Explainer(lambda d: d.x0, data).predict_parts(data[:70], support=True, n_rows=2)
