"""The neighbors behind APC, support and conditional importance."""

import pickle

import numpy as np
import pandas as pd
import pytest
from examples import expit, mixed_table, normal_table
from hypothesis import given, settings
from hypothesis import strategies as st

from explainers import Explainer, compare
from explainers.data.sample import Sample
from explainers.stats.neighbors import ForestCache, NeighborForests, forests


def neighbors_of(data, name):
    dataset = Explainer(lambda d: np.zeros(len(d)), data)._models[0].dataset
    found = NeighborForests(dataset.schema, Sample.of(data), 0, ForestCache())
    return found.grow(dataset.axes.one(name))


def pairs_of(data, name="u"):
    neighbors, present = neighbors_of(data, name), data[name].notna().to_numpy()
    return neighbors.pairs(neighbors.sample, present, np.random.default_rng(0))


def comparison(model, data, **options):
    result = Explainer(model, data, **options).model_profile("apc", variables="u")
    return result.result.iloc[0], " ".join(result.info["model"].notes)


@pytest.mark.parametrize(
    "mean",
    [
        lambda d: 1.2 * d.a,
        lambda d: d.a**2,
        lambda d: d.a * d.b - d.c * d.d,
        lambda d: d.a * d.b * d.c,
        lambda d: np.maximum(d.a, d.c),
        lambda d: np.where(d.b > 0.5, d.a, -d.a),
        lambda d: np.hypot(d.a + d.b, d.c),
        lambda d: np.sin(3.0 * d.town.astype(int) ** 2),
    ],
)
def test_partners_differ_as_two_draws_given_the_other_inputs_do(mean):
    data = normal_table(2000, "uabcd").assign(town=pd.Categorical(np.arange(2000) % 70))
    data["u"] = mean(data) + 0.3 * data.u
    pairs, u = pairs_of(data), data.u.to_numpy()
    squares = np.square(u[pairs.partners] - u[pairs.starts])
    assert np.average(squares, weights=pairs.weights) == pytest.approx(2 * 0.3**2, rel=0.1)


def test_on_a_ratio_of_skewed_inputs_the_comparison_is_the_closed_form():
    data = np.exp(normal_table(2000, "uabc"))
    data["u"] = data.a / data.b * data.u**0.2
    row, _ = comparison(lambda d: np.log(d.u), data)
    assert row["impact"] == pytest.approx(0.2 * 2 / np.sqrt(np.pi), rel=0.05)
    assert row["match"] == "good"


def test_partners_have_the_spread_of_their_starting_row():
    data = normal_table(2000, "uab").assign(u=lambda d: d.u * np.exp(d.a))
    pairs = pairs_of(data)
    scaled = data.u.to_numpy()[pairs.partners] / np.exp(data.a.to_numpy()[pairs.starts])
    assert scaled.std() == pytest.approx(1, rel=0.06)


@pytest.mark.parametrize("values", [("no", "yes"), (0, 7), (0.0, None)])
def test_a_level_or_a_zero_is_offered_as_often_as_the_other_inputs_make_it(values):
    data = normal_table(2000, "uabc")
    chance = expit(3 * data.a * data.b).to_numpy()
    is_first = np.random.default_rng(1).random(2000) < chance
    data["u"] = np.where(is_first, values[0], np.exp(data.u) if values[1] is None else values[1])
    pairs = pairs_of(data)
    for rows in (chance < 0.1, chance > 0.9):
        own = pairs.take(rows[pairs.starts])
        found = np.average(is_first[own.partners], weights=own.weights)
        assert found == pytest.approx(chance[rows].mean(), abs=0.02)


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.integers(2, 150), st.sampled_from(list(mixed_table())))
def test_pairs_join_rows_that_have_a_value_in_any_order_of_the_columns(seed, n_rows, name):
    data = mixed_table(n_rows, seed)
    pairs, present = pairs_of(data, name), data[name].notna().to_numpy()
    assert present[pairs.starts].all() & present[pairs.partners].all()
    assert (pairs.starts != pairs.neighbors).all()
    assert (pairs.weights >= 0).all() & np.isfinite(pairs.weights).all()
    np.testing.assert_equal(tuple(pairs), tuple(pairs_of(data.iloc[:, ::-1], name)))


class TestCheck:
    @pytest.mark.parametrize("exact", [lambda d: d.a / d.b, lambda d: d.a * d.b + d.c])
    def test_an_input_that_the_others_determine_is_unsupported(self, exact):
        data = np.exp(normal_table(1000, "abc")).assign(u=exact)
        row, notes = comparison(lambda d: d.u, data)
        assert row["overlap"] < 0.01
        assert row["match"] == "poor"
        assert "No comparison is supported for 'u'" in notes

    def test_dependence_that_no_term_finds_makes_the_match_poor(self):
        data = normal_table(2000, "uab")
        data["u"] = np.sign(np.sin(5 * data.a) * np.sin(5 * data.b)) + 0.3 * data.u
        row, notes = comparison(lambda d: d.u, data)
        assert row["match"] == "poor"
        assert "poorly matched for 'u'" in notes
        assert row["impact_std_error"] > 0.1 * row["impact"]
        # All pairs have the same slope, so no choice of them can bias it.
        assert row["std_error"] < 1e-9
        curve = Explainer(lambda d: d.u, data).model_profile("apc_curve", variables="u")
        assert "poorly matched for 'u'" in " ".join(curve.info["model"].notes)

    @pytest.mark.parametrize("counts", [False, True])
    def test_plainly_correlated_inputs_match_well_even_with_copied_rows(self, counts):
        data = normal_table(400, "abcdefgh").cumsum(axis=1)
        weights = 1 + np.arange(400) % 4 if counts else None
        table = Explainer(lambda d: d.a, data, weights=weights).model_profile("apc").result
        assert set(table["match"]) == {"good"}

    def test_an_oversampled_flag_that_depends_on_nothing_is_offered_to_all_rows_alike(self):
        data = normal_table(100_000, "ab").assign(u=np.arange(100_000) % 2000 == 0)
        row, _ = comparison(lambda d: d.u * d.a, data)
        # Half of the pairs start from the 50 flagged rows, and the other half from all rows.
        assert row["std_error"] == pytest.approx(data.a[data.u].std() / np.sqrt(50) / 2, rel=0.4)

    def test_transitions_and_the_papers_weights_are_not_checked(self):
        explainer = Explainer(lambda d: d.u, normal_table(50, "uv"))
        for options in ({"transition": {"u": (0, 1)}}, {"neighbors": "mahalanobis"}):
            assert set(explainer.model_profile("apc", **options).result["match"]) == {""}


@pytest.mark.parametrize(("unit", "origin"), [(1e-30, 0), (1e30, 0), (1, 1.7e9)])
def test_a_product_is_found_whatever_the_units_and_origins(unit, origin):
    data = normal_table(2000, "uabc")
    mean = (data.a * data.b).to_numpy()
    values = (mean + 0.1 * data.u).to_numpy()
    pairs = pairs_of(data.assign(u=values) * unit + origin)
    differences = values[pairs.partners] - values[pairs.starts]
    # Two normal draws are 2 / sqrt(pi) standard deviations apart on average.
    distance = np.average(np.abs(differences), weights=pairs.weights)
    assert distance == pytest.approx(0.2 / np.sqrt(np.pi), rel=0.08)


class TestSharing:
    @pytest.fixture
    def matched(self, monkeypatch):
        calls, match = [], forests.match
        monkeypatch.setattr(forests, "match", lambda *given: calls.append(1) or match(*given))
        return calls

    def test_each_input_is_matched_once_for_all_calls_and_models(self, matched):
        data = normal_table(200, "uv")
        first, second = Explainer(lambda d: d.u, data), Explainer(lambda d: d.v, data, label="v")
        first.model_profile("apc")
        first.model_profile("apc_curve")
        first.model_profile(support=True)
        compare(first, second).model_profile("apc")
        assert len(matched) == 2

    @pytest.mark.parametrize(("rare_class", "n_samples"), [(False, 1), (True, 2)])
    def test_methods_share_a_drawn_sample_unless_y_needs_its_own(
        self, matched, rare_class, n_samples
    ):
        data = normal_table(5000, "uv")
        y = np.arange(5000) % 100 == 0 if rare_class else data.u.mask(data.index < 5, 9)
        explainer = Explainer(lambda d: expit(d.u), data, y)
        explainer.model_profile("apc")
        explainer.model_profile(support=True)
        explainer.predict_profile(data[:1], support=True)
        assert len(matched) == 2
        explainer.model_parts("conditional")
        assert len(matched) == 2 * n_samples

    def test_an_inputs_pairs_do_not_depend_on_what_was_searched_before(self, monkeypatch):
        data = np.exp(normal_table(500, "uabc") / 2)
        data["u"] = data.a / data.b + np.maximum(data.a, data.c) + 0.2 * data.u

        def last(names):
            result = Explainer(lambda d: d.u**2, data).model_profile("apc", variables=names).result
            return result.set_index("variable").loc["u", ["apc", "impact", "std_error"]].tolist()

        alone = last(["u"])
        assert last(["a", "b", "c", "u"]) == alone
        monkeypatch.setattr("explainers.stats.regression.inputs._PROPOSAL_BYTES", 1)
        assert last(["a", "u"]) == pytest.approx(alone)

    def test_what_is_kept_is_bounded_and_is_not_pickled(self, matched, monkeypatch):
        monkeypatch.setattr(forests, "_CACHE_BYTES", 200_000)
        explainer = Explainer(lambda d: d.a, normal_table(200, "abcdef"))
        explainer.model_profile("apc")
        cache = explainer._models[0].forests
        assert len(matched) == 6
        assert 0 < len(cache._kept) < 6
        assert not pickle.loads(pickle.dumps(cache))._kept

    def test_rows_that_are_edited_in_place_get_new_neighbors(self, monkeypatch):
        monkeypatch.setattr("explainers.data.dataset.SNAPSHOT_BYTES", 0)
        values = normal_table(300, "uv").to_numpy().copy()
        explainer = Explainer(lambda rows: rows[:, 0], values)
        assert explainer.model_profile("apc").result["overlap"].min() > 0.9
        values[:, 1] = 2 * values[:, 0]
        assert explainer.model_profile("apc").result["overlap"].max() < 0.1


class TestNewRows:
    def test_a_number_is_plausible_in_the_central_95_percent_given_the_other_inputs(self):
        data, new = normal_table(2000, "uvw"), normal_table(4000, "uvw", 1)
        neighbors = neighbors_of(data.assign(u=data.v * data.w + 0.3 * data.u), "u")
        found = neighbors.plausible(new.assign(u=new.v * new.w + 0.6 * new.u))
        assert found[new.u.abs() < 0.6].mean() > 0.97
        assert found[new.u.abs() > 1.5].mean() < 0.03
        assert not neighbors.plausible(new.assign(u=np.nan)).any()
        assert neighbors.plausible(new[:0]).shape == (0,)

    def test_a_level_or_a_missing_value_is_plausible_where_the_data_has_it(self):
        data = normal_table(1000, "v").assign(u=lambda d: np.where(d.v > 0, "high", "low"))
        data["u"] = data.u.mask(data.v > 1)
        new = pd.DataFrame({"v": np.repeat([-1, 0.5, 2], 4), "u": ["low", "high", None, "new"] * 3})
        found = neighbors_of(data, "u").plausible(new.astype(data.dtypes))
        np.testing.assert_array_equal(found.reshape(3, 4), np.eye(3, 4))


@pytest.mark.parametrize("n_rows", [1, 2, 7, 60])
def test_degenerate_columns_give_a_table(n_rows):
    rng = np.random.default_rng(n_rows)
    data = normal_table(n_rows, "ab").assign(
        constant=1.0,
        empty=np.nan,
        huge=lambda d: d.a * 1e140,
        tiny=lambda d: np.exp(d.b) * 1e-140,
        outlier=lambda d: d.a.mask(d.index == 0, 1e12),
        infinite=lambda d: d.b.mask(d.index == 0, np.inf),
        label=[f"id{i}" for i in range(n_rows)],
        seldom=lambda d: d.a.where(d.index < 8),
        zeros=lambda d: d.b * (rng.random(n_rows) < 0.2),
    )
    explainer = Explainer(lambda d: 2 * d.a + 0 * d.b, data)
    table = explainer.model_profile("apc").result
    table = table[table["variable"] != "seldom (missing)"]
    assert set(table["variable"]) == set(data)
    assert set(table["match"]) <= {"good", "poor"}
    assert table["apc"][table["variable"] == "a"].fillna(2).item() == pytest.approx(2)
    for name in data:
        assert neighbors_of(data, name).plausible(data).shape == (n_rows,)
