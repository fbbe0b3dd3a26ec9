"""Every method about the whole model answers within groups of rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from examples import normal_table, real
from sklearn.linear_model import LinearRegression

from explainers import Explainer, compare

DATA = normal_table(120, "abe").assign(region=np.tile(["n", "s", "s"], 40), new=np.arange(120) < 50)
DATA = DATA.assign(b=np.sign(DATA.b)).set_axis([f"row {i}" for i in range(120)])
Y = DATA.a * DATA.b + DATA.e
LINEAR = LinearRegression().fit(DATA[["a", "b"]], Y)
CALLS = {
    "performance": lambda e, **o: e.model_performance(**o),
    "importance": lambda e, **o: e.model_parts(**o),
    "interactions": lambda e, **o: e.model_parts("interactions", variables=["a", "b"], **o),
    "diagnostics": lambda e, **o: e.model_diagnostics(variables="b", **o),
    "partial": lambda e, **o: e.model_profile(variables="b", intervals="rows", **o),
    "apc": lambda e, **o: e.model_profile("apc", transition={"a": "+1"}, **o),
}


def explainer(rows=DATA):
    return Explainer(lambda d: d.a * d.b + d.a, rows, Y[rows.index])


@pytest.mark.parametrize("name", CALLS)
def test_a_groups_answer_is_that_of_its_rows_alone(name):
    result = CALLS[name](explainer(), groups="region")
    alone = CALLS[name](explainer(DATA[DATA.region == "s"])).result
    own = result.result.query("group == 's'").drop(columns="group").reset_index(drop=True)
    pd.testing.assert_frame_equal(own, alone, rtol=1e-9)
    assert result.info["model"].n_rows == 120
    for each in (result, result.versus("group"), result.versus("group", ratio=True)):
        assert each.plot().data
        assert each.describe()


@pytest.mark.parametrize(
    "given",
    [
        DATA.region,
        DATA.region.to_numpy(),
        list(DATA.region),
        DATA[["region"]],
        ["REGION"],
        pd.Categorical(DATA.region),
    ],
)
def test_groups_can_be_a_column_that_the_model_does_not_take_or_its_values(given):
    result = Explainer(LINEAR, DATA, Y).model_performance(groups=given)
    expected = ((Y - LINEAR.predict(DATA[["a", "b"]])) ** 2).groupby(DATA.region).mean()
    values = result.result.query("metric == 'mse'").set_index("group")["value"]
    assert values.to_dict() == pytest.approx(expected.to_dict())
    assert result.info["LinearRegression"].options["groups"] in ("region", "group")


def test_several_columns_are_crossed_and_a_missing_value_is_a_group():
    data = DATA.assign(region=DATA.region.mask(DATA.index == "row 0"))
    table = Explainer(LINEAR, data, Y).model_performance(groups=["region", "new"]).result
    sizes = table.groupby("group")["n"].first().to_dict()
    assert sizes == {
        "n, False": 23,
        "n, True": 16,
        "s, False": 47,
        "s, True": 33,
        "missing, True": 1,
    }


def test_models_on_their_own_rows_get_the_same_quartiles():
    models = compare(
        {"old": explainer(DATA[~DATA.new]), "new": explainer(DATA[DATA.new])}, rows="own"
    )
    sizes = models.model_performance(groups="a").result.groupby(["group", "label"])["n"].first()
    assert list(sizes.groupby("group").sum()) == [30] * 4
    with pytest.raises(ValueError, match="must name a column"):
        models.model_performance(groups=DATA.region)


def test_a_series_follows_the_rows_that_compared_models_share():
    table = compare(explainer(), explainer(DATA[20:])).model_performance(groups=DATA.new).result
    assert table.groupby("group")["n"].first().to_dict() == {False: 70, True: 30}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "empty"),
        (np.arange(7), "7 values"),
        (DATA.region[::-1], "index"),
        (list(DATA.index), "limit is 60"),
        (["region", "nwe"], "'new'"),
    ],
)
def test_groups_that_do_not_fit_the_rows_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        explainer().model_performance(groups=given)


def test_a_rare_group_is_in_the_sample():
    data = normal_table(20_000, "a")
    table = (
        Explainer(lambda d: d.a, data, data.a)
        .model_parts(groups=data.index < 20, n_rows=200)
        .result
    )
    assert (table["importance"] > 0.5).tolist() == [True, True]


def test_diagnostics_run_along_a_column_that_the_model_does_not_take():
    y = Y + 3 * DATA.new
    result = Explainer(LINEAR, DATA, y).model_diagnostics(variables=["new", "e", "a"])
    table = result.result.query("variable == 'new'")
    np.testing.assert_allclose(
        table["residual"], (y - LINEAR.predict(DATA[["a", "b"]])).groupby(DATA.new).mean()
    )
    assert "too low where new is True" in result.describe()


def test_actual_over_expected_sums_claims_and_exposure():
    data = real("MASS", "Insurance")
    fit = smf.glm(
        "Claims ~ Group", data, family=sm.families.Poisson(), exposure=data["Holders"]
    ).fit()
    result = Explainer(fit, data, "Claims", exposure="Holders").model_diagnostics(variables="Age")
    sums = (
        data.assign(fitted=fit.fittedvalues).groupby("Age")[["Claims", "fitted", "Holders"]].sum()
    )
    table = result.result.set_index("value").loc[sums.index]
    np.testing.assert_allclose(table[["actual", "expected", "exposure"]], sums)
    np.testing.assert_allclose(table["actual_over_expected"], sums.Claims / sums.fitted)
    assert "Actual over expected" in result.plot().layout.title.text
    assert "Observed and predicted" in result.plot(kind="means").layout.title.text
