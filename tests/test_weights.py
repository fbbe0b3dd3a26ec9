"""Whole weights are counts, unless the model shows that y is a mean over them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import GammaRegressor, PoissonRegressor

from explainers import Explainer, compare

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(size=400), "w": RNG.integers(1, 40, 400)})
DATA["size"] = RNG.gamma(DATA.w, np.exp(DATA.x / 3) / DATA.w)
DATA["claims"] = RNG.poisson(DATA.w * np.exp(DATA.x / 3))
DATA["rate"] = DATA.claims / DATA.w
GAMMA = sm.families.Gamma(sm.families.links.Log())

MODELS = {
    "gamma": ("size", lambda: GammaRegressor().fit(DATA[["x"]], DATA["size"]), False),
    "rate": ("rate", lambda: PoissonRegressor().fit(DATA[["x"]], DATA.rate), False),
    "wls": ("size", lambda: smf.wls("size ~ x", DATA, weights=DATA.w).fit(), False),
    "variance": ("size", lambda: smf.glm("size ~ x", DATA, var_weights=DATA.w).fit(), False),
    "count": ("claims", lambda: PoissonRegressor().fit(DATA[["x"]], DATA.claims), True),
    "frequency": (
        "size",
        lambda: smf.glm("size ~ x", DATA, family=GAMMA, freq_weights=DATA.w).fit(),
        True,
    ),
}


def mae(explainer):
    return explainer.model_performance().result.query("metric == 'mae'")


@pytest.mark.parametrize("name", MODELS)
def test_the_error_of_a_metric_is_that_of_the_rows_or_of_their_copies(name):
    y, fit, are_counts = MODELS[name]
    explainer = Explainer(fit(), DATA, y, weights="w")
    losses, weights = (DATA[y] - explainer.predict(DATA)).abs(), DATA.w
    deviations = losses - np.average(losses, weights=weights)
    squares = weights * deviations**2 if are_counts else (weights * deviations) ** 2
    assert mae(explainer)["std_error"].item() == pytest.approx(
        np.sqrt(squares.sum()) / weights.sum(), rel=0.02
    )
    (info,) = explainer.model_performance().info.values()
    assert any("count as repeated rows" in note for note in info.notes) == are_counts


def test_what_one_compared_model_knows_of_the_weights_holds_for_all():
    gamma = Explainer(MODELS["gamma"][1](), DATA, "size", weights="w")
    function = Explainer(lambda rows: np.exp(rows.x / 3), DATA[["x"]], DATA["size"], weights=DATA.w)
    assert mae(compare(function, gamma))["n"].tolist() == [len(DATA)] * 2
