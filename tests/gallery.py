"""Every kind of plot, in the shapes that strain a layout."""

import numpy as np
import pandas as pd
from examples import mixed_model, mixed_table, normal_table, source_model, source_table

from explainers import Explainer, compare
from explainers.plots import write_page

LONG = "Median household income of the surrounding census tract 2020"
INTERACTIONS = "break_down_interactions"


def standard_plots(source, rows):
    one = rows.iloc[0]
    return {
        "waterfall": (source.predict_parts(one, INTERACTIONS), {}),
        "bars": (source.predict_parts(one, "shap", exact=False, max_rounds=1), {}),
        "violins": (source.predict_parts(one, keep_distributions=True), {}),
        "effects": (source.predict_parts(one, INTERACTIONS), {"kind": "effects"}),
        "selector": (source.predict_parts(rows.iloc[:3]), {}),
        "beeswarm": (source.predict_parts(rows.iloc[:40]), {}),
        "partial": (source.model_profile(grid_points=15), {}),
        "apc": (source.model_profile("apc", neighbors="mahalanobis"), {}),
        "curve": (
            source.model_profile("apc_curve", grid_points=5, neighbors="mahalanobis"),
            {"max_vars": 6},
        ),
        "ceteris paribus": (source.predict_profile(rows.iloc[:2], grid_points=15), {"max_vars": 6}),
        "performance": (source.model_performance(), {}),
        "diagnostics": (source.model_diagnostics(grid_points=6), {"max_vars": 6}),
        "importance": (source.model_parts(n_repeats=2), {}),
        "strength": (source.model_parts("interactions", n_rows=20), {}),
    }


def three_variables():
    data = normal_table(300, "uv").assign(year=np.arange(300) % 40 + 1980)
    y = pd.Series(2 * data.u + data.u * data.v + normal_table(300, "e", 1).e, name="price")
    draws = [lambda d, k=k: k * d.u + d.u * d.v + (d.year - 2000) / 40 for k in (1.8, 2, 2.2)]
    explainer, table = (
        Explainer(draws[1], data, y, draws=draws),
        Explainer(source_model, source_table(2)),
    )
    return standard_plots(explainer, data) | {
        "coloured": (explainer.model_profile(variables="u"), {"color_by": "v"}),
        "surface": (explainer.model_profile(variables=[("u", "v"), "year"]), {}),
        "groups": (explainer.model_profile("accumulated", groups="v", support=True), {}),
        "support": (table.model_profile(support=True), {}),
    }


def seventy_variables():
    data = normal_table(60, [f"input_{i}" for i in range(70)])

    def model(d):
        return 1e5 * (2 + np.tanh(d.to_numpy() @ np.linspace(-0.3, 0.3, 70)))

    return standard_plots(Explainer(model, data, model(data) + 1e4 * data.input_3), data)


def four_models():
    data = mixed_table(80)
    labels = ["HistGradientBoostingClassifier", "LogisticRegression", "forest", "GLM"]
    y = mixed_model(0, 2)(data)[:, 1] > np.random.default_rng(0).random(80)
    models = {label: Explainer(mixed_model(i, 2), data, y) for i, label in enumerate(labels)}
    return standard_plots(compare(models), data)


def three_classes():
    data = mixed_table(80)
    y, inner = np.array(["Adelie", "Chinstrap", "Gentoo"])[np.arange(80) % 3], mixed_model(1, 3)
    return standard_plots(Explainer(lambda d: pd.DataFrame(inner(d), columns=y[:3]), data, y), data)


def two_models_of_three_classes():
    data = mixed_table(60)
    y = np.array(["Adelie", "Chinstrap", "Gentoo"])[np.arange(60) % 3]

    def explainer(seed):
        inner = mixed_model(seed, 3)
        return Explainer(lambda d: pd.DataFrame(inner(d), columns=y[:3]), data, y)

    models = compare({"forest": explainer(1), "logistic": explainer(2)})
    surface = models.model_profile(
        variables=[("size", "count")], grid={"count": range(5)}, grid_points=5
    )
    scores = models.model_performance()
    return standard_plots(models, data) | {
        "surface": (surface, {}),
        "metrics": (scores, {"kind": "metrics"}),
        "confusion": (scores, {"kind": "confusion"}),
        "versus": (scores.versus("label"), {}),
        "fairness": (models.model_fairness("flag"), {}),
        "options": (models.predict_counterfactual(data.iloc[0], support=False), {}),
    }


def long_names():
    rng, levels = np.random.default_rng(0), [f"{LONG[:57]} {i:02}" for i in range(7)]
    data = pd.DataFrame(
        {LONG: rng.lognormal(11, 1, 80), f"Kind of {LONG[7:59]}": rng.choice(levels, 80)}
    )
    data["sold"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 999, 80), "D")
    data.loc[:5, LONG] = np.nan

    def model(d):
        return 1e-9 * (
            np.log(d[LONG].fillna(1e4)) * d.iloc[:, 1].str[-1].astype(float) + d.sold.dt.month
        )

    y = pd.Series(model(data) * rng.uniform(0.8, 1.2, 80), name=LONG)
    models = compare(
        Explainer(model, data, y, label=LONG), Explainer(lambda d: model(d) / 2, data, y)
    )
    surface = models.model_profile(variables=[(data.columns[1], "sold")])
    return standard_plots(models, data) | {"surface": (surface, {})}


SHAPES = [three_variables, seventy_variables, four_models, three_classes, long_names]
SHAPES += [two_models_of_three_classes]


def write_gallery(shape, path, **options):
    plots = shape()
    sections = [result.section(**given, **options) for result, given in plots.values()]
    return list(plots), write_page(path, shape.__name__, sections)
