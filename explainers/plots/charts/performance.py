"""ROC, calibration and residual curves."""

import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import hover
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import Style

_TITLES = {
    "roc": ("ROC", "false positive rate", "true positive rate"),
    "calibration": ("Calibration", "mean predicted", "mean observed"),
    "residuals": ("Residuals", "absolute residual", "share of rows beyond"),
}


def performance_chart(curves: pd.DataFrame, style: Style) -> Chart:
    """Draw each kind of curve in a panel, and with several outputs a row of panels for each."""
    kinds = list(curves["curve"].unique())
    if style.kind is not None:
        kinds = [style.choose_kind(kinds, "")]
    series, panels = marks.Series(curves, ["label"], style), []
    for key, output_curves in marks.split_by(curves, marks.varying(curves, ["output"])):
        for kind in kinds:
            title, x_title, y_title = _TITLES[kind]
            points = output_curves[output_curves["curve"] == kind]
            panel = Panel(
                ", ".join(filter(None, [title, marks.caption(key)])), [], x_title, y_title
            )
            if kind != "residuals":
                ends = marks.padded([*points["x"], *points["y"]], 0, 0)
                panel.traces.append(marks.line(ends, ends, dash="dot"))
            for look, rows in series.split(points):
                x, y = rows["x"].to_numpy(), rows["y"].to_numpy()
                texts = [
                    hover(look.name, (x_title, a), (y_title, b)) for a, b in zip(x, y, strict=True)
                ]
                mode = {"mode": "lines+markers" if kind == "calibration" else "lines"}
                trace = marks.line(x, y, look.color, width=2) | mode | {"hovertext": texts}
                panel.traces.append(trace | look.group)
            panels.append(panel)
    subject = marks.subject(curves, style)
    return Chart("Performance", subject, {"": panels}, style, len(kinds), legend=series.legend())
