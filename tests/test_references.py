"""Results that others computed."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from examples import by_variable, expit, real

from explainers import Explainer

COLUMNS = ["class", "gender", "age", "sibsp", "parch", "fare", "embarked"]
PASSENGERS = {
    "johnny_d": dict(zip(COLUMNS, ["1st", "male", 8, 0, 0, 72, "Southampton"], strict=True)),
    "henry": dict(zip(COLUMNS, ["1st", "male", 47, 0, 0, 25, "Cherbourg"], strict=True)),
}


@pytest.fixture(scope="module")
def titanic(reference):
    trees = pd.read_csv(reference / "titanic_forest.csv.gz")
    trees = [tree.sort_values("node").to_dict("records") for _, tree in trees.groupby("tree")]

    def forest(frame):
        votes, sides = np.zeros(len(frame)), {}
        for tree in trees:
            pending = [(0, np.arange(len(frame)))]
            while pending:
                number, rows = pending.pop()
                node = tree[number]
                if node["left"] < 0:
                    votes[rows] += node["vote"]
                elif len(rows):
                    is_levels = isinstance(node["left_levels"], str)
                    key = node["variable"], node["left_levels" if is_levels else "threshold"]
                    if key not in sides:
                        values = frame[key[0]]
                        left = values.isin(key[1].split("|")) if is_levels else values <= key[1]
                        sides[key] = left.to_numpy()
                    left = sides[key][rows]
                    pending += [(node["left"], rows[left]), (node["right"], rows[~left])]
        return votes / len(trees)

    return Explainer(forest, pd.read_csv(reference / "titanic.csv")[COLUMNS])


@pytest.mark.parametrize("kind", ["break_down", "break_down_interactions"])
def test_both_passengers_break_down_as_in_the_book(titanic, reference, kind):
    expected = pd.read_csv(reference / "titanic_break_downs.csv")
    result = titanic.predict_parts(pd.DataFrame(PASSENGERS).T, kind)
    for name, ours in result.result.groupby("observation"):
        theirs = expected[(expected["observation"] == name) & (expected["type"] == kind)]
        steps = theirs.iloc[1:-1]
        assert list(map(set, ours["members"])) == [set(v.split(":")) for v in steps["variable"]]
        for column in ("contribution", "cumulative"):
            np.testing.assert_allclose(ours[column], steps[column], atol=1e-9, rtol=0)
        ends = ours[["baseline", "prediction"]].iloc[0]
        np.testing.assert_allclose(ends, theirs["cumulative"].iloc[[0, -1]], atol=1e-9, rtol=0)
    assert set(result.result["observation"]) == set(PASSENGERS)


def test_johnny_ds_effects_are_the_books_table(titanic, reference):
    expected = pd.read_csv(reference / "johnny_d_effects.csv")
    result = titanic.predict_parts(PASSENGERS["johnny_d"], "break_down_interactions")
    effects, numbers = result.effects, ["joint_effect", "net_effect"]
    members = [set(pair.dropna()) for _, pair in expected[["first", "second"]].iterrows()]
    assert list(map(set, effects["members"])) == members
    np.testing.assert_allclose(effects[numbers], expected[numbers], atol=1e-9, rtol=0)
    assert list(effects["variable"][effects["selected"]]) == list(result.result["variable"])
    assert list(result.result["variable"][:2]) == ["age", "class:fare"]


def test_mahalanobis_comparisons_reproduce_predcomps(reference):
    wells = real("carData", "Wells")[["distance", "arsenic", "education"]].head(400)

    def model(d):
        score = -0.2 - 0.009 * d.distance + 0.47 * d.arsenic + 0.04 * d.education
        return expit(score - 0.002 * d.distance * d.arsenic)

    result = Explainer(model, wells).model_profile("apc", neighbors="mahalanobis", normalize=True)
    expected = pd.read_csv(reference / "wells_predcomps.csv", index_col="variable")
    ours = result.result.set_index("variable").loc[expected.index, expected.columns]
    np.testing.assert_allclose(ours, expected, rtol=1e-9)


@pytest.fixture(scope="module")
def wells():
    table = real("carData", "Wells")
    table["switch"] = (table["switch"] == "yes").astype(int)
    return table, smf.logit("switch ~ distance + arsenic + education", table).fit(disp=0)


TRANSITIONS = {"distance": (0, 100), "arsenic": (0.5, 1), "education": (0, 12)}


def test_wells_transitions_are_the_mean_changes_in_probability(wells):
    table, fit = wells
    result = Explainer(fit, table).model_profile("apc", transition=TRANSITIONS, n_rows=None)
    expected = {"distance": -0.204468, "arsenic": 0.056438, "education": 0.116719}
    assert by_variable(result, "impact") == pytest.approx(expected, abs=1e-6)
    assert by_variable(result, "apc")["distance"] == pytest.approx(-0.00204468, abs=1e-8)


@pytest.mark.parametrize("name", TRANSITIONS)
def test_a_transitions_standard_error_is_the_delta_methods(wells, name):
    table, fit = wells
    gradients = []
    for value in TRANSITIONS[name]:
        design = table.assign(Intercept=1, **{name: value})[fit.params.index].to_numpy()
        chance = expit(design @ fit.params.to_numpy())
        gradients.append(chance * (1 - chance) @ design / len(table))
    gradient = gradients[1] - gradients[0]
    expected = np.sqrt(gradient @ fit.cov_params().to_numpy() @ gradient)
    asked = {name: TRANSITIONS[name]}
    row = Explainer(fit, table).model_profile("apc", transition=asked, n_rows=None).result.iloc[0]
    assert row["impact_std_error"] == pytest.approx(expected, rel=0.03)
    assert row["std_error"] == pytest.approx(expected / np.ptp(TRANSITIONS[name]), rel=0.03)


class TestTable71:
    """Male survivors by class and age, from the book's counts."""

    CELLS = (("2nd", "boy", 11, 12), ("2nd", "adult", 13, 166))
    CELLS += (("other", "boy", 22, 69), ("other", "adult", 306, 1469))
    BOY = (("class", "2nd"), ("age", "boy"))

    @pytest.fixture(params=["rows", "weights"])
    def explainer(self, request):
        cells = pd.DataFrame(self.CELLS, columns=["class", "age", "survived", "n"])
        rates = {(c, a): 100 * survived / n for c, a, survived, n in self.CELLS}

        def model(frame):
            return [rates[key] for key in zip(frame["class"], frame["age"], strict=True)]

        if request.param == "weights":
            return Explainer(model, cells[["class", "age", "n"]], weights="n")
        return Explainer(model, cells.loc[cells.index.repeat(cells["n"]), ["class", "age"]])

    @pytest.mark.parametrize(("first", "steps"), [("class", [-7.0, 78.2]), ("age", [20.2, 50.9])])
    def test_the_steps_depend_on_the_order(self, explainer, first, steps):
        table = explainer.predict_parts(dict(self.BOY), order=[first], reference="matching").result
        assert list(table["contribution"].round(1)) == steps
        assert round(table["baseline"][0], 1) == 20.5

    @pytest.mark.parametrize(("reference", "net"), [("matching", 58.0), ("data", 62.3)])
    def test_the_net_interaction_depends_on_the_reference(self, explainer, reference, net):
        kind = "break_down_interactions"
        pair = explainer.predict_parts(dict(self.BOY), kind, reference=reference).effects.iloc[0]
        assert pair["members"] == ("age", "class")
        assert (round(pair["joint_effect"], 1), round(pair["net_effect"], 1)) == (71.2, net)
