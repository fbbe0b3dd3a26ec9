"""A view for each input, with all that the report knows about it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from explainers.plots import Chart
from explainers.plots.html.document import (
    Block,
    Choice,
    Exhibit,
    Facts,
    Link,
    Notes,
    Section,
    Text,
    View,
)
from explainers.report.evidence import Evidence
from explainers.report.input_findings import bias_sentence
from explainers.results.shown import ShownResult

_THIN = "A curve is thin"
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
    views, biases, facts = [], _biases(evidence), _facts(evidence)
    for name in filter(curves.__contains__, evidence.inputs):
        curve, summed = curves[name], accumulated.get(name)
        course = _course(evidence, name, summed if summed and name in evidence.untrusted else curve)
        blocks: list[Block] = [Text(" ".join(filter(None, [course, biases.get(name)])), "finding")]
        blocks += [Facts(facts[name], is_prominent=True)] * bool(facts[name])
        blocks += _exhibits(evidence, name, curve, summed, diagnostics.get(name))
        link = input_link(evidence, name)
        views.append(View(link.text, blocks, link.anchor, keywords=name))
    results = [*evidence.partials, evidence.accumulated, evidence.diagnostics]
    notes = Notes([note for result in filter(None, results) for note in general_notes(result)])
    yield Section(
        "What does each input do?", [Choice("input", views), notes], "inputs", "Each input"
    )


def general_notes(profile: ShownResult) -> list[str]:
    """Return a profile's notes but that on thin curves, which belongs beside each such curve."""
    return [note for note in profile.notes if not note.startswith(_THIN)]


def curve_exhibit(profile: ShownResult, caption: str, guide: str) -> Exhibit:
    """Show some curves in a view, and explain their thin parts if they have any."""
    exhibit = profile.exhibit_in_view(caption)
    views = profile.chart.views.values() if profile.chart else ()
    traces = (trace for panels in views for panel in panels for trace in panel.traces)
    is_thin = any(trace.get("mode") == "lines" and trace.get("opacity", 1) < 1 for trace in traces)
    notes = [note for note in profile.notes if is_thin and note.startswith(_THIN)]
    return replace(exhibit, guide=guide, notes=[*notes, *exhibit.notes])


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


def _exhibits(
    evidence: Evidence,
    name: str,
    curve: ShownResult,
    accumulated: ShownResult | None,
    diagnostics: ShownResult | None,
) -> Iterator[Block]:
    is_untrusted = name in evidence.untrusted
    doubt = ": not to be trusted here" * is_untrusted
    curves = [curve_exhibit(curve, f"Average prediction{doubt}", _AVERAGE)]
    if accumulated:
        curves.append(curve_exhibit(accumulated, "Accumulated effect", _ACCUMULATED))
    yield from reversed(curves) if is_untrusted else curves
    if name in (split := list(evidence.split["variable"].unique())):
        link = Link("Its curves", f"regions-{split.index(name) + 1}")
        yield Text("Its effect differs between rows, which an average hides.", "guide", [link])
    if diagnostics:
        yield diagnostics.exhibit_in_view("Predicted and observed")


def _course(evidence: Evidence, name: str, curve: ShownResult) -> str:
    """Describe the best model's curve, for the output that it moves most."""
    if name in evidence.idle:
        return f"Accuracy does not clearly depend on {evidence.style.name(name)}."
    labels = curve.values("label")
    label = evidence.leader if evidence.leader in labels else labels[0]
    if len(curve.values("output")) > 1:
        spans = curve.where("label", label).table.groupby("output", sort=False)["estimate"]
        curve = curve.where("output", (spans.max() - spans.min()).fillna(0).idxmax())
    return curve.findings_about(label)[0]


def _biases(evidence: Evidence) -> dict[str, str]:
    """For each input along which a model is surely off, say where that is clearest."""
    by_input = evidence.biased.groupby("variable", sort=False)
    return {str(name): bias_sentence(evidence, rows) for name, rows in by_input}


def _facts(evidence: Evidence) -> dict[str, list[tuple[str, str]]]:
    """Give the best model's numbers for each input."""
    of, facts = f" in {evidence.leader}" * (len(evidence.labels) > 1), defaultdict(list)
    if evidence.importance:
        rows = evidence.importance.where("label", evidence.leader).table
        ranks = rows.groupby("variable")["importance"].sum().rank(ascending=False, method="min")
        for name, rank in ranks.dropna().items():
            facts[name].append((f"Rank{of}", f"{rank:.0f} of {len(ranks)}"))
    for name, rows in evidence.apc.where("label", evidence.leader).table.groupby("variable"):
        for row in (
            rows.dropna(subset="impact_absolute").nlargest(1, "impact_absolute").itertuples()
        ):
            on = f" on {evidence.apc.style.output_name(row.output)}"
            on *= rows["output"].nunique() > 1
            size = evidence.style.number(row.impact_absolute)
            facts[name].append((f"Typical effect{on}{of}", f"± {size}"))
    for name in evidence.inputs:
        axes = next(m.dataset.axes for m in evidence.models if name in m.dataset.axes.names)
        if missing := axes.one(name).distribution.missing_share:
            share = f"{missing:.0%}" if missing >= 0.01 else "under 1%"
            facts[name].append(("Rows without a value", share))
    return facts
