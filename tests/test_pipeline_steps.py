"""Seeing through a pipeline's steps: by multiplying them out, or by a trial that is checked."""

from functools import partial

import category_encoders
import numpy as np
import pandas as pd
import pytest
from engine_checks import assert_served, info_of
from examples import assert_same_numbers, normal_table, quietly
from hypothesis import given, settings
from hypothesis import strategies as st
from model_zoo import GAPS, LABEL, NUMBERS, PATCHY, TEXT, THREE, VALUE
from sklearn import decomposition
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectKBest, SelectorMixin, f_regression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.random_projection import SparseRandomProjection

from explainers import Explainer

PCA = decomposition.PCA


def forest():
    return RandomForestRegressor(4, max_depth=5, random_state=0)


def by_column(*numeric_steps, **options):
    numbers = make_pipeline(SimpleImputer(), *numeric_steps), ["a", "b"]
    squared = FunctionTransformer(lambda k: k**2), ["k"]
    levels = OneHotEncoder(sparse_output=options.pop("is_sparse", False)), ["g"]
    return make_column_transformer(numbers, levels, squared, **options)


POLYNOMIALS = {
    "cubes": ([StandardScaler(), PolynomialFeatures(3), MinMaxScaler()], NUMBERS),
    "components": ([PCA(2, whiten=True)], NUMBERS.to_numpy()),
    "components far from zero": ([PCA(2)], NUMBERS + 1000),
    "squares of components": ([PCA(2), PolynomialFeatures()], NUMBERS),
    "selected products": ([PolynomialFeatures(), SelectKBest(f_regression, k=5), PCA(3)], NUMBERS),
    "products of some columns": ([by_column(PolynomialFeatures())], PATCHY.assign(unused=1.0)),
    "frames": ([by_column(PCA(1)).set_output(transform="pandas"), StandardScaler()], PATCHY),
    "sparse": (
        [by_column(is_sparse=True, sparse_threshold=1), decomposition.TruncatedSVD(3)],
        PATCHY,
    ),
    "a union": ([make_union(decomposition.FastICA(2), SparseRandomProjection(2), "drop")], NUMBERS),
    "factors": ([decomposition.FactorAnalysis(1)], NUMBERS),
    "after an unknown step": ([category_encoders.TargetEncoder(), PolynomialFeatures()], TEXT),
}


@pytest.mark.parametrize("name", POLYNOMIALS)
def test_sums_and_products_before_a_linear_model_are_multiplied_out(name):
    steps, X = POLYNOMIALS[name]
    with quietly():
        model = make_pipeline(*steps, Ridge()).fit(X, VALUE)
    assert_served(model, X, "linear")


def test_a_selector_need_not_record_how_many_columns_it_takes():
    class AllButTheFirst(SelectorMixin, BaseEstimator):
        def fit(self, X, y=None):
            self.mask_ = np.arange(X.shape[1]) > 0
            return self

        def _get_support_mask(self):
            return self.mask_

    model = make_pipeline(StandardScaler(), AllButTheFirst(), PolynomialFeatures(), Ridge())
    assert_served(model.fit(NUMBERS, VALUE), NUMBERS, "linear")


def test_a_polynomial_has_a_link_and_classes():
    model = make_pipeline(by_column(), PolynomialFeatures(), PCA(5), LogisticRegression(C=0.1))
    assert_served(model.fit(PATCHY, THREE), PATCHY, "linear")


@pytest.mark.parametrize(
    ("steps", "last", "reason"),
    [
        ([PCA(2), MinMaxScaler(clip=True)], Ridge(), "MinMaxScaler is not linear"),
        ([PolynomialFeatures(), Normalizer()], Ridge(), "Normalizer is not linear"),
        ([Normalizer(), PCA(2)], Ridge(), "Normalizer combines columns"),
        ([PCA(2)], forest(), "PCA combines columns"),
    ],
)
def test_other_combinations_of_columns_are_left_to_the_black_box(steps, last, reason):
    info = info_of(Explainer(make_pipeline(*steps, last).fit(NUMBERS, VALUE), NUMBERS), NUMBERS)
    assert info.engine == "black_box"
    assert reason in info.notes[0]


class TestLibraries:
    @pytest.mark.parametrize("kind", ["OneHotEncoder", "BinaryEncoder", "CatBoostEncoder"])
    def test_category_encoders(self, kind):
        with quietly():
            model = make_pipeline(getattr(category_encoders, kind)(), forest()).fit(PATCHY, VALUE)
        assert_served(model, PATCHY, "trees")

    def test_one_trial_serves_all_members_behind_it(self):
        last = CalibratedClassifierCV(LogisticRegression(), cv=2)
        model = make_pipeline(category_encoders.WOEEncoder(), last).fit(TEXT, LABEL == "yes")
        assert_served(model, TEXT, "composed")

    def test_feature_engine(self):
        pytest.importorskip("feature_engine")
        from feature_engine import encoding, imputation, outliers

        steps = imputation.MeanMedianImputer(), outliers.Winsorizer(), encoding.OneHotEncoder()
        with quietly():
            assert_served(make_pipeline(*steps, Ridge()).fit(PATCHY, VALUE), PATCHY, "linear")

    def test_skrub(self):
        skrub = pytest.importorskip("skrub")
        X = PATCHY.assign(day=pd.date_range("2020-01-01", periods=len(PATCHY), freq="D"))
        with quietly():
            model = make_pipeline(skrub.TableVectorizer(), forest()).fit(X, VALUE)
            assert_served(model, X, "trees")


class TestImputingFromNeighbors:
    """The step reads other columns only where a value is missing."""

    MODEL = make_pipeline(KNNImputer(), Ridge()).fit(GAPS, VALUE)

    def test_one_missing_value_among_many_rows_is_enough(self):
        X = pd.concat([NUMBERS] * 20, ignore_index=True)
        X.loc[1234, "a"] = np.nan
        info = info_of(Explainer(self.MODEL, X), X)
        assert info.engine == "black_box"
        assert "the step KNNImputer combines columns" in info.notes[-1]

    @pytest.mark.parametrize(
        "call",
        [
            lambda e: e.predict_parts({"a": np.nan, "b": 1.0, "k": 2}),
            lambda e: e.model_profile(grid={"a": [0, np.nan]}),
        ],
    )
    def test_a_missing_value_that_only_the_call_brings_sends_that_call_to_the_black_box(self, call):
        explainer = Explainer(self.MODEL, NUMBERS)
        result = call(explainer)
        assert_same_numbers(result, call(Explainer(self.MODEL, NUMBERS, engine="black_box")))
        assert result.info["Ridge"].engine == "black_box"
        assert "KNNImputer combines columns in some rows" in result.info["Ridge"].notes[-1]
        assert info_of(explainer, NUMBERS).engine == "linear"


WIDE = normal_table(3000, "abcdef").assign(g=np.resize(list("uvw"), 3000))
WIDE.loc[77, "g"], WIDE.loc[1500, "f"] = "rare", np.nan


def copy_where(condition, frame):
    """Column ``a`` takes the value of ``b`` in the rows that meet a condition."""
    return frame.assign(a=frame.a.mask(condition(frame), frame.b), g=frame.g == "u").fillna(0)


def trap(condition):
    step = FunctionTransformer(partial(copy_where, condition))
    return make_pipeline(step, Ridge()).fit(WIDE, WIDE.a + WIDE.c)


class TestCodeOfTheUsersOwn:
    def test_it_is_not_relied_on_unless_an_engine_is_named(self):
        model = trap(lambda d: d.c > np.inf)
        info = info_of(Explainer(model, WIDE[:50]), WIDE)
        assert info.engine == "black_box"
        assert "FunctionTransformer runs code of your own" in info.notes[0]
        assert_served(model, WIDE, "linear", engine="linear")

    def test_it_is_found_inside_a_librarys_step(self):
        skrub = pytest.importorskip("skrub")
        step = skrub.ApplyToCols(FunctionTransformer(lambda frame: frame * 2))
        model = make_pipeline(step, Ridge()).fit(NUMBERS, VALUE)
        assert "code of your own" in info_of(Explainer(model, NUMBERS), NUMBERS).notes[0]

    def test_on_a_single_column_it_needs_no_trust(self):
        steps = make_column_transformer(
            (FunctionTransformer(lambda a: a**2), ["a"]),
            (category_encoders.TargetEncoder(), ["b", "g"]),
        )
        assert_served(make_pipeline(steps, Ridge()).fit(TEXT, VALUE), TEXT, "linear")

    @pytest.mark.parametrize(
        "condition",
        [
            lambda d: d.f.isna(),
            lambda d: d.g == "rare",
            lambda d: d.c >= WIDE.c.max(),
            lambda d: (d.g == "rare") & d.f.isna(),
            lambda d: (d.c >= WIDE.c.max()) & (d.d <= WIDE.d.min()),
            lambda d: (d.c >= WIDE.c.max()) & (d.d <= WIDE.d.min()) & (d.e >= WIDE.e.max()),
        ],
    )
    def test_the_trial_meets_missing_values_rare_levels_extremes_and_their_pairs(self, condition):
        assert condition(WIDE).sum() <= 1
        with pytest.raises(ValueError, match="FunctionTransformer combines columns"):
            Explainer(trap(condition), WIDE, engine="linear")

    @pytest.mark.parametrize(
        "condition",
        [
            lambda d: d.c == 0.123,
            lambda d: (d.c == 0.123) & (d.g == "rare"),
            lambda d: (d.c == 0.123) & (d.d == 0.456) & (d.e > 1),
        ],
    )
    def test_the_observations_own_values_are_checked_against_the_background(self, condition):
        model, row = trap(condition), WIDE[:1].assign(c=0.123, d=0.456, e=0.0)
        fast, slow = (
            Explainer(model, WIDE[:300], engine=e).predict_parts(row)
            for e in ("linear", "black_box")
        )
        assert fast.info["Ridge"].engine == "black_box"
        assert_same_numbers(fast, slow)

    def test_every_background_row_is_checked_and_not_only_the_probe_rows(self):
        probed = Explainer(lambda d: d.a, WIDE)._models[0].dataset.probe_rows
        value = WIDE.c[np.setdiff1d(WIDE.index, probed)[0]]
        explainer = Explainer(trap(lambda d: d.c == value), WIDE, engine="linear")
        assert explainer.predict_parts(WIDE[:1], n_rows=None).info["Ridge"].engine == "black_box"

    def test_a_column_that_is_constant_in_the_trial_is_not_taken_for_constant(self):
        step = FunctionTransformer(lambda d: d.assign(far=np.maximum(d.a, 9)))
        model = make_pipeline(step, Ridge()).fit(NUMBERS * 9, np.maximum(NUMBERS.a * 9, 9))
        row = NUMBERS[:1].assign(a=20.0)
        result = Explainer(model, NUMBERS, engine="linear").predict_parts(row)
        assert "constant in its trial" in result.info["Ridge"].notes[-1]
        assert result.result["cumulative"].iloc[-1] == pytest.approx(model.predict(row)[0])


@settings(max_examples=8)
@given(st.integers(2, 11), st.data())
def test_the_trial_finds_any_shuffle_of_columns_and_any_pair_that_is_combined(width, data):
    X = np.random.default_rng(0).normal(size=(30, width))
    positions = st.integers(0, width - 1)
    sources = data.draw(st.lists(positions, min_size=1, max_size=6))
    first, second = data.draw(positions), data.draw(positions)
    step = FunctionTransformer(lambda x: np.c_[np.tanh(x[:, sources]), x[:, first] * x[:, second]])
    model = make_pipeline(step, Ridge()).fit(X, X.sum(axis=1))
    if first != second:
        with pytest.raises(ValueError, match="combines columns"):
            Explainer(model, X, engine="linear")
        return
    fast, slow = (
        Explainer(model, X, engine=e).predict_parts(X[0]) for e in ("linear", "black_box")
    )
    assert fast.info["Ridge"].engine == "linear"
    assert_same_numbers(fast, slow)
