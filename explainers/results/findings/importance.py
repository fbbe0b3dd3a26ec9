"""Findings on which inputs the predictions rely on: alone, given the others, and together."""

from collections.abc import Callable

import pandas as pd

from explainers.plots import Style
from explainers.plots.charts.dendrograms import node_name, nodes_of
from explainers.plots.charts.metric_names import metric_name
from explainers.results.findings.sentences import (
    FEW,
    cases,
    in_words,
    sentence,
    the_rest,
    threshold,
)
from explainers.stats.clustering import strong_clusters


def surely_helps(rows: pd.DataFrame, level: float) -> pd.Series:
    """Tell which importances are beyond chance, allowing for their number."""
    # Results without intervals have only the spread over the repeats to go by.
    errors = rows.get("std_error", rows["std"]).fillna(rows["std"]).fillna(0)
    margin = threshold(level, len(rows)) * errors + 1e-9 * rows["baseline_loss"].abs()
    return rows["importance"] > margin


def _ranking(rows: pd.DataFrame, level: float, style: Style, names_output: bool) -> str:
    """Name the rows whose shuffling surely hurts, most important first, by the column ``name``."""
    is_sure, is_conditional = surely_helps(rows, level), (rows["type"] == "conditional").all()
    sure = rows[is_sure].sort_values("importance", ascending=False)
    given = "given the other inputs, " * bool(is_conditional)
    if rows["baseline_loss"].isna().all():
        return f"the loss ({metric_name(rows['loss'].iloc[0])}) is not defined on these rows."
    if sure.empty:
        return f"{given}no input helps the predictions beyond chance."
    top, names = sure.iloc[0], list(sure["name"])
    of, among = (
        f" of the {style.quantity(rows)}" * names_output,
        " among similar rows" * bool(given),
    )
    text = (
        f"{given}the predictions{of} rely most on {in_words(names[:FEW])}. Shuffling {names[0]}"
        f"{among} raises the loss ({metric_name(top.loss)}) from {style.number(top.baseline_loss)} "
        f"to {style.number(top.baseline_loss + top.importance)}."
    )
    if len(rest := rows["name"][~is_sure]):
        text += f" There is no clear loss from shuffling {in_words(rest, 4)}{among}."
        text += " An input can matter and still add nothing to the others." * bool(given)
    return text


def _by_case(table: pd.DataFrame, style: Style, say: Callable[[pd.DataFrame], str]) -> list[str]:
    return [sentence(where, say(rows)) for where, rows in cases(table, style)] + the_rest(table)


def importance_findings(table: pd.DataFrame, level: float, style: Style) -> list[str]:
    """Name the inputs whose shuffling surely hurts, most important first."""
    table, several = table.assign(name=table["variable"].map(style.name)), table["output"].nunique()
    return _by_case(table, style, lambda rows: _ranking(rows, level, style, several > 1))


def hierarchy_findings(table: pd.DataFrame, level: float, style: Style) -> list[str]:
    """Rank the clusters of strongly associated inputs, and set the leaders against a member."""
    table = table.assign(name=[node_name(members, style) for members in table["members"]])
    cut = {node.members for node in strong_clusters(nodes_of(table))}

    def say(rows: pd.DataFrame) -> str:
        clusters = rows[[members in cut for members in rows["members"]]]
        parts = [_ranking(clusters, level, style, table["output"].nunique() > 1)]
        sure = clusters[surely_helps(clusters, level) & (clusters["members"].map(len) > 1)]
        for node in sure.nlargest(FEW, "importance").itertuples():
            alone = rows[[len(m) == 1 and m[0] in node.members for m in rows["members"]]]
            best = alone.nlargest(1, "importance").iloc[0]
            parts.append(
                f"The inputs {in_words(map(style.name, node.members), 4)} go together (association "
                f"{node.association:.2f}): shuffling them as one raises the loss by "
                f"{style.number(node.importance)}, and shuffling {best['name']} alone by "
                f"{style.number(best.importance)}."
            )
        return " ".join(parts)

    # A variable group is one entry here, however strongly its own columns are associated.
    lone = ["Of the entries listed, no two are strongly associated."] * (max(map(len, cut)) == 1)
    return _by_case(table, style, say) + lone
