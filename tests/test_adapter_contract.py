"""What holds for every adapter, on real fits of every supported library."""

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from examples import assert_same_numbers, every_method
from model_zoo import BUILDERS, N, case

from explainers import Explainer
from explainers.model.probing import try_model


def first_rows(data, count):
    return data.iloc[:count] if isinstance(data, pd.DataFrame) else data[:count]


def expected_on(own, scale):
    values = np.asarray(own.response if scale == "response" else own.margin, float).reshape(N, -1)
    is_softmax = scale == "link" and values.shape[1] == 3
    return values - values.mean(axis=1, keepdims=True) if is_softmax else values


@pytest.mark.parametrize("scale", ["response", "link"])
@pytest.mark.parametrize("name", BUILDERS)
def test_predictions_and_break_downs_end_at_the_models_own(name, scale):
    own = case(name)
    if scale == "link" and own.margin is None:
        with pytest.raises(ValueError, match="scale='link' needs a margin"):
            Explainer(own.model, own.data, scale=scale, **own.keywords)
        return
    explainer, expected = (
        Explainer(own.model, own.data, scale=scale, **own.keywords),
        expected_on(own, scale),
    )
    close = {"rtol": own.tolerance, "atol": own.tolerance}
    np.testing.assert_allclose(explainer.predict(own.data).reshape(N, -1), expected, **close)
    result = explainer.predict_parts(first_rows(own.data, 3))
    ends = result.result.groupby(["output", "observation"], sort=False).last()
    np.testing.assert_allclose(ends["cumulative"], expected[:3].T.ravel(), **close)
    np.testing.assert_allclose(ends["baseline"], expected.mean(axis=0).repeat(3), **close)
    info = result.info[explainer.label]
    assert info.engine == own.engine, info.notes


@pytest.mark.parametrize("name", BUILDERS)
def test_every_engine_gives_the_black_boxs_answers(name):
    own, number = case(name), list(BUILDERS).index(name)
    data = first_rows(own.data, 70)
    keywords = own.keywords | {
        "scale": "link" if own.margin is not None and number % 2 else "response"
    }
    if number % 3:
        keywords["weights"] = np.random.default_rng(number).uniform(1, 3, len(data))
    if number % 5 == 0 and {"a", "k"} <= set(Explainer(own.model, data, **keywords).variables):
        keywords["variable_groups"] = {"pair": ["a", "k"]}
    engines = (
        [own.engine, "encoded"] if number % 4 == 0 and own.engine != "black_box" else [own.engine]
    )
    slow, *others = (
        every_method(Explainer(own.model, data, engine=engine, **keywords), own.data[100:102])
        for engine in ("black_box", *engines)
    )
    for fast in others:
        for method, expected in slow.items():
            # H is a ratio, in which a small denominator magnifies float32 rounding.
            assert_same_numbers(
                fast[method],
                expected,
                own.tolerance * (10 if method in ("interactions", "apc_curve") else 1),
            )


@pytest.mark.parametrize("name", BUILDERS)
def test_an_explainer_survives_transport(name):
    own = case(name)
    explainer, row = Explainer(own.model, own.data, **own.keywords), first_rows(own.data, 1)
    expected = explainer.predict_parts(row)
    assert_same_numbers(
        cloudpickle.loads(cloudpickle.dumps(explainer)).predict_parts(row), expected
    )


@pytest.mark.parametrize("name", BUILDERS)
def test_the_check_against_the_models_own_method_runs_and_can_fail(name, monkeypatch):
    def spoilt(*arguments):
        trial = try_model(*arguments)
        raw = trial.raw.copy()
        raw[-1] += 0.01
        return trial._replace(raw=raw)

    monkeypatch.setattr("explainers.core.wrapping.try_model", spoilt)
    with pytest.raises(ValueError, match="differs from the model's own method on 1 of"):
        Explainer(case(name).model, case(name).data, **case(name).keywords)
