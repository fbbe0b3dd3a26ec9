"""A result of every type. Run this file to add those that the current format has no file for."""

from pathlib import Path

import numpy as np
import pandas as pd

from explainers import Explainer, compare
from explainers.results.saved_file import FORMAT_VERSION

FOLDER = Path(__file__).parent / "saved"
SIZES = ["small", "medium", "large"]


def orders():
    steps = np.arange(60)
    return pd.DataFrame(
        {
            "price": np.where(steps == 7, np.nan, (steps * 37 % 60) / 3),
            "size": pd.Categorical.from_codes(steps % 3, SIZES, ordered=True),
            "gift": steps % 4 == 0,
            "placed": pd.Timestamp("2024-03-29", tz="Europe/Paris")
            + pd.to_timedelta(steps % 5, "D"),
        },
        index=[f"order {step}" for step in steps],
    )


def cost(rows):
    return rows.price.fillna(5) * (1 + rows.gift) + rows["size"].cat.codes + rows.placed.dt.day / 8


def every_result():
    data = orders()
    y = (cost(data) + np.arange(60) % 7 - 3).rename("cost")
    one = Explainer(cost, data, y, label="cost")
    two = compare(one, Explainer(lambda rows: cost(rows) / 2, data, y, label="half"))
    row, few = data.iloc[[1]], {"grid_points": 5}
    return {
        "break_down": two.predict_parts(row, keep_distributions=True),
        "break_down_interactions": one.predict_parts(row, "break_down_interactions", bootstrap=9),
        "shap": two.predict_parts(data.iloc[6:8], "shap"),
        "shap_interactions": two.predict_parts(data.iloc[6:8], "shap_interactions"),
        "local_surrogate": two.predict_surrogate(data.iloc[6:8]),
        "partial": one.model_profile(n_curves=3, keep_inputs="size", support=True, **few),
        "surface": one.model_profile(variables=[("size", "placed")], n_curves=0),
        "accumulated": two.model_profile("accumulated", groups="gift", **few),
        "conditional": one.model_profile("conditional", grid={"price": [1, 2.5]}),
        "ceteris_paribus": one.predict_profile(row, **few),
        "counterfactual": two.predict_counterfactual(data.iloc[6:8], to=20, fixed="placed"),
        "apc": two.model_profile("apc"),
        "apc_curve": one.model_profile("apc_curve", **few),
        "permutation": two.model_parts(),
        "conditional_importance": two.model_parts("conditional"),
        "hierarchy": two.model_parts("hierarchy"),
        "interactions": one.model_parts("interactions"),
        "performance": two.model_performance(),
        "fairness": two.model_fairness("gift"),
        "versus": two.model_performance().versus("label"),
        "apc_with_replicates": two.model_profile("apc", transition={"price": "+1"}, groups="gift"),
        "slices": Explainer(
            cost, data, y + 9 * data.gift, weights=np.full(60, 5)
        ).model_diagnostics("slices"),
        "disagreement": two.model_diagnostics("disagreement"),
        "surrogate": two.model_surrogate(),
        "regions": one.model_profile("regions", variables=["price", "size"], **few),
        "diagnostics": one.model_diagnostics(**few),
    }


if __name__ == "__main__":
    folder = FOLDER / f"version-{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, result in every_result().items():
        if not (folder / f"{name}.json").exists():
            result.save(folder / f"{name}.json")
