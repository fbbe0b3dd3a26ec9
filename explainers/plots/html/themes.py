"""The colours of a page's charts: those of the reader's scheme, unless a template was chosen."""

from typing import Any, NamedTuple

from explainers.plots.html.payloads import plain_json
from explainers.plots.layout.style import Style

FONT = '-apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif'


class Colors(NamedTuple):
    """The background and the text of a page."""

    paper: str
    ink: str


LIGHT, DARK = Colors("#ffffff", "#1f2630"), Colors("#15181d", "#e3e6ea")


class Theme(NamedTuple):
    """A page's colours and the plotly template that goes with them."""

    colors: Colors
    template: dict[str, Any]


def themes(style: Style) -> dict[str, Theme]:
    """Return the theme for each colour scheme. A chosen template is the only one."""
    import plotly.io as pio

    if style.template is None and pio.templates.default == "plotly":
        return {
            "light": _blended(style.resolved_template(), LIGHT),
            "dark": _blended(pio.templates["plotly_dark"], DARK),
        }
    template = style.resolved_template()
    paper, ink = template.layout.paper_bgcolor, template.layout.font.color
    colors = Colors(paper or LIGHT.paper, ink or LIGHT.ink)
    return {"light": Theme(colors, plain_json(template.to_plotly_json()))}


def _blended(template: Any, colors: Colors) -> Theme:
    """Give a template the page's background, text and quiet rules."""
    spec = plain_json(template.to_plotly_json())
    layout, grid = spec["layout"], "rgba(128,128,128,0.16)"
    layout |= {"paper_bgcolor": colors.paper, "plot_bgcolor": colors.paper}
    layout["font"] = {"color": colors.ink, "family": FONT}
    for axis in ("xaxis", "yaxis"):
        layout[axis] |= {"gridcolor": grid, "linecolor": grid, "zerolinecolor": grid}
    return Theme(colors, spec)
