"""Metrics, their influences and their curves agree with direct calculations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from examples import expit, normal_table, real
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.proportion import proportion_confint

from explainers import Explainer
from explainers.model.outputs import Family, Target
from explainers.stats.metrics import metrics_for

DATA = normal_table(500, "abe")
Y = DATA.a + DATA.e > 0.5
TARGETS = [Target("probability"), Target("count", family=Family(alpha=0.5)), Target("ranking")]
TARGETS += [Target("value", family=Family(1.4)), Target("quantile", quantiles=(0.8,))]


def chance(rows):
    return expit(1.7 * rows.a - 0.85).round(2)


def by_metric(explainer, column="value"):
    return explainer.model_performance().result.set_index("metric")[column]


@given(st.sampled_from(TARGETS), st.integers(0, 1000))
def test_a_rows_influence_is_the_derivative_by_its_weight(target, seed):
    rng = np.random.default_rng(seed)
    predicted, weights = rng.integers(1, 20, 60) / 20, rng.uniform(0.5, 2, 60)
    y = (
        1.0 * (rng.random(60) < predicted)
        if target.are_classes
        else 1.0 * rng.poisson(3 * predicted)
    )
    direction = rng.normal(size=60)
    for name, metric in metrics_for(target, 0, y, rng.uniform(1, 2, 60)).items():
        answers = 1.0 * (predicted > 0.5) if metric.on_classes else predicted
        up, down = (
            metric.compute(y, answers, weights * np.exp(h * direction)) for h in (1e-6, -1e-6)
        )
        # The lift's influences use the event rate around the edge, not that of one row at it.
        if name != "top_decile_lift":
            slope = metric.compute(y, answers, weights).influences @ direction
            assert slope == pytest.approx((up.value - down.value) / 2e-6, abs=1e-6), name


def test_gains_and_lift_are_those_of_the_sorted_rows():
    explainer = Explainer(lambda d: expit(d.a), DATA, Y)
    found = Y[DATA.a.sort_values(ascending=False).index].cumsum().to_numpy() / Y.sum()
    curves = dict(list(explainer.model_performance().curves.groupby("curve")))
    assert by_metric(explainer)["top_decile_lift"] == pytest.approx(10 * found[49])
    np.testing.assert_allclose(curves["lift"]["y"], found[4::5] / curves["lift"]["x"])
    np.testing.assert_allclose(
        curves["gains"]["y"][1:], found[(curves["gains"]["x"][1:] * 500).round().astype(int) - 1]
    )
    precision, recall, _ = metrics.precision_recall_curve(Y, DATA.a)
    points = curves["precision_recall"][["x", "y"]].round(9).to_numpy()
    assert set(map(tuple, points)) <= set(zip(recall.round(9), precision.round(9), strict=True))


def test_rates_by_cutoff_are_those_of_an_explainer_with_that_cutoff():
    table = Explainer(chance, DATA, Y).model_performance().cutoffs
    for cutoff in (0.1, 0.3, 0.57):
        chosen = chance(DATA) >= cutoff
        rates = table[table["cutoff"] == cutoff].set_index("metric")["value"]
        own = by_metric(Explainer(chance, DATA, Y, cutoff=cutoff))
        assert rates["f1"] == pytest.approx(metrics.f1_score(Y, chosen)) == own["f1"]
        assert rates["fpr"] == pytest.approx(chosen[~Y].mean())
        assert rates["selection_rate"] == pytest.approx(chosen.mean())
        assert list(rates[["tpr", "precision", "accuracy"]]) == pytest.approx(
            list(own[["recall", "precision", "accuracy"]])
        )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_confusion_matrix_is_scikit_learns_weighted(n_classes):
    y, weights = (
        pd.qcut(DATA.a + DATA.e, n_classes, list("xyz")[:n_classes]).astype(str),
        np.arange(500) % 3,
    )
    model = LogisticRegression().fit(DATA[["a"]], y)
    result = Explainer(model, DATA, y, weights=weights).model_performance()
    expected = metrics.confusion_matrix(y, model.predict(DATA[["a"]]), sample_weight=weights)
    np.testing.assert_allclose(
        result.confusion.pivot(index="observed", columns="predicted", values="n"), expected
    )
    for kind in ("confusion", "cutoffs", "metrics", "gains", "lift", "precision_recall"):
        assert result.plot(kind=kind).data


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("gamma", sm.families.Gamma(sm.families.links.Log())),
        ("inverse_gaussian", sm.families.InverseGaussian(sm.families.links.Log())),
        ("tweedie", sm.families.Tweedie(var_power=1.5)),
        ("negative_binomial", sm.families.NegativeBinomial(alpha=0.4)),
        ("poisson", sm.families.Poisson()),
    ],
)
def test_the_deviance_is_that_of_the_models_own_family(name, family):
    data = DATA.assign(y=np.ceil(np.exp(1 + DATA.a / 3 + DATA.e / 2)))
    fit = smf.glm("y ~ a", data, family=family).fit()
    assert by_metric(Explainer(fit, data, "y"))[f"{name}_deviance"] == pytest.approx(
        fit.deviance / 500
    )


def test_gini_with_an_exposure_is_the_area_of_the_ordered_lorenz_curve():
    data = real("MASS", "Insurance")
    fit = smf.glm(
        "Claims ~ Group + Age", data, family=sm.families.Poisson(), exposure=data["Holders"]
    ).fit()

    def area(rates):
        sums = data.groupby(rates.round(10))[["Holders", "Claims"]].sum().cumsum()
        x, y = (np.append(0, sums[name] / sums[name].iloc[-1]) for name in sums)
        return 0.5 - metrics.auc(x, y)

    expected = area(fit.fittedvalues / data.Holders) / area(data.Claims / data.Holders)
    assert by_metric(Explainer(fit, data, "Claims", exposure="Holders"))["gini"] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("n_right", [20, 17])
def test_the_interval_of_accuracy_is_wilsons_also_for_a_perfect_score(n_right):
    data = pd.DataFrame({"p": np.tile([0.2, 0.8], 10)})
    y = (data.p > 0.5) ^ (data.index >= n_right)
    row = (
        Explainer(lambda d: d.p, data, y)
        .model_performance()
        .result.set_index("metric")
        .loc["accuracy"]
    )
    assert (row["lower"], row["upper"]) == pytest.approx(
        proportion_confint(n_right, 20, method="wilson"), abs=0.01
    )


def test_counts_and_row_order_leave_the_errors_as_they_are():
    counts = np.arange(500) % 4
    rows = np.random.default_rng(0).permutation(DATA.index.repeat(counts))
    weighted, repeated = (
        Explainer(chance, DATA, Y, weights=counts),
        Explainer(chance, DATA.loc[rows], Y[rows]),
    )
    for column in ("value", "std_error", "lower", "n"):
        np.testing.assert_allclose(by_metric(weighted, column), by_metric(repeated, column))


def test_the_model_is_not_called_again_for_each_group():
    sizes = []

    def model(rows):
        sizes.append(len(rows))
        return rows["a"]

    explainer = Explainer(model, DATA, DATA.a + DATA.e)
    sizes.clear()
    groups = np.arange(len(DATA)) % 7
    table = explainer.model_performance(groups=groups).result
    assert sizes == [len(DATA)]
    errors = table.loc[table["metric"] == "mae", "value"]
    assert errors.tolist() == pytest.approx(DATA.e.abs().groupby(groups).mean().tolist())
