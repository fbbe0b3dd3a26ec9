"""Sentences on the inputs that take several models, or several methods, together."""

from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from explainers.plots.charts.dendrograms import nodes_of
from explainers.report.evidence import LEVEL, Evidence
from explainers.results.findings.effects import bulk, clear_effects, largest_contrast, runs_one_way
from explainers.results.findings.importance import surely_helps
from explainers.results.findings.sentences import FEW, in_words, sentence
from explainers.stats.clustering import strong_clusters
from explainers.stats.neighbors import LOW_OVERLAP

#: Two rankings are compared on this many of the leading inputs.
_LEADING = 5


def in_model(evidence: Evidence, label: str) -> str:
    """Return the start of a sentence about one of several models."""
    return f"in {label}" if len(evidence.labels) > 1 else ""


def reliance(evidence: Evidence) -> str:
    """Name the leading inputs of all models together, and those that only some of them use."""
    mattering, name = evidence.mattering, evidence.style.name
    # Without importance the ranking is APC's, which says nothing of an input without overlap.
    is_judged = ~(evidence.apc.table["overlap"] < LOW_OVERLAP) | bool(evidence.importance)
    among = "of the inputs whose effects can be told apart" * (not is_judged.all())
    if not (leading := evidence.leading[:FEW]):
        if evidence.importance:
            return "No input helps the predictions beyond chance."
        if among and not is_judged.any():
            return "The data cannot tell which inputs have an effect."
        return sentence(among, f"{'none' if among else 'no input'} has an effect beyond chance.")
    start = "taken together, the models" if evidence.has_rivals else "the predictions"
    sentences = [sentence(among, f"{start} rely most on {in_words(map(name, leading))}.")]
    by_users: dict[tuple[str, ...], list[str]] = {}
    for variable in leading:
        users = tuple(label for label, names in mattering.items() if variable in names)
        by_users.setdefault(users, []).append(name(variable))
    for users, names in by_users.items():
        if len(users) < len(mattering):
            sentences.append(f"For {in_words(names)}, that is clear only in {in_words(users)}.")
    return " ".join(sentences)


def directions(evidence: Evidence, variables: list[str]) -> str:
    """Say which way some inputs move the prediction, unless the models differ on that."""
    apc, style = evidence.apc, evidence.apc.style
    cases = [clear_effects(rows, LEVEL) for _, rows in apc.table.groupby(["label", "output"])]
    effects = pd.concat(cases) if cases else apc.table.assign(has_sign=False)
    is_one_way = effects["has_sign"] & (effects["impact"].abs() >= effects["impact_absolute"] / 2)
    effects = effects.assign(way=np.sign(effects["impact"]).where(is_one_way, 0))
    by_quantity: dict[str, dict[str, list[str]]] = {}
    opposed = []
    for variable in variables:
        rows = effects[effects["variable"] == variable]
        if rows.empty:
            continue
        own = rows[rows["label"] == evidence.spokesman(rows)]
        # Of several outputs, the one that the input moves most.
        own = own.nlargest(1, "impact_absolute")
        row = next(own.itertuples())
        alike = (rows["output"] == row.output) & (rows["unit"] == row.unit)
        if (rows["way"][alike] * row.way < 0).any():
            opposed.append(style.name(variable))
        elif way := _way(row, evidence):
            by_quantity.setdefault(style.quantity(own), {}).setdefault(way[0], []).append(way[1])
    parts = [
        f"the {quantity} {_listed([f'{way} {in_words(names)}' for way, names in ways.items()])}"
        for quantity, ways in by_quantity.items()
    ]
    sentences = [f"Other things equal, {'; '.join(parts)}."] * bool(parts)
    sides = "models" if evidence.has_rivals else "sets of rows"
    sentences += [f"The {sides} differ on the direction of {in_words(opposed)}."] * bool(opposed)
    return " ".join(sentences)


def _listed(clauses: list[str]) -> str:
    """Join clauses that may have an "and" of their own."""
    return ", and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))


def _way(row: Any, evidence: Evidence) -> tuple[str, str] | None:
    """Return a verb and its object, such as ("rises with", "age")."""
    name = evidence.style.name(row.variable)
    if not row.unit:
        contrast = largest_contrast(row, evidence.apc.tables)
        return contrast and (
            "is higher where",
            f"{name} is {contrast[1]} rather than {contrast[2]}",
        )
    if not row.way:
        return "moves both ways with", name
    start, is_step, end = row.unit.partition(" → ")
    if is_step:
        return (
            f"is {'higher' if row.way > 0 else 'lower'} where",
            f"{name} is {end} rather than {start}",
        )
    verb = "rises" if row.way > 0 else "falls"
    return f"{verb}{' on average, but not steadily,' * _turns(row, evidence)} with", name


def _turns(row: Any, evidence: Evidence) -> bool:
    """Tell whether the curve behind an APC goes far back on itself, as a seasonal one does."""
    profile = evidence.accumulated if row.variable in evidence.untrusted else None
    for shown in [profile] if profile else evidence.partials:
        table, keys = shown.table, ["label", "output", "variable"]
        is_own = np.logical_and.reduce([table[key] == getattr(row, key) for key in keys])
        if len(curve := table[is_own].dropna(subset=["value", "estimate"])):
            return not runs_one_way(bulk(curve, "number")["estimate"].to_numpy())
    return False


def ranking_difference(evidence: Evidence) -> str:
    """Name two inputs that importance and effect size surely put in opposite orders, and why."""
    if not evidence.importance:
        return ""
    shuffled = _intervals(evidence.importance.table, evidence.leader, "")
    compared = _intervals(evidence.apc.table, evidence.leader, "impact_absolute_")
    names = [x for x in evidence.mattering[evidence.leader][:_LEADING] if x in compared.index]
    swapped = [
        (first, second)
        for first, second in permutations(names, 2)
        if shuffled.at[first, "lower"] > shuffled.at[second, "upper"]
        and compared.at[second, "lower"] > compared.at[first, "upper"]
    ]
    if not swapped:
        return ""
    pair = min(swapped, key=lambda pair: pair[0] not in evidence.tied)
    first, second = map(evidence.style.name, pair)
    why = (
        f"That can be because {first} is tied to other inputs: it varies little among similar "
        "rows, while shuffling gives rows values that they would never have."
        if pair[0] in evidence.tied
        else "They can differ because accuracy counts large changes in a few rows heavily, and "
        "changes that are no improvement not at all."
    )
    text = (
        f"accuracy depends more on {first} than on {second}, yet among similar rows {second} "
        f"moves the prediction further. {why}"
    )
    return sentence(in_model(evidence, evidence.leader), text)


def _intervals(table: pd.DataFrame, label: str, prefix: str) -> pd.DataFrame:
    """Return one model's ``lower`` and ``upper`` by variable, summed over its outputs."""
    ends = {f"{prefix}{end}": end for end in ("lower", "upper")}
    rows = table[table["label"] == label].groupby("variable")[list(ends)]
    return rows.sum(min_count=1).rename(columns=ends)


def related_inputs(evidence: Evidence) -> str:
    """Name the most important cluster of strongly associated inputs, if one matters."""
    if not evidence.hierarchy:
        return ""
    nodes, name = evidence.hierarchy.table, evidence.style.name
    strong = {node.members for node in strong_clusters(nodes_of(nodes)) if len(node.members) > 1}
    nodes = nodes[[members in strong for members in nodes["members"]]]
    if (nodes := nodes[surely_helps(nodes, LEVEL)]).empty:
        return ""
    members = nodes.nlargest(1, "importance")["members"].iloc[0]
    return (
        f"The inputs {in_words(map(name, members), 4)} go closely together and can stand in for "
        "each other, so judge their importance as one."
    )


def bias_sentence(evidence: Evidence, biased: pd.DataFrame) -> str:
    """Give the first of these biases in the model that speaks for them."""
    label = evidence.spokesman(biased)
    return sentence(in_model(evidence, label), biased["text"][biased["label"] == label].iloc[0])
