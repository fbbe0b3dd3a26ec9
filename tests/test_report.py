"""What a report tells its reader: the planted truth, nothing on noise, and nothing guessed."""

import re

import numpy as np
import pandas as pd
import pytest
from examples import expit, mixed_model, mixed_table, normal_table
from report_text import Page
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_validate

from explainers import Explainer, compare, cross_validated
from explainers.data.observations import read_observations
from explainers.report.outcomes import outcomes_of

#: What only a programmer could act on.
CODE = re.compile(r"\w=|\bPython\b|max_vars|std_error|n_rows|\(\)|\.result|\bnan\b|\bNone\b")


def report_of(source, folder, *arguments, **options):
    """Write a report, and check what must hold for any."""
    page = Page(source.report(folder / "report.html", *arguments, **options))
    assert page.broken_links == []
    assert all(entry.find("a") for entry in page.root.find("findings")[0].find("dd"))
    assert CODE.findall(page.reading.replace("None is", "")) == []
    assert "could not be computed" not in page.reading, page.closing
    return page


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Price rises with area, falls with age, and is 4 higher by the sea, which no model knows."""
    rng, data = np.random.default_rng(1), normal_table(1200, ["area", "age", "idle"])
    data["rooms"] = data.area + 0.15 * rng.normal(size=1200)
    data["place"] = rng.choice(["town", "hills", "sea"], 1200, p=[0.5, 0.42, 0.08])
    data["owner"] = np.where(data.age + rng.normal(size=1200) > 0, "firm", "family")

    def rough(d):
        return 7 + 4 * d.area - 3 * d.age + 0.3 * d.rooms

    def fine(d):
        return rough(d) + 4 * (d.place == "town")

    data["price"] = fine(data) + 4 * (data.place == "sea") + rng.normal(size=1200)
    models = compare({f.__name__: Explainer(f, data, "price") for f in (rough, fine)})
    folder = tmp_path_factory.mktemp("planted")
    return data, fine, report_of(models, folder, data.iloc[[5, 9]], protected="owner")


class TestAPlantedTruth:
    def test_it_says_what_is_predicted_and_which_model_is_better_by_how_much(self, planted):
        data, fine, page = planted
        assert "predict price from 6 inputs. This report rests on 1,200 rows" in page.reading
        errors = data.price - fine(data)
        rmse = [np.sqrt(np.mean(e**2)) for e in (errors + 4 * (data.place == "town"), errors)]
        lead = rf"The lead of fine over rough, {rmse[0] - rmse[1]:.3g} \(.*\), is more than chance"
        assert re.search(lead, page.findings["Accuracy"])

    def test_it_names_the_inputs_that_matter_and_their_directions(self, planted):
        text = planted[2].findings["Main inputs"]
        assert "rely most on area, age and place. For place, that is clear only in fine." in text
        assert "rises with area, falls with age, and is higher where place is town rather" in text
        assert (
            "Accuracy does not clearly depend on idle." in planted[2].views("inputs")["idle"].text
        )

    def test_it_warns_of_the_curves_of_tied_inputs_and_says_why_rankings_differ(self, planted):
        page = planted[2]
        assert (
            "Do not trust the average curves for area and rooms:" in page.findings["Read with care"]
        )
        assert re.search("more on area than on .* area is tied to", page.findings["Two rankings"])
        views = page.views("inputs")
        assert [name for name in views if "Accumulated" in views[name].text] == ["area", "rooms"]
        assert "area and rooms go closely together" in page.findings["Related inputs"]
        assert "Which inputs stand in for each other?" in page.headings

    def test_thin_curves_are_explained_beside_them_and_nowhere_else(self, planted):
        page = planted[2]
        views = page.views("inputs")
        assert "A curve is thin" in views["area"].text
        assert "A curve is thin" not in views["place"].text
        in_views = sum(view.text.count("A curve is thin") for view in page.root.find("view"))
        assert page.reading.count("A curve is thin") == in_views

    def test_it_finds_the_weak_spot_the_disagreement_and_the_unequal_groups(self, planted):
        findings = planted[2].findings
        assert re.search("In fine, .* too low for .* where place is sea:", findings["Weak spots"])
        assert re.search("where place is town\\..* observed is fine", findings["Disagreement"])
        assert re.search("outside the band .* mean prediction for f", findings["Fairness"])
        assert "Interactions" not in findings

    def test_an_observation_has_its_values_its_outcome_and_its_prediction(self, planted):
        data, fine, page = planted
        view = page.views("observations")["9"]
        facts = {name: value.text for name, value in view.pairs().items()}
        assert float(facts["Actual price"]) == pytest.approx(data.price[9])
        assert facts["fine: predicted price"] == f"{fine(data)[9]:.3g}"
        assert (facts["place"], float(facts["age"])) == (data.place[9], pytest.approx(data.age[9]))
        steps, _, curves = page.tables(view)
        assert set(steps["observation"]) == set(curves["observation"]) == {9}

    def test_no_sentence_is_said_twice_outside_the_views(self, planted):
        page = planted[2]
        in_views = {id(p) for view in page.root.find("view") for p in view.descendants()}
        texts = [
            p.text for p in page.root.find("finding", "guide", "note") if id(p) not in in_views
        ]
        sentences = re.split(r"(?<=\.)\s+", " ".join([*texts, *page.findings.values()]))
        assert len(sentences) > 30
        assert [x for x in set(sentences) if sentences.count(x) > 1] == []


def test_an_observation_has_its_reasons_and_options_that_spare_what_is_protected(tmp_path):
    data = normal_table(300, ["income", "debt"]).assign(sex=np.tile(["f", "m"], 150))

    def approval(d):
        return expit(d.income - 0.5 * d.debt + 9 * (d.sex == "m") - 1)

    lender = Explainer(approval, data, approval(data) > 0.5)
    row = {"income": -1.0, "debt": 0.0, "sex": "f"}
    page = report_of(lender, tmp_path, row, protected="sex", bounds={"debt": "increase"})
    (view,) = page.views("observations").values()
    _, reasons, _, options = page.tables(view)
    assert [text.split(" (")[0] for text in reasons.iloc[:2, 1]] == ["sex = f", "income = -1"]
    assert list(options["variable"]) == ["income"]
    assert re.search(
        r"For the model to predict .*, change income from -1 to 1(\.0\d*)?,", view.text
    )
    with pytest.raises(ValueError, match="Did you mean 'income'"):
        lender.report(tmp_path / "other.html", row, fixed=["incme"])


@pytest.fixture(scope="module")
def applicants():
    data = normal_table(200, ["income"]).assign(male=np.tile([0, 1], 100))
    data["town"] = np.repeat(["Secret", "Private"], 100)
    return data, expit(data.income + 5 * data.male - 3) > 0.5


def lender_of(applicants, model=lambda d: expit(d.income + 5 * d.male - 1), **options):
    return Explainer(model, *applicants, **options)


@pytest.mark.parametrize("form", ["array", "recoded", "grouped"])
def test_a_protected_input_stays_fixed_in_whatever_form_it_is_given(applicants, form, tmp_path):
    male = applicants[0].male
    protected = {"array": male.to_numpy(), "recoded": male.map({0: "f", 1: "m"}).rename("sex")}
    groups = {"who": ["male", "town"]} if form == "grouped" else None
    lender, row = (
        lender_of(applicants, variable_groups=groups),
        applicants[0][:1].assign(income=-1.0),
    )
    page = Page(lender.report(tmp_path / "report.html", row, protected=protected.get(form, "male")))
    assert list(page.tables(page.ids["observations"])[-1]["variable"]) == ["income"]
    assert "No change to male was tried." in page.reading


@pytest.mark.parametrize("variables", [None, ["income", "male"]])
def test_a_model_that_fails_in_the_search_loses_the_report_only_if_asked(
    applicants, variables, tmp_path, monkeypatch
):
    def fail(*_, **__):
        raise KeyError("Secret")

    monkeypatch.setattr(Explainer, "predict_counterfactual", fail)
    path = lender_of(applicants).report(tmp_path / "a.html", variables=variables)
    assert "What it would take was not computed." in Page(path).reading
    assert ("it said: 'Secret'" in Page(path).closing) == (variables is None)
    assert ("Secret" in path.read_text(encoding="utf-8")) == (variables is None)
    with pytest.raises(KeyError):
        lender_of(applicants).report(tmp_path / "b.html", variables=variables, to=True)


def test_options_that_would_show_or_change_what_is_held_back_are_refused(applicants, tmp_path):
    lender, path = lender_of(applicants), tmp_path / "report.html"
    grouped = lender_of(applicants, variable_groups={"who": ["male", "town"]})
    with pytest.raises(ValueError, match="'male' is inside the variable group 'who'"):
        compare({"a": grouped, "b": lender}).report(path, variables=["male"])
    with pytest.raises(ValueError, match="would show the values of 'town'"):
        lender.report(path, variables=["income"], color_by="town")
    with pytest.raises(ValueError, match="'male' is protected, so it stays fixed"):
        lender.report(path, protected="male", bounds={"male": "increase"})
    with pytest.raises(ValueError, match="'income' is not among the variables"):
        lender.report(path, variables=["male"], bounds={"income": "increase"})


def test_a_model_that_beats_guessing_but_for_one_far_miss_explains_no_negative_share(tmp_path):
    data = normal_table(1500, ["x"]).clip(-2, 2)
    y = np.random.default_rng(0).poisson(np.exp(data.x))
    fit = PoissonRegressor(alpha=0).fit(data, y)
    data.loc[0, "x"] = np.log(130)
    assert r2_score(y, fit.predict(data)) < 0
    findings = report_of(Explainer(fit, data, y), tmp_path).findings
    assert "account for none of the variance" in findings["Accuracy"]


def test_a_planted_interaction_and_a_u_shape_are_named(tmp_path):
    data = normal_table(600, ["dose", "age"]).assign(smokes=np.arange(600) % 2 == 0)

    def model(d):
        return expit(3 * d.dose * d.smokes + d.age**2 - 1)

    y = np.random.default_rng(0).random(600) < model(data)
    explainer = Explainer(model, data, pd.Series(y, name="ill"), target_class=True)
    findings = report_of(explainer, tmp_path, names={"dose": "the dose"}).findings
    assert "of the dose depends on smokes" in findings["Interactions"]
    assert "rises with the dose" in findings["Main inputs"]
    assert re.search(r"moves both ways with [\w ]*age", findings["Main inputs"])


@pytest.mark.parametrize("seed", range(2))
def test_on_noise_the_findings_claim_nothing(seed, tmp_path):
    data = normal_table(8400, "abcy", seed).assign(g=np.arange(8400) % 2)
    data["y"] += 10
    test, halves = data[:400], (data[400:4400], data[4400:])
    fits = [LinearRegression().fit(half[[*"abc"]], half.y) for half in halves]
    models = compare(*(Explainer(fit, test, "y") for fit in fits))
    findings = report_of(models, tmp_path, test[:1], protected="g").findings
    # Two fits to noise do differ, and that is a fact about them.
    assert set(findings) == {"Accuracy", "Main inputs", "Weak spots", "Disagreement", "Fairness"}
    assert "may be chance. None is clearly better than guessing." in findings["Accuracy"]
    assert findings["Main inputs"] == "No input helps the predictions beyond chance."
    assert findings["Weak spots"].startswith("No set of rows was found")
    assert not re.search(r"lies? outside the band[^.]*\.25:", findings["Fairness"])


class TestSources:
    data = normal_table(150, "ab")
    y = (2 * data.a + normal_table(150, "e", 1).e).rename("cost")
    fit = LinearRegression().fit(data, y)

    def test_without_y_it_ranks_by_effect_and_says_what_it_lacks(self, tmp_path):
        page = report_of(Explainer(self.fit, self.data), tmp_path, protected=self.data.b > 0)
        assert "outcomes were not given, so accuracy is not judged" in page.reading
        assert set(page.findings) == {"Main inputs", "Fairness"}
        assert "rises with a" in page.findings["Main inputs"]
        assert "Actual" not in page.reading

    def test_models_on_their_own_rows_are_not_searched_for_disagreement(self, tmp_path):
        parts = {"train": slice(100), "test": slice(100, None)}
        sides = {name: Explainer(self.fit, self.data[at], self.y[at]) for name, at in parts.items()}
        page = report_of(compare(sides, rows="own"), tmp_path)
        assert "sets of rows: train (100 rows) and test (50 rows)" in page.reading
        assert "Disagreement" not in page.findings
        actual = page.views("observations")["100"].pairs()["Actual cost"].text
        assert float(actual) == pytest.approx(self.y[100])

    def test_a_cross_validation_has_no_views_of_observations(self, tmp_path):
        folds = cross_validate(
            self.fit, self.data, self.y, return_estimator=True, return_indices=True
        )
        explainer = cross_validated(folds["estimator"], self.data, self.y, folds["indices"])
        page = report_of(explainer, tmp_path)
        assert "observations" not in page.ids
        assert "one of 5 fits that did not see it" in page.reading
        with pytest.raises(ValueError, match="Leave out the observations"):
            explainer.report(tmp_path / "report.html", self.data[:1])

    def test_classes_weights_groups_dates_and_different_inputs_go_together(self, tmp_path):
        data = mixed_table(120).assign(day=pd.date_range("2024-01-01", periods=120))
        classes = np.array(["x", "y", "z"])

        def explainer(seed, rows, **options):
            inner = mixed_model(seed, 3)
            y, weights = classes[mixed_model(0, 3)(data).argmax(axis=1)], 1 + np.arange(120) % 3
            model = lambda d: pd.DataFrame(inner(d), columns=classes)  # noqa: E731
            return Explainer(model, rows, y, weights=weights, **options)

        groups = {"variable_groups": {"pair": ["size", "count"]}}
        models = compare(explainer(0, data, **groups), explainer(1, data.iloc[:, :-1], **groups))
        page = report_of(models, tmp_path, data[:1])
        assert "each of x, y and z from 6 inputs" in page.reading
        assert {"colour", "day"} <= set(page.views("inputs"))

    def test_wide_data_gets_a_view_per_input_and_costly_methods_for_the_leading_ones(
        self, tmp_path
    ):
        data = normal_table(80, [f"x{i}" for i in range(18)])
        explainer = Explainer(lambda d: d.to_numpy() @ 1.5 ** np.arange(18), data)
        page = report_of(explainer, tmp_path, data[:1])
        assert sorted(page.views("inputs")) == sorted(data)
        assert set(page.tables(page.ids["effects"])[0]["variable"]) == set(data.columns[3:])
        assert "for the leading 15 of the 18 inputs" in page.reading

    def test_a_report_on_some_variables_holds_no_value_of_the_others(self, tmp_path):
        data = self.data.assign(name=np.where(self.data.b > 0, "secret1", "secret2"))
        y = self.y + 5 * (data.name == "secret1")
        models = [Explainer(lambda d, k=k: 2 * d.a + k * (d.b > 0), data, y) for k in (0, 5)]
        page = report_of(compare(models), tmp_path, variables=["a", "b"])
        assert "Only a and b are covered" in page.reading
        assert not re.search(r"secret\d", (tmp_path / "report.html").read_text(encoding="utf-8"))

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"privileged": "a"}, "protected, which was not given"),
            ({"protected": "c"}, "Unknown"),
            ({"variables": ["c"]}, "Unknown variable 'c'"),
            ({"template": "drak"}, "Unknown template"),
            ({"observations": data}, "at most 100 observations"),
        ],
    )
    def test_a_mistake_is_refused_before_the_model_is_called(self, options, message, tmp_path):
        calls = []
        explainer = Explainer(lambda d: calls.append(1) or d.a, self.data, self.y)
        calls.clear()
        with pytest.raises(ValueError, match=message):
            explainer.report(tmp_path / "report.html", **options)
        assert calls == []


class TestActualOutcomes:
    data = normal_table(40, "ab").set_axis(range(100, 140))
    y = pd.Series(np.arange(40.0), data.index, name="cost")

    @staticmethod
    def outcomes(data, y, given):
        dataset = Explainer(lambda d: np.zeros(len(d)), data, y)._models[0].dataset
        rows = read_observations(given, dataset.schema, list(dataset.table))
        return outcomes_of(given, rows, dataset)

    @pytest.mark.parametrize(
        ("given", "expected"),
        [
            (data.iloc[[7, 2]], [7, 2]),
            (data.iloc[3], [3]),
            (data[:2].assign(a=[data.a[100], 0.5]), [0, None]),
            (data[:1].set_axis([101]), [None]),
            (data.iloc[0].to_dict(), [None]),
            ({"a": 0, "b": 0, "cost": 2.5}, [2.5]),
            (pd.DataFrame({"a": [0, 1], "b": 0, "cost": [np.nan, 4]}), [None, 4]),
            # The first row shows that this column is not y, whatever its name.
            (data[:2].assign(a=[data.a[100], 0.5], cost=[50, 60]), [0, None]),
        ],
    )
    def test_only_the_datas_own_rows_and_rows_with_y_have_one(self, given, expected):
        assert self.outcomes(self.data, self.y, given) == expected

    def test_another_tables_rows_with_the_same_labels_and_values_have_none(self):
        data = pd.DataFrame({"sex": ["f", "m"] * 20})
        assert self.outcomes(data, np.arange(40), data[:3].copy()) == [None] * 3
        assert self.outcomes(data, np.arange(40), data[:25]) == list(range(25))

    def test_a_column_is_not_y_if_the_data_shows_that_y_was_transformed(self):
        data = self.data.assign(cost=np.exp(self.y / 10))
        assert self.outcomes(data, np.log(data.cost), {"a": 0, "b": 0, "cost": 9}) == [None]

    def test_rows_of_an_array_are_known_by_their_values_if_all_differ(self):
        array, y = self.data.to_numpy(), self.y.to_numpy()
        assert self.outcomes(array, y, array[[4, 1]]) == [4, 1]
        assert self.outcomes(array[[0, 0, 1]], y[:3], array[[1]]) == [None]


def test_one_model_on_two_sets_of_rows_is_not_called_two_models(tmp_path):
    def model(d):
        return 2 * d.a + d.b

    rows = normal_table(300, "abc")
    y = model(rows) + rows.c * np.where(rows.index < 100, 1, 1 + 5 * (rows.a > 1))
    parts = {"earlier": slice(100), "later": slice(100, None)}
    sets = {name: Explainer(model, rows[["a", "b"]][at], y[at]) for name, at in parts.items()}
    page = report_of(compare(sets, rows="own"), tmp_path)
    assert "2 sets of rows: earlier (100 rows) and later (200 rows)" in page.reading
    assert not re.search("[Tt]he models|Each model", page.reading)


@pytest.mark.parametrize(
    ("columns", "slope", "start"),
    [
        ("ab", 0, "The data cannot tell which inputs have an effect."),
        ("abz", 0, "Of the inputs whose effects can be told apart, none has an effect"),
        (
            "abz",
            0.1,
            "Of the inputs whose effects can be told apart, the predictions rely most on z",
        ),
    ],
)
def test_inputs_that_cannot_be_judged_are_not_said_to_matter_less(columns, slope, start, tmp_path):
    rows = normal_table(300, "abz")
    rows = rows.assign(b=rows.a + 0.001 * rows.b)[list(columns)]
    explainer = Explainer(lambda d: 5 * d.a + d.b + slope * d.get("z", 0), rows)
    assert report_of(explainer, tmp_path).findings["Main inputs"].startswith(start)


@pytest.mark.parametrize("step", [0, 10])
def test_a_report_on_later_rows_names_the_inputs_that_shifted_and_no_others(step, tmp_path):
    def model(d):
        return 2 * d.day + d.price

    rows = normal_table(800, ["day", "price", "noise"])
    rows.loc[400:, "day"] += step
    y = model(rows) + rows.pop("noise")
    parts = {"earlier": slice(400), "later": slice(400, None)}
    sets = {name: Explainer(model, rows[at], y[at]) for name, at in parts.items()}
    page = report_of(compare(sets, rows="own"), tmp_path, names={"day": "the day"})
    text, (table,) = page.findings["Shifted inputs"], page.tables(page.ids["shift"])
    assert "price" not in text
    if step:
        assert re.search("the day .* 100% of rows beyond the values in earlier", text)
        assert table.loc[0, ["input", "new values"]].tolist() == ["the day", "100%"]
    else:
        assert text.startswith("No input is shown to have shifted")
