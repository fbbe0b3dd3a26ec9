"""Rules: slices, disagreement and the surrogate tree."""

import enum
import itertools
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import credit, expit, normal_table, pipeline
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import linear_model, metrics
from sklearn.model_selection import cross_validate
from sklearn.tree import DecisionTreeRegressor

from explainers import Explainer, compare, cross_validated, load
from explainers.model.outputs import Family, Target
from explainers.stats.row_losses import is_surely_higher, loss_interval, row_losses
from explainers.stats.rules.halves import Half
from explainers.stats.rules.thresholds import round_number

GRADES = list("ABCDEF")


def people(n_rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    return normal_table(n_rows, "uvw", seed).assign(
        age=rng.integers(18, 80, n_rows),
        home=rng.choice(["owner", "rent", "other", "parents", "boat"], n_rows),
        income=np.where(rng.random(n_rows) < 0.15, np.nan, rng.integers(1, 200, n_rows)),
        grade=pd.Categorical.from_codes(rng.integers(6, size=n_rows), GRADES, ordered=True),
    )


def noisy(data, scale=1, bias=0, seed=1, **options):
    errors = np.random.default_rng(seed).normal(size=len(data)) * scale + bias
    return Explainer(lambda rows: rows.u, data, data.u + errors, label="f", **options)


def surrogate_of(data, is_high, **options):
    return Explainer(lambda rows: 1.0 * is_high(rows), data, label="f", **options).model_surrogate()


def high_rules(result):
    return result.result.query("estimate > 0.5")["rule"].tolist()


def young_tenants(rows):
    return (rows.age <= 31) & rows.home.isin(["rent", "other"])


@pytest.mark.parametrize(
    ("is_high", "text"),
    [
        (young_tenants, "home is other or rent and age <= 31"),
        (lambda r: r.age.between(31, 50), "30 < age <= 50"),
        (lambda r: r.u > 0.5, "u > 0.5"),
        (lambda r: r.home != "boat", "home is not boat"),
        (lambda r: r.grade.isin(list("BCD")), "grade is B to D"),
        (lambda r: r.income.isna(), "income is missing"),
        (lambda r: r.income.notna(), "income is not missing"),
        (lambda r: r.income <= 90, "income <= 90 (not missing)"),
        (lambda r: ~(r.income > 90), "income <= 90 (or missing)"),
    ],
)
def test_a_step_is_found_and_reads_as_one_would_write_it(is_high, text):
    data, other = people(), people(500, seed=5)
    result = surrogate_of(data, is_high)
    assert high_rules(result) == [text]
    assert result.result["fidelity"].iloc[0] == pytest.approx(1)
    pd.testing.assert_frame_equal(result.select(text, other), other[is_high(other)])
    for row in result.result.itertuples():
        assert other.query(row.query).index.equals(result.select(row.Index, other).index)


class Colour(enum.Enum):
    RED, BLUE = 1, 2


STEPS = np.arange(400) % 20
DAYS = pd.Timestamp("2024-02-20") + pd.to_timedelta(STEPS, "D")
COLUMNS = {
    "float32": ((STEPS / 10 - 0.6).round(1).astype(np.float32), "x > 0.3"),
    "tiny": ([float(f"{step}e-12") for step in STEPS], "x > 9e-12"),
    "huge integers": (STEPS + 2**60, f"x > {2**60 + 9}"),
    "decimals": ([Decimal(int(step) - 6) / 10 for step in STEPS], "x > 0.3"),
    "nullable": (pd.array(STEPS, "Int64"), "x > 9"),
    "infinite": (np.where(STEPS > 9, np.inf, STEPS), "x > 10"),
    "two numbers": (1.0 * (STEPS > 9), "x is 1"),
    "booleans": (STEPS > 9, "x is True"),
    "times": (DAYS + pd.Timedelta(hours=7), "x >= 2024-03-01"),
    "times in a zone": (DAYS.tz_localize("Asia/Tokyo"), "x >= 2024-03-01"),
    "dates": (DAYS.date, "x >= 2024-03-01"),
    "durations": (pd.to_timedelta(STEPS, "D"), "x >= 10 days"),
    "intervals": (pd.cut(STEPS, [-1, 9, 19]), "x is (9, 19]"),
    "enums": ([Colour.BLUE if step > 9 else Colour.RED for step in STEPS], "x is Colour.BLUE"),
    "misleading text": (np.where(STEPS > 9, "a or b", "missing"), 'x is "a or b"'),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_every_kind_of_column_gives_a_true_rule_that_survives_saving(kind, tmp_path):
    values, text = COLUMNS[kind]
    data = pd.DataFrame({"x": values, "step": STEPS})
    result = Explainer(lambda rows: 1.0 * (rows.step > 9), data).model_surrogate(variables="x")
    assert high_rules(result) == [text]
    for copy in (
        result,
        load(result.save(tmp_path / "r.json")),
        pickle.loads(pickle.dumps(result)),
    ):
        assert copy.select(text, data).index.tolist() == np.flatnonzero(STEPS > 9).tolist()
        copy.tables()["conditions"].to_parquet(tmp_path / "conditions.parquet")
    for row in result.result.dropna(subset="query").itertuples():
        assert data.query(row.query, engine="python").index.equals(
            result.select(row.rule, data).index
        )


@given(st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=2, unique=True))
def test_a_round_threshold_separates_its_two_values(ends):
    low, high = sorted(ends)
    assert low <= float(round_number(low, high)) < high


@given(st.integers(0, 10_000), st.sampled_from([None, 300]))
def test_leaves_divide_the_rows_and_n_and_share_are_those_of_select(seed, n_rows):
    data, rng = people(600, seed), np.random.default_rng(seed)
    a, b, weights = rng.normal(size=5), rng.normal(size=6), rng.random(600)

    def model(rows):
        homes = rows.home.map(dict(zip(sorted(set(data.home)), a, strict=True))).astype(float)
        return homes + b[rows.grade.cat.codes] + np.sin(rows.income.fillna(seed) / 30)

    result = Explainer(model, data, weights=weights).model_surrogate(n_rows=n_rows)
    chosen = [result.select(rule, data).index for rule in result.result["rule"]]
    assert sorted(itertools.chain(*chosen)) == list(data.index)
    assert result.result["n"].tolist() == list(map(len, chosen))
    assert result.result["share"].tolist() == pytest.approx(
        [weights[x].sum() / weights.sum() for x in chosen]
    )
    assert [list(data.query(q).index) for q in result.result["query"]] == list(map(list, chosen))


def test_select_returns_the_kind_of_table_that_it_is_given():
    array = np.random.default_rng(0).integers(10, size=(300, 2)).astype(float)
    result = Explainer(lambda rows: 1.0 * (rows[:, 1] > 6), array).model_surrogate()
    wanted, frame = array[array[:, 1] > 6], pl.DataFrame(array, ["x0", "x1"])
    assert np.array_equal(result.select("x1 > 6", array), wanted)
    assert result.select(1, array.tolist()) == wanted.tolist()
    assert np.array_equal(result.select(1, sparse.coo_matrix(array)).toarray(), wanted)
    assert result.select(np.int64(1), frame).equals(frame.filter(pl.col("x1") > 6))
    assert result.select(1, frame.to_arrow())["x0"].to_pylist() == wanted[:, 0].tolist()
    assert result.select(1, frame.to_pandas()[:0]).empty


def test_select_names_what_is_wrong():
    data = people(500)
    result = surrogate_of(data, lambda rows: rows.age > 40)
    for rule, rows, message in [
        ("age > 4", data, "Did you mean 'age > 40'"),
        (2, data, "no row 2"),
        (0, data.drop(columns="age"), "needs 'age'"),
        (0, data.astype({"age": str}), "compares 'age' with 40"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.select(rule, rows)


def test_the_fidelity_of_one_split_of_a_normal_input_is_two_over_pi():
    tree = Explainer(lambda rows: rows.u, people(20_000)).model_surrogate(depth=1).result
    assert tree["rule"].tolist() == ["u <= 0", "u > 0"]
    assert tree["estimate"].tolist() == pytest.approx([-0.798, 0.798], abs=0.03)
    assert tree["fidelity"].iloc[0] == pytest.approx(2 / np.pi, abs=0.02)


def test_a_surrogate_claims_nothing_for_a_model_that_no_tree_follows():
    result = Explainer(lambda rows: np.sin(1e5 * rows.u), people(400)).model_surrogate()
    assert result.result["fidelity"].iloc[0] < 0.02
    assert result.describe().startswith("No short rule")


def test_looking_ahead_finds_the_split_that_pays_off_one_step_later():
    data = pd.DataFrame(itertools.product([False, True], repeat=3), columns=list("abc"))
    explainer = Explainer(lambda r: 3.0 * (r.a ^ r.b) + r.c, data, weights=np.full(8, 500))
    assert set(explainer.model_surrogate(depth=2).conditions["variable"]) == {"a", "b"}


def test_one_tree_serves_targets_of_very_different_sizes():
    def model(rows):
        return pd.DataFrame({"large": 1e9 * (rows.u > 0), "small": 1.0 * (rows.age > 40)})

    tree = Explainer(model, people()).model_surrogate().result
    assert tree["fidelity"].min() > 0.99


@pytest.mark.parametrize("n_rows", [1, 2, 9])
def test_a_few_rows_give_no_rules(n_rows):
    data = people(n_rows)
    first, second = noisy(data), Explainer(lambda rows: rows.v, data)
    assert first.model_surrogate().result["rule"].tolist() == ["all rows"]
    for result in (
        first.model_diagnostics("slices"),
        compare(first, second).model_diagnostics("disagreement"),
    ):
        assert result.result.empty
        assert result.plot().data


def test_a_planted_slice_is_found_with_its_true_loss():
    data = people(6000)
    result = noisy(data, 1 + 2 * young_tenants(data)).model_diagnostics("slices")
    (row,) = result.result.itertuples()
    assert sorted(row.rule.split(" and ")) == ["age <= 31", "home is other or rent"]
    assert row.lower < 9 < row.upper
    assert row.rest_loss == pytest.approx(1, abs=0.1)
    assert (row.n, row.cause) == (young_tenants(data).sum(), "spread")
    assert "years <= 31" in result.describe(names={"age": "years"})


def test_a_small_slice_in_the_middle_of_two_numbers_is_found():
    data = people(5000)
    inside = data.v.between(0, 0.45) & data.w.between(-0.45, 0)
    result = noisy(data, bias=2 * inside).model_diagnostics("slices")
    found = data.index.isin(result.select(0, data).index)
    assert (found & inside).sum() > 0.7 * (found | inside).sum()
    row = result.result.iloc[0]
    assert row["observed"] - row["predicted"] == pytest.approx(2, abs=0.5)
    assert "too low" in result.describe()


def test_slices_use_a_column_that_the_model_does_not_take_only_when_it_is_named():
    data = people()
    y = data.u + data.v * (1 + 3 * (data.home == "boat"))
    explainer = Explainer(linear_model.LinearRegression().fit(data[["u"]], y), data, y)
    assert explainer.model_diagnostics("slices").result.empty
    named = explainer.model_diagnostics("slices", variables=["u", "home"])
    assert named.result["rule"].tolist() == ["home is boat"]
    with pytest.raises(ValueError, match="Did you mean 'home'"):
        explainer.model_diagnostics("slices", variables="hme")


def test_noise_rarely_gives_a_slice_and_an_empty_result_still_works(tmp_path):
    data = people(600)
    scales = np.random.default_rng(0).lognormal(size=(30, 600))
    results = [noisy(data, x, seed=i).model_diagnostics("slices") for i, x in enumerate(scales)]
    empty = [result for result in results if result.result.empty]
    assert len(empty) >= 28
    result = load(empty[0].save(tmp_path / "slices.json"))
    assert result.describe().startswith("No slice was found")
    assert "Nothing was found" in repr(result)
    assert "squared error" in result.to_html(tmp_path / "slices.html").read_text("utf-8")
    with pytest.raises(ValueError, match="no rules"):
        result.select(0, data)


def test_rounding_errors_of_a_perfect_model_are_no_weakness():
    data = people()
    assert noisy(data, 1e-15 * (data.age > 70)).model_diagnostics("slices").result.empty


@pytest.mark.parametrize("n_inside", [15, 60, 200, 900])
def test_the_test_of_a_slice_holds_its_level_on_skewed_losses(n_inside):
    rng, everyone = np.random.default_rng(0), Half(np.arange(1000), np.ones(1000), np.ones(1000))
    sides = [everyone.where((everyone.rows < n_inside) == side) for side in (True, False)]
    for losses in (rng.lognormal(0, 3, (400, 1000)), 1.0 * (rng.random((400, 1000)) < 0.02)):
        assert np.mean([is_surely_higher(x, *sides, 0.05) for x in losses]) <= 0.04


def test_the_interval_of_a_mean_squared_error_covers():
    rows = Half(np.arange(60), np.ones(60), np.ones(60))
    losses = np.random.default_rng(0).chisquare(1, (1000, 60))
    rest = Half(np.arange(1000), np.ones(1000), np.ones(1000)).mean(losses[:, 0])
    lower, upper = np.transpose([loss_interval(rows.mean(x), rest, 0.05) for x in losses])
    assert 0.93 < np.mean((lower <= 1) & (upper >= 1)) < 0.98


def test_a_count_measures_like_so_many_equal_rows():
    values, counts = np.array([1.0, 4.0, 9.0]), np.array([5.0, 1.0, 3.0])
    repeated = values.repeat(counts.astype(int))
    mean = Half(np.arange(3), counts, counts).mean(values)
    assert (mean.value, mean.variance) == pytest.approx((repeated.mean(), stats.sem(repeated) ** 2))


def test_row_losses_average_to_the_metrics_of_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    y, mean = rng.poisson(3, (50, 1)) + 1.0, rng.uniform(1, 6, (50, 1))

    def loss(kind, y=y, mean=mean, **declared):
        return row_losses(Target(kind, **declared), 0, y, mean).values.mean()

    for power in (1, 1.5, 2, 3):
        wanted = metrics.mean_tweedie_deviance(y, mean, power=power)
        assert loss("value", family=Family(power)) == pytest.approx(wanted)
    best, fitted = (stats.nbinom.logpmf(y, 2, 2 / (2 + m)).mean() for m in (y, mean))
    assert loss("count", family=Family(alpha=0.5)) == pytest.approx(2 * (best - fitted))
    assert loss("count", y - 1) == pytest.approx(metrics.mean_poisson_deviance(y - 1, mean))
    assert loss("value") == pytest.approx(metrics.mean_squared_error(y, mean))
    pinball = metrics.mean_pinball_loss(y, mean, alpha=0.9)
    assert loss("quantile", quantiles=(0.9,)) == pytest.approx(pinball)
    assert loss("probability", 1.0 * (y > 3), mean / 7) == pytest.approx(
        metrics.log_loss(y > 3, mean / 7)
    )


def test_hard_cases_are_told_from_rows_that_the_model_gets_wrong():
    data = people(8000)

    def model(rows):
        return np.where(rows.age > 65, 0.5, expit(8 * np.sign(rows.u) * 0.4))

    truth = np.where((data.home == "boat") & (data.age <= 30), 0.5, model(data))
    y = (np.random.default_rng(3).random(8000) < truth).astype(int)
    result = Explainer(model, data, y, target_class=1).model_diagnostics("slices")
    wrong, hard = result.result.iloc[0], result.result.set_index("rule").loc["age > 65"]
    assert "home is boat" in wrong["rule"]
    assert wrong["cause"] == "overconfidence"
    assert hard["cause"] == "hard cases"
    assert (hard["loss"], hard["expected_loss"]) == pytest.approx((np.log(2), np.log(2)))
    assert "may only be hard cases" in result.describe()


def test_three_classes_share_one_loss_and_the_class_that_is_off_is_named():
    data = people()
    y = pd.Series(np.digitize(data.u + 0.3 * data.v, [-0.5, 0.5])).map(dict(enumerate("abc")))
    model = linear_model.LogisticRegression().fit(data[["u"]], y)
    explainer = Explainer(model, data, y.mask(data.age > 70, "c"))
    result = explainer.model_diagnostics("slices", variables="age")
    assert result.result[["output", "rule", "class", "observed"]].iloc[0].tolist() == [
        *("all classes", "age > 70", "c", pytest.approx(1))
    ]
    assert "probability of c" in result.describe()
    assert result.plot().data


def test_a_quantile_model_is_held_against_the_observed_quantile():
    data = people(2000)
    model = linear_model.QuantileRegressor(quantile=0.9, alpha=0)
    y = data.u + data.v * (1 + 4 * (data.age > 65))
    explainer = Explainer(model.fit(data[["u"]][:300], y[:300]), data, y)
    result = explainer.model_diagnostics("slices", variables="age")
    row = result.result.iloc[0]
    assert (row["rule"], row["cause"]) == ("age > 65", "bias")
    assert row["observed"] == pytest.approx(5 * stats.norm.ppf(0.9), abs=1.3)
    assert "pinball loss" in result.describe()


def test_slices_refuse_scores_and_a_missing_y():
    data = normal_table(100, "uv")
    scorer = linear_model.RidgeClassifier().fit(data, data.u > 0)
    with pytest.raises(ValueError, match="only scores"):
        Explainer(scorer, data, data.u > 0).model_diagnostics("slices")
    with pytest.raises(ValueError, match="has none"):
        Explainer(lambda rows: rows.u, data).model_diagnostics("slices")


def test_disagreement_says_where_models_differ_and_which_is_right():
    data = people()
    first = noisy(data, bias=2 * young_tenants(data))
    second = Explainer(lambda rows: rows.u + 2 * young_tenants(rows), data, label="g")
    result = compare(first, second).model_diagnostics("disagreement")
    table = result.result
    assert table["rule"].tolist() == ["home is other or rent and age <= 31"] * 2
    assert table["difference"].tolist() == pytest.approx([0, 2])
    assert table["observed"].iloc[0] == pytest.approx(table["estimate"].iloc[1], abs=0.3)
    assert table["is_closest"].tolist() == [False, True]
    assert "g is closest" in result.describe()


def test_disagreement_uses_the_inputs_of_all_models_and_needs_no_y():
    data = people()
    models = {
        "a": Explainer(lambda rows: rows.u, data[["u"]]),
        "b": Explainer(lambda rows: rows.u + (rows.age > 60), data[["u", "age"]]),
        "c": Explainer(lambda rows: rows.u - 3 * (rows.age > 60), data[["u", "age"]]),
    }
    table = compare(models).model_diagnostics("disagreement").result
    assert set(table["rule"]) == {"age > 60"}
    assert table["difference"].tolist() == pytest.approx([0, 1, -3])
    assert "observed" not in table


def test_models_that_differ_by_rounding_do_not_disagree_and_a_shift_is_one_rule():
    data = people()
    rounded = Explainer(lambda rows: rows.u.astype(np.float32), data)
    assert compare(noisy(data), rounded).model_diagnostics("disagreement").result.empty
    shifted = compare(noisy(data), Explainer(lambda rows: rows.u + 1, data))
    assert set(shifted.model_diagnostics("disagreement").result["rule"]) == {"all rows"}


def test_rules_may_name_a_variable_group_that_only_one_compared_model_has():
    data = normal_table(400, ["a", "b", "c"])
    grouped = Explainer(lambda d: 1.0 * (d.a > 0), data, variable_groups={"ab": ["a", "b"]})
    plain = Explainer(lambda d: 1.0 * (d.c > 0), data, label="plain")
    found = compare(grouped, plain).model_surrogate(variables=["ab", "c"]).result
    assert found["rule"].tolist() == ["a <= 0", "a > 0", "c <= 0", "c > 0"]


def test_disagreement_needs_two_models():
    with pytest.raises(ValueError, match="at least two models"):
        noisy(people(50)).model_diagnostics("disagreement")


def test_rules_on_real_data_select_their_rows_from_a_csv_file_and_plot_under_hostile_names(
    tmp_path,
):
    X, y = credit()
    X = X.rename(columns={"Seniority": "<b>years</b> $x$", "Records": "label"})
    fits = (
        linear_model.LogisticRegression(class_weight=w, max_iter=300) for w in (None, "balanced")
    )
    models = compare([Explainer(pipeline(fit, X).fit(X, y), X, y) for fit in fits])
    X.to_csv(tmp_path / "credit.csv")
    again = pd.read_csv(tmp_path / "credit.csv")
    for result in (
        models.model_surrogate(),
        *map(models.model_diagnostics, ("slices", "disagreement")),
    ):
        for row in result.result.itertuples():
            assert len(result.select(row.rule, again)) == row.n == len(X.query(row.query))
        text = str(result.plot(names={"label": "past defaults"}).layout)
        assert "past defaults" in text
        assert "<b>" not in text
        assert "&lt;b&gt;years" in text


def test_groups_get_rules_of_their_own_and_count_only_their_rows(tmp_path):
    data = people(6000).assign(side=lambda rows: np.where(rows.w > 0, "east", "west"))
    explainer = noisy(data, 1 + 3 * ((data.side == "east") & (data.age > 70)))
    result = explainer.model_diagnostics("slices", variables="age", groups="side")
    east = data[data.side == "east"]
    (row,) = result.result.itertuples()
    assert (row.group, row.rule, row.n) == ("east", "age > 70", len(result.select(0, east)))
    assert row.share == pytest.approx((east.age > 70).mean())
    assert "No slice was found in which f's squared error in the group west" in result.describe()
    models = compare(explainer, Explainer(lambda r: r.u + (r.side == "east") * (r.v > 0), data))
    for other in (
        result,
        models.model_diagnostics("disagreement", groups="side"),
        models.model_surrogate(groups="side"),
    ):
        again = load(other.save(tmp_path / "result.json"))
        assert "in the group east" in again.describe()
        assert "west" in str(again.plot().layout)


def test_models_with_rows_of_their_own_get_slices_but_no_disagreement():
    old, new = people(), people(seed=2)
    models = compare({"old": noisy(old), "new": noisy(new, 1 + 3 * (new.age > 70))}, rows="own")
    assert models.model_diagnostics("slices").result["label"].tolist() == ["new"]
    with pytest.raises(ValueError, match="rows of their own"):
        models.model_diagnostics("disagreement")


def test_slices_of_a_cross_validation_use_each_folds_held_out_rows():
    data = people(2000)[["u", "v", "age"]]
    y = data.u + np.random.default_rng(5).normal(size=2000) * (1 + 3 * (data.age > 70))
    # On its own training rows this tree has no loss at all.
    fits = cross_validate(
        DecisionTreeRegressor(random_state=0),
        data,
        y,
        cv=3,
        return_estimator=True,
        return_indices=True,
    )
    folds = cross_validated(fits["estimator"], data, y, fits["indices"])
    assert folds.model_diagnostics("slices", variables="age").result["rule"].tolist() == [
        "age > 70"
    ]
    assert "u" in set(folds.model_surrogate().conditions["variable"])


def test_a_class_that_is_rare_in_a_slice_is_not_called_a_bias_for_being_absent():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"hard": np.arange(200) % 2 == 0})

    def chances(rows):
        odds = np.where(rows[["hard"]], [0.498, 0.498, 0.004], [0.004, 0.004, 0.992])
        return pd.DataFrame(odds, columns=["x", "y", "z"])

    y = np.where(data.hard, rng.choice(["x", "y"], 200), "z")
    table = Explainer(chances, data, y).model_diagnostics("slices").result
    assert list(table["cause"]) == ["hard cases"]
