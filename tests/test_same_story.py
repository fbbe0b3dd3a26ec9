"""A report, a result's sentences and its notes tell one story, and it is true."""

import numpy as np
import pandas as pd
import pytest
from report_text import Page

from explainers import Explainer, compare


def rows(seed, n=600):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.uniform(size=n), "z": rng.normal(size=n)})
    return data.assign(y=data.z + rng.normal(size=n))


def by_z(data):
    return data.z


def periods(before, after):
    sets = {"before": before, "after": after}
    return compare({name: Explainer(by_z, data, "y") for name, data in sets.items()}, rows="own")


def test_a_report_gives_the_diagnostics_own_verdict_on_a_bias_in_all_rows(tmp_path):
    after = rows(2).eval("y = y + 1")
    both = periods(rows(1), after)
    means = f"({after.z.mean():.3g} against an observed {after.y.mean():.3g})"
    findings = Page(both.report(tmp_path / "report.html")).findings
    assert f"too low on average {means}" in both.model_diagnostics().describe()
    assert f"In after, the predicted y is too low on average {means}" in findings["Weak spots"]
    assert "The gap from before to after" in findings["Accuracy"]


def test_an_inputs_view_names_a_bias_that_only_its_bins_together_show(tmp_path):
    # Each of 12 values is off by 2.4 standard errors, which no single bin can prove.
    x, noise = np.arange(12).repeat(100), np.tile([1.0, -1.0], 600)
    data = pd.DataFrame({"x": x, "y": x + noise + 0.24 * (-1) ** x})
    explainer = Explainer(lambda table: table.x, data, "y")
    verdict = "The predicted y is off along x (all bins taken together)."
    assert explainer.model_diagnostics().describe() == verdict
    assert verdict in Page(explainer.report(tmp_path / "report.html")).ids["inputs"].text


def test_a_report_does_not_say_that_a_seasonal_curve_simply_falls(tmp_path):
    def seasonal(data):
        return np.interp(data.x, [0, 0.15, 0.5, 1], [6, 9, 1, 0]) + data.z

    page = Page(Explainer(seasonal, rows(3)[["x", "z"]]).report(tmp_path / "report.html"))
    assert "falls on average, but not steadily, with x" in page.findings["Main inputs"]
    assert "rises with z" in page.findings["Main inputs"]


def test_a_curve_without_bands_is_described_beside_one_that_has_them():
    data = rows(4)[["x", "z"]]
    draws = [lambda table, k=k: k * table.z for k in (0.9, 1.0, 1.1)]
    models = compare({"a": Explainer(by_z, data), "b": Explainer(by_z, data, draws=draws)})
    profiles = models.model_profile(variables="z")
    assert profiles.describe().count("rises from") == 2
    assert "intervals=True" in " ".join(profiles.versus("label").info["a"].notes)


def test_versus_names_the_option_that_would_give_intervals_and_only_then():
    data = rows(5, 200)
    models = compare(
        {"a": Explainer(by_z, data, "y"), "b": Explainer(lambda t: t.z / 2, data, "y")}
    )

    def is_named(versus):
        return any("intervals=True" in note for note in versus.info["b"].notes)

    def loss(observed, predicted):
        return np.mean(np.abs(observed - predicted))

    assert is_named(models.model_parts(loss=loss).versus("label"))
    asked = models.model_parts(loss=loss, intervals=True).versus("label")
    assert asked.result["p_value"].notna().any()
    assert not is_named(asked)
    assert not is_named(models.model_profile(variables="z").versus("label", column="share"))


@pytest.mark.parametrize("kind", ["means", "ratio"])
@pytest.mark.parametrize("n_levels", [5, 80])
@pytest.mark.parametrize("order", [1, -1])
def test_a_column_of_numbers_in_one_set_and_text_in_the_other_is_drawn(order, n_levels, kind):
    numbers = rows(6).eval("z = z + 9").eval("y = y + 9")
    numbers["code"] = np.append(numbers.x[1:], 1e6)
    text = numbers.assign(code=[f"c{row % n_levels}" for row in range(len(numbers))])
    result = periods(*[numbers, text][::order]).model_diagnostics(variables="code")
    assert "c0" in result.plot(kind=kind).to_json()
