"""Choosing a report's sections, and writing them."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.data.files import require_writable
from explainers.data.observations import read_observations
from explainers.plots import MAX_OBSERVATIONS, Style
from explainers.plots.layout.formatting import quantity_name
from explainers.report.memo import write_report

_DEFAULT_OBSERVATIONS = 3


def write_full_report(
    source: Any,
    models: Sequence[BoundModel],
    path: str | PathLike[str],
    observations: Any,
    variables: Any,
    options: dict[str, Any],
) -> Path:
    """Run the standard methods of ``source``, an explainer or a comparison, and write them."""
    first, title = models[0], options.pop("title", "Model report")
    require_writable(path)
    Style(**options)
    if observations is None:
        rows = np.flatnonzero(first.dataset.weights)[:_DEFAULT_OBSERVATIONS]
        columns = {n: c for model in reversed(models) for n, c in model.dataset.rows(rows).items()}
        observations = pd.DataFrame(columns).set_axis(first.dataset.index[rows])
    count = len(read_observations(observations, first.dataset.schema, list(first.dataset.table)))
    if count > MAX_OBSERVATIONS:
        raise ValueError(
            f"A report breaks down at most {MAX_OBSERVATIONS} observations, not {count:,}. For "
            "many, use predict_parts(observations, 'shap') and write_report."
        )
    what = quantity_name(first.predictor.quantity, first.predictor.outputs, first.dataset.y_name)
    lead = [f"{', '.join(m.label for m in models)}: {what}, on {len(first.dataset):,} rows."]
    results = {}
    if any(model.predictor.target.kind == "hazard" for model in models):
        lead.append("A hazard is not on the scale of y, so there is no performance or importance.")
    elif all(model.dataset.y is not None for model in models):
        results["Performance"] = source.model_performance()
        results["Importance"] = source.model_parts(variables=variables)
    else:
        lead.append("Performance and importance need y, which was not given.")
    apc = results["Predictive comparisons"] = source.model_profile("apc", variables=variables)
    # Ids and dates held as text have no curve to show, as the APC's notes say.
    unshown = {axis.name for m in models for axis in m.dataset.axes.chosen() if axis.no_grid_reason}
    by_impact = [name for name in apc.result["variable"].unique() if name not in unshown]
    if by_impact:
        results["Profiles"] = source.model_profile(
            "partial", variables=by_impact, support=True, n_curves=0
        )
    results["Break-downs"] = source.predict_parts(observations, variables=variables)
    return write_report({"": " ".join(lead)} | results, path, title=title, **options)
