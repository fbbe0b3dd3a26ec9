"""Regional effects."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from examples import expit, normal_table
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from xgboost import XGBRegressor

from explainers import Explainer, compare, load
from explainers.strategies.rules import regions

X = normal_table(1000, ["x1", "x2", "x3", "x4"])
CORRELATED = X.add(2 * normal_table(1000, "z", seed=1)["z"], axis=0)


def crossed(rows):
    return 3 * rows.x1 * np.sign(rows.x3) + rows.x3


def additive(rows):
    return np.sin(rows.x1) + rows.x2**2 - rows.x3


def regions_of(model, data=X, variables="x1", **options):
    return Explainer(model, data, label="f").model_profile(
        "regions", variables=variables, **options
    )


def regions_of_any_size(*arguments):
    with patch.object(regions, "_MIN_SIZE", 0):
        return regions_of(*arguments)


def assert_curves_are_the_models_own(result, predict, data=X):
    for row in result.result.iloc[::7].itertuples():
        rows = result.select(row.group, data).assign(**{row.variable: row.value})
        assert row.estimate == pytest.approx(predict(rows, row.output).mean(), rel=1e-5)


@pytest.mark.parametrize("data", [X, CORRELATED], ids=["independent", "correlated"])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_planted_split_is_found(data, scale):
    result = regions_of(lambda rows: scale * crossed(rows), data)
    assert result.regions["rule"].tolist() == ["x3 <= 0", "x3 > 0"]
    assert result.result["explained"].iloc[0] == pytest.approx(1)
    assert_curves_are_the_models_own(result, lambda rows, _: scale * crossed(rows), data)
    assert result.result.groupby("group")["share"].sum().tolist() == pytest.approx([1, 1])
    assert result.describe().startswith("In f, x1 interacts with x3, which accounts for 100%")
    assert ("extrapolates" in result.describe()) == (data is CORRELATED)


@given(st.integers(-15, 15), st.sampled_from([0, 1e6]), st.sampled_from([np.float32, np.float64]))
def test_an_additive_model_has_no_regions(power, offset, dtype):
    def model(rows):
        return (10.0**power * (additive(rows) + offset)).astype(dtype)

    result = regions_of_any_size(model, CORRELATED, None)
    assert set(result.result["group"]) == {"all rows"}
    assert not result.result["explained"].any()


def test_a_float32_booster_of_stumps_has_no_regions():
    model = XGBRegressor(max_depth=1).fit(CORRELATED, additive(CORRELATED) + 1000)
    result = regions_of_any_size(model, CORRELATED, None)
    assert result.conditions.empty
    assert (
        result.describe()
        == "In f, no region was found in which any input acts notably differently."
    )


def test_a_link_alone_makes_no_regions_and_curves_stay_on_the_explained_scale():
    for y in (additive(X) > 1, np.digitize(additive(X), [0, 2])):
        model = LogisticRegression().fit(X, y)
        result = regions_of(model, variables=None)
        assert result.conditions.empty
        assert_curves_are_the_models_own(
            result, lambda r, c, m=model: m.predict_proba(r)[:, int(c)]
        )
    assert regions_of(PoissonRegressor().fit(X, np.exp(X.x1 + X.x2))).conditions.empty


def test_a_logistic_function_has_no_regions_though_it_declares_no_link():
    def profile(margin):
        explainer = Explainer(lambda rows: expit(margin(rows)), X, X.x1 > 0, target_class=True)
        return explainer.model_profile("regions", variables="x1")

    assert profile(lambda rows: 2 * rows.x1 + 3 * rows.x2).conditions.empty
    assert set(profile(crossed).conditions["variable"]) == {"x3"}


@pytest.mark.parametrize("target_class", [False, True])
def test_a_boosted_classifier_shows_the_interaction_that_it_learnt(target_class):
    model = LGBMClassifier(n_estimators=30, verbose=-1).fit(X, crossed(X) > 0)
    result = Explainer(model, X, target_class=target_class).model_profile("regions", variables="x1")
    assert set(result.conditions["variable"]) == {"x3"}
    assert_curves_are_the_models_own(result, lambda rows, c: model.predict_proba(rows)[:, int(c)])


def test_one_split_of_a_product_explains_two_over_pi():
    data = normal_table(10_000, ["x1", "x2"])
    result = regions_of(lambda rows: rows.x1 * rows.x2, data, depth=1, n_rows=None)
    assert result.result["explained"].iloc[0] == pytest.approx(2 / np.pi, abs=0.03)


def test_an_interaction_that_is_next_to_nothing_is_not_reported():
    def model(rows):
        return additive(rows) + 1e-3 * crossed(rows)

    assert regions_of(model).conditions.empty
    assert regions_of_any_size(model).regions["rule"].tolist() == ["x3 <= 0", "x3 > 0"]
    # Curves that differ in a way that no short rule follows.
    assert regions_of(lambda rows: rows.x1 * np.sin(1e4 * rows.x2)).conditions.empty


def test_levels_missing_values_and_weights_work_on_both_sides():
    kinds = np.array(["a long level name", "another long name", "third"])[np.arange(1000) % 3]
    data = X.assign(kind=kinds, x2=X.x2.mask(X.x4 > 1))
    weights = np.random.default_rng(0).random(1000)
    explainer = Explainer(lambda r: 1.0 * (r.kind == "third") * r.x2.isna(), data, weights=weights)
    result = explainer.model_profile("regions", variables=["kind", "x2"])
    assert {"x2 is missing", "kind is third"} < set(result.regions["rule"])
    shares = result.regions.set_index("rule")["share"]
    assert shares["kind is third"] == pytest.approx(np.average(kinds == "third", weights=weights))
    assert "kind, 100% explained" in str(result.plot().layout)


def test_split_on_limits_the_columns_of_the_rules():
    data = X.assign(side=np.where(X.x3 > 0, "east", "west"))
    assert set(regions_of(crossed, data, split_on="side").regions["rule"]) == {
        "side is east",
        "side is west",
    }
    assert regions_of(crossed, split_on=["x1", "x2"]).conditions.empty


def test_each_panel_names_its_own_rules_also_after_saving(tmp_path):
    def model(rows):
        return crossed(rows) + 4 * rows.x2 * (rows.x4 > 1)

    models = compare({"f": Explainer(model, X), "g": Explainer(additive, X)})
    result = load(models.model_profile("regions", variables=["x1", "x2"]).save(tmp_path / "r.json"))
    figure = result.plot(names={"x3": "<b>"})
    keys = pd.DataFrame(
        [(t.xaxis, t.text[0].strip()) for t in figure.select_traces({"mode": "text"})]
    )
    assert keys.groupby(0)[1].agg(list).tolist() == [
        ["&lt;b&gt; &lt;= 0", "&lt;b&gt; &gt; 0"],
        ["x4 &lt;= 1", "x4 &gt; 1"],
    ]
    assert "In g, no region was found in which x1 or x2 acts" in result.describe()
    assert list(result.tables()) == ["result", "regions", "conditions"]
    assert result.to_html(tmp_path / "regions.html").exists()


def test_too_many_curve_values_are_refused_at_once():
    with pytest.raises(ValueError, match="Lower n_rows"):
        regions_of(crossed, normal_table(20_000, ["x1", "x3"]), n_rows=None, grid_points=5000)


def test_groups_are_strata_with_regions_of_their_own():
    data = X.assign(side=np.where(X.x4 > 0, "east", "west"))
    result = regions_of(lambda r: crossed(r) * (r.side == "east"), data, groups="side")
    assert result.regions[["stratum", "rule"]].to_numpy().tolist() == [
        *(["east", "x3 <= 0"], ["east", "x3 > 0"], ["west", "all rows"])
    ]
    assert "In f, in the group east, x1 interacts with x3" in result.describe()
    assert "west, no regions" in str(result.plot().layout)
