"""What an observation's view says toward a decision: its reasons, and what it would take."""

from typing import Any

import pandas as pd

from explainers.core.groups import column_names
from explainers.data.options import as_tuple
from explainers.plots.html.document import Block, Exhibit, Table, Text
from explainers.plots.html.remarks import FOR_PROGRAMMERS
from explainers.plots.layout.formatting import conditions
from explainers.report.evidence import MAX_DETAILED, Evidence
from explainers.results.counterfactuals import options_text
from explainers.results.reasons import ranked_reasons
from explainers.results.shown import ShownResult

_REASONS = 4


def reasons_exhibits(steps: ShownResult) -> list[Block]:
    """Set the reasons for one model's most probable class beside those against it."""
    table, style = steps.table, steps.style
    table = table[table["output"] == table["output"].loc[table["prediction"].idxmax()]]
    columns = {}
    for verb, away in (("Raises", False), ("Lowers", True)):
        texts = [
            f"{' with '.join(conditions(step, style.display_names))} "
            f"({style.number(step.contribution, signed=True)})"
            for step in ranked_reasons(table, _REASONS, {}, away).itertuples()
        ]
        columns[f"{verb} the {style.quantity(table)}"] = pd.Series(texts, dtype=object)
    frame = pd.DataFrame(columns).fillna("")
    model = f" in {table['label'].iloc[0]}" * (len(style.labels) > 1)
    return [Exhibit(f"Main reasons{model}", table=Table(frame))] * (len(frame) > 0)


def counterfactuals(evidence: Evidence, given: Any) -> tuple[ShownResult | None, list[str]]:
    """Return each observation's options, or else a note on why there are none."""
    asked, predictor = evidence.request.changes, evidence.models[0].predictor
    is_asked = asked["to"] is not None or asked["bounds"] or len(as_tuple(asked["fixed"]))
    if not is_asked and not predictor.target.are_classes:
        advice = "pass to= to see what it would take to reach a value."
        return None, [f"{FOR_PROGRAMMERS}{advice}"]
    fixed = [*as_tuple(asked["fixed"]), *_unchangeable(evidence)]
    options = {**asked, "fixed": fixed, "support": len(evidence.ranked) <= MAX_DETAILED}
    try:
        return evidence.shown(evidence.source.predict_counterfactual(given, **options)), []
    except ValueError as error:
        if is_asked:
            raise
        return None, [f"What it would take was not computed. {FOR_PROGRAMMERS}it said: {error}"]


def _unchangeable(evidence: Evidence) -> list[str]:
    """Name the inputs that are protected, or that the report is not to show."""
    datasets, protected = [model.dataset for model in evidence.models], evidence.request.protected
    named = [] if protected is None else column_names(protected, datasets, "protected")
    if named is None:
        # Values for each row may still be a column of the data, and then carry its name.
        named = list(map(str, pd.DataFrame(protected).columns))
    names = dict.fromkeys(name for data in datasets for name in data.axes.names)
    columns = dict.fromkeys(name for data in datasets for name in data.inputs)
    hidden = [] if evidence.columns is None else [c for c in columns if c not in evidence.columns]
    return [*(name for name in named if name in names), *hidden]


def counterfactual_blocks(options: ShownResult, leader: str) -> list[Block]:
    """Show one observation's options in all models, and spell out those of the best."""
    own = options.where("label", leader)
    model = leader if len(options.style.labels) > 1 else "the model"
    sentence = Text(options_text(own.tables["outcomes"], own.table, own.style, model), "finding")
    if options.table.empty:
        return [sentence]
    return [options.exhibit_in_view("What would it take?"), sentence]
