"""The sections on a model as a whole. Each answers one question, and is left out if it cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from explainers.plots import Style
from explainers.plots.charts.metric_names import headline, metric_name
from explainers.plots.charts.rules import percent
from explainers.plots.html.document import Block, Choice, Exhibit, Notes, Section, Table, Text, View
from explainers.plots.layout.style import NEUTRAL
from explainers.report.evidence import LEVEL, Evidence
from explainers.results.findings.sentences import FEW, in_words
from explainers.results.shown import ShownResult

#: What the main score means, for a reader who has not met it.
_MEANINGS = {
    "auc": "The AUC is the chance that a row of the class is ranked above a row outside it: 0.5 "
    "for guessing, and 1 at best.",
    "rmse": "The RMSE is the typical size of an error, with large ones counting extra.",
    "log_loss": "The log loss is small if the actual class gets a high probability, and 0 at best.",
}
_SHUFFLED = (
    "Each bar is how much worse the model gets when that input is shuffled among the rows. "
    "Whiskers show how sure that is."
)
_CONDITIONAL = (
    "Here an input is shuffled only among similar rows, so a bar counts what the other inputs do "
    "not already tell."
)
_SHIFT = (
    "The population stability index is 0 for the same distribution; by a rule of thumb, 0.1 is a "
    "shift and 0.25 a large one. New values is the share of rows beyond the first set's range or "
    "levels."
)
_MAX_PAIRS = 5


def _sentences(texts: Sequence[str]) -> list[Block]:
    return [Text(text, "finding") for text in texts]


def accuracy_section(evidence: Evidence) -> Iterator[Section]:
    """Yield the scores, their curves, and each model's distance from the best."""
    if not (performance := evidence.performance):
        return
    curves = performance.exhibit("The main score, and the curves behind it")
    main = headline(performance.table)
    guide = f"{_MEANINGS.get(main['metric'].iloc[0], '')} {curves.guide}"
    blocks = [*_sentences(performance.findings[1:]), replace(curves, table=None, guide=guide)]
    if len(evidence.labels) > 1:
        # A difference belongs to two models, and so has the colour of neither.
        options = {**performance.options, "colors": dict.fromkeys(evidence.labels, NEUTRAL)}
        gaps = ShownResult(performance.result.versus("label", evidence.leader), options)
        gaps = gaps.where("metric", *main["metric"]).where("output", *main["output"])
        if gaps.table["estimate"].notna().any():
            blocks.append(replace(gaps.exhibit(f"Difference from {evidence.leader}"), runs=()))
    guide = f"In brackets is each score's {LEVEL:.0%} interval."
    is_partial = len(main["output"].unique()) < len(performance.values("output"))
    guide += " The download also has the scores of each class." * is_partial
    blocks.append(Exhibit("Scores", table=_scores(performance), guide=guide))
    subject = "do the models" if evidence.has_rivals else "does the model"
    yield Section(f"How well {subject} predict?", blocks, "accuracy", "Accuracy")


def _scores(performance: ShownResult) -> Table:
    """Return a row per metric and a column per model."""
    table, style = performance.table, performance.style
    of_all = table[table["output"].isin(headline(table)["output"])]
    keys = ["output", "metric"] if of_all["output"].nunique() > 1 else ["metric"]
    cells = of_all.assign(text=[_with_interval(row, style) for _, row in of_all.iterrows()])
    scores = cells.pivot_table("text", keys, "label", aggfunc="first", sort=False)
    names = scores.index.to_frame(index=False)
    names["metric"] = names["metric"].map(metric_name)
    frame = pd.concat([names, scores.reset_index(drop=True)], axis=1)
    return Table(frame, download=table.drop(columns="type"))


def _with_interval(row: pd.Series, style: Style) -> str:
    value, lower, upper = (style.number(row[name]) for name in ("value", "lower", "upper"))
    return f"{value} ({lower} to {upper})" if np.isfinite(row["lower"] + row["upper"]) else value


def shift_section(evidence: Evidence) -> Iterator[Section]:
    """Yield how far each input has moved between sets of rows, the furthest first."""
    if evidence.shift is None:
        return
    shift = evidence.shift.sort_values("psi", ascending=False, kind="stable")
    columns = {
        "rows": shift["label"],
        "against": shift["reference"],
        "input": shift["variable"].map(evidence.style.name),
        "stability index": shift["psi"],
        "new values": shift["outside"].map(percent),
        "p-value": shift["p_value"],
    }
    table = Table(pd.DataFrame(columns), ["stability index", "p-value"], download=shift)
    exhibit = Exhibit("How each input differs", table=table, guide=_SHIFT)
    yield Section("Have the inputs shifted?", [exhibit], "shift", "Shifted inputs")


def importance_section(evidence: Evidence) -> Iterator[Section]:
    """Yield the rankings of the inputs."""
    blocks: list[Block] = []
    if importance := evidence.importance:
        if evidence.leading and evidence.idle:
            names = in_words(map(evidence.style.name, evidence.idle))
            blocks += _sentences([f"There is no clear loss of accuracy from shuffling {names}."])
        blocks.append(replace(importance.exhibit("What accuracy depends on"), guide=_SHUFFLED))
    if len(evidence.apc.table):
        blocks.append(evidence.apc.exhibit("What moves the prediction", "effects"))
    yield Section("Which inputs matter?", blocks, "importance", "Importance")


def correlation_section(evidence: Evidence) -> Iterator[Section]:
    """Yield what tied inputs add alone, and what they are worth together."""
    blocks: list[Block] = []
    if conditional := evidence.conditional:
        blocks += _sentences(conditional.findings_about(evidence.leader)[:1])
        exhibit = conditional.exhibit("What each input adds to the others")
        blocks.append(replace(exhibit, guide=_CONDITIONAL))
    if hierarchy := evidence.hierarchy:
        # The tree is the same for all models, and with all of their bars it would fill pages.
        of = f", in {evidence.leader}" * (len(evidence.labels) > 1)
        own = hierarchy.where("label", evidence.leader)
        blocks.append(own.exhibit(f"What related inputs are worth together{of}"))
    if blocks:
        title = "Which inputs stand in for each other?"
        yield Section(title, blocks, "related-inputs", "Related inputs")


def interactions_section(evidence: Evidence) -> Iterator[Section]:
    """Yield the curves that differ between regions, and the strength of interactions."""
    blocks: list[Block] = []
    if regions := evidence.regions:
        views, split = [], evidence.split
        for number, name in enumerate(split["variable"].unique(), 1):
            own = regions.where("variable", name)
            own = own.where("label", *split[split["variable"] == name]["label"])
            exhibit = own.exhibit_in_view("Its curve in each region")
            parts = [*_sentences(own.findings), exhibit]
            views.append(View(evidence.style.name(name), parts, f"regions-{number}"))
        nothing = "No set of rows was found in which a leading input acts notably differently."
        blocks += [Choice("input", views), Notes(regions.notes)] if views else _sentences([nothing])
    if (strengths := evidence.interactions) and strengths.table["h_unnormalized"].any():
        pairs = strengths.table["variable"][strengths.table["members"].map(len) == 2].unique()
        strongest = strengths.where("variable", *pairs[:_MAX_PAIRS])
        blocks.append(strongest.exhibit("The strongest pairs among the leading inputs"))
    if blocks:
        yield Section("Do inputs act together?", blocks, "interactions", "Interactions")


def weakness_section(evidence: Evidence) -> Iterator[Section]:
    """Yield the sets of rows with large errors."""
    if not (slices := evidence.slices) or (worst := evidence.worst_slice) is None:
        return
    # The summary has the worst one.
    own = slices.where("label", worst["label"]).where("output", worst["output"])
    others = [rule for rule in own.values("rule") if rule != worst["rule"]]
    blocks = _sentences(own.where("rule", others[0]).findings if others else [])
    blocks.append(slices.exhibit("Rows with larger errors than the rest"))
    subject = "are the models" if evidence.has_rivals else "is the model"
    yield Section(f"Where {subject} weak?", blocks, "weak-spots", "Weak spots")


def disagreement_section(evidence: Evidence) -> Iterator[Section]:
    """Yield the sets of rows on which the models differ."""
    if (differences := evidence.disagreement) and len(differences.table):
        overall = [differences.where("output", x).findings[0] for x in differences.values("output")]
        blocks = [*_sentences(overall[:FEW]), differences.exhibit("Rows on which they differ")]
        yield Section("Where do the models disagree?", blocks, "disagreement", "Disagreement")


def fairness_section(evidence: Evidence) -> Iterator[Section]:
    """Yield the groups' ratios."""
    if fairness := evidence.fairness:
        outside = fairness.table[fairness.table["verdict"] == "outside"]
        cases = outside[["label", "output"]].drop_duplicates().to_numpy()
        texts = [
            fairness.where("output", output).findings_about(label)[0] for label, output in cases
        ]
        blocks = [*_sentences(texts), fairness.exhibit("Each group against the reference")]
        yield Section("Are groups treated alike?", blocks, "fairness", "Fairness")
