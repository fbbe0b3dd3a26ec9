"""Tables in, figures and their HTML out. Nothing here estimates anything."""

from explainers.data.files import require_writable
from explainers.plots.charts.attributions import MAX_OBSERVATIONS
from explainers.plots.html.page import Section, View, write_page
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.style import About, Style, colors_for

__all__ = [
    "MAX_OBSERVATIONS",
    "About",
    "Chart",
    "Section",
    "Style",
    "View",
    "colors_for",
    "require_writable",
    "write_page",
]
