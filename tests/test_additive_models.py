"""Formulas and additive models are served from their terms, with the black box's answers."""

import copy

import glum
import numpy as np
import pytest
import statsmodels.formula.api as smf
from engine_checks import assert_served, info_of
from examples import assert_same_numbers, pipeline, quietly
from model_zoo import BINARY, CATEGORIES, COUNT, FRAME, FULL, LABEL, NUMBERS, PATCHY, THREE, VALUE
from sklearn.calibration import CalibratedClassifierCV

from explainers import Explainer

LEVELS = NUMBERS.assign(g=CATEGORIES.g)


@pytest.fixture
def formulaic(monkeypatch):
    statsmodels = pytest.importorskip("statsmodels", minversion="0.15", reason="it has formulaic")
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", "formulaic")


@pytest.mark.usefixtures("formulaic")
@pytest.mark.parametrize(
    ("formula", "engine"),
    [
        ("center(a) * g + bs(b, df=4) + np.log(t)", "linear"),
        ("0 + g + C(k, contr.sum):a + g:C(k > 1) + poly(t, 2):b", "linear"),
        ("I(a * b) + g", "black_box"),
    ],
)
def test_a_formulaic_fit_is_a_sum_of_products_of_its_factors(formula, engine):
    with quietly():
        fit = smf.ols(f"value ~ {formula}", FRAME).fit()
    assert_served(fit, FULL, engine, fit.fittedvalues)


@pytest.mark.usefixtures("formulaic")
def test_a_formulaic_mixed_model_keeps_its_random_slopes():
    with quietly():
        fit = smf.mixedlm("value ~ a * b", FRAME, groups="g", re_formula="~a").fit()
    assert_served(fit, FULL, "linear", fit.fittedvalues)


@pytest.mark.parametrize(
    ("options", "data", "engine"),
    [
        ({}, NUMBERS.to_numpy(), "linear"),
        ({"family": "poisson", "drop_first": True}, LEVELS, "composed"),
        ({"formula": "count ~ a * g + C(k) * g + bs(b, 4)"}, FRAME, "linear"),
        ({"formula": "count ~ a * g + C(k) * g", "drop_first": True}, FRAME, "linear"),
    ],
)
def test_glum_is_read_from_its_coefficients(options, data, engine):
    model = glum.GeneralizedLinearRegressor(alpha=0.01, **options)
    with quietly():
        model.fit(data, None if "formula" in options else COUNT)
    assert_served(model, data, engine)


class TestPygam:
    @pytest.fixture
    def pygam(self):
        return pytest.importorskip("pygam")

    def test_smooths_factors_tensors_and_varying_coefficients_are_terms(self, pygam):
        terms = pygam.s(0, n_splines=6, by=1) + pygam.f(2, coding="dummy") + pygam.l(1)
        terms += pygam.te(0, 1, n_splines=[4, 5], by=2) + pygam.te(0, 1, 2, n_splines=4)
        assert_served(pygam.LinearGAM(terms).fit(NUMBERS, VALUE), NUMBERS, "linear")

    @pytest.mark.filterwarnings("ignore:Bitwise inversion:DeprecationWarning:pygam")
    def test_the_link_is_applied(self, pygam):
        model = pygam.LogisticGAM(n_splines=5).fit(NUMBERS.to_numpy(), BINARY)
        assert_served(model, NUMBERS.to_numpy(), "composed")

    def test_a_refit_changes_nothing(self, pygam):
        model = pygam.LinearGAM(n_splines=5).fit(NUMBERS, VALUE)
        explainer, before = Explainer(model, NUMBERS), Explainer(copy.deepcopy(model), NUMBERS)
        model.fit(NUMBERS, COUNT)
        assert_same_numbers(explainer.predict_parts(NUMBERS[:1]), before.predict_parts(NUMBERS[:1]))


class TestExplainableBoosting:
    @pytest.fixture
    def machine(self):
        glassbox = pytest.importorskip("interpret.glassbox")
        quick = {"outer_bags": 1, "max_rounds": 15, "n_jobs": 1, "max_interaction_bins": 6}

        def build(kind, **options):
            return getattr(glassbox, f"ExplainableBoosting{kind}")(**quick, **options)

        return build

    def test_main_effects_pairs_and_triples_are_looked_up(self, machine):
        with quietly():
            model = machine("Regressor", interactions=[(0, 3), (1, 2), (0, 1, 3)]).fit(
                PATCHY, VALUE
            )
        assert_served(model, PATCHY, "trees")

    def test_classes_behind_a_pipeline(self, machine):
        with quietly():
            model = pipeline(machine("Classifier", interactions=0), PATCHY).fit(PATCHY, THREE)
        assert_served(model, PATCHY, "composed")

    def test_inside_a_wrapper(self, machine):
        with quietly():
            model = CalibratedClassifierCV(machine("Classifier", interactions=1), cv=2)
            model.fit(PATCHY, LABEL)
        assert_served(model, PATCHY, "composed")

    def test_a_new_level_and_a_value_on_a_cut_go_to_the_models_own_bin(self, machine):
        with quietly():
            model = machine("Regressor", interactions=[(0, 3)]).fit(PATCHY, VALUE)
            model.term_scores_[3][-1] = 5.0
            rows = PATCHY[:3].assign(g="new", a=model.bins_[0][0][5:8])
            explainer = Explainer(model, PATCHY)
            result = explainer.predict_parts(rows).result
        assert info_of(explainer, PATCHY).engine == "trees"
        np.testing.assert_allclose(
            result.groupby("observation")["cumulative"].last(), model.predict(rows)
        )
