"""A model that reads no column is refused, and is not taken to read all of them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from explainers import Explainer
from explainers.model import Adapter

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(size=120), "shop": np.arange(120) % 6})
Y = (3.0 * DATA["shop"] + RNG.normal(size=120)).rename("y")


def mixed_fit():
    return smf.mixedlm("y ~ 1", DATA.assign(y=Y), groups="shop").fit()


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (lambda: smf.ols("y ~ 1", DATA.assign(y=Y)).fit(), {}),
        (lambda: sm.OLS(Y, np.ones(len(Y))).fit(), {}),
        (mixed_fit, {"random_effects": False}),
    ],
    ids=["formula", "array", "fixed effects alone"],
)
def test_a_model_of_an_intercept_alone_is_refused(fit, options):
    with pytest.raises(ValueError, match=r"^The model takes no columns of data"):
        Explainer(fit(), DATA, Y, **options)


def test_a_random_intercept_makes_the_groups_the_one_variable():
    fit = mixed_fit()
    explainer = Explainer(fit, DATA, Y)
    assert list(explainer.variables) == ["shop"]
    assert np.allclose(explainer.predict(DATA), fit.fittedvalues)


def test_an_adapter_that_leaves_its_columns_alone_takes_all():
    class RowSums(Adapter):
        name = "row sums"

        @classmethod
        def accepts(cls, model):
            return False

        def predict(self, frame):
            return frame.sum(axis=1)

    assert list(Explainer(object(), DATA, Y, adapter=RowSums).variables) == ["x", "shop"]
