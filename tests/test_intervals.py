"""Noise is not called significant."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from examples import expit, normal_table

from explainers import Explainer, compare


def chance(d):
    return expit(-2.3 + d.a)


def with_small_levels(seed, n_rows=600):
    rng = np.random.default_rng([seed, 1])
    data = normal_table(n_rows, "a", seed).assign(g=rng.integers(0, 50, n_rows).astype(str))
    return data, rng


def test_diagnostics_of_a_probability_take_their_error_from_it_and_count_their_rows():
    data, rng = with_small_levels(0)
    y, p = rng.random(len(data)) < chance(data), chance(data)
    table = Explainer(chance, data, y).model_diagnostics(variables="g").result
    sizes = data.groupby("g").size()
    assert list(table["n"]) == list(sizes)
    np.testing.assert_allclose(
        table["std_error"], np.sqrt((p * (1 - p)).groupby(data.g).sum()) / sizes
    )


@pytest.mark.parametrize(
    ("model", "outcome"),
    [
        (chance, lambda rng, mean: rng.random(len(mean)) < mean),
        (lambda d: d.a, lambda rng, mean: rng.normal(mean, np.exp(mean / 2))),
    ],
    ids=["probability", "number"],
)
def test_small_bins_of_a_perfect_model_are_off_only_as_often_as_chance_has_it(model, outcome):
    tables = []
    for seed in range(40):
        data, rng = with_small_levels(seed, 300)
        explainer = Explainer(model, data, outcome(rng, model(data)))
        tables.append(explainer.model_diagnostics(variables="g").result)
    table = pd.concat(tables)
    assert np.mean(table["residual"].abs() > 3 * table["std_error"]) < 0.015
    assert 0.92 < table["observed"].between(table["lower"], table["upper"]).mean() < 0.99


def test_overdispersed_counts_are_not_held_to_poissons_variance():
    data, rng = with_small_levels(0, 5000)
    errors = {}
    for name, spread in (("poisson", 1), ("wide", rng.gamma(0.5, 2, 5000))):
        data["n"] = rng.poisson(3 * np.exp(data.a / 3) * spread)
        fit = smf.poisson("n ~ a", data).fit(disp=0)
        table = errors[name] = Explainer(fit, data, "n").model_diagnostics().result
        assert (table["residual"].abs() < 3.3 * table["std_error"]).all()
    table = errors["poisson"]
    np.testing.assert_allclose(table["std_error"], np.sqrt(table["estimate"] / table["n"]))


def test_each_compared_model_has_its_own_whiskers_in_either_order():
    data, rng = with_small_levels(0)
    y = rng.random(len(data)) < chance(data)
    models = [Explainer(chance, data, y), Explainer(lambda d: 0.5 + 0 * d.a, data, y)]

    def whiskers(explainers):
        figure = compare(explainers).model_diagnostics(variables="a").plot()
        return sorted(
            tuple(own.error_y.array) for own in figure.data if own.error_y.array is not None
        )

    assert len(whiskers(models)) == 2
    assert whiskers(models) == whiskers(models[::-1])


def test_the_absolute_impact_of_noise_is_not_told_from_zero_and_a_real_one_is():
    lowers = []
    for seed in range(30):
        rng = np.random.default_rng([seed, 1])
        data = normal_table(500, "a", seed).assign(noise=rng.integers(0, 8, 500))
        data["y"] = 1 * (rng.random(500) < expit(data.a))
        fit = smf.logit("y ~ a + C(noise)", data).fit(disp=0)
        lowers.append(
            Explainer(fit, data)
            .model_profile("apc")
            .result.set_index("variable")["impact_absolute_lower"]
        )
    excludes_zero = (pd.DataFrame(lowers) > 0).sum()
    assert excludes_zero["noise"] <= 4
    assert excludes_zero["a"] == 30
