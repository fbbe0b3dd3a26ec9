"""Individual conditional expectation (ICE) curves, drawn behind a partial dependence plot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.data.names import resolve
from explainers.plots.charts import marks
from explainers.plots.layout.formatting import escape, number, value_text
from explainers.plots.layout.panels import Trace
from explainers.plots.layout.scales import Scale
from explainers.plots.layout.style import NEUTRAL, PALETTE, RAMP, Style

MAX_CURVES = 100


class ICECurves:
    """One curve per row of the data, drawn only with the option ``curves`` or ``color_by``."""

    def __init__(self, tables: Mapping[str, pd.DataFrame], style: Style) -> None:
        self.are_drawn = style.curves or style.color_by is not None
        self.legend: dict[str, Trace] = {}
        if not self.are_drawn:
            return
        if "curves" not in tables:
            raise ValueError("ICE curves need type='partial' with n_curves above zero.")
        self._packed = tables["curves"]
        self._groups: pd.Series | None = None
        if style.color_by is not None:
            frames = [inputs.frame for inputs in tables["inputs"]["frame"]]
            if not any(frame.shape[1] for frame in frames):
                raise ValueError(
                    "This result was pickled or saved, and so holds no rows to colour by. Compute "
                    f"it with keep_inputs=[{style.color_by!r}]."
                )
            name = resolve(style.color_by, dict.fromkeys(c for f in frames for c in f), "color_by")
            values = pd.concat([frame[name] for frame in frames if name in frame])
            self._groups, self._colors = _color_groups(
                values[~values.index.duplicated()], style.name(name)
            )
            self.legend = {
                text: marks.line([None], [None], c, width=2) for text, c in self._colors.items()
            }

    def values(self, rows: pd.DataFrame) -> Floats:
        """Return the estimates that are drawn for the variables and outputs of ``rows``."""
        if not self.are_drawn:
            return np.empty(0)
        is_own = [self._packed[key].isin(rows[key]) for key in ("variable", "output")]
        packed = self._packed["estimate"][is_own[0] & is_own[1]]
        return np.concatenate([np.empty(0), *map(_subsample, packed)])

    def traces(self, mean: pd.DataFrame, scale: Scale, look: marks.Look) -> list[Trace]:
        """Draw the curves behind one mean curve, as one trace per colour."""
        if not self.are_drawn:
            return []
        points = self._packed
        for key in {"label", "output", "variable", *marks.GROUPS} & set(points):
            points = points[points[key].isin(mean[key].iloc[:1])]
        points = points[points["value"].notna()]
        if not len(points):
            return []
        x = scale.place(points["value"])
        points, x = points.iloc[np.argsort(x, kind="stable")], np.append(np.sort(x), np.nan)
        curves = np.column_stack([*map(_subsample, points["estimate"])])
        curves = np.column_stack([curves, np.full(len(curves), np.nan)])
        if self._groups is None:
            return [
                marks.line(np.tile(x, len(curves)), curves.ravel(), look.color) | {"opacity": 0.25}
            ]
        groups = self._groups.reindex(_subsample(points["row"].iloc[0])).to_numpy()
        return [
            marks.line(np.tile(x, (groups == text).sum()), curves[groups == text].ravel(), color)
            | {"opacity": 0.5, "legendgroup": escape(text)}
            for text, color in self._colors.items()
        ]


def _subsample(values: Any) -> Any:
    return values[:: -(-len(values) // MAX_CURVES)]


def _color_groups(values: pd.Series, name: str) -> tuple[pd.Series, dict[str, str]]:
    """Group rows by quantile or level, and return each row's group and each group's colour."""
    palette: tuple[str, ...]
    if values.dtype.kind in "iufMm" and values.nunique() > len(RAMP):
        bins = pd.qcut(values.rank(method="min"), len(RAMP), labels=False, duplicates="drop")
        ends = values.groupby(bins).agg(["min", "max"])
        show = number if values.dtype.kind == "f" else value_text
        texts = {i: f"{name}: {show(low)} to {show(high)}" for i, low, high in ends.itertuples()}
        groups, palette = bins.map(texts), RAMP
    else:
        frequent = (
            values.value_counts().iloc[: len(PALETTE)].loc[lambda counts: counts > 0].sort_index()
        )
        texts = {level: f"{name} = {value_text(level)}" for level in frequent.index}
        groups, palette = values.astype(object).map(texts), PALETTE[1:] + PALETTE[:1]
    colors = dict(zip(texts.values(), palette, strict=False))
    rest = f"{name}: other or missing"
    if groups.hasnans:
        colors[rest] = NEUTRAL
    return groups.astype(object).where(groups.notna(), rest), colors
