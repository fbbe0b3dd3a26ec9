"""Turns tables into figures and HTML pages. Nothing here estimates anything.

To give a result a plot, override `Result.chart`. Return `bar_chart`, or a `Chart` of your own
`Panel` objects.
"""

from explainers.plots.charts.attributions import MAX_OBSERVATIONS
from explainers.plots.charts.rankings import bar_chart
from explainers.plots.html.document import Section, View
from explainers.plots.html.page import write_page
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.panels import Panel
from explainers.plots.layout.style import ResultSummary, Style, colors_for

__all__ = [
    "MAX_OBSERVATIONS",
    "Chart",
    "Panel",
    "ResultSummary",
    "Section",
    "Style",
    "View",
    "bar_chart",
    "colors_for",
    "write_page",
]
