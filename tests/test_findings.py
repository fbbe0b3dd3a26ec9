"""Each result's sentences state a planted truth, and claim nothing on noise."""

import re
from functools import cache

import numpy as np
import pytest
import statsmodels.formula.api as smf
from examples import expit, normal_table

from explainers import Explainer, compare


def table(seed, signal):
    rng = np.random.default_rng([seed, 2])
    data = normal_table(800, ["up", "down", "idle"], seed)
    data = data.assign(town=rng.choice(["x", "y", "z"], 800), side=rng.choice(["l", "r"], 800))
    margin = signal * (1.5 * data.up - data.down + 1.5 * (data.town == "z"))
    return data.assign(y=1 * (rng.random(800) < expit(margin)))


def fitted(data, terms="up + down + idle + town"):
    fit = smf.logit(f"y ~ {terms}", data[:400]).fit(disp=0)
    return Explainer(fit, data[400:], "y", label=terms)


def test_the_sentences_state_a_planted_truth_with_display_names():
    data, names = table(0, 1), {"up": "income", 1: "default"}
    full, poor = fitted(data), fitted(data, "idle + up")
    assert "rely most on income, " in full.model_parts().describe(names)
    assert "no clear loss from shuffling idle" in full.model_parts().describe()
    effects = full.model_profile("apc").describe(names)
    for claim in (
        r"probability of default rises by \S+ per unit of income",
        r"falls by \S+ per unit of down",
        "higher for z than for",
    ):
        assert re.search(claim, effects)
    assert "idle" not in effects
    assert re.search(r"rises from \S+ to \S+ as up goes", full.model_profile().describe())
    scores = compare(poor, full).model_performance().describe()
    assert re.search(r"The lead of up \+ down .* is more than chance", scores)
    assert re.search(
        "too (low|high) where down is", poor.model_diagnostics(variables="down").describe()
    )
    product = Explainer(lambda d: d.up * d.down + d.idle, data[["up", "down", "idle"]])
    assert "that of down with up" in product.model_parts("interactions").describe()
    assert "moves both ways with up" in product.model_profile("apc").describe()


@cache
def on_noise(seed):
    return fitted(table(seed, 0))


@pytest.mark.parametrize(
    ("ask", "no_claim"),
    [
        (lambda e: e.model_parts(), "No input helps"),
        (lambda e: e.model_profile("apc"), "No input has an effect"),
        (lambda e: e.model_profile(intervals=True, grid_points=9), "no clear change"),
        (lambda e: e.model_performance(groups="side"), "may be chance"),
        (lambda e: e.model_profile("apc", groups="side").versus("group"), "none is beyond chance"),
        (lambda e: e.model_parts("interactions", n_rows=50), "No two of these inputs interact"),
    ],
)
def test_on_noise_they_claim_nothing(ask, no_claim):
    said = [ask(on_noise(seed)).describe() for seed in range(1, 5)]
    assert sum(no_claim in text for text in said) >= 3, said


def test_a_true_model_is_not_called_biased_or_unfair():
    said = []
    for seed in range(10):
        data = table(seed, 1)
        true = Explainer(lambda d: expit(1.5 * d.up - d.down + 1.5 * (d.town == "z")), data, "y")
        said.append(true.model_diagnostics().describe() + true.model_fairness("side").describe())
    assert (
        sum(
            "is not off by more than chance" in text
            and "outside the band from 0.8 to 1.25:" not in text
            for text in said
        )
        >= 9
    )
