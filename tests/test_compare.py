import numpy as np
import oracles
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from examples import credit, every_method, mixed_model, mixed_table, normal_table, pipeline
from sklearn.linear_model import LinearRegression, LogisticRegression

from explainers import Explainer, compare

DATA = normal_table(60, "abc")
LABELS = pd.Series(np.where(DATA.a > DATA.b, "up", "down"))


def of(result, label):
    return result.result[result.result["label"] == label].reset_index(drop=True)


def test_explainers_may_come_one_by_one_as_a_list_or_by_label():
    one, two = (Explainer(lambda d, k=k: k * d.a, DATA) for k in (1, 2))
    assert compare(one, two).labels == compare([one, two]).labels == ["model", "model (2)"]
    predictions = compare({"x": one, "y": two}).predict({"a": 3, "b": 0, "c": 0})
    assert predictions.to_dict("list") == {"x": [3], "y": [6]}


def test_a_model_compared_with_itself_gives_its_own_results_twice():
    data = mixed_table()
    explainer = Explainer(mixed_model(), data)
    alone = every_method(explainer, data.iloc[:2])
    for method, result in every_method(
        compare({"x": explainer, "y": explainer}), data.iloc[:2]
    ).items():
        assert type(result) is type(alone[method])
        pd.testing.assert_frame_equal(
            of(result, "y").drop(columns="label"), alone[method].result.drop(columns="label")
        )
        assert result.differences()["difference"].max() == 0


@pytest.mark.parametrize("max_order", [1, 2])
def test_compared_break_downs_follow_one_path_ranked_over_the_models(max_order):
    data, models = mixed_table(), [mixed_model(seed) for seed in (1, 2, 3)]
    options = {"type": "break_down_interactions"} if max_order == 2 else {}
    result = compare({str(i): Explainer(m, data) for i, m in enumerate(models)}).predict_parts(
        data.iloc[0], **options
    )
    together = oracles.game(lambda d: np.column_stack([m(d) for m in models]), data, data.iloc[0])
    path = oracles.break_down(together, list(data), max_order)
    for i in range(3):
        assert list(of(result, str(i))["members"]) == [members for members, _ in path]
        np.testing.assert_allclose(
            of(result, str(i))["contribution"], [change[i] for _, change in path]
        )


def test_models_may_use_different_columns():
    narrow, wide = (
        Explainer(LinearRegression().fit(DATA[c], DATA.a + DATA.b), DATA, DATA.a, label=str(len(c)))
        for c in (["a"], ["a", "b"])
    )
    models = compare(narrow, wide)
    for kind in ("break_down", "break_down_interactions", "shap"):
        steps = of(models.predict_parts(DATA.iloc[0], kind), "1").set_index("variable")
        assert steps["contribution"]["b"] == pytest.approx(0)
    for kind in ("partial", "accumulated", "apc", "apc_curve"):
        result = models.model_profile(kind, variables=["b"])
        assert set(result.result["label"]) == {"2"}
        assert result.plot().data
    assert set(models.model_parts(variables="b").result["label"]) == {"2"}
    assert set(models.model_diagnostics(variables="b").result["label"]) == {"1", "2"}
    assert models.model_profile("apc").differences()["variable"][0] == "b"


@pytest.mark.parametrize("reset", [False, True])
def test_a_formula_on_complete_rows_is_aligned_with_a_pipeline_on_all(reset):
    X, y = credit()
    complete = (
        X.assign(Status=y).dropna().reset_index(drop=True) if reset else X.assign(Status=y).dropna()
    )
    model = pipeline(LogisticRegression(), X).fit(X, y)
    fit = smf.glm("Status ~ Income + Records", complete, family=sm.families.Binomial()).fit()
    models = compare(Explainer(model, X, y), Explainer(fit, complete, "Status"))
    result = models.predict_parts(X.iloc[0])
    assert set(result.result["output"]) == {"good"}
    baselines = result.result.groupby("label")["baseline"].first()
    assert baselines["GLM"] == pytest.approx(1 - fit.fittedvalues.mean())
    assert baselines["LogisticRegression"] == pytest.approx(
        model.predict_proba(X.dropna())[:, 1].mean()
    )
    assert "4,039 rows that all models share" in result.info["GLM"].notes[0]
    assert (models.model_performance().result.query("metric == 'auc'")["value"] > 0.7).all()


def test_a_target_that_was_recoded_in_place_does_not_hinder_matching_rows():
    text = DATA.assign(y=LABELS)
    coded = text.assign(y=1 * (LABELS == "down")).iloc[10:].reset_index(drop=True)
    fit = LogisticRegression().fit(DATA, LABELS)
    models = compare(
        Explainer(fit, text, "y"), Explainer(lambda d: fit.predict_proba(d)[:, 0], coded, "y")
    )
    result = models.predict_parts(DATA.iloc[0])
    assert result.info["model"].n_rows == 50
    assert result.differences()["difference"].max() < 1e-12


def test_models_share_sampled_rows_and_grids_whatever_their_seeds_and_row_orders():
    explainers = {
        "x": Explainer(lambda d: d.a * d.b, DATA),
        "y": Explainer(lambda d: d.a * d.b, DATA[::-1], random_state=5),
    }
    result = compare(explainers).model_profile(n_rows=10, grid_points=4)
    np.testing.assert_allclose(*(of(result, label)[["value", "estimate"]] for label in "xy"))


def test_classes_with_other_names_are_matched_through_y():
    text = Explainer(LogisticRegression().fit(DATA, LABELS), DATA, LABELS, label="text")
    coded = Explainer(
        LogisticRegression().fit(DATA, LABELS == "down"), DATA, LABELS == "down", label="coded"
    )
    result = compare(text, coded).predict_parts(DATA.iloc[0])
    assert set(result.result["output"]) == {"up"}
    assert result.differences()["difference"].max() < 1e-3


def test_a_function_is_aligned_once_its_class_is_named():
    fit = LogisticRegression().fit(DATA, LABELS)
    with pytest.raises(ValueError, match="name it with target_class"):
        compare(
            Explainer(fit, DATA, LABELS),
            Explainer(lambda d: fit.predict_proba(d)[:, 0], DATA, LABELS),
        )
    named = Explainer(lambda d: fit.predict_proba(d)[:, 0], DATA, LABELS, target_class="down")
    result = compare(Explainer(fit, DATA, LABELS), named).predict_parts(DATA.iloc[0])
    assert set(result.result["output"]) == {"down"}
    assert result.differences()["difference"].max() < 1e-12


FIT = LogisticRegression().fit(DATA, LABELS)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (
            lambda: Explainer(FIT, DATA, scale="link", target_class="up"),
            "different scales.*probability.*log-odds",
        ),
        (
            lambda: Explainer(FIT, DATA, target_class="down"),
            "asked for different classes: 'up' against 'down'",
        ),
        (
            lambda: Explainer(LogisticRegression().fit(DATA, DATA.a > 0), DATA),
            "'down', 'up' against False, True",
        ),
        (lambda: Explainer(FIT, DATA * 2), "Cannot match the rows.*differ in 'a'"),
        (lambda: Explainer(FIT, DATA, weights=np.arange(60)), "weight their rows differently"),
        (lambda: FIT, "Wrap each model first"),
    ],
)
def test_what_cannot_be_aligned_is_named(other, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(Explainer(FIT, DATA, target_class="up"), other())


def test_regressions_on_different_targets_are_refused():
    with pytest.raises(ValueError, match="have different y"):
        compare(
            Explainer(lambda d: d.a, DATA, DATA.a),
            Explainer(lambda d: np.exp(d.a), DATA, np.exp(DATA.a)),
        )


def test_differences_rank_the_variables_on_which_models_disagree():
    models = compare(
        Explainer(lambda d: 9 * d.a + d.b + d.c, DATA),
        Explainer(lambda d: 9 * d.a - d.b + 100, DATA),
    )
    for result in (
        models.predict_parts(DATA.iloc[:20]),
        models.model_profile(),
        models.model_profile("apc"),
    ):
        differences = result.differences()
        assert list(differences["variable"]) == ["b", "c", "a"]
        assert differences["difference"][2] == pytest.approx(0)
    gaps = models.predict_parts({"a": 0, "b": 3, "c": 0}).differences()
    assert gaps["difference"][0] == pytest.approx(2 * (3 - DATA.b.mean()))
