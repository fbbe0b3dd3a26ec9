"""What an editor, a type checker and help() say about the public names."""

import doctest
import importlib.metadata
import pickle
import re
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

import explainers
from explainers import Explainer, Result, Strategy
from explainers.plots import Style

ROOT = Path(__file__).parents[1]
EXPORTED = [getattr(explainers, name) for name in explainers.__all__]
STRATEGIES = [item for item in EXPORTED if "type" in vars(item)]
VERBS = sorted({strategy.method for strategy in STRATEGIES})
X, Y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)


@pytest.fixture(scope="module")
def explainer():
    return Explainer(LinearRegression().fit(X, Y), X, Y)


def call_of(strategy, given):
    rows = "X.iloc[0], " * strategy.method.startswith("predict")
    rows += "'sex'" * ("protected" in strategy.model_fields)
    rows += "to=180" * ("to" in strategy.model_fields)
    has_types = "type" in typing.get_type_hints(getattr(Explainer, strategy.method))
    source = "compare(explainer, explainer)" if strategy.type == "disagreement" else "explainer"
    return f"{source}.{strategy.method}({rows}{given * has_types})"


def test_mypy_reveals_the_class_that_each_call_returns(explainer, tmp_path):
    calls = [call_of(s, given) for s in STRATEGIES for given in (repr(s.type), f"{s.__name__}()")]
    calls += [
        "explainer.predict_parts(X.iloc[0], order=['bmi', ('s1', 's2')], n_rows=None)",
        "explainer.model_profile(variables='bmi', grid={'bmi': range(3)})",
        "explainer.model_profile(PartialDependence(variables=['bmi'], grid={'bmi': [1, 2]}))",
        "compare(explainer, explainer).model_parts(n_repeats=2)",
    ]
    mistakes = ["explainer.model_performance(rows=5)", "explainer.model_parts().plot(digits='3')"]
    script = tmp_path / "calls.py"
    script.write_text(
        "from typing import Any\nfrom explainers import *\nexplainer: Explainer\nX: Any\n"
        + "".join(f"reveal_type({call})\n" for call in calls)
        + "\n".join(mistakes)
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", script]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    names = vars(explainers) | {"explainer": explainer, "X": X}
    returned = [type(eval(call, names)).__name__ for call in calls]
    assert re.findall(r'Revealed type is "[\w.]*?(\w+)"', said) == returned, said
    wrong_lines = [int(line) - 5 - len(calls) for line in re.findall(r":(\d+): error", said)]
    assert wrong_lines == [0, 1], said


def typed_options(signature):
    (options,) = typing.get_args(signature.__annotations__["options"])
    return typing.get_type_hints(options)


def outline(annotation):
    """Reduce a type to its plain members; of collections, an editor may accept more kinds."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return outline(parts[0])
    if origin is typing.Literal:
        return set(parts)
    if origin in (typing.Union, type(int | str)):
        return set().union(*map(outline, parts))
    return {"collection"} if parts else {annotation}


def assert_in_step(signature, options):
    fields = {name: outline(field.annotation) for name, field in options.model_fields.items()}
    fields.pop("protected", None)
    assert {name: outline(kind) for name, kind in typed_options(signature).items()} == fields


@pytest.mark.parametrize("strategy", STRATEGIES, ids=lambda strategy: strategy.type)
def test_an_editor_is_offered_just_the_strategys_fields(strategy):
    verb = getattr(Explainer, strategy.method)
    (signature,) = [
        overload
        for overload in typing.get_overloads(verb)
        if strategy.type in outline(typing.get_type_hints(overload)["type"])
    ] or [verb]
    assert_in_step(signature, strategy)


def test_an_editor_is_offered_just_the_plot_options():
    for signature in (Result.plot, Result.to_html, Result.to_image, Explainer.report):
        assert_in_step(signature, Style)


def test_help_describes_every_option():
    pairs = [(own, s) for s in STRATEGIES for own in (s, getattr(Explainer, s.method))]
    for documented, options in [*pairs, (Result.plot, Style)]:
        described = re.findall(r"^(\w+) : .*\n    (?!For \")\S", documented.__doc__, re.M)
        assert set(options.model_fields) <= set(described), documented
    assert "n_rows : int or None, default 2000" in explainers.ComparisonCurve.__doc__


@pytest.mark.parametrize(
    "documented",
    [
        Explainer,
        explainers.cross_validated,
        Result.versus,
        *STRATEGIES,
        *(getattr(Explainer, verb) for verb in (*VERBS, "report", "explore")),
    ],
    ids=lambda documented: documented.__name__,
)
def test_help_has_an_example_that_prints_what_it_says(documented, explainer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = vars(explainers) | {"explainer": explainer, "X": X}
    example = doctest.DocTestParser().get_doctest(documented.__doc__, names, "help", None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


def test_an_explainer_gives_back_its_model_data_and_y():
    data = X.set_axis(np.arange(len(X)) + 100)
    model, y = LinearRegression().fit(data, Y), Y.set_axis(data.index)
    explainer = Explainer(model, data, y)
    assert explainer.model is model
    for copy in (explainer.data, explainer.y):
        copy.iloc[0] = -1
    pd.testing.assert_frame_equal(explainer.data, data)
    pd.testing.assert_series_equal(explainer.y, y)
    assert list(pickle.loads(pickle.dumps(explainer)).model.coef_) == list(model.coef_)
    unnamed = Explainer(lambda rows: rows[:, 0], np.eye(2))
    assert unnamed.y is None
    assert unnamed.data.to_numpy().tolist() == [[1, 0], [0, 1]]


def test_a_random_state_of_none_draws_a_seed_that_the_result_records():
    def baseline(seed):
        explainer = Explainer(lambda rows: np.sin(rows.s1), X, label="f", random_state=seed)
        result = explainer.predict_parts(X.iloc[0], n_rows=10)
        return result.result["baseline"][0], result.info["f"].random_state

    first, second = baseline(None), baseline(None)
    assert first[1] != second[1]
    assert baseline(first[1]) == first


def test_the_version_is_that_of_the_installed_package():
    assert explainers.__version__ == importlib.metadata.version("explainers")


def test_every_registered_strategy_is_exported():
    def descendants(base):
        return {x for child in base.__subclasses__() for x in (child, *descendants(child))}

    ours = {s for s in descendants(Strategy) if s.__module__.startswith("explainers.")}
    assert {s for s in ours if "type" in vars(s)} == set(STRATEGIES)
