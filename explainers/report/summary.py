"""The findings that open a report. Each is one answer for all models, and links to its evidence."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from explainers.plots.charts.apc import subjects
from explainers.plots.charts.rules import percent
from explainers.plots.html.document import Finding, Link
from explainers.report.evidence import FAULTS, LEVEL, Evidence
from explainers.report.input_findings import (
    bias_sentence,
    directions,
    in_model,
    ranking_difference,
    related_inputs,
    reliance,
)
from explainers.report.input_views import input_link
from explainers.results.findings.quality import fairness_findings
from explainers.results.findings.sentences import FEW, in_words, sentence
from explainers.results.findings.stability import shift_findings
from explainers.results.rules import RuleResult
from explainers.results.shown import ShownResult
from explainers.stats.neighbors import LOW_OVERLAP

#: What a metric is for a model that knows nothing.
_BY_GUESSING = {"auc": 0.5, "r2": 0.0, "d2": 0.0, "spearman": 0.0}


def summary(evidence: Evidence) -> list[Finding]:
    """Return the findings that apply, in the order of the sections."""
    topics = (_accuracy, _shift, _inputs, _rankings, _caution, _related, _interactions)
    topics_of_quality = (_weak_spots, _disagreement, _fairness)
    return [finding for topic in (*topics, *topics_of_quality) for finding in topic(evidence)]


def _accuracy(evidence: Evidence) -> Iterator[Finding]:
    if not (performance := evidence.performance):
        return
    text, table = performance.findings[0], performance.table
    # A quantile is meant to miss the mean, so R² says nothing about it.
    is_known = table["metric"].isin(_BY_GUESSING) & ("quantile" not in evidence.kinds)
    known = table[is_known & table["lower"].notna()]
    margins = known["lower"] - [_BY_GUESSING[name] for name in known["metric"]]
    guessing = [label for label, own in margins.groupby(known["label"]) if own.max() <= 0]
    if len(guessing) == len(evidence.labels):
        text += (
            f" {'That is not' if len(guessing) == 1 else 'None is'} clearly better than guessing."
        )
    elif guessing:
        text += f" Not clearly better than guessing: {in_words(map(str, guessing))}."
    explained = known[(known["metric"] == "r2") & (known["label"] == evidence.leader)]
    if len(explained) == 1 and evidence.leader not in guessing:
        # Only a perfect fit should read as 100%.
        share = min(
            100 * explained["value"].iloc[0], 100 if explained["value"].iloc[0] == 1 else 99
        )
        clause = f"the predictions account for {share:.0f}% of the variance of the outcome."
        if share < 0.5:
            clause = "the predictions account for none of the variance of the outcome."
        text += f" {sentence(in_model(evidence, evidence.leader), clause)}"
    yield Finding("Accuracy", text, [Link("Scores", "accuracy")])


def _shift(evidence: Evidence) -> Iterator[Finding]:
    if evidence.diagnostics and evidence.shift is not None:
        texts = shift_findings(evidence.shift, LEVEL, evidence.diagnostics.style)
        text = " ".join(texts) or "No input is shown to have shifted by enough to matter."
        yield Finding("Shifted inputs", text, [Link("Each input", "shift")])


def _inputs(evidence: Evidence) -> Iterator[Finding]:
    leading = evidence.leading[:FEW]
    text = " ".join(filter(None, [reliance(evidence), directions(evidence, leading)]))
    links = [input_link(evidence, name) for name in leading if name in evidence.inputs]
    yield Finding("Main inputs", text, [Link("Ranking", "importance"), *links])


def _rankings(evidence: Evidence) -> Iterator[Finding]:
    if text := ranking_difference(evidence):
        yield Finding("Two rankings", text, [Link("Both rankings", "importance")])


def _related(evidence: Evidence) -> Iterator[Finding]:
    if text := related_inputs(evidence):
        yield Finding("Related inputs", text, [Link("Together", "related-inputs")])


def _caution(evidence: Evidence) -> Iterator[Finding]:
    sentences, links, name = [], [], evidence.style.name
    untrusted = [variable for variable in evidence.untrusted if variable not in evidence.idle]
    if untrusted and evidence.leading:
        curves, values = ("curves", "their") if len(untrusted) > 1 else ("curve", "its")
        sentences.append(
            f"Do not trust the average {curves} for {in_words(map(name, untrusted), 4)}: given "
            f"their other inputs, most rows could not take most of {values} values."
        )
        sentences += ["Read the accumulated effect instead."] * bool(evidence.accumulated)
        links = [input_link(evidence, variable) for variable in untrusted[:4]]
    table = evidence.apc.table
    if len(fixed := subjects(table[table["overlap"] < LOW_OVERLAP], name)):
        sentences.append(
            f"The data cannot separate the effect of {in_words(fixed, 4)} from that of "
            "the other inputs."
        )
    poor = set(table["variable"][(table["match"] == "poor") & ~(table["overlap"] < LOW_OVERLAP)])
    if doubtful := [variable for variable in evidence.leading[:FEW] if variable in poor]:
        sentences.append(
            f"The size of the effect of {in_words(map(name, doubtful))} may be off, as the rows "
            "that were compared are not really alike."
        )
    if len(fixed) or doubtful:
        links.append(Link("Effects", "effects"))
    if sentences:
        yield Finding("Read with care", " ".join(sentences), links)


def _interactions(evidence: Evidence) -> Iterator[Finding]:
    split, name, pairs = evidence.split, evidence.style.name, dict[frozenset[str], str]()
    label = evidence.spokesman(split)
    for row in split[split["label"] == label].itertuples():
        text = f"of {name(row.variable)} depends on {name(row.partner)}"
        pairs.setdefault(frozenset([row.variable, row.partner]), text)
    if pairs:
        start = f"In {label}, the" if len(evidence.labels) > 1 else "The"
        text = f"{start} effect {', and that '.join(list(pairs.values())[:2])}."
        yield Finding("Interactions", text, [Link("Curves", "interactions")])


def _weak_spots(evidence: Evidence) -> Iterator[Finding]:
    """Prefer rows where the model is wrong to rows that are only hard to predict."""
    slices, worst, biased = evidence.slices, evidence.worst_slice, evidence.biased
    own = biased[biased["label"] == evidence.spokesman(biased)]
    on_average, along = own[own["variable"].isna()], own.dropna(subset="variable")
    sentences, links = [bias_sentence(evidence, on_average)] if len(on_average) else [], []
    if slices and worst is not None and (worst["cause"] in FAULTS or biased.empty):
        sentences.append(_slice_sentence(evidence, slices, worst))
        links.append(Link("These rows", "weak-spots"))
    elif len(along):
        sentences.append(bias_sentence(evidence, along))
        links.append(input_link(evidence, along["variable"].iloc[0]))
    if sentences:
        yield Finding("Weak spots", " ".join(sentences), links or [Link("Scores", "accuracy")])
    elif slices:
        text = "No set of rows was found in which the errors are larger than chance would explain."
        yield Finding("Weak spots", text, [Link("Method", "made")])


def _slice_sentence(evidence: Evidence, slices: ShownResult, row: pd.Series) -> str:
    style, where = slices.style, _where(slices, row)
    if row["cause"] == "bias":
        output = row["output"] if pd.isna(row.get("class")) else row["class"]
        quantity = style.quantity(pd.DataFrame({"label": [row["label"]], "output": [output]}))
        predicted, observed = (style.number(row[name]) for name in ("predicted", "observed"))
        text = (
            f"the {quantity} is too {'low' if row['predicted'] < row['observed'] else 'high'} "
            f"{where}: {predicted} on average, against an observed {observed}."
        )
    elif row["cause"] == "overconfidence":
        text = f"the predictions are more confident than they should be {where}."
    else:
        text = f"the errors are larger {where}, but these rows may only be harder to predict."
    return sentence(in_model(evidence, row["label"]), text)


def _where(rules: ShownResult, row: pd.Series) -> str:
    """Give a rule, with the display names, and its share of the rows."""
    assert isinstance(rules.result, RuleResult)
    if row["share"] == 1:
        return "over all rows"
    rule = rules.result._named(row.to_frame().T, rules.style)["rule"].iloc[0]
    return f"for the {percent(row['share'])} of rows where {rule}"


def _disagreement(evidence: Evidence) -> Iterator[Finding]:
    if not (disagreement := evidence.disagreement):
        return
    if len(table := disagreement.table):
        cases = [rows for _, rows in table.groupby(["rule", "output"], sort=False)]
        rows, style = max(cases, key=lambda rows: np.ptp(rows["estimate"])), disagreement.style
        low, high = (
            f"{style.number(row['estimate'])} in {row['label']}"
            for _, row in rows.sort_values("estimate").iloc[[0, -1]].iterrows()
        )
        text = (
            f"The models differ most {_where(disagreement, rows.iloc[0])}. There the mean "
            f"{style.quantity(rows)} runs from {low} to {high}."
        )
        for label in rows["label"][rows["is_closest"].eq(True)] if "is_closest" in rows else ():
            text += f" The closest to what was observed is {label}."
    else:
        overall = disagreement.tables["overall"].nlargest(1, "rms_difference")
        text = disagreement.where("output", overall["output"].iloc[0]).findings[0]
    link = Link("Differences", "disagreement") if len(table) else Link("Method", "made")
    yield Finding("Disagreement", text, [link])


def _fairness(evidence: Evidence) -> Iterator[Finding]:
    if not (fairness := evidence.fairness):
        return
    table, about = fairness.table, fairness.result.info[evidence.leader].options
    text = f"The groups by {evidence.style.name(about['protected'])} were compared on "
    text += "their predictions and errors. " if evidence.has_y else "their predictions. "
    if len(outside := table[table["verdict"] == "outside"]):
        label = evidence.spokesman(outside)
        output = outside["output"][outside["label"] == label].iloc[0]
        text += fairness.where("output", output).findings_about(label)[0]
    else:
        # With nothing to single out, one sentence counts the ratios of all models and outputs.
        as_one = table.assign(label=evidence.leader, output="")
        text += fairness_findings(as_one, about, fairness.style)[0]
    yield Finding("Fairness", text, [Link("Groups", "fairness")])
