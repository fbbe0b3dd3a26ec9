"""What metrics and rates rest on: folds, the model's own deviance, and the cutoff."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import GammaRegressor, LogisticRegression, TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut, cross_validate
from sklearn.svm import LinearSVC

from explainers import Explainer, compare, cross_validated


def events(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 2)), columns=["x", "z"])
    return data, pd.Series(1 * (rng.random(n) < expit(data.x)))


def validated(model, n, cv, scoring="roc_auc"):
    data, y = events(n)
    kept = {"return_estimator": True, "return_indices": True}
    folds = cross_validate(model, data, y, cv=cv, scoring=scoring, **kept)
    return cross_validated(folds["estimator"], data, y, folds["indices"]), folds["test_score"]


def values(explainer):
    return explainer.model_performance().result.set_index("metric")["value"]


def test_a_cross_validated_auc_is_the_mean_over_the_folds_also_in_importance():
    explainer, scores = validated(LogisticRegression(C=0.001), 120, KFold(8))
    found = values(explainer)
    assert found[["auc", "gini"]].tolist() == pytest.approx([scores.mean(), 2 * scores.mean() - 1])
    assert explainer.model_parts().result["baseline_loss"][0] == pytest.approx(1 - scores.mean())


def test_a_cross_validated_constant_ranks_no_better_and_no_worse_than_chance():
    explainer, _ = validated(DummyClassifier(), 120, KFold(8))
    names = ["auc", "ks", "top_decile_lift", "average_precision"]
    assert values(explainer)[names].tolist() == pytest.approx([0.5, 0, 1, events(120)[1].mean()])
    roc = explainer.model_performance().curves.query("curve == 'roc'")
    np.testing.assert_allclose(roc["x"], roc["y"])


def test_leaving_out_one_row_gives_no_ranks():
    explainer, _ = validated(LogisticRegression(), 12, LeaveOneOut(), "accuracy")
    assert values(explainer)[["auc", "ks"]].isna().all()
    assert explainer.model_performance().plot().data
    assert explainer.model_parts().result["loss"][0] == "log_loss"


@pytest.mark.parametrize(
    ("model", "power", "name"),
    [(GammaRegressor(), 2, "gamma"), (TweedieRegressor(power=1.5), 1.5, "Tweedie")],
)
def test_a_model_with_a_family_is_judged_by_its_deviance(model, power, name):
    data, _ = events(200)
    y = np.exp(data.x) * np.random.default_rng(1).gamma(2, size=200)
    explainer = Explainer(model.fit(data, y), data, y)
    deviance = mean_tweedie_deviance(y, model.predict(data), power=power)
    assert f"The {name} deviance is {deviance:.3g} " in explainer.model_performance().describe()
    assert explainer.model_parts().result["baseline_loss"][0] == pytest.approx(deviance)
    assert values(Explainer(model, data, y - 1)).index[0] == "rmse"


def test_models_of_different_families_share_the_rmse():
    data, _ = events(100)
    y = np.exp(data.x + data.z)
    fits = GammaRegressor(), TweedieRegressor(power=1.5)
    both = compare([Explainer(fit.fit(data, y), data, y) for fit in fits])
    assert set(both.model_parts().result["loss"]) == {"rmse"}
    assert both.model_performance().describe().startswith("The RMSE")


def test_scores_and_probabilities_are_compared_by_their_ranks_only():
    data, y = events(200)
    fits = LinearSVC().fit(data, y ^ (data.z > 1)), LogisticRegression().fit(data, y)
    both = compare([Explainer(fit, data, y) for fit in fits])
    performance = both.model_performance()
    expected = [roc_auc_score(y, fit.decision_function(data)) for fit in fits]
    assert performance.result.query("metric == 'auc'")["value"].tolist() == pytest.approx(expected)
    assert "The lead of" in performance.describe()
    assert performance.plot().data
    assert both.model_parts().plot().data
    for ask in both.model_profile, lambda: both.model_diagnostics("disagreement"):
        with pytest.raises(ValueError, match=r"different scales.*Calibrate"):
            ask()


def test_a_lead_over_a_tiny_group_is_not_called_chance():
    data, _ = events(100)
    is_few = data.index < 6
    explainer = Explainer(lambda d: d.x, data, data.x + data.z * np.where(is_few, 50, 1))
    assert explainer.model_performance(groups=is_few).describe().endswith("too few rows to judge.")


def test_fairness_says_when_one_groups_predictions_are_off():
    data, _ = events(400)
    data["g"] = ["a", "a", "a", "b"] * 100
    y = 1000 + data.z + np.where(data.g == "a", 5, -5)
    result = Explainer(lambda d: 1000 + 0 * d.x, data, y).model_fairness("g")
    gap = y[data.g == "a"].mean() - y[data.g == "b"].mean()
    assert f"predictions for g = b are {gap:.3g} higher than for g = a" in result.describe()
    fair = Explainer(lambda d: 1000 + 0 * d.x, data, 1000 + data.z).model_fairness("g")
    assert "predictions for" not in fair.describe()


@pytest.mark.parametrize("cutoff", [None, 0.125])
def test_rates_name_their_class_and_cutoff(cutoff):
    data, y = events(400)
    explainer = Explainer(lambda d: 0.3 * expit(d.x), data, y, cutoff=cutoff, label="m")
    performance, fairness = explainer.model_performance(), explainer.model_fairness(data.z > 0)
    for result in performance, fairness:
        notes = " ".join(result.info["m"].notes)
        assert f"predicted as 1, from a probability of {cutoff or 0.5}." in notes
        assert ("No row is." in notes) == (cutoff is None)
        assert 0.25 < result.plot(kind="cutoffs").layout.xaxis.range[1] < 0.32
    assert fairness.describe().startswith("No row is predicted as 1") == (cutoff is None)
    in_use = performance.cutoffs.query("in_use and metric == 'tpr'")["value"].item()
    assert in_use == pytest.approx(values(explainer)["recall"])


def test_a_models_own_threshold_is_not_called_one_half():
    from sklearn.model_selection import FixedThresholdClassifier

    data, y = events(200)
    fit = FixedThresholdClassifier(LogisticRegression(), threshold=0.2).fit(data, y)
    result = Explainer(fit, data, y, label="m").model_performance()
    assert "by the model's own rule" in " ".join(result.info["m"].notes)
    assert not result.cutoffs["in_use"].any()
