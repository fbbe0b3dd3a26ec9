"""A view for each input, with all that the report knows about it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from explainers.plots import Chart
from explainers.plots.html.document import Block, Choice, Facts, Link, Notes, Section, Text, View
from explainers.report.evidence import LEVEL, Evidence
from explainers.report.input_findings import bias_sentence
from explainers.results.findings.quality import biased_bins
from explainers.results.shown import ShownResult

_AVERAGE = (
    "The average prediction if every row had this value of the input, and kept its other values "
    "(partial dependence)."
)
_ACCUMULATED = (
    "Built up from small steps, each among the rows that really have such a value, so it holds "
    "where the input is tied to others."
)


def input_link(evidence: Evidence, variable: str) -> Link:
    """Link to an input's view."""
    return Link(evidence.style.name(variable), f"input-{evidence.inputs.index(variable) + 1}")


def inputs_section(evidence: Evidence) -> Iterator[Section]:
    """Yield the section, if any input has a curve."""
    curves = _by_variable(evidence.partials)
    if not curves:
        return
    accumulated = _by_variable([evidence.accumulated])
    diagnostics = _by_variable([evidence.diagnostics])
    if evidence.style.share_y:
        # Accumulated effects can leave the range of a probability, and would squeeze the others.
        for kind in (curves, accumulated):
            _share_range([x.chart for x in kind.values() if x.chart])
    views = []
    for name in filter(curves.__contains__, evidence.inputs):
        blocks = _blocks(evidence, name, curves[name], accumulated.get(name), diagnostics.get(name))
        link = input_link(evidence, name)
        views.append(View(link.text, list(blocks), link.anchor, keywords=name))
    results = [*evidence.partials, evidence.accumulated, evidence.diagnostics]
    notes = Notes([note for result in results if result for note in result.notes])
    yield Section(
        "What does each input do?", [Choice("input", views), notes], "inputs", "Each input"
    )


def _by_variable(results: Sequence[ShownResult | None]) -> dict[str, ShownResult]:
    return {
        name: result.where("variable", name)
        for result in filter(None, results)
        for name in result.values("variable")
    }


def _share_range(charts: Sequence[Chart]) -> None:
    """Give all inputs' curves one range, or else a negligible wiggle would fill its chart."""
    axes = [
        [panel.x if panel.rows else panel.y for panels in chart.views.values() for panel in panels]
        for chart in charts
    ]
    # Compared models may take different inputs, and their charts then have different panels.
    for count in {len(own) for own in axes}:
        for same in zip(*(own for own in axes if len(own) == count), strict=True):
            ends = [end for axis in same for end in axis["range"]]
            for axis in same:
                axis["range"] = [min(ends), max(ends)]


def _blocks(
    evidence: Evidence,
    name: str,
    curve: ShownResult,
    accumulated: ShownResult | None,
    diagnostics: ShownResult | None,
) -> Iterator[Block]:
    trusted = accumulated if accumulated and name in evidence.untrusted else curve
    if sentences := [*_course(evidence, name, trusted), *_bias(evidence, diagnostics)]:
        yield Text(" ".join(sentences), "finding")
    if pairs := list(_facts(evidence, name)):
        yield Facts(pairs, is_prominent=True)
    doubt = ": not to be trusted here" * (name in evidence.untrusted)
    curves = [replace(curve.exhibit_in_view(f"Average prediction{doubt}"), guide=_AVERAGE)]
    if accumulated:
        curves.append(
            replace(accumulated.exhibit_in_view("Accumulated effect"), guide=_ACCUMULATED)
        )
    yield from reversed(curves) if trusted is accumulated else curves
    if name in (split := list(evidence.split["variable"].unique())):
        link = Link("Its curves", f"regions-{split.index(name) + 1}")
        yield Text("Its effect differs between rows, which an average hides.", "guide", [link])
    if diagnostics:
        yield diagnostics.exhibit_in_view("Predicted and observed")


def _course(evidence: Evidence, name: str, curve: ShownResult) -> Iterator[str]:
    """Describe the best model's curve, for the output that it moves most."""
    if name in evidence.idle:
        yield f"Accuracy does not clearly depend on {evidence.style.name(name)}."
        return
    labels = curve.values("label")
    label = evidence.leader if evidence.leader in labels else labels[0]
    spans = curve.where("label", label).table.groupby("output", sort=False)["estimate"]
    widest = (spans.max() - spans.min()).fillna(0).idxmax()
    yield curve.where("output", widest).findings_about(label)[0]


def _bias(evidence: Evidence, diagnostics: ShownResult | None) -> Iterator[str]:
    if diagnostics and evidence.diagnostics:
        # A reader can look at every input, so all of their bins count as looks.
        n_looks, cases = (
            len(evidence.diagnostics.table),
            diagnostics.table.groupby(["label", "output"]),
        )
        bins = pd.concat(biased_bins(rows, LEVEL, n_looks) for _, rows in cases)
        for _, row in bins.sort_values("z", ascending=False).head(1).iterrows():
            yield bias_sentence(evidence, row)


def _facts(evidence: Evidence, name: str) -> Iterator[tuple[str, str]]:
    """Give the best model's numbers for this input."""
    of = f" in {evidence.leader}" * (len(evidence.labels) > 1)
    if evidence.importance:
        rows = evidence.importance.where("label", evidence.leader).table
        ranks = rows.groupby("variable")["importance"].sum().rank(ascending=False, method="min")
        if pd.notna(ranks.get(name)):
            yield f"Rank{of}", f"{ranks[name]:.0f} of {len(ranks)}"
    rows = evidence.apc.where("label", evidence.leader).where("variable", name).table
    if len(largest := rows.dropna(subset="impact_absolute").nlargest(1, "impact_absolute")):
        on = f" on {evidence.apc.style.output_name(largest['output'].iloc[0])}" * (len(rows) > 1)
        size = evidence.style.number(largest["impact_absolute"].iloc[0])
        yield f"Typical effect{on}{of}", f"± {size}"
    axes = next(m.dataset.axes for m in evidence.models if name in m.dataset.axes.names)
    if missing := axes.one(name).distribution.missing_share:
        yield "Rows without a value", f"{missing:.0%}" if missing >= 0.01 else "under 1%"
