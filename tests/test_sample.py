"""The default sample sees what is rare, stays unbiased, and knows its own error."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from examples import Counting, assert_same_numbers, by_variable, expit, normal_table
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from explainers import Explainer, compare
from explainers.data.sample import Draw, Sample
from explainers.stats.neighbors import Leaves
from explainers.stats.sampler import Request


def flagged(n_rows, share, seed=0, names="xz"):
    data = normal_table(n_rows, names, seed)
    return data.assign(flag=np.random.default_rng([seed, 1]).random(n_rows) < share)


def skewed(n_rows, seed=0):
    data = normal_table(n_rows, ["amount", "z"], seed)
    return data.assign(amount=np.exp(2.5 * data.amount))


def drawn(explainer, request):
    return explainer._models[0].sampler.draw(request)


def test_each_rows_weight_is_right_on_average():
    data, weights = skewed(60), np.random.default_rng(0).uniform(0.5, 2, 60)
    sampler, totals = Explainer(lambda d: d.amount, data, weights=weights)._models[0].sampler, 0
    for seed in range(4000):
        sampler.random_state = seed
        draw = sampler._draw(Request(21))
        totals += np.bincount(draw.positions, draw.weights, 60)
    np.testing.assert_allclose(totals / 4000, weights, rtol=0.15)
    assert totals.sum() / 4000 == pytest.approx(weights.sum(), rel=0.005)


@given(st.integers(1, 80), st.integers(0, 99), st.booleans(), st.booleans())
def test_a_sample_has_n_rows_rows_none_of_weight_zero(n_rows, seed, as_counts, is_calibrated):
    weights = np.random.default_rng(seed).choice([0, 1, 1, 7, 500], 150)
    explainer = Explainer(lambda d: d.amount, skewed(150, seed), weights=weights)
    draw = drawn(explainer, Request(n_rows, False, as_counts, (), is_calibrated))
    assert len(draw.positions) == n_rows
    assert (weights[draw.positions] > 0).all()
    assert (draw.weights > 0).all()


def test_drawing_it_calls_no_model_and_the_calls_do_not_grow_with_the_data():
    sizes = []
    for n_rows in (20_000, 200_000):
        model = Counting(lambda d: d.amount * d.z)
        explainer = Explainer(model, skewed(n_rows))
        model.sizes.clear()
        explainer.model_profile(grid={"amount": [1, 2], "z": [1, 2]})
        sizes.append(sum(model.sizes))
    assert 3900 < sizes[0] <= 4000
    assert 3900 < sizes[1] <= 4000


def test_importance_finds_the_order_with_an_event_in_a_thousand_rows():
    def model(d):
        return expit(-8.4 + 1.5 * d.a + 0.8 * d.b + 0.3 * d.c)

    data = normal_table(200_000, ["a", "b", "c", "noise"])
    y = np.random.default_rng(1).random(len(data)) < model(data)
    for seed in range(8):
        table = Explainer(model, data, y, random_state=seed).model_parts().result
        assert list(table["variable"]) == ["a", "b", "c", "noise"]
        assert table["importance"].iloc[-1] == 0
        assert 1 - table["baseline_loss"][0] == pytest.approx(
            metrics.roc_auc_score(y, model(data)), abs=0.003
        )


@pytest.mark.parametrize("names", ["xz", [f"x{i}" for i in range(40)]], ids=["narrow", "wide"])
def test_a_flag_on_one_row_in_2000_is_seen_by_every_method(names):
    data, other = flagged(100_000, 0.0005, names=names), names[0]
    share, asked = data.flag.mean(), {"variables": "flag"}
    explainer = Explainer(lambda d: 10 * d.flag + d[other], data, 10 * data.flag + data[other])
    comparisons = explainer.model_profile("apc", **asked)
    row = comparisons.result.iloc[0]
    assert row["apc"] == pytest.approx(10)
    assert row["impact"] == pytest.approx(20 * share * (1 - share), rel=0.1)
    assert not any("No comparison" in note for note in comparisons.info["model"].notes)
    for loss in ("mse", lambda y, p: np.mean((y - p) ** 2)):
        rise = explainer.model_parts(loss=loss, **asked).result["importance"][0]
        assert rise == pytest.approx(200 * share * (1 - share), rel=0.1)
    means = explainer.model_profile("conditional", **asked).result["estimate"]
    np.testing.assert_allclose(
        means, (10 * data.flag + data[other]).groupby(data.flag).mean(), atol=0.02
    )
    pair = Explainer(lambda d: 10 * d.flag * d[other], data).model_parts(
        "interactions", variables=["flag", other]
    )
    size = 10 * np.sqrt(np.mean((data.flag * data[other]) ** 2))
    assert by_variable(pair, "h_unnormalized")[f"flag:{other}"] == pytest.approx(size, rel=0.1)


def test_a_rare_group_of_a_column_that_the_model_does_not_take_is_seen():
    data = flagged(50_000, 0.0005)
    explainer = Explainer(LinearRegression().fit(data[["x", "z"]], data.z), data)
    table = explainer.model_profile(
        grid={"x": [0]}, variables="x", groups="flag", n_rows=500
    ).result
    np.testing.assert_allclose(table["estimate"], data.z.groupby(data.flag).mean(), atol=1e-3)


def test_oversampled_rows_are_partners_about_as_often_as_the_data_has_them():
    rng, shares = np.random.default_rng(0), []
    is_rare = np.arange(600) % 4 > 0
    chances = np.where(is_rare, 1.0, 0.1)
    draw = Draw.certain(np.arange(600), 1 / chances)._replace(chances=chances)
    sample = Sample.of(pd.DataFrame(index=range(600)), draw)
    for _ in range(60):
        leaves = Leaves(rng.integers(50, size=(4, 600)) + 50 * np.arange(4)[:, None])
        pairs = leaves.pairs(sample, np.ones(600, dtype=bool), rng)
        shares.append(np.average(is_rare[pairs.partners], weights=pairs.weights))
    # 450 rows stand for themselves, and 150 for ten each. A plain ratio is 5% too high.
    assert np.mean(shares) == pytest.approx(450 / 1950, rel=0.025)


def test_apcs_interval_for_a_rare_flag_covers():
    hits = []
    for seed in range(30):
        explainer = Explainer(lambda d: d.flag * (1 + 2 * d.x), flagged(50_000, 0.002, seed))
        row = explainer.model_profile("apc", variables="flag").result.iloc[0]
        hits.append(row["lower"] <= 1 <= row["upper"])
        assert row["std_error"] < 0.3
    assert sum(hits) >= 26


@pytest.mark.parametrize("exact", [None, False])
def test_shapley_values_of_a_heavy_tail_are_near_their_truth(exact):
    data = skewed(100_000)
    for seed in range(3):
        explainer = Explainer(lambda d: d.amount + d.z, data, random_state=seed)
        result = explainer.predict_parts({"amount": 20, "z": 0}, "shap", exact=exact)
        row = result.result.set_index("variable").loc["amount"]
        assert abs(row["contribution"] - (20 - data.amount.mean())) <= 3 * row["std_error"] + 1e-7
        assert row["std_error"] < 0.1


@pytest.mark.parametrize("way", ["enumerated", "sampled", "trees", "linear"])
def test_shapleys_error_covers_the_sampled_background(way):
    data = normal_table(6000, "abc")
    data["y"] = np.sin(3 * data.a * data.b) + data.c**2
    model = {
        "trees": lambda: RandomForestRegressor(3, max_depth=7, random_state=0).fit(
            data[list("abc")], data.y
        ),
        "linear": lambda: smf.ols("y ~ np.sin(3 * a):np.cos(3 * b) + I(c**2)", data).fit(),
    }.get(way, lambda: lambda d: np.sin(3 * d.a * d.b) + d.c**2)()
    options, errors = {"exact": False, "max_rounds": 1} if way == "sampled" else {}, []

    def values(seed, **options):
        result = Explainer(model, data, "y", random_state=seed).predict_parts(
            data[:3], "shap", **options
        )
        return result.result.sort_values(["observation", "variable"])

    truth = values(0, n_rows=None)
    assert not truth["std_error"].any()
    for seed in range(40):
        table = values(seed, n_rows=300, **options)
        errors += list(
            (table["contribution"].to_numpy() - truth["contribution"])
            / table["std_error"].to_numpy()
        )
    assert 0.9 <= np.mean(np.abs(errors) < 1.96) <= 0.99


def test_bands_cover_the_sample_where_the_fit_is_nearly_certain():
    data = normal_table(20_000, "ab")
    data["y"] = data.a * np.sin(5 * data.b) + 1e-4 * normal_table(20_000, "e", 1).e
    fit, truth = smf.ols("y ~ a:np.sin(5 * b)", data).fit(), np.sin(5 * data.b).mean()
    options = {"variables": "a", "grid": {"a": [1]}, "intervals": True}
    rows = pd.concat(
        Explainer(fit, data, random_state=s).model_profile(**options).result for s in range(40)
    )
    assert ((rows["lower"] < truth) & (truth < rows["upper"])).sum() >= 35
    assert (rows["upper"] - rows["lower"]).mean() < 5.5 * rows["estimate"].std()


def test_the_few_rows_that_have_a_y_are_all_used():
    data = normal_table(300_000, "ab")
    y = (data.a + data.b).where(data.index % 15_000 == 7)
    explainer, known = (
        Explainer(lambda d: d.a, data, y),
        Explainer(lambda d: d.a, data[y.notna()], y.dropna()),
    )
    for method in ("model_performance", "model_parts"):
        ours, theirs = (getattr(own, method)().result for own in (explainer, known))
        pd.testing.assert_frame_equal(ours, theirs)
    assert explainer.model_parts().info["model"].n_rows == 20


def test_all_rows_are_used_where_that_is_cheap_unless_n_rows_is_given():
    data = skewed(100_000)
    explainer = Explainer(LinearRegression().fit(data, data.amount + data.z), data)
    result = explainer.predict_parts({"amount": 20, "z": 0}, "shap")
    assert by_variable(result, "contribution")["amount"] == pytest.approx(20 - data.amount.mean())
    assert result.info[explainer.label].n_rows == 100_000
    assert (
        explainer.predict_parts(data[:1], "shap", n_rows=1000).info[explainer.label].n_rows == 1000
    )
    mixed = compare(explainer, Explainer(lambda d: d.z, data)).predict_parts(data[:1], "shap")
    assert {info.n_rows for info in mixed.info.values()} == {1000}


class TestCounts:
    CELLS = pd.DataFrame(
        [(a, b, c) for a in (0, 1) for b in (0, 1) for c in (0, 1)], columns=list("abc")
    )
    COUNTS = np.array([4000, 100, 100, 10, 10, 100, 100, 4000])

    @staticmethod
    def model(d):
        return d.a + 2 * d.a * d.b + 0.2 * d.c

    def both(self, counts):
        rows = self.CELLS.loc[self.CELLS.index.repeat(counts)]
        return (
            Explainer(self.model, self.CELLS, self.model(self.CELLS), weights=counts),
            Explainer(self.model, rows, self.model(rows)),
        )

    def test_few_give_just_what_the_expanded_rows_give(self):
        weighted, expanded = self.both(self.COUNTS // 10)
        for call in (
            lambda e: e.model_profile("apc"),
            lambda e: e.model_profile("apc_curve"),
            lambda e: e.model_profile(support=True),
            lambda e: e.model_parts(),
        ):
            assert_same_numbers(call(weighted), call(expanded), skip=["curves"])

    def test_many_give_the_comparison_that_their_cells_define(self):
        low, high = self.COUNTS[:4], self.COUNTS[4:]
        sizes = 2 * low * high / (low + high) * np.array([1, 1, 3, 3])
        for explainer in self.both(self.COUNTS):
            row = explainer.model_profile("apc", variables="a").result.iloc[0]
            assert row["impact_absolute"] == pytest.approx(sizes.sum() / 8420, rel=0.15)
