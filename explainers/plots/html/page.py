"""Writing sections as one HTML file that needs no network."""

import os
import platform
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from explainers.data.files import write_file
from explainers.plots.html.document import Block, Exhibit, Finding, Run, Section, walk
from explainers.plots.html.payloads import figure_payload, script_json, table_payload
from explainers.plots.html.remarks import Remarks
from explainers.plots.html.themes import FONT, LIGHT, themes
from explainers.plots.layout.chart import WIDE, Chart
from explainers.plots.layout.style import Style

if TYPE_CHECKING:
    from jinja2 import Template

#: Stands for plotly.js, which goes in as bytes. No text of the user's keeps a "<" on a page.
_PLOTLY_MARK = "<plotly.js>"
#: A list with more entries than this gets a search field, and so does a table twice as long.
_LONG = 12
_PACKAGES = ("explainers", "numpy", "pandas", "plotly")


def write_page(
    path: str | os.PathLike[str],
    title: str,
    sections: Sequence[Section],
    lead: Sequence[Block] = (),
    findings: Sequence[Finding] = (),
    template: object = None,
) -> Path:
    """Write a page: its title, the ``lead``, the findings, the sections, and how it was made.

    Without a plotly ``template``, here or in its charts, the page follows the reader's scheme.
    """
    sections = [
        replace(section, anchor=section.anchor or f"section-{number}")
        for number, section in enumerate(sections, 1)
    ]
    blocks = walk([*lead, *(block for section in sections for block in section.blocks)])
    exhibits = [block for block in blocks if isinstance(block, Exhibit)]
    charts = [exhibit.chart for exhibit in exhibits if exhibit.chart is not None]
    styles = [chart.style for chart in charts if isinstance(chart, Chart)]
    by_scheme = themes(styles[0] if styles and template is None else Style(template=template))
    html = _page_template().render(
        remarks=Remarks(),
        numbers=count(1),
        long=_LONG,
        title=title,
        lead=lead,
        findings=findings,
        sections=sections,
        runs=_merged([run for exhibit in exhibits for run in exhibit.runs]),
        versions=_versions(),
        themes=by_scheme,
        templates=script_json({scheme: theme.template for scheme, theme in by_scheme.items()}),
        on_paper=LIGHT,
        font=FONT,
        wide=WIDE,
        plotly=_PLOTLY_MARK if charts else "",
    )
    before, mark, after = html.encode().partition(_PLOTLY_MARK.encode())
    return write_file(path, b"".join([before, _plotly_script() if mark else b"", after]))


@cache
def _page_template() -> "Template":
    """Compile the templates once, which takes longer than filling them in."""
    import jinja2

    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader("explainers.plots.html"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
        auto_reload=False,
    )
    jinja.filters |= {"figure_payload": figure_payload, "table_payload": table_payload}
    jinja.filters["kind"] = lambda block: type(block).__name__
    return jinja.get_template("page.jinja")


@cache
def _plotly_script() -> bytes:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs()).encode()


def _merged(runs: Sequence[Run]) -> list[Run]:
    """List each way of computing once, with all the models that it was used for."""
    models: dict[Run, dict[str, None]] = {}
    for run in runs:
        models.setdefault(run._replace(models=""), {})[run.models] = None
    return [run._replace(models=", ".join(labels)) for run, labels in models.items()]


def _versions() -> str:
    versions = [f"{name} {import_module(name).__version__}" for name in _PACKAGES]
    return f"{', '.join(versions)} and Python {platform.python_version()}"
