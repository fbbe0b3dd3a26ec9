"""Group rates are the counted ones, and small groups are not condemned by chance."""

import numpy as np
import pandas as pd
import pytest
from examples import expit, normal_table
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import confint_proportions_2indep

from explainers import Explainer, compare

CELLS = [(0.2, 0), (0.8, 0), (0.2, 1), (0.8, 1)]


def from_counts(**counts):
    """True negatives, false positives, false negatives and true positives, by group."""
    rows = [
        (group, *cell, n)
        for group, own in counts.items()
        for cell, n in zip(CELLS, own, strict=True)
    ]
    data = pd.DataFrame(rows, columns=["race", "score", "y", "n"])
    return Explainer(lambda d: d.score, data, "y", weights="n")


def cells(result):
    return result.result.set_index(["group", "metric"])


def test_propublicas_rates_come_from_their_counts():
    explainer = from_counts(Black=(990, 805, 532, 1369), White=(1139, 349, 461, 505))
    result = explainer.model_fairness("race", privileged="white")
    table = cells(result)
    rates = [table.loc[(group, "fpr"), "value"] for group in ("Black", "White")]
    rates += [1 - table.loc[(group, "tpr"), "value"] for group in ("Black", "White")]
    assert rates == pytest.approx([0.4485, 0.2345, 0.2799, 0.4772], abs=5e-5)
    row = table.loc["Black", "fpr"]
    score_interval = confint_proportions_2indep(
        805, 1795, 349, 1488, compare="ratio", method="score"
    )
    assert (row["lower"], row["upper"]) == pytest.approx(score_interval, rel=2e-3)
    assert (row["n"], row["verdict"]) == (1795, "outside")
    assert table.loc[("Black", "accuracy"), "verdict"] == "within"
    assert "the false positive rate for Black is 1.91 times that for White" in result.describe()
    gap = result.versus("group").result.set_index("metric").loc["fpr"]
    expected = np.sqrt(rates[0] * (1 - rates[0]) / 1795 + rates[1] * (1 - rates[1]) / 1488)
    assert (gap["reference"], gap["std_error"]) == ("White", pytest.approx(expected, rel=1e-3))
    assert explainer.model_fairness("race").info["model"].options["privileged"] == "Black"


@given(
    st.lists(st.integers(0, 12), min_size=8, max_size=8).filter(lambda n: sum(n[:4]) and sum(n[4:]))
)
def test_a_verdict_follows_from_an_interval_that_holds_the_ratio(counts):
    result = from_counts(a=counts[:4], b=counts[4:]).model_fairness("race", privileged="a")
    for row in result.result.query("group == 'b'").itertuples():
        assert not row.lower > row.ratio + 1e-12
        assert not row.upper < row.ratio - 1e-12
        assert (row.verdict == "outside") == (row.upper < 0.8 or row.lower > 1.25)
        assert (row.verdict == "within") == (row.lower >= 0.8 and row.upper <= 1.25)
        assert row.n or row.verdict == "undecided"
    assert result.plot().data
    assert result.describe()


def test_a_count_of_zero_still_has_an_interval():
    table = cells(
        from_counts(a=(500, 500, 500, 500), few=(2, 0, 0, 0), many=(90, 0, 0, 0)).model_fairness(
            "race"
        )
    )
    assert table.loc[("few", "selection_rate"), "verdict"] == "undecided"
    assert table.loc[("many", "selection_rate"), "verdict"] == "outside"
    assert table.loc[("many", "tpr"), "verdict"] == "undecided"
    flipped = cells(
        from_counts(a=(90, 0, 9, 0), b=(50, 50, 50, 50)).model_fairness("race", privileged="a")
    )
    assert list(flipped.loc[("b", "selection_rate"), ["upper", "verdict"]]) == [np.inf, "outside"]


DATA = normal_table(900, "ae").assign(
    sex=np.tile(["f", "m", "m"], 300), old=np.arange(900) % 2 == 0
)


def test_crossed_groups_of_several_models_have_their_own_rates_at_every_cutoff():
    y = DATA.a + DATA.e > 0
    models = {f"{shift}": Explainer(lambda d, s=shift: expit(d.a + s), DATA, y) for shift in (0, 1)}
    result = compare(models).model_fairness(["sex", "old"], privileged=("m", True))
    rows = DATA[(DATA.sex == "f") & ~DATA.old]
    own = result.result.query("label == '1' and group == 'f, False'").set_index("metric")
    assert own.loc["tpr", "value"] == pytest.approx((rows.a[y] > -1).mean())
    assert own.loc["calibration", "value"] == pytest.approx(
        y[rows.index].mean() / expit(rows.a + 1).mean()
    )
    curve = result.curves.query(
        "label == '0' and group == 'f, False' and metric == 'selection_rate'"
    )
    np.testing.assert_allclose(
        curve["value"], [(expit(rows.a) >= cutoff).mean() for cutoff in curve["cutoff"]]
    )
    assert result.plot(kind="cutoffs").data


def test_a_regression_compares_means_and_errors():
    y = 10 + DATA.a + DATA.e * np.where(DATA.sex == "f", 2, 1)
    table = cells(Explainer(lambda d: 10 + d.a, DATA, y).model_fairness("sex"))
    residuals = (y - 10 - DATA.a).groupby(DATA.sex)
    errors = residuals.apply(lambda x: np.sqrt(np.mean(x**2)))
    assert table.loc[("f", "rmse"), "ratio"] == pytest.approx(errors["f"] / errors["m"])
    assert table.loc[("f", "mean_residual"), "value"] == pytest.approx(residuals.mean()["f"])
    assert list(table.loc["f", "verdict"]) == ["within", "", "outside", "within"]


def test_without_y_only_selection_is_compared_and_groups_become_strata():
    result = Explainer(lambda d: expit(d.a), DATA, target_class=1).model_fairness(
        DATA.sex, groups="old"
    )
    table = result.result.set_index(["stratum", "group"])
    assert set(table["metric"]) == {"selection_rate"}
    np.testing.assert_allclose(
        table["value"].sort_index(), (DATA.a > 0).groupby([DATA.old, DATA.sex]).mean()
    )
    assert result.plot().data


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protected": "sexe"}, "Did you mean 'sex'"),
        ({"protected": "sex", "privileged": "male"}, "privileged group 'male'"),
        ({"protected": ["x"] * 900}, "one value"),
        ({"protected": None}, "must name"),
        ({"protected": "sex", "epsilon": 1.25}, "epsilon"),
    ],
)
def test_a_wrong_question_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Explainer(lambda d: d.a, DATA, DATA.e).model_fairness(**options)
