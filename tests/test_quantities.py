"""What is explained is the quantity that the user meant, and it is named."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from examples import (
    assert_same_numbers,
    by_variable,
    credit,
    every_method,
    expit,
    mixed_model,
    mixed_table,
    normal_table,
    pipeline,
    real,
)
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from explainers import Explainer

X = normal_table(300, "ab")
LABELS = pd.Series(np.where(X.a + normal_table(300, "e", 1).e > 0, "churn", "stay"))
FIT = LogisticRegression().fit(X, LABELS)
AUC = roc_auc_score(LABELS, FIT.predict_proba(X)[:, 1])


def metric(explainer, name):
    return explainer.model_performance().result.set_index("metric")["value"][name]


def chance_of_churn(d):
    return FIT.predict_proba(d)[:, 0]


@pytest.mark.parametrize("scale", ["response", "link"])
def test_the_other_class_negates_each_contribution_and_is_named(scale):
    stay, churn = (Explainer(FIT, X, LABELS, scale=scale, target_class=c) for c in (None, "churn"))
    staying, churning = stay.predict_parts(X.iloc[0]), churn.predict_parts(X.iloc[0])
    np.testing.assert_allclose(staying.result["contribution"], -churning.result["contribution"])
    quantity = {"response": "probability", "link": "log-odds"}[scale]
    for result in every_method(churn, X.iloc[0]).values():
        assert set(result.result["output"]) == {"churn"}
        assert f"{quantity} of churn" in result.plot().layout.title.text.replace("<br>", " ")
    assert metric(stay, "auc") == pytest.approx(metric(churn, "auc")) == pytest.approx(AUC)
    assert metric(churn, "recall") == pytest.approx(
        (FIT.predict(X)[LABELS == "churn"] == "churn").mean()
    )


def test_a_true_or_false_y_for_text_classes_needs_target_class_and_never_inverts_the_auc():
    with pytest.raises(ValueError, match="Say which class is true with target_class"):
        Explainer(FIT, X, LABELS == "churn")
    assert metric(
        Explainer(FIT, X, LABELS == "churn", target_class="churn"), "auc"
    ) == pytest.approx(AUC)
    with pytest.raises(ValueError, match="stand for different classes"):
        Explainer(FIT, X, LABELS == "churn", target_class="stay")


def test_a_functions_class_is_named_only_where_that_is_certain():
    unnamed = Explainer(chance_of_churn, X, LABELS)
    assert unnamed.outputs == ("prediction",)
    with pytest.raises(ValueError, match="say which with target_class"):
        unnamed.model_performance()
    assert metric(
        Explainer(chance_of_churn, X, LABELS, target_class="churn"), "auc"
    ) == pytest.approx(AUC)
    assert Explainer(chance_of_churn, X, LABELS == "churn").outputs == (True,)
    with pytest.raises(ValueError, match="stand for different classes"):
        Explainer(chance_of_churn, X, LABELS == "stay")


@pytest.mark.parametrize(("columns", "name"), [(0, "churn"), (1, "stay"), (slice(None), "stay")])
def test_a_predict_function_that_returns_the_models_probabilities_takes_its_classes(columns, name):
    explainer = Explainer(
        FIT, X[["b", "a"]], LABELS, predict_function=lambda m, d: m.predict_proba(d)[:, columns]
    )
    assert explainer.outputs == (name,)
    assert metric(explainer, "auc") == pytest.approx(AUC)


def test_a_bound_predict_proba_takes_its_models_classes():
    assert Explainer(FIT.predict_proba, X, LABELS).outputs == ("stay",)


def test_a_classifier_without_probabilities_gives_its_decision_function():
    model = SVC().fit(X, LABELS)
    explainer = Explainer(model, X, LABELS)
    np.testing.assert_allclose(explainer.predict(X), model.decision_function(X))
    assert (
        "decision function of stay"
        in explainer.predict_parts(X.iloc[0]).plot().layout.xaxis.title.text
    )
    assert list(explainer.model_performance().result["metric"])[:3] == [
        "auc",
        "average_precision",
        "gini",
    ]


@pytest.mark.parametrize("library", ["sklearn", "lightgbm", "statsmodels"])
def test_all_three_penguins_are_explained_and_their_contributions_cancel(library):
    table = real("modeldata", "penguins").dropna()
    data, y = (
        table[["bill_depth_mm", "body_mass_g", "sex"]].astype({"sex": "category"}),
        table["species"],
    )
    model = {
        "sklearn": lambda: pipeline(RandomForestClassifier(10, random_state=0), data).fit(data, y),
        "lightgbm": lambda: lightgbm.LGBMClassifier(n_estimators=10, verbose=-1).fit(data, y),
        "statsmodels": lambda: sm.MNLogit(y, sm.add_constant(data[["bill_depth_mm"]])).fit(disp=0),
    }[library]()
    explainer = Explainer(model, data, y)
    for kind in ("break_down", "break_down_interactions", "shap"):
        steps = explainer.predict_parts(data.iloc[0], kind).result
        assert list(steps["output"].unique()) == ["Adelie", "Chinstrap", "Gentoo"]
        np.testing.assert_allclose(steps.groupby("variable")["contribution"].sum(), 0, atol=1e-12)
    gentoo = Explainer(model, data, y, target_class="gentoo")
    np.testing.assert_allclose(gentoo.predict(data), explainer.predict(data)[:, 2])
    assert metric(gentoo, "auc") == pytest.approx(
        roc_auc_score(y == "Gentoo", gentoo.predict(data))
    )


def test_several_targets_are_named_from_y():
    data = X.assign(up=X.a, down=-X.a)
    explainer = Explainer(LinearRegression().fit(X, data[["up", "down"]]), data, ["up", "down"])
    table = explainer.model_profile("apc", variables="a").result
    assert dict(zip(table["output"], table["apc"], strict=True)) == pytest.approx(
        {"up": 1, "down": -1}
    )


def test_a_formula_on_text_predicts_its_first_class():
    data = X.assign(status=LABELS)
    fit = smf.glm("status ~ a", data, family=sm.families.Binomial()).fit()
    assert Explainer(fit, data, "status").outputs == ("churn",)
    np.testing.assert_allclose(
        Explainer(fit, data, target_class="stay").predict(data), 1 - fit.fittedvalues
    )


def test_a_formula_holds_a_factor_at_one_level_and_keeps_its_centring():
    data = mixed_table().assign(y=np.arange(40.0))
    fit = smf.ols("y ~ C(count) + center(size) * colour", data).fit()
    for engine in ("linear", "black_box"):
        table = Explainer(fit, data, engine=engine).model_profile(variables="colour").result
        expected = [fit.predict(data.assign(colour=level)).mean() for level in table["value"]]
        np.testing.assert_allclose(table["estimate"], expected)


def test_a_formula_built_by_formulaic_is_explained(monkeypatch):
    pytest.importorskip("statsmodels", minversion="0.15", reason="formulaic came with 0.15")
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", "formulaic")
    data = mixed_table().assign(y=np.arange(40.0))
    fit = smf.ols("y ~ np.exp(size) * colour", data).fit()
    table = Explainer(fit, data).predict_parts(data.iloc[0]).result
    assert set(table["variable"]) == {"size", "colour"}
    assert table["prediction"][0] == pytest.approx(fit.fittedvalues[0])


class TestInsurance:
    @pytest.fixture
    def claims(self):
        return real("MASS", "Insurance").astype({"Group": "category", "Age": "category"})

    @pytest.fixture
    def glm(self, claims):
        family = sm.families.Poisson()
        return smf.glm(
            "Claims ~ C(District) + Group + Age", claims, family=family, exposure=claims.Holders
        ).fit()

    def test_a_glm_with_its_exposure_gives_the_fitted_values(self, claims, glm):
        explainer = Explainer(glm, claims, "Claims", exposure="Holders")
        np.testing.assert_allclose(explainer.predict(claims), glm.fittedvalues)
        assert "Holders" in by_variable(explainer.predict_parts(claims.iloc[0]), "contribution")
        assert metric(explainer, "poisson_deviance") == pytest.approx(glm.deviance / len(claims))

    def test_without_it_the_error_offers_the_column_or_a_rate(self, claims, glm):
        with pytest.raises(ValueError, match="Pass exposure='its column', or exposure=1"):
            Explainer(glm, claims)
        rates = Explainer(glm, claims, exposure=1).predict(claims)
        np.testing.assert_allclose(rates, glm.fittedvalues / claims.Holders)

    def test_a_booster_takes_the_exposure_as_its_base_margin(self, claims):
        inputs = claims[["District", "Group", "Age"]]
        model = lightgbm.LGBMRegressor(
            objective="poisson", n_estimators=20, min_child_samples=3, verbose=-1
        )
        model.fit(inputs, claims.Claims, init_score=np.log(claims.Holders))
        table = (
            Explainer(model, claims, "Claims", exposure="Holders")
            .predict_parts(claims.iloc[5])
            .result
        )
        expected = model.predict(inputs) * claims.Holders
        assert (table["baseline"][0], table["prediction"][0]) == pytest.approx(
            (expected.mean(), expected[5])
        )


class TestSleepStudy:
    @pytest.fixture
    def study(self):
        table = real("lme4", "sleepstudy")
        return table, smf.mixedlm(
            "Reaction ~ Days", table, groups="Subject", re_formula="~Days"
        ).fit()

    def test_the_group_is_a_variable_and_predictions_include_its_effects(self, study):
        table, fit = study
        explainer = Explainer(fit, table, "Reaction")
        assert explainer.variables == ["Days", "Subject"]
        np.testing.assert_allclose(explainer.predict(table), fit.fittedvalues)

    def test_numbered_groups_are_levels_with_a_slope_each(self, study):
        table, fit = study
        explainer = Explainer(fit, table)
        assert np.isnan(by_variable(explainer.model_profile("apc"), "apc")["Subject"])
        slopes = explainer.model_profile(
            "apc", variables="Days", groups="Subject"
        ).result.set_index("group")
        for subject, effects in fit.random_effects.items():
            assert slopes["apc"][subject] == pytest.approx(fit.params["Days"] + effects["Days"])

    def test_a_subjects_slope_is_as_uncertain_as_its_random_effect(self, study):
        table, fit = study
        asked = {"transition": {"Days": (0, 1)}, "groups": "Subject"}
        errors = Explainer(fit, table).model_profile("apc", **asked).result["std_error"]
        assert errors.mean() == pytest.approx(
            np.sqrt(fit.random_effects_cov[308].iloc[1, 1]), rel=0.08
        )


def test_a_pipeline_with_missing_values_explains_an_observation_that_has_some():
    data, y = credit()
    model = pipeline(LogisticRegression(), data).fit(data, y)
    row = data[data["Income"].isna()].iloc[:1]
    table = Explainer(model, data, y).predict_parts(row).result
    assert table["prediction"][0] == pytest.approx(model.predict_proba(row)[0, 1])
    assert table["baseline"][0] == pytest.approx(model.predict_proba(data)[:, 1].mean())


def test_weight_2_equals_the_row_twice_and_weight_0_no_row():
    data, weights = mixed_table(30), np.arange(30) % 3
    y = mixed_model(1, 2)(data)[:, 1] > 0.5
    rows = data.index.repeat(weights)
    weighted = Explainer(mixed_model(0, 2), data, y, weights=weights)
    repeated = Explainer(mixed_model(0, 2), data.loc[rows], y[rows])
    calls = [
        lambda e, kind=kind: e.predict_parts(data.iloc[0], kind)
        for kind in ("break_down_interactions", "shap")
    ]
    calls += [
        lambda e, kind=kind: e.model_profile(kind, grid_points=5)
        for kind in ("partial", "accumulated", "conditional")
    ]
    calls += [lambda e: e.model_parts("interactions")]
    for call in calls:
        # There is one ICE curve per row, so a repeated row has two and a weighted row one.
        assert_same_numbers(call(weighted), call(repeated), skip=["curves"])
    np.testing.assert_allclose(
        *(e.model_performance().result["value"] for e in (weighted, repeated))
    )
    np.testing.assert_allclose(
        *(e.model_diagnostics().result["residual"] for e in (weighted, repeated))
    )


def test_a_sample_follows_the_weights():
    data = pd.DataFrame({"x": np.arange(20_000) < 5}, dtype=float)
    explainer = Explainer(lambda d: d.x, data, weights=np.where(data.x, 4000, 1))
    assert explainer.predict_parts({"x": 0}, n_rows=200).result["baseline"][0] == pytest.approx(
        0.5, abs=0.03
    )


def test_a_sampled_result_and_its_plot_say_how_many_rows_were_used():
    result = Explainer(FIT, X).model_profile(n_rows=50)
    info = result.info["LogisticRegression"]
    assert (info.n_rows, info.n_rows_total) == (50, 300)
    assert "sample of 50 of the 300 rows" in result.plot().layout.annotations[-1].text


def test_an_explainer_prints_what_it_understood():
    printed = repr(Explainer(FIT, X, LABELS, label="mine"))
    mean = f"{expit(FIT.decision_function(X)).mean():.4g}"
    for part in (
        "'mine'",
        "LogisticRegression",
        "sklearn",
        "300 rows, 2 variables",
        "probability of 'stay'",
        "response",
        mean,
    ):
        assert part in printed
