"""What a reader calls each metric, and which one sums a model up."""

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
    "calibration": "observed over predicted",
    "poisson_deviance": "Poisson deviance",
    "tweedie_deviance": "Tweedie deviance",
    "inverse_gaussian_deviance": "inverse Gaussian deviance",
}


def metric_name(name: str) -> str:
    """Spell out a metric, or a loss such as "1 - auc"."""
    start, _, metric = name.rpartition(" - ")
    return f"{start} - " * bool(start) + _NAMES.get(metric, metric.replace("_", " "))


def headline(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of the metric that sums a model up: the first, and of all classes if any."""
    of_all = table[table["output"].astype(str) == "all classes"]
    table = of_all if len(of_all) else table
    return table[table["metric"] == table["metric"].iloc[0]]
