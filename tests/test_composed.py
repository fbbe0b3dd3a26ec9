"""A model made of other models: each keeps its engine, and the answers are the black box's."""

from functools import cache

import catboost
import cloudpickle
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from engine_checks import assert_served, info_of, own_output
from examples import assert_same_numbers, every_method, normal_table, pipeline, quietly
from explainers_adapters.sklearn.members import precision_of
from explainers_adapters.sklearn.wrappers import READERS
from hypothesis import given, settings
from hypothesis import strategies as st
from model_zoo import (
    BINARY,
    CATEGORIES,
    COUNT,
    GAPS,
    LABEL,
    NUMBERS,
    PATCHY,
    THREE,
    TWO_TARGETS,
    VALUE,
    sparse,
)
from scipy.sparse import csr_array
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, QuantileTransformer, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from explainers import Explainer

Ridge, Logistic = linear_model.Ridge, linear_model.LogisticRegression
LABELS = np.column_stack([BINARY, NUMBERS.a > 0])
RARE = np.where(np.arange(len(THREE)) < 6, 0, 1 + BINARY)


def forest():
    return ensemble.RandomForestRegressor(5, max_depth=5, random_state=0)


def classes_forest():
    return ensemble.RandomForestClassifier(10, random_state=0)


def light(kind=lightgbm.LGBMRegressor):
    return kind(n_estimators=5, num_leaves=6, min_data_per_group=5, verbose=-1)


def extreme(kind=xgboost.XGBRegressor, **options):
    return kind(n_estimators=5, max_depth=3, **options)


def cat():
    return catboost.CatBoostRegressor(iterations=4, depth=2, verbose=0, allow_writing_files=False)


def named(*members):
    return [(f"m{number}", member) for number, member in enumerate(members)]


def vote(*members, **options):
    return ensemble.VotingRegressor(named(*members), **options)


def soft_vote(*members, **options):
    return ensemble.VotingClassifier(named(*members), voting="soft", **options)


def logged(member):
    return TransformedTargetRegressor(member, func=np.log1p, inverse_func=np.expm1)


def calibrated(member, method="sigmoid"):
    return CalibratedClassifierCV(member, method=method, cv=2)


def bagged(member, count=4, kind=ensemble.BaggingRegressor, **options):
    return kind(member, count, random_state=0, **options)


def bagged_classes(member, count=4, **options):
    return bagged(member, count, ensemble.BaggingClassifier, **options)


def stack(*members, kind=ensemble.StackingRegressor, **options):
    return kind(named(*members), cv=2, **options)


def behind(final):
    return pipeline(final, PATCHY)


#: The model, its data and target, and the engine that it must get.
CASES = {
    "log target of a forest": (logged(forest()), GAPS, COUNT, "composed"),
    "log target of a pipeline": (logged(behind(Ridge())), PATCHY, COUNT, "composed"),
    "log target of a polynomial": (
        logged(make_pipeline(PolynomialFeatures(), Ridge())),
        NUMBERS,
        COUNT,
        "composed",
    ),
    "log target of xgboost": (logged(extreme()), GAPS, COUNT, "composed"),
    "scaled targets": (
        TransformedTargetRegressor(forest(), transformer=StandardScaler()),
        NUMBERS,
        TWO_TARGETS,
        "trees",
    ),
    "ranked target": (
        TransformedTargetRegressor(Ridge(), transformer=QuantileTransformer(n_quantiles=20)),
        NUMBERS.to_numpy(),
        VALUE,
        "composed",
    ),
    "calibrated scores": (behind(calibrated(LinearSVC())), PATCHY, LABEL, "composed"),
    "calibrated pipelines": (calibrated(behind(classes_forest())), PATCHY, LABEL, "composed"),
    "calibrated kernels": (calibrated(behind(SVC())), PATCHY, LABEL, "composed"),
    "calibrated xgboost": (calibrated(extreme(xgboost.XGBClassifier)), GAPS, BINARY, "composed"),
    "calibrated levels": (
        calibrated(light(lightgbm.LGBMClassifier)),
        CATEGORIES,
        THREE,
        "composed",
    ),
    "calibrated exponential loss": (
        calibrated(ensemble.GradientBoostingClassifier(n_estimators=4, loss="exponential")),
        NUMBERS,
        LABEL,
        "composed",
    ),
    "isotonic forest": (calibrated(classes_forest(), "isotonic"), GAPS, LABEL, "composed"),
    "calibrated forest of classes": (calibrated(classes_forest()), GAPS, THREE, "composed"),
    "isotonic classes": (calibrated(Logistic(), "isotonic"), NUMBERS, THREE, "composed"),
    "vote of trees": (
        vote(
            forest(), "drop", ensemble.GradientBoostingRegressor(n_estimators=4), weights=[1, 5, 2]
        ),
        NUMBERS,
        VALUE,
        "trees",
    ),
    "vote of boosters": (vote(extreme(), light(), cat(), forest()), GAPS, VALUE, "composed"),
    "vote of missing markers": (vote(extreme(), extreme(missing=0)), NUMBERS, VALUE, "composed"),
    "vote on sparse rows": (
        sparse(vote(extreme(), Ridge())),
        PATCHY.dropna(),
        VALUE[PATCHY.dropna().index],
        "composed",
    ),
    "vote with opaque members": (
        vote(forest(), make_pipeline(KNNImputer(), SVR()), pipeline(SVR(), GAPS)),
        GAPS,
        VALUE,
        "composed",
    ),
    "vote of wrappers": (
        behind(vote(logged(Ridge()), bagged(Ridge()), linear_model.PoissonRegressor(), forest())),
        PATCHY,
        COUNT,
        "composed",
    ),
    "soft vote of forests": (
        soft_vote(classes_forest(), DecisionTreeClassifier()),
        GAPS,
        THREE,
        "trees",
    ),
    "soft vote": (
        behind(soft_vote(classes_forest(), Logistic(), GaussianNB())),
        PATCHY,
        LABEL,
        "composed",
    ),
    "bagged trees": (
        behind(bagged(DecisionTreeRegressor(), max_features=0.6, bootstrap_features=True)),
        PATCHY,
        VALUE,
        "trees",
    ),
    "bagged lines": (bagged(Ridge(), bootstrap_features=True), NUMBERS, TWO_TARGETS, "linear"),
    "bagged boosters": (bagged(light(), max_features=2), GAPS, VALUE, "trees"),
    "bagged pipelines": (
        bagged(make_pipeline(StandardScaler(), Ridge()), max_features=2),
        NUMBERS,
        VALUE,
        "composed",
    ),
    "bagged logits": (bagged_classes(Logistic()), NUMBERS, THREE, "composed"),
    "bagged members that miss a class": (
        bagged_classes(make_pipeline(StandardScaler(), DecisionTreeClassifier()), max_samples=20),
        NUMBERS,
        RARE,
        "composed",
    ),
    "boosted stumps": (ensemble.AdaBoostClassifier(n_estimators=9), NUMBERS, LABEL, "trees"),
    "boosted classes": (ensemble.AdaBoostClassifier(n_estimators=9), NUMBERS, THREE, "composed"),
    "boosted median": (ensemble.AdaBoostRegressor(n_estimators=6), NUMBERS, VALUE, "composed"),
    "stack": (behind(stack(forest(), Ridge(), passthrough=True)), PATCHY, VALUE, "composed"),
    "stack under a forest": (
        stack(forest(), Ridge(), final_estimator=forest()),
        NUMBERS,
        VALUE,
        "composed",
    ),
    "stack of classes": (
        stack(classes_forest(), LinearSVC(), kind=ensemble.StackingClassifier),
        NUMBERS,
        THREE,
        "composed",
    ),
    "one against the rest": (OneVsRestClassifier(classes_forest()), GAPS, THREE, "composed"),
    "one score against the rest": (OneVsRestClassifier(LinearSVC()), NUMBERS, THREE, "linear"),
    "labels": (OneVsRestClassifier(Logistic()), NUMBERS, LABELS, "linear"),
    "a booster for each target": (MultiOutputRegressor(light()), CATEGORIES, TWO_TARGETS, "trees"),
    "a forest for each label": (MultiOutputClassifier(classes_forest()), GAPS, LABELS, "trees"),
    "fixed threshold": (
        FixedThresholdClassifier(behind(Logistic()), threshold=0.3),
        PATCHY,
        LABEL,
        "linear",
    ),
    "tuned threshold": (
        TunedThresholdClassifierCV(classes_forest(), cv=2, thresholds=5),
        GAPS,
        LABEL,
        "trees",
    ),
    "eliminated columns": (behind(RFE(forest(), step=3)), PATCHY, VALUE, "trees"),
}


@cache
def fitted(name):
    model, X, y, engine = CASES[name]
    with quietly():
        return model.fit(X, y), X, engine


@pytest.mark.parametrize("name", CASES)
def test_a_composed_model_ends_at_its_own_predictions_and_agrees_with_the_black_box(name):
    model, X, engine = fitted(name)
    assert_served(model, X, engine, tolerance=2e-5 if precision_of(model) == np.float32 else 1e-9)


@pytest.mark.parametrize("name", ["stack of classes", "boosted stumps", "fixed threshold"])
def test_the_link_scale_passes_through_the_members(name):
    model, X, engine = fitted(name)
    scores = model.decision_function(X)
    centred = scores - scores.mean(axis=1, keepdims=True) if scores.ndim == 2 else scores
    assert_served(model, X, engine, centred, scale="link")


@pytest.mark.parametrize(
    ("name", "target_class"),
    [("soft vote", "no"), ("calibrated scores", "no"), ("soft vote of forests", 2)],
)
def test_any_class_can_be_explained(name, target_class):
    model, X, engine = fitted(name)
    expected = model.predict_proba(X)[:, list(model.classes_).index(target_class)]
    assert_served(model, X, engine, expected, target_class=target_class)


@pytest.mark.parametrize("name", ["calibrated pipelines"])
def test_every_method_agrees_in_small_windows_and_with_a_group(name, monkeypatch):
    model, X, _ = fitted(name)
    monkeypatch.setattr("explainers.engines.composed.WINDOW_CELLS", 500)
    fast, slow = (
        every_method(
            Explainer(model, X[:30], variable_groups={"pair": ["a", "k"]}, engine=engine), X[50:51]
        )
        for engine in ("composed", "black_box")
    )
    for method, expected in slow.items():
        assert_same_numbers(fast[method], expected, 1e-8)


@pytest.mark.parametrize("name", ["calibrated scores", "log target of a forest", "soft vote"])
def test_a_counterfactual_reaches_its_goal_by_the_models_own_prediction(name):
    model, X, _ = fitted(name)
    outputs, explainer = own_output(model, X), Explainer(model, X)
    goal, lowest = float(np.median(outputs)), X.dropna().index[outputs[X.dropna().index].argmin()]
    changes = explainer.predict_counterfactual(X.loc[[lowest]], to=goal).changes()
    assert own_output(model, X.loc[[lowest]].assign(**changes))[0] >= goal


def test_shapley_values_of_a_vote_on_many_variables_are_exact_and_its_members_mean():
    X = normal_table(80, [f"x{i}" for i in range(12)])
    model = vote(forest(), Ridge(), weights=[3, 1]).fit(X, X.x0 * X.x1 + X.sum(axis=1))
    whole, trees, line = (
        Explainer(each, X).predict_parts(X[:1], "shap").result.set_index("variable").sort_index()
        for each in (model, *model.estimators_)
    )
    assert not whole["std_error"].any()
    expected = 0.75 * trees["contribution"] + 0.25 * line["contribution"]
    np.testing.assert_allclose(whole["contribution"], expected, atol=1e-12)


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_merged_members_of_random_ensembles_give_the_ensembles_predictions(seed):
    rng = np.random.default_rng(seed)
    X = normal_table(60, "abcde", seed)
    y = np.append(np.arange(3), rng.integers(rng.integers(1, 4), size=57))
    members = [DecisionTreeClassifier(), ensemble.GradientBoostingClassifier(n_estimators=2)]
    subsets = {"max_features": int(rng.integers(1, 6)), "bootstrap_features": bool(seed % 2)}
    with quietly():
        model = soft_vote(
            *(bagged_classes(member, 2, **subsets) for member in members), weights=rng.random(2)
        ).fit(X, y)
    curves = Explainer(model, X, engine="composed").model_profile(grid={"a": [0.3]}, variables="a")
    np.testing.assert_allclose(
        curves.result["estimate"], model.predict_proba(X.assign(a=0.3)).mean(axis=0), atol=1e-12
    )


def test_many_bagged_trees_are_one_forest_and_are_not_called_once_it_is_checked(monkeypatch):
    model = behind(bagged(DecisionTreeRegressor(max_depth=2), 60, max_features=3)).fit(
        PATCHY, VALUE
    )
    explainer = Explainer(model, PATCHY, engine="trees")
    monkeypatch.setattr(DecisionTreeRegressor, "predict", None)
    assert info_of(explainer, PATCHY).engine == "trees"


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, csr_array, lambda X: (X * 1000).to_numpy(dtype=np.int64) + 2**25]
)
def test_members_get_the_kind_of_table_that_the_wrapper_hands_on(convert):
    X = convert(NUMBERS)
    with quietly():
        model = vote(bagged(light(), 2, max_features=2), extreme(), logged(Ridge())).fit(X, COUNT)
        explainer, expected = Explainer(model, X), model.predict(X)
        result = explainer.predict_parts(X[:5])
    assert result.info[explainer.label].engine == "composed"
    ends = result.result.groupby("observation").last()
    np.testing.assert_allclose(ends["cumulative"], expected[:5], rtol=1e-5)
    np.testing.assert_allclose(ends["baseline"], expected.mean(), rtol=1e-5)


def test_the_member_without_structure_is_named():
    model, X, _ = fitted("vote with opaque members")
    (note,) = info_of(Explainer(model, X), X).notes
    assert "for the member SVR, the step KNNImputer combines columns" in note


def test_an_explainer_survives_transport_and_a_refit_of_a_frozen_member():
    member = Logistic().fit(NUMBERS, LABEL)
    model = CalibratedClassifierCV(FrozenEstimator(member)).fit(NUMBERS, LABEL)
    explainer, expected = Explainer(model, NUMBERS), model.predict_proba(NUMBERS)[0, 1]
    member.fit(-NUMBERS, LABEL)
    result = cloudpickle.loads(cloudpickle.dumps(explainer)).predict_parts(NUMBERS[:1])
    assert result.info[explainer.label].engine == "composed"
    assert result.result["cumulative"].iloc[-1] == pytest.approx(expected)


class Doubling(ensemble.VotingRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


def rounded(member):
    return TransformedTargetRegressor(
        member, func=np.abs, inverse_func=np.rint, check_inverse=False
    )


@pytest.mark.parametrize(
    ("model", "y", "reason"),
    [
        (Doubling(named(forest(), Ridge())), VALUE, "neither linear nor a sum of trees"),
        (rounded(forest()), COUNT, "inverse transform has steps"),
        (
            stack(forest(), final_estimator=KNeighborsRegressor()),
            VALUE,
            "may magnify its members' rounding",
        ),
        (bagged_classes(LinearSVC()), LABEL, "votes"),
        (ensemble.AdaBoostClassifier(Logistic(), n_estimators=3), LABEL, "votes"),
        (bagged(make_pipeline(StandardScaler(), Ridge()), 33), VALUE, "members are pipelines"),
        (bagged(KNeighborsRegressor()), VALUE, "neither linear nor a sum of trees"),
    ],
)
def test_a_wrapper_that_cannot_be_read_safely_is_called_and_says_why(model, y, reason):
    info = info_of(Explainer(model.fit(NUMBERS, y), NUMBERS[:30]), NUMBERS)
    assert info.engine == "encoded"
    assert reason in info.notes[0]


def test_a_step_in_an_isotonic_curve_is_left_to_the_model():
    X = pd.DataFrame({"a": np.append(np.linspace(-1, 1, 100), 0.5 + np.array([-1e-9, 1e-9]))})
    member = FrozenEstimator(Logistic().fit(X, X.a > 0.5))
    model = CalibratedClassifierCV(member, method="isotonic").fit(X, X.a > 0.5)
    assert "steep enough to magnify rounding" in info_of(Explainer(model, X), X).notes[0]


def test_forests_that_all_say_no_share_out_nothing():
    X = normal_table(90, "abc")
    y = np.digitize(X.a * X.b, [-0.2, 0.2])
    model = OneVsRestClassifier(ensemble.RandomForestClassifier(3, random_state=0)).fit(X, y)
    with np.errstate(invalid="ignore"):
        if np.isnan(model.predict_proba(normal_table(5000, "abc"))).any():
            pytest.skip("this version of scikit-learn divides by zero")
    fast, slow = (
        Explainer(model, X, engine=engine).model_profile(grid_points=12, n_curves=None)
        for engine in ("composed", "black_box")
    )
    assert (slow.curves.groupby(["variable", "value", "row"])["estimate"].sum() == 0).any()
    assert_same_numbers(fast, slow)


def test_a_composition_that_is_misread_is_refused_and_the_reason_recorded(monkeypatch):
    model, X, _ = fitted("vote of trees")
    monkeypatch.setitem(
        READERS, "VotingRegressor", lambda m, parts, method: parts.output(m.estimators_[0], method)
    )
    info = info_of(Explainer(model, X), X)
    assert info.engine == "encoded"
    assert "differs from the model's predictions" in info.notes[0]
    with pytest.raises(ValueError, match="engine='trees' cannot serve: the structure differs"):
        Explainer(model, X, engine="trees")


def test_an_offset_is_left_to_the_encoded_engine():
    model, X = fitted("boosted stumps")[0], NUMBERS.assign(shift=NUMBERS.b / 2)
    info = info_of(Explainer(model, X, offset="shift"), X)
    assert (info.engine, "exposure or offset" in info.notes[0]) == ("encoded", True)


@pytest.mark.parametrize("member", [Ridge(), vote(Ridge(), forest())])
def test_a_function_that_fails_only_for_altered_rows_names_such_a_row(member):
    model = TransformedTargetRegressor(member, func=np.square, inverse_func=np.sqrt)
    explainer = Explainer(model.fit(NUMBERS, np.sqrt(NUMBERS.a + 9)), NUMBERS, engine="composed")
    with quietly(), pytest.raises(ValueError, match=r"NaN or infinite predictions.*a=-99"):
        explainer.model_profile(variables="a", grid={"a": [-99, 0]})
