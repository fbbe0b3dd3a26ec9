"""The whole report on an explainer or a comparison."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from explainers.core.bound_model import BoundModel
from explainers.data.files import require_writable
from explainers.plots import write_page
from explainers.plots.html.document import Notes, Text
from explainers.report import model_sections
from explainers.report.evidence import MAX_DETAILED, MAX_VIEWS, Evidence, Request
from explainers.report.input_views import inputs_section
from explainers.report.observation_views import observations_section, read_cases
from explainers.report.summary import summary
from explainers.results.findings.sentences import in_words

_SECTIONS = (
    model_sections.accuracy_section,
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
    sections = [section for build in _SECTIONS for section in build(evidence)]
    sections += [observations_section(evidence, cases)] if cases else []
    findings = summary(evidence)
    lead = [Text(_subject(evidence)), Notes([*source._notes, *_limits(evidence)])]
    title = evidence.style.title or "Model report"
    return write_page(path, title, sections, lead, findings, evidence.style.template)


def _subject(evidence: Evidence) -> str:
    """Say what is predicted, by which models, from how many inputs and on how many rows."""
    first, labels = evidence.models[0], evidence.labels
    outputs = pd.DataFrame({"label": first.label, "output": pd.Series(first.predictor.outputs)})
    style, quantity = evidence.apc.style, first.predictor.quantity
    what = f"the {style.quantity(outputs)}"
    if len(outputs) > 1:
        names = in_words(map(style.output_name, first.predictor.outputs))
        what = names if quantity == "prediction" else f"the {quantity} of each of {names}"
    elif quantity == "prediction":
        what = "a number" if what == "the prediction" else what.removeprefix("the predicted ")
    if quantity == "probability" and first.predictor.target.are_classes and first.dataset.y_name:
        classes = in_words(map(style.output_name, first.predictor.outputs))
        classes = " or ".join(classes.rsplit(" and ", 1)) if len(outputs) > 1 else classes
        what = f"the probability that {style.name(first.dataset.y_name)} is {classes}"
    count = len({name for model in evidence.models for name in model.dataset.schema.variables})
    inputs = f"{count:,} input{'s' * (count > 1)}"
    models = f"The models {in_words(labels)} predict"
    if len(labels) == 1:
        models = f"The model {labels[0]} predicts" if labels != ["model"] else "The model predicts"
    sizes = [f"{len(model.dataset):,}" for model in evidence.models]
    rows = f"{in_words(sizes) if evidence.has_own_rows else sizes[0]} rows"
    if first.folds:
        rows += f", each predicted by the one of {len(first.folds)} fits that did not see it"
    elif first.dataset.weights.min() < first.dataset.weights.max():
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
    if evidence.request.variables is not None:
        limits.append(f"Only {in_words(map(evidence.style.name, evidence.variables))} are covered.")
    if count > MAX_DETAILED:
        limits.append(
            f"Directions and ties between inputs were studied for the leading {MAX_DETAILED} of "
            f"the {count:,} inputs."
        )
    if count > MAX_VIEWS:
        limits.append(f"The leading {MAX_VIEWS} have curves.")
    return [*limits, *evidence.left_out]
