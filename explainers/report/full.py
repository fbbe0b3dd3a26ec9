"""The whole report on an explainer or a comparison."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.data.files import require_writable
from explainers.plots import write_page
from explainers.plots.html.document import Block, Notes, Text
from explainers.report import model_sections
from explainers.report.evidence import MAX_DETAILED, MAX_VIEWS, Evidence
from explainers.report.fixed_inputs import check_bounds
from explainers.report.input_views import inputs_section
from explainers.report.observation_views import observations_section, read_cases
from explainers.report.scope import Request
from explainers.report.summary import summary
from explainers.results.findings.sentences import in_words

_FEW_ROWS = 30
_NAMED_CLASSES = 6
_SECTIONS = (
    model_sections.accuracy_section,
    model_sections.shift_section,
    model_sections.importance_section,
    inputs_section,
    model_sections.correlation_section,
    model_sections.interactions_section,
    model_sections.weakness_section,
    model_sections.disagreement_section,
    model_sections.fairness_section,
)


def write_full_report(
    source: Any, models: Sequence[BoundModel], path: str | PathLike[str], request: Request
) -> Path:
    """Run the standard methods of ``source``, an explainer or a comparison, and write them."""
    require_writable(path)
    if request.privileged is not None and request.protected is None:
        raise ValueError("privileged names one of the groups of protected, which was not given.")
    evidence = Evidence(source, models, request)
    # What the user may have got wrong comes before the long work.
    evidence.style.resolved_template()
    cases, _, _ = read_cases(evidence), evidence.variables, evidence.fairness
    check_bounds(evidence)
    _check_color(evidence)
    sections = [section for build in _SECTIONS for section in build(evidence)]
    sections += [observations_section(evidence, cases)] if cases else []
    findings = summary(evidence)
    lead: list[Block] = [Text(_subject(evidence)), Notes([*source._notes, *_limits(evidence)])]
    title = evidence.style.title or "Model report"
    return write_page(path, title, sections, lead, findings, evidence.style.template)


def _check_color(evidence: Evidence) -> None:
    """Refuse to colour curves by an input whose values the page is not to hold."""
    if (given := evidence.style.color_by) is None or (shown := evidence.columns) is None:
        return
    if (name := evidence.resolved(given)) not in [*shown, *evidence.variables]:
        raise ValueError(f"color_by would show the values of {name!r}. Add it to variables.")


def _predicted(evidence: Evidence) -> str:
    """Name what the models predict."""
    first, style = evidence.models[0], evidence.apc.style
    target, quantity, y_name = (
        first.predictor.target,
        first.predictor.quantity,
        first.dataset.y_name,
    )
    names = list(map(style.output_name, first.predictor.outputs))
    if quantity == "probability" and target.are_classes and y_name:
        classes = in_words(names, joint="or")
        classes = classes if len(names) <= _NAMED_CLASSES else f"each of {len(names)} classes"
        return f"the probability that {style.name(y_name)} is {classes}"
    if len(names) > 1:
        return f"the {quantity} of each of " * (quantity != "prediction") + in_words(names)
    what = style.quantity(
        pd.DataFrame({"label": [first.label], "output": [*first.predictor.outputs]})
    )
    if quantity != "prediction":
        return f"the {what}"
    what = "a number" if what == "prediction" else what.removeprefix("predicted ")
    return f"the {target.quantiles[0]:g} quantile of {what}" if target.quantiles else what


def _subject(evidence: Evidence) -> str:
    """Say what is predicted, by which models, from how many inputs and on how many rows."""
    first, labels, what = evidence.models[0], evidence.labels, _predicted(evidence)
    count = len({name for model in evidence.models for name in model.dataset.schema.variables})
    inputs = f"{count:,} input{'s' * (count > 1)}"
    models = f"The models {in_words(labels)} predict"
    if not evidence.has_rivals:
        is_named = len(labels) == 1 and labels != ["model"]
        models = f"The model {labels[0]} predicts" if is_named else "The model predicts"
    sizes = [f"{len(model.dataset):,}" for model in evidence.models]
    rows = f"{sizes[0]} rows"
    if evidence.has_own_rows:
        pairs = list(zip(sizes, labels, strict=True))
        rows = in_words(f"{size} rows for {label}" for size, label in pairs)
        if not evidence.has_rivals:
            sets = in_words(f"{label} ({size} rows)" for size, label in pairs)
            rows = f"{len(labels)} sets of rows: {sets}"
    if first.folds:
        rows += f", each predicted by the one of {len(first.folds)} fits that did not see it"
    elif any(m.dataset.weights.min() < m.dataset.weights.max() for m in evidence.models):
        rows += ", with weights"
    return f"{models} {what} from {inputs}. This report rests on {rows}."


def _limits(evidence: Evidence) -> list[str]:
    """Say what the report does not cover."""
    limits, count = (
        ["Effects describe the predictions, and need not be causes."],
        len(evidence.ranked),
    )
    if "hazard" in evidence.kinds:
        limits.append("A hazard is not on the scale of the outcome, so accuracy is not judged.")
    elif not evidence.has_y:
        limits.append(
            "The actual outcomes were not given, so accuracy is not judged. In Python, pass y to "
            "the Explainer."
        )
    if min(model.dataset.weights.astype(bool).sum() for model in evidence.models) < _FEW_ROWS:
        limits.append("With so few rows, the intervals and what is said of chance are rough.")
    if evidence.request.variables is not None:
        limits.append(f"Only {in_words(map(evidence.style.name, evidence.variables))} are covered.")
    if count > MAX_DETAILED:
        limits.append(
            f"Directions and ties between inputs were studied for the leading {MAX_DETAILED} of "
            f"the {count:,} inputs, and the steps of single predictions were not checked for "
            "plausibility."
        )
    if count > MAX_VIEWS:
        limits.append(f"The leading {MAX_VIEWS} have curves.")
    return [*limits, *evidence.left_out]
