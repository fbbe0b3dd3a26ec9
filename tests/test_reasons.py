import numpy as np
import pandas as pd
import pytest
from examples import expit, mixed_model, mixed_table, normal_table
from hypothesis import given, settings
from hypothesis import strategies as st

from explainers import Explainer, compare, load

TYPES = ["break_down", "break_down_interactions", "shap", "shap_interactions"]
CENTRED = pd.DataFrame({"debt": [-1, 1], "age": [-1, 1], "rent": [-1, 1], "pets": [-1, 1]})
APPLICANTS = pd.DataFrame(
    {"debt": [1, -1, 2], "age": [1, 1, -3], "rent": [4, -1, 1], "pets": [5, 5, 5]},
    index=["Ada", "Bo", "Cy"],
)


def score(d):
    return 3 * d.debt - 2 * d.age + d.rent


def listed(reasons):
    columns = ["observation", "rank", "variable", "value", "contribution"]
    return list(reasons[columns].round(9).itertuples(index=False, name=None))


@pytest.mark.parametrize("kind", TYPES)
def test_only_contributions_that_push_that_way_are_reasons(kind):
    result = Explainer(score, CENTRED).predict_parts(APPLICANTS, kind)
    assert listed(result.reasons(2)) == [
        ("Ada", 1, "rent", 4, 4),
        ("Ada", 2, "debt", 1, 3),
        ("Cy", 1, "age", -3, 6),
        ("Cy", 2, "debt", 2, 6),
    ]
    assert listed(result.reasons(9, away=True)) == [
        ("Ada", 1, "age", 1, -2),
        ("Bo", 1, "debt", -1, -3),
        ("Bo", 2, "age", 1, -2),
        ("Bo", 3, "rent", -1, -1),
    ]


@settings(max_examples=6)
@given(st.integers(0, 10_000), st.sampled_from(TYPES), st.integers(1, 5), st.booleans())
def test_reasons_are_the_head_of_each_models_and_classs_sorted_rows(seed, kind, n, away):
    data = mixed_table(12, seed)
    models = compare(*(Explainer(mixed_model(seed + i, 3), data, label=str(i)) for i in (0, 1)))
    result, sign = models.predict_parts(data[:4], kind), -1 if away else 1
    expected = []
    for key, rows in result.result.groupby(["label", "output", "observation"], sort=False):
        pushes = zip(sign * rows["contribution"], rows["variable"], strict=True)
        best = sorted((push for push in pushes if push[0] > 1e-9), key=lambda push: -push[0])
        expected += [(*key, rank, name) for rank, (_, name) in enumerate(best[:n], start=1)]
    reasons = result.reasons(n, away=away)[["label", "output", "observation", "rank", "variable"]]
    assert list(reasons.itertuples(index=False, name=None)) == expected


def test_reasons_toward_one_class_are_those_away_from_the_other():
    def chances(d):
        return pd.DataFrame({"good": expit(-score(d)), "bad": expit(score(d))})

    bad, good = (
        Explainer(chances, CENTRED, target_class=name).predict_parts(APPLICANTS[:2], "shap")
        for name in ("bad", "good")
    )
    assert set(bad.reasons()["variable"]) == {"rent", "debt"}
    assert list(good.reasons(away=True)["variable"]) == list(bad.reasons()["variable"])


def test_names_are_shown_for_variables_pairs_and_groups(tmp_path):
    data = CENTRED.rename(columns={"pets": 7})
    explainer = Explainer(
        lambda d: 9 * d.debt * d[7] + d.age + d.rent,
        data,
        variable_groups={"life": ["age", "rent"]},
    )
    result = explainer.predict_parts({"debt": 2, "age": 1, "rent": 1, 7: 2}, "shap_interactions")
    reasons = load(result.save(tmp_path / "r.json")).reasons(names={7: "Pets", "life": "Life"})
    assert list(reasons["variable"]) == ["Pets:debt", "Life"]
    assert list(reasons["members"]) == [("7", "debt"), ("life",)]
    assert list(reasons["value"]) == [(2, 2), "age=1, rent=1"]


def test_the_row_of_other_variables_is_no_reason_but_a_variable_of_that_name_is():
    result = Explainer(score, CENTRED).predict_parts(APPLICANTS[:1], variables=["debt"])
    assert list(result.reasons()["variable"]) == ["debt"]
    data = pd.DataFrame({"other variables": [0, 2]})
    named = Explainer(lambda d: d["other variables"], data).predict_parts(data[1:])
    assert list(named.reasons()["variable"]) == ["other variables"]


def test_a_contribution_within_its_sampling_error_is_seldom_a_reason():
    data = normal_table(2000, "ab")
    data = pd.concat([data, data * [-1, 1]], ignore_index=True)
    counts = [
        len(
            Explainer(lambda d: np.sin(9 * d.a), data, random_state=seed)
            .predict_parts([0, 0], "shap", n_rows=100)
            .reasons(away=away)
        )
        for seed in range(20)
        for away in (False, True)
    ]
    assert sum(counts) <= 4


def test_no_reason_gives_an_empty_table_with_the_same_columns():
    explainer = Explainer(score, CENTRED)
    none, some = (explainer.predict_parts(APPLICANTS.loc[[name]]) for name in ("Bo", "Cy"))
    assert none.reasons(names={"age": "Age"}).empty
    assert list(none.reasons()) == list(some.reasons())


@pytest.mark.parametrize(
    "options", [{"n": 0}, {"n": 1.5}, {"n": True}, {"away": "no"}, {"names": 3}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}=.* is not valid"):
        Explainer(score, CENTRED).predict_parts(APPLICANTS).reasons(**options)


def test_sentences_name_a_bare_class_bracket_a_groups_level_and_round_values():
    data = pd.DataFrame(
        {"net": ["DSL", "Fiber"] * 5, "tv": ["Yes", "No"] * 5, "z": np.arange(10) / 7}
    )
    data["good"] = [1, 0] * 5
    explainer = Explainer(
        lambda d: 0.1 + 0.3 * (d.tv == "Yes") + 0.3 * d.z,
        data,
        "good",
        variable_groups={"plan": ["net", "tv"]},
    )
    text = explainer.predict_parts(data.iloc[8]).describe()
    assert "puts the probability that good is 1 at 0.743" in text
    assert "plan = (net=DSL, tv=Yes) (+0.15)" in text
    assert "z = 1.14 (+0.15)" in text
    assert "z from 1.14 by" in explainer.predict_surrogate(data.iloc[8]).describe()
