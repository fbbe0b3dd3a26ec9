"""What an observation's view says toward a decision: its reasons, and what it would take."""

from functools import partial
from typing import Any

import pandas as pd

from explainers.data.options import as_tuple
from explainers.plots.html.document import Block, Exhibit, Table, Text
from explainers.plots.html.remarks import FOR_PROGRAMMERS
from explainers.plots.layout.formatting import conditions
from explainers.report.evidence import MAX_DETAILED, Evidence
from explainers.report.fixed_inputs import hidden_inputs, protected_inputs
from explainers.results.counterfactuals import options_text
from explainers.results.findings.sentences import in_words, rounded_value
from explainers.results.reasons import ranked_reasons
from explainers.results.shown import ShownResult

_REASONS = 4


def reasons_exhibits(steps: ShownResult) -> list[Block]:
    """Set the reasons for one model's most probable class beside those against it."""
    table, style = steps.table, steps.style
    table = table[table["output"] == table["output"].loc[table["prediction"].idxmax()]]
    columns, write = {}, partial(rounded_value, style=style)
    for verb, away in (("Raises", False), ("Lowers", True)):
        texts = [
            f"{' with '.join(conditions(step, style.display_names, write))} "
            f"({style.number(step.contribution, signed=True)})"
            for step in ranked_reasons(table, _REASONS, {}, away).itertuples()
        ]
        columns[f"{verb} the {style.quantity(table)}"] = pd.Series(texts, dtype=object)
    frame = pd.DataFrame(columns).fillna("")
    model = f" in {table['label'].iloc[0]}" * (len(style.labels) > 1)
    return [Exhibit(f"Main reasons{model}", table=Table(frame))] * (len(frame) > 0)


def counterfactuals(evidence: Evidence, given: Any) -> tuple[ShownResult | None, list[str]]:
    """Return each observation's options with notes on their limits, or why there are none."""
    asked, predictor = evidence.request.changes, evidence.models[0].predictor
    if not evidence.request.asks_for_changes and not predictor.target.are_classes:
        advice = "pass to= to see what it would take to reach a value."
        return None, [f"{FOR_PROGRAMMERS}{advice}"]
    protected, hidden = protected_inputs(evidence), hidden_inputs(evidence)
    fixed = [*as_tuple(asked["fixed"]), *protected, *hidden]
    options = {**asked, "fixed": fixed, "support": len(evidence.ranked) <= MAX_DETAILED}
    try:
        result = evidence.source.predict_counterfactual(given, **options)
    # The search gives the model rows that nothing else does, and a model may raise anything.
    except Exception as error:
        if evidence.request.asks_for_changes:
            raise
        return None, [f"What it would take was not computed. {evidence.reason(error)}"]
    notes = ["Only changes to the inputs that this report covers were tried."] * bool(hidden)
    kept = dict.fromkeys([*(evidence.resolved(x) for x in as_tuple(asked["fixed"])), *protected])
    if names := [evidence.style.name(name) for name in kept if name not in hidden]:
        notes.append(f"No change to {in_words(names, joint='or')} was tried.")
    return evidence.shown(result), notes


def counterfactual_blocks(options: ShownResult, leader: str, has_rivals: bool) -> list[Block]:
    """Show one observation's options in all models, and spell out those of the best."""
    own = options.where("label", leader)
    model = leader if has_rivals else "the model"
    sentence = Text(options_text(own.tables["outcomes"], own.table, own.style, model), "finding")
    if options.table.empty:
        return [sentence]
    return [options.exhibit_in_view("What would it take?"), sentence]
