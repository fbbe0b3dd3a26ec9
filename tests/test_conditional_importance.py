"""Conditional importance: an input is shuffled only among rows that are alike in the others."""

import numpy as np
import pandas as pd
import pytest
from examples import expit, normal_table
from saved_results import cost, orders
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_validate

from explainers import Explainer, compare, cross_validated, load
from explainers.stats.neighbors import Pairs
from explainers.strategies.importance.partners import _draw


def total(rows):
    return rows.u + rows.v


def correlated(n_rows=2000, seed=0):
    table = normal_table(n_rows, "uvwe", seed).assign(u=lambda d: 0.8 * d.v + 0.6 * d.u)
    return table[["u", "v", "w"]], total(table) + table.e


def rises(explainer, **options):
    table = explainer.model_parts("conditional", loss="mse", **options).result
    return table.set_index("variable")["importance"]


def test_it_is_twice_the_conditional_variance_for_a_true_linear_model():
    found = rises(Explainer(total, *correlated()))
    np.testing.assert_allclose(found[["u", "v", "w"]], [0.72, 0.72, 0], rtol=0.1)


def test_a_drawn_sample_makes_up_for_its_rare_values():
    data = normal_table(30_000, "uv").assign(u=lambda d: 10.0 * (d.u > 1.5) * (d.v > 0))
    share = (data.u[data.v > 0] > 0).mean()
    found = rises(Explainer(total, data, total(data)), variables="u")
    assert found["u"] == pytest.approx(0.5 * 2 * 100 * share * (1 - share), rel=0.15)


def test_intervals_hold_the_truth_and_match_the_spread_over_data_sets():
    explainers = (Explainer(total, *correlated(400, seed)) for seed in range(40))
    table = pd.concat(
        e.model_parts("conditional", loss="mse", variables="u").result for e in explainers
    )
    assert ((table.lower < 0.72) & (table.upper > 0.72)).mean() >= 0.85
    assert 0.7 < table.std_error.mean() / table.importance.std() < 1.4


def test_being_missing_counts_as_a_value():
    data = normal_table(1000, "uv").assign(u=lambda d: d.u.mask(d.index % 4 == 0))

    def model(rows):
        return rows.u.isna() + 2.0

    found = rises(Explainer(model, data, model(data)), variables="u")
    assert found["u"] == pytest.approx(2 * 0.25 * 0.75, rel=0.1)


def test_inputs_that_are_missing_together_stay_so():
    data = normal_table(1000, "uvw")
    data.loc[::3, ["u", "v"]] = np.nan

    def model(rows):
        return (rows.u.isna() != rows.v.isna()) + 0.0

    assert rises(Explainer(model, data, model(data)), variables="u")["u"] < 0.01


def test_a_row_that_gains_a_value_gets_a_plausible_one():
    data = normal_table(1000, "uv").assign(u=lambda d: (d.v + 0.1 * d.u).mask(d.index % 2 == 0))

    def model(rows):
        return (rows.u - rows.v).fillna(0)

    assert rises(Explainer(model, data, np.zeros(1000)), variables="u")["u"] < 0.03


def test_a_group_is_shuffled_as_one_given_the_inputs_outside_it():
    data = normal_table(2000, "uvab")
    data = data.assign(u=0.8 * data.a + 0.6 * data.u, v=0.8 * data.b + 0.6 * data.v)
    explainer = Explainer(total, data, total(data), variable_groups={"u": ["u", "v"]})
    assert rises(explainer, variables="u")["u"] == pytest.approx(2 * 0.72, rel=0.15)


def test_a_level_that_another_input_determines_adds_nothing():
    data = normal_table(600, "v").assign(u=lambda d: np.where(d.v > 0, "high", "low"))
    explainer = Explainer(lambda d: (d.u == "high") + 2.0, data, (data.v > 0) + 2.0)
    assert rises(explainer)["u"] < 0.02


def test_rows_without_a_partner_keep_their_value_and_the_result_says_so():
    pairs = Pairs(np.array([2, 0, 2]), np.array([0, 2, 1]), np.array([0.3, 0.2, 0.1]))
    sources, factors, _ = _draw(pairs, np.array([0.2, 0.6, 0.2]), 8, np.random.default_rng(0))
    assert np.sort(sources, axis=0).T.tolist() == [[2] * 8, [1] * 8, [0] * 6 + [1] * 2]
    np.testing.assert_allclose(factors[0], [1, 1, 2])
    data, y = correlated(1)
    assert "no similar row" in repr(Explainer(total, data, y).model_parts("conditional"))


def test_counts_equal_repeated_rows():
    data, counts = orders(), 1 + np.arange(60) % 3
    repeated = data.iloc[np.arange(60).repeat(counts)]
    weighted = rises(Explainer(cost, data, cost(data), weights=counts))
    pd.testing.assert_series_equal(weighted, rises(Explainer(cost, repeated, cost(repeated))))


def test_each_group_of_rows_has_its_own_importance():
    data = normal_table(2000, "uv")
    is_wide = data.index % 2 == 0
    data["u"] = data.v + np.where(is_wide, 1, 0.5) * data.u
    found = rises(Explainer(total, data, total(data)), variables="u", groups=is_wide)
    np.testing.assert_allclose(found, [0.5, 2], rtol=0.15)


def test_cross_validation_scores_held_out_rows():
    data, y = correlated()
    folds = cross_validate(LinearRegression(), data, y, return_estimator=True, return_indices=True)
    explainer = cross_validated(folds["estimator"], data, y, folds["indices"])
    assert rises(explainer, variables="u")["u"] == pytest.approx(0.72, rel=0.15)


def test_compared_classifiers_get_a_paired_difference():
    data, y = correlated(600)
    y = (y > 0).astype(int)
    good = Explainer(LogisticRegression().fit(data, y), data, y, label="good")
    blind = Explainer(LogisticRegression().fit(data[["v"]], y), data, y, label="blind")
    table = compare(good, blind).model_parts("conditional").versus("label").result
    assert table.set_index("variable")["lower"]["v"] > 0


def test_findings_claim_nothing_for_an_input_that_only_mirrors_another():
    data, y = correlated()
    text = Explainer(total, data, y - data.u).model_parts("conditional").describe()
    assert text.startswith("Given the other inputs, the predictions rely most on v. ")
    noise = Explainer(lambda d: expit(d.u), data, normal_table(2000, "y", 5).y)
    assert "no input helps" in noise.model_parts("conditional").describe()


def test_it_is_drawn_beside_permutation_importance(tmp_path):
    explainer = Explainer(total, *correlated(300))
    conditional = load(explainer.model_parts("conditional").save(tmp_path / "saved.json"))
    assert "among similar rows" in conditional.plot().layout.xaxis.title.text
    figure = conditional.plot(explainer.model_parts())
    legend = [trace.name for trace in figure.data if trace.showlegend]
    assert legend == ["total (conditional)", "total (permutation)"]
    assert figure.layout.title.text.startswith("Conditional and permutation importance")
    assert "similar" not in figure.layout.xaxis.title.text
