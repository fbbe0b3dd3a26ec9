"""A view for each observation: its values, its outcome, and why it got its prediction."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.data.observations import Observations, read_observations
from explainers.plots import MAX_OBSERVATIONS
from explainers.plots.html.document import Block, Choice, Facts, Notes, Section, Text, View
from explainers.plots.layout.formatting import value_text
from explainers.report.decision_views import (
    counterfactual_blocks,
    counterfactuals,
    reasons_exhibits,
)
from explainers.report.evidence import GRID_POINTS, MAX_DETAILED, Evidence
from explainers.report.input_views import curve_exhibit, general_notes
from explainers.report.outcomes import outcomes_at, outcomes_of
from explainers.results.shown import ShownResult

_DEFAULT_OBSERVATIONS = 3
#: How many of an observation's leading inputs get a what-if curve.
_WHAT_IF_INPUTS = 3
#: More values than this are folded away.
_MAX_OPEN_VALUES = 24
_STEPS = "From the average to this prediction"
_WHAT_IF = (
    "The prediction if one of this observation's leading inputs were different, and all else the "
    "same. A diamond marks its actual value."
)


class Cases(NamedTuple):
    """The observations of a report: as given, as each model reads them, and their outcomes."""

    given: Any
    rows: list[Observations]
    outcomes: list[Any]


def read_cases(evidence: Evidence) -> Cases | None:
    """Check the observations before any work is done. A cross-validation can explain none."""
    given, datasets = evidence.request.observations, [m.dataset for m in evidence.models]
    if any(model.folds for model in evidence.models):
        if given is not None or evidence.request.asks_for_changes:
            raise ValueError(
                "A cross-validation has a model for each fold, and no single prediction to "
                "explain. Leave out the observations, to, fixed and bounds, or report on the model "
                "that you will use."
            )
        evidence.left_out.append("No single prediction is explained: each fold has its own model.")
        return None
    outcomes = None
    if given is None:
        own = datasets[-1:] if evidence.has_own_rows else datasets
        positions = np.flatnonzero(own[0].weights)[:_DEFAULT_OBSERVATIONS]
        columns = {n: c for data in reversed(own) for n, c in data.rows(positions).items()}
        if not all(name in columns for data in datasets for name in data.inputs):
            evidence.left_out.append("No single prediction is explained: no rows suit all models.")
            return None
        given = pd.DataFrame(columns).set_axis(own[0].index[positions])
        outcomes = outcomes_at(own[0], positions)
    rows = [read_observations(given, data.schema, list(data.table)) for data in datasets]
    if len(rows[0]) > MAX_OBSERVATIONS:
        raise ValueError(
            f"A report breaks down at most {MAX_OBSERVATIONS} observations, not {len(rows[0]):,}. "
            "For many, use predict_parts(observations, 'shap') and write_report."
        )
    if outcomes is None:
        found = [outcomes_of(given, own, data) for own, data in zip(rows, datasets, strict=True)]
        outcomes = [next((y for y in ys if y is not None), None) for ys in zip(*found, strict=True)]
    return Cases(given, rows, outcomes)


def observations_section(evidence: Evidence, cases: Cases) -> Section:
    """Break each prediction down, and follow it along its leading inputs."""
    # Where inputs are tied, a step or a what-if value may lead to rows that cannot exist.
    source, support = evidence.source, bool(evidence.tied)
    # A break-down's support needs the neighbors of every input.
    checks_steps = support and len(evidence.ranked) <= MAX_DETAILED
    chosen = evidence.request.variables
    result = source.predict_parts(cases.given, variables=chosen, support=checks_steps)
    parts, curves = evidence.shown(result, "kind"), None
    steps = [parts.where("observation", name) for name in cases.rows[0].ids]
    leading = [_leading_inputs(evidence, own.table) for own in steps]
    if variables := [x for x in evidence.inputs if any(x in names for names in leading)]:
        options = {"variables": variables, "grid_points": GRID_POINTS, "support": support}
        curves = evidence.shown(source.predict_profile(cases.given, **options))
    takes, remarks = counterfactuals(evidence, cases.given)
    views = []
    for at, name in enumerate(cases.rows[0].ids):
        values = _values(evidence, cases, at)
        own = steps[at].where("label", evidence.leader)
        sentence, exhibit = own.without("support").findings[0], steps[at].exhibit_in_view(_STEPS)
        # What the findings add about support is small print beside the main reasons.
        caveat = own.findings[0].removeprefix(sentence)
        blocks: list[Block] = [
            Facts(list(_outcome_and_predictions(steps[at], evidence, cases.outcomes[at])), True),
            Text(sentence, "finding"),
            Facts(values, summary=f"Its {len(values)} values" * (len(values) > _MAX_OPEN_VALUES)),
            replace(exhibit, notes=[*exhibit.notes, caveat]),
            *reasons_exhibits(own),
        ]
        if curves and leading[at]:
            own = curves.where("observation", name).where("variable", *leading[at])
            blocks.append(curve_exhibit(own, "What if?", _WHAT_IF))
        if takes:
            own = takes.where("observation", name)
            blocks += counterfactual_blocks(own, evidence.leader, evidence.has_rivals)
        outcome = "" if cases.outcomes[at] is None else value_text(cases.outcomes[at])
        keywords = " ".join([outcome, *(value for _, value in values)])
        views.append(View(value_text(name), blocks, f"observation-{at + 1}", keywords))
    notes = Notes([*parts.notes, *(general_notes(curves) if curves else ()), *remarks])
    blocks = [Choice("observation", views), notes]
    return Section("Why this prediction?", blocks, "observations", "Single predictions")


def _leading_inputs(evidence: Evidence, steps: pd.DataFrame) -> list[str]:
    sizes = steps["contribution"].abs().groupby(steps["variable"]).sum()
    ranked = sizes.sort_values(ascending=False, kind="stable").index
    return [x for x in evidence.axes(list(ranked)) if x in evidence.inputs][:_WHAT_IF_INPUTS]


def _values(evidence: Evidence, cases: Cases, at: int) -> list[tuple[str, str]]:
    """Return an observation's values of the report's variables, which are all that it shows."""
    values = {
        name: model.dataset.schema.columns[name].labels(rows.frame[name].iloc[at : at + 1])[0]
        for model, rows in zip(evidence.models, cases.rows, strict=True)
        for name in rows.frame
        if evidence.columns is None or name in evidence.columns
    }
    return [(evidence.style.name(name), value_text(value)) for name, value in values.items()]


def _outcome_and_predictions(
    steps: ShownResult, evidence: Evidence, outcome: Any
) -> Iterator[tuple[str, str]]:
    style, y_name = steps.style, evidence.models[0].dataset.y_name
    if outcome is not None:
        is_class = evidence.models[0].predictor.target.are_classes
        shown = style.output_name(outcome) if is_class else value_text(outcome)
        if not is_class and isinstance(outcome, int | float) and abs(outcome) >= 1e4:
            shown = f"{outcome:,.10g}"
        yield f"Actual {style.name(y_name) if y_name else 'outcome'}", shown
    for label, rows in steps.table.drop_duplicates(["label", "output"]).groupby(
        "label", sort=False
    ):
        if evidence.models[0].predictor.target.are_classes:
            rows = rows.nlargest(1, "prediction")
        for at in range(len(rows)):
            what = style.quantity(rows.iloc[at : at + 1])
            name = f"{label}: {what}" if len(evidence.labels) > 1 else what[0].upper() + what[1:]
            yield name, style.number(rows["prediction"].iloc[at])
