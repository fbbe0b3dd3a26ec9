"""Turning results into the plain numbers and texts that the browser draws."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from explainers.plots.charts.waterfalls import LOW_SUPPORT, waterfall_rows
from explainers.plots.layout.style import Style
from explainers.widget.controls import Control


def of_output(table: pd.DataFrame, output: Hashable) -> pd.DataFrame:
    """Keep the rows about one output."""
    is_kept = [own == output for own in table["output"].tolist()]
    return table if all(is_kept) else table[is_kept]


def waterfalls(table: pd.DataFrame, style: Style) -> dict[str, list[dict[str, Any]]]:
    """Return each model's bars, from the average to the prediction, as its plot has them."""
    bars: dict[str, list[dict[str, Any]]] = {label: [] for label in style.labels}
    for bar in waterfall_rows(table, style).itertuples():
        is_end = np.isnan(bar.change)
        bars[bar.label].append(
            {
                "name": bar.name,
                "hint": bar.place,
                "change": None if is_end else bar.change,
                "total": bar.total,
                "text": style.number(bar.total if is_end else bar.change, signed=not is_end),
            }
        )
    return bars


def curves(table: pd.DataFrame, controls: Sequence[Control], style: Style) -> dict[str, Any]:
    """Return, by variable and then by model, each point's place, estimate and text."""
    by_name = {control.name: control for control in controls}
    found: dict[str, dict[str, list[Any]]] = {name: {} for name in by_name}
    columns = (table[name].tolist() for name in ("variable", "label", "value", "estimate"))
    for name, label, value, estimate in zip(*columns, strict=True):
        if (place := by_name[name].place(value)) is not None:
            found[name].setdefault(label, []).append([place, estimate, style.number(estimate)])
    return {
        name: [sorted(by_model.get(label, [])) for label in style.labels]
        for name, by_model in found.items()
    }


def plausibility(table: pd.DataFrame, controls: Sequence[Control]) -> dict[str, Any]:
    """Return, by variable, whether the row's value is unusual, and the places that would be."""
    by_name = {control.name: control for control in controls}
    found: dict[str, Any] = {name: {"unusual": False, "places": []} for name in by_name}
    rare = table[table["support"] < LOW_SUPPORT]
    columns = (rare[name].tolist() for name in ("variable", "value", "observed"))
    for name, value, is_own in zip(*columns, strict=True):
        found[name]["unusual"] |= is_own
        found[name]["places"].append(by_name[name].place(value))
    return found
