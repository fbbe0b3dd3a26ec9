"""What a reader calls each metric, and which one sums a model up."""

import re

import pandas as pd

_NAMES = {
    **{name: name.upper() for name in ("auc", "rmse", "mse", "mae", "f1")},
    "r2": "R²",
    "d2": "D²",
    "ks": "KS statistic",
    "gini": "Gini index",
    "brier": "Brier score",
    "spearman": "Spearman correlation",
    "tpr": "true positive rate",
    "fpr": "false positive rate",
    "calibration": "observed/predicted ratio",
    "poisson_deviance": "Poisson deviance",
    "tweedie_deviance": "Tweedie deviance",
    "inverse_gaussian_deviance": "inverse Gaussian deviance",
}


def metric_name(name: str) -> str:
    """Spell out a metric, or a loss such as "1 - auc"."""
    return re.sub(r"\w+", lambda word: _NAMES.get(word[0], word[0].replace("_", " ")), name)


def headline(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of the metric that sums a model up: the first that all models have.

    Where there is one of all classes together, it is that.
    """
    of_all = table[table["output"].astype(str) == "all classes"]
    table = of_all if len(of_all) else table
    n_models = table.groupby("metric", sort=False)["label"].nunique()
    return table[table["metric"] == n_models.idxmax()]
