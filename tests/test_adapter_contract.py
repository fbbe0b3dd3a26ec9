"""What holds for every adapter, on real fits of every supported library."""

from typing import NamedTuple

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from examples import assert_same_numbers, every_method, expit, normal_table
from model_zoo import BUILDERS, N, case
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from explainers import Adapter, Explainer, register_adapter
from explainers.model import LOGIT, Encoding, LinearTerms, Outputs, adapter_for
from explainers.model.probing import try_model


class Variant(NamedTuple):
    """The options under which a model's engines are compared. All combinations would be slow."""

    link: bool = False  #: explain on the link scale
    weights: bool = False  #: give the rows unequal weights
    groups: bool = False  #: make two columns one variable
    encoded: bool = False  #: also run the encoded engine


VARIANTS = {
    "sklearn linear": Variant(groups=True, encoded=True),
    "sklearn on arrays": Variant(link=True, weights=True),
    "sklearn two targets": Variant(weights=True),
    "sklearn poisson": Variant(link=True),
    "sklearn logistic": Variant(weights=True, encoded=True),
    "sklearn softmax": Variant(link=True, weights=True, groups=True),
    "sklearn scores only": Variant(),
    "sklearn tree": Variant(weights=True),
    "sklearn forest": Variant(weights=True, encoded=True),
    "sklearn forest of three classes": Variant(),
    "sklearn RandomForestClassifier on categories": Variant(weights=True),
    "sklearn ExtraTreesClassifier on categories": Variant(),
    "sklearn forest of two targets": Variant(weights=True, groups=True),
    "sklearn boosting": Variant(link=True, weights=True),
    "sklearn exponential boosting": Variant(encoded=True),
    "sklearn boosted regression": Variant(link=True, weights=True),
    "sklearn histogram": Variant(weights=True),
    "sklearn histogram poisson": Variant(link=True, groups=True),
    "sklearn network": Variant(weights=True),
    "sklearn search": Variant(link=True, weights=True),
    "sklearn calibrated": Variant(),
    "sklearn transformed target": Variant(weights=True),
    "sklearn components": Variant(weights=True, groups=True),
    "sklearn neighbors imputed": Variant(),
    "xgboost classifier": Variant(weights=True),
    "xgboost three classes": Variant(link=True, weights=True),
    "xgboost early stopping": Variant(encoded=True),
    "xgboost dart": Variant(link=True, weights=True, groups=True),
    "xgboost custom missing value": Variant(weights=True),
    "xgboost forest": Variant(link=True),
    "xgboost vector leaves": Variant(weights=True, encoded=True),
    "xgboost linear": Variant(link=True, weights=True),
    "xgboost sparse pipeline": Variant(groups=True),
    "xgboost native": Variant(link=True, weights=True),
    "xgboost native with exposure": Variant(weights=True, encoded=True),
    "lightgbm classifier": Variant(link=True),
    "lightgbm three classes": Variant(weights=True),
    "lightgbm early stopping": Variant(link=True, weights=True, groups=True),
    "lightgbm zero as missing": Variant(encoded=True),
    "lightgbm ordered levels": Variant(link=True, weights=True),
    "lightgbm forest": Variant(weights=True),
    "lightgbm linear trees": Variant(link=True),
    "lightgbm pipeline": Variant(weights=True, groups=True, encoded=True),
    "lightgbm native with exposure": Variant(link=True, weights=True),
    "catboost classifier": Variant(),
    "catboost three classes": Variant(link=True, weights=True),
    "catboost early stopping": Variant(weights=True, encoded=True),
    "catboost nested trees": Variant(link=True, groups=True),
    "catboost target statistics": Variant(weights=True),
    "catboost on arrays": Variant(link=True, weights=True),
    "catboost native with exposure": Variant(encoded=True),
    "statsmodels rich formula": Variant(link=True, weights=True),
    "statsmodels combined factor": Variant(weights=True),
    "statsmodels frame with a constant": Variant(link=True),
    "statsmodels array with a constant": Variant(weights=True, encoded=True),
    "statsmodels array that has its constant": Variant(link=True, weights=True),
    "statsmodels quantile": Variant(),
    "statsmodels logit": Variant(link=True, weights=True, groups=True),
    "statsmodels probit": Variant(weights=True, encoded=True),
    "statsmodels binomial on text": Variant(link=True),
    "statsmodels gamma": Variant(weights=True),
    "statsmodels glm with exposure": Variant(link=True, weights=True),
    "statsmodels poisson with offset": Variant(encoded=True),
    "statsmodels negative binomial": Variant(link=True, weights=True),
    "statsmodels multinomial": Variant(weights=True),
    "statsmodels ordered": Variant(link=True),
    "statsmodels gee": Variant(weights=True, encoded=True),
    "statsmodels mixed": Variant(link=True, weights=True),
    "statsmodels mixed with components": Variant(),
    "statsmodels zero inflated": Variant(weights=True),
    "other function": Variant(weights=True),
    "other object": Variant(),
}


def first_rows(data, count):
    return data.iloc[:count] if isinstance(data, pd.DataFrame) else data[:count]


def expected_on(example, scale):
    values = np.asarray(example.response if scale == "response" else example.margin, float).reshape(
        N, -1
    )
    is_softmax = scale == "link" and values.shape[1] == 3
    return values - values.mean(axis=1, keepdims=True) if is_softmax else values


@pytest.mark.parametrize("scale", ["response", "link"])
@pytest.mark.parametrize("name", BUILDERS)
def test_predictions_and_break_downs_end_at_the_models_own(name, scale):
    example = case(name)
    if scale == "link" and example.margin is None:
        with pytest.raises(ValueError, match="scale='link' needs a margin"):
            Explainer(example.model, example.data, scale=scale, **example.keywords)
        return
    explainer, expected = (
        Explainer(example.model, example.data, scale=scale, **example.keywords),
        expected_on(example, scale),
    )
    close = {"rtol": example.tolerance, "atol": example.tolerance}
    np.testing.assert_allclose(explainer.predict(example.data).reshape(N, -1), expected, **close)
    result = explainer.predict_parts(first_rows(example.data, 3))
    ends = result.result.groupby(["output", "observation"], sort=False).last()
    np.testing.assert_allclose(ends["cumulative"], expected[:3].T.ravel(), **close)
    np.testing.assert_allclose(ends["baseline"], expected.mean(axis=0).repeat(3), **close)
    info = result.info[explainer.label]
    assert info.engine == example.engine, info.notes


@pytest.mark.parametrize("name", BUILDERS)
def test_every_engine_gives_the_black_boxs_answers(name):
    example, variant = case(name), VARIANTS[name]
    data = first_rows(example.data, 70)
    keywords = example.keywords | {"scale": "link" if variant.link else "response"}
    if variant.weights:
        keywords["weights"] = np.random.default_rng(0).uniform(1, 3, len(data))
    if variant.groups:
        keywords["variable_groups"] = {"pair": ["a", "k"]}
    engines = [example.engine, "encoded"] if variant.encoded else [example.engine]
    slow, *others = (
        every_method(
            Explainer(example.model, data, engine=engine, **keywords), example.data[100:102]
        )
        for engine in ("black_box", *engines)
    )
    for fast in others:
        for method, expected in slow.items():
            # H is a ratio, in which a small denominator magnifies float32 rounding.
            assert_same_numbers(
                fast[method],
                expected,
                example.tolerance * (10 if method in ("interactions", "apc_curve") else 1),
            )


@pytest.mark.parametrize("name", BUILDERS)
def test_an_explainer_survives_transport(name):
    example = case(name)
    explainer, row = (
        Explainer(example.model, example.data, **example.keywords),
        first_rows(example.data, 1),
    )
    expected = explainer.predict_parts(row)
    assert_same_numbers(
        cloudpickle.loads(cloudpickle.dumps(explainer)).predict_parts(row), expected
    )


@pytest.mark.parametrize("name", BUILDERS)
def test_the_check_against_the_models_own_method_runs_and_can_fail(name, monkeypatch):
    def corrupted(*arguments):
        trial = try_model(*arguments)
        raw = trial.raw.copy()
        raw[-1] += 0.01
        return trial._replace(raw=raw)

    monkeypatch.setattr("explainers.core.wrapping.try_model", corrupted)
    with pytest.raises(ValueError, match="differs from the model's own method on 1 of"):
        Explainer(case(name).model, case(name).data, **case(name).keywords)


class Scorecard(BaseEstimator):
    """Has no predict method, so only its adapter can call it. Reads its third and first input."""

    def fit(self, X, y=None):
        self.columns_ = list(getattr(X, "columns", ["x0", "x1", "x2"]))[::-2]
        return self

    def points(self, rows):
        return np.asarray(rows, float) @ [2.0, -1.0]


class ScorecardAdapter(Adapter):
    name = "scorecard"

    def __init__(self, model, context):
        super().__init__(model, context)
        self.columns, self.link = model.columns_, LOGIT
        self.outputs = Outputs("probability", ("keep", "drop"))

    @classmethod
    def accepts(cls, model):
        return isinstance(model, Scorecard)

    def margin(self, frame):
        assert list(frame.columns) == self.columns
        return self.model.points(frame)

    def predict(self, frame):
        return expit(self.margin(frame))

    def own_predictions(self, model, rows):
        return expit(model.points(rows))

    def encoding(self):
        return Encoding(self.columns, np.asarray)

    def form(self):
        return LinearTerms(np.zeros(1), np.array([[2.0], [-1.0]]), [(0,), (1,)])


class TestARegisteredAdapterAsTheLastStep:
    DATA = normal_table(40, "abc")

    @pytest.fixture(autouse=True)
    def registry(self, monkeypatch):
        monkeypatch.setattr("explainers.model.registry._registered", {})
        register_adapter(ScorecardAdapter)

    def scaled(self, output="default"):
        scaler = StandardScaler().set_output(transform=output)
        return make_pipeline(scaler, Scorecard()).fit(self.DATA)

    @pytest.mark.parametrize("output", ["default", "pandas", "polars"])
    def test_it_serves_every_method_on_the_fast_engine(self, output):
        def by_hand(frame):
            scaled = (frame - self.DATA.mean()) / self.DATA.std(ddof=0)
            return expit(2 * scaled.c - scaled.a)

        explainer = Explainer(self.scaled(output), self.DATA)
        assert explainer.outputs == ("drop",)
        expected = every_method(Explainer(by_hand, self.DATA), self.DATA.iloc[0])
        for method, result in every_method(explainer, self.DATA.iloc[0]).items():
            assert_same_numbers(result, expected[method])
            assert result.info["Scorecard"].engine == "linear"

    def test_it_serves_inside_a_wrapper_without_transformers(self):
        explainer = Explainer(FrozenEstimator(Scorecard().fit(self.DATA)), self.DATA)
        expected = expit(2 * self.DATA.c - self.DATA.a)
        np.testing.assert_allclose(explainer.predict(self.DATA), expected)

    @pytest.mark.parametrize("output", ["default", "pandas", "polars"])
    def test_it_is_checked_against_the_models_own_method(self, output, monkeypatch):
        monkeypatch.setattr(ScorecardAdapter, "predict", lambda _, frame: expit(frame.iloc[:, 0]))
        with pytest.raises(ValueError, match="differs from the model's own method"):
            Explainer(self.scaled(output), self.DATA)

    def test_its_categorical_columns_and_parameter_draws_are_used(self):
        @register_adapter
        class Richer(ScorecardAdapter):
            def __init__(self, model, context):
                super().__init__(model, context)
                self.level_columns = self.columns[:1]

            def parameter_draws(self, count, rng):
                factors = rng.normal(1, 0.1, (count, 1))
                return lambda frame, *_: expit(self.margin(frame)[:, None, None] * factors)

        data = self.DATA.assign(c=np.arange(40) % 3)
        model = make_pipeline(FunctionTransformer(), Scorecard()).fit(data)
        result = Explainer(model, data).model_profile("apc")
        assert set(result.contrasts["variable"]) == {"c"}
        profile = Explainer(model, data).model_profile(variables="a", intervals=True).result
        assert (profile["lower"] < profile["upper"]).all()

    def test_a_subclass_of_the_sklearn_adapter_does_not_recurse(self):
        model = make_pipeline(StandardScaler(), DecisionTreeRegressor()).fit(self.DATA, self.DATA.a)
        register_adapter(type("Custom", (adapter_for(model),), {"name": "custom", "priority": 1}))
        np.testing.assert_allclose(Explainer(model, self.DATA).predict(self.DATA), self.DATA.a)
