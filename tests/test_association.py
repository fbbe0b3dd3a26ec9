"""Association between columns, the groups that it finds, and the importance of their tree."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from examples import normal_table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_validate

from explainers import Explainer, compare, cross_validated, load
from explainers.stats.association import associations


def zero(rows):
    return np.zeros(len(rows))


def measured(data, **options):
    dataset = Explainer(zero, data, **options)._models[0].dataset
    return pd.DataFrame(associations([dataset], list(data), True), data.columns, data.columns)


def found(data, **options):
    return sorted(Explainer(zero, data, variable_groups="auto", **options).variables)


def blocks(n_rows=600, seed=0):
    d = normal_table(n_rows, "abcdef", seed)
    return d.assign(b=np.exp(d.a + 0.2 * d.b), c=-d.a + 0.4 * d.c, e=d.d + 0.5 * d.e)


def model(rows):
    return rows.a - rows.c + rows.d


def test_numbers_and_dates_get_their_rank_correlation():
    data = blocks()[["a", "b", "c"]].round(1)
    expected = data.corr("spearman").abs()
    data["c"] = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(data.c, "D")
    np.testing.assert_allclose(measured(data), expected, atol=1e-9)


def test_missing_values_are_left_out_pair_by_pair():
    data = blocks()[["a", "c", "f"]]
    data.loc[::2, ["a", "f"]] = np.nan
    matrix = measured(data.assign(empty=np.nan, same=1.0))
    assert matrix.a.c == pytest.approx(-data.corr("spearman").a.c, abs=0.005)
    assert matrix.a[["f", "empty", "same"]].max() < 1e-6


def test_levels_get_the_correlation_ratio_and_cramers_v():
    data = blocks(3000)
    data = data.assign(b=pd.qcut(data.b, 4, list("wzxy")).astype(str))
    data = data.assign(c=pd.qcut(data.c, 3, list("qpr")).astype(str))
    matrix, kruskal = measured(data), stats.kruskal(*(x for _, x in data.a.groupby(data.b)))
    assert matrix.a.b == pytest.approx(np.sqrt(kruskal.statistic / 2999), abs=0.002)
    cramer = stats.contingency.association(pd.crosstab(data.b, data.c))
    assert matrix.b.c == pytest.approx(cramer, abs=0.002)


def test_ids_and_many_levels_are_no_association_but_nesting_is():
    rng = np.random.default_rng(0)
    town = rng.integers(300, size=900)
    data = pd.DataFrame({"id": np.arange(900), "town": town, "region": town % 7})
    data = data.assign(shop=rng.integers(600, size=900), code=np.arange(900) % 890).astype(str)
    data["x"] = rng.normal(size=900)
    assert found(data) == ["code", "id", "region + town", "shop", "x"]
    assert "id" in found(data, weights=np.full(900, 3))


@pytest.mark.parametrize("n_rows", [1, 2, 3, 6, 12])
def test_few_rows_of_noise_form_no_group(n_rows):
    data = normal_table(n_rows, [f"x{i}" for i in range(30)])
    data = data.assign(p=np.arange(n_rows) % 3, q=np.arange(n_rows) // 2)
    assert len(found(data, categorical=["p", "q"])) == 32


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_counts_equal_repeated_rows_in_any_column_order(seed):
    rng, data = np.random.default_rng(seed), blocks(40, seed)
    data = data.assign(b=(data.b // 1).clip(0, 3).astype(str), c=data.c.mask(data.f > 1))
    counts = rng.integers(0, 6, 40)
    other = data.iloc[np.arange(40).repeat(counts), rng.permutation(6)]
    matrix = measured(other).loc[data.columns, data.columns]
    np.testing.assert_allclose(measured(data, weights=counts), matrix, atol=1e-8)
    assert found(data, weights=counts) == found(other)


def test_weights_decide_which_rows_count_also_in_a_sample():
    data = normal_table(60_000, "ab")
    data["b"] = data.b.mask(data.index % 4 == 0, data.a)
    assert found(data) == ["a", "b"]
    assert found(data, weights=np.where(data.index % 4 == 0, 10.5, 0.1)) == ["a + b"]


def test_a_chain_is_not_one_group():
    data = normal_table(2000, "ac").assign(b=lambda d: 1.1 * d.a + d.c)
    data["c"] += 0.3 * data.a
    assert measured(data).b.min() > 0.7
    assert len(found(data)) == 2


def test_auto_groups_are_named_shown_and_kept():
    explainer = pickle.loads(pickle.dumps(Explainer(model, blocks(), variable_groups="auto")))
    assert explainer.variables == ["a + b + c", "d + e", "f"]
    assert "d + e: 'd', 'e'" in repr(explainer)
    assert "none found" in repr(Explainer(zero, normal_table(50, "ab"), variable_groups="auto"))
    assert found(blocks().assign(g=lambda d: d.a))[0] == "a + b + 2 more"
    assert "d + e (2)" in found(blocks().assign(**{"d + e": 1.0}))
    with pytest.raises(ValueError, match="auto"):
        Explainer(zero, blocks(), variable_groups="automatic")


def test_an_exposure_joins_no_group():
    import statsmodels.formula.api as smf

    data = blocks()[["a", "b", "c"]].assign(y=np.arange(600) % 3)
    fit = smf.poisson("y ~ a + c", data, exposure=data.b).fit(disp=0)
    explainer = Explainer(fit, data, "y", exposure="b", variable_groups="auto")
    assert explainer.variables == ["a + c", "b"]
    assert set(explainer.model_parts("hierarchy").result["variable"]) == {"a + c"}


def test_compared_models_agree_on_their_groups():
    train, test = blocks(), blocks(seed=1).assign(e=lambda d: d.e + 3 * d.f)
    both = [Explainer(model, d, model(d), variable_groups="auto") for d in (train, test)]
    table = compare(*both, rows="own").model_parts().result
    assert [set(names) for _, names in table.groupby("label")["variable"]] == [
        {"a + b + c", "d", "e", "f"}
    ] * 2
    small = Explainer(model, train[["d", "c", "a"]], model(train), variable_groups="auto")
    table = compare({"all": both[0], "few": small}).model_parts().result
    assert set(table.query("label == 'few'")["variable"]) == {"a + c", "d"}


def test_a_cross_validation_has_auto_groups():
    data, y = blocks(), model(blocks())
    folds = cross_validate(LinearRegression(), data, y, return_estimator=True, return_indices=True)
    explainer = cross_validated(
        folds["estimator"], data, y, folds["indices"], variable_groups="auto"
    )
    assert explainer.model_parts("hierarchy").result["members"].map(len).tolist().count(1) == 3
    assert explainer.model_parts().result["variable"].tolist() == ["a + b + c", "d + e", "f"]


@pytest.fixture(scope="module")
def explainer():
    return Explainer(model, blocks(), model(blocks()))


def test_a_node_has_its_weakest_association_and_the_importance_of_its_members(explainer):
    table, data = explainer.model_parts("hierarchy", loss="mse").result, blocks()
    ranks = data.corr("spearman").abs()
    assert len(table) == 11
    for node in table.itertuples():
        weakest = min((ranks[a][b] for a, b in combinations(node.members, 2)), default=1)
        assert node.association == pytest.approx(weakest if weakest > 0.2 else 0, abs=1e-6)
        part = model(data * data.columns.isin(node.members))
        assert node.importance == pytest.approx(2 * part.var(), rel=0.08)
    plain = explainer.model_parts(loss="mse").result.set_index("variable")["importance"]
    np.testing.assert_allclose(table.set_index("variable")["importance"][plain.index], plain)


def test_the_tree_is_drawn_with_each_node_between_its_branches(explainer, tmp_path):
    result = load(explainer.model_parts("hierarchy").save(tmp_path / "tree.json"))
    figure, table = result.plot(), result.result.set_index("variable")
    names = list(figure.layout.yaxis.ticktext)
    assert names[:5] == ["c", "a + b + c", "a", "a + b", "b"]
    (dots,) = (trace for trace in figure.data if trace.xaxis == "x2" and trace.mode == "markers")
    np.testing.assert_allclose(dots.x, table["association"][names])
    (bars,) = (trace for trace in figure.data if trace.type == "bar")
    np.testing.assert_allclose(bars.x, table["importance"][np.array(names)[bars.y.astype(int)]])
    assert result.plot(max_vars=2).layout.yaxis.ticktext[::2] == ("a + b + c", "d + e")
    assert "The inputs a, b and c go together" in result.describe()


def test_models_and_groups_of_rows_share_one_tree(explainer):
    data = blocks()
    small = Explainer(lambda d: d.a, data[["a", "d"]], model(data), label="small")
    result = compare(explainer, small).model_parts("hierarchy", groups=data.f > 0)
    assert result.result["members"].nunique() == 11
    assert "b" not in set(result.result.query("label == 'small'")["variable"])
    assert sum(trace.type == "bar" for trace in result.plot().data) == 4
    assert len(result.versus("group").result)
    other = Explainer(model, data.assign(f=data.b, b=data.f), model(data))
    with pytest.raises(ValueError, match="different trees"):
        explainer.model_parts("hierarchy").plot(other.model_parts("hierarchy"))


def test_a_hierarchy_of_noise_claims_nothing():
    data = normal_table(500, "acdy")
    text = Explainer(model, data, "y").model_parts("hierarchy").describe()
    assert text.split("\n\n") == [
        "No input helps the predictions beyond chance.",
        "Of the entries listed, no two are strongly associated.",
    ]
