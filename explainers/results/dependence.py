"""The dots of a dependence plot: Shapley values, each with the value of its strongest partner."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats, Objects, objects
from explainers.data.cells import sorted_positions
from explainers.data.names import plain, resolve
from explainers.plots import Style
from explainers.plots.charts import marks
from explainers.plots.charts.dependence import MAX_LEVELS, Dots
from explainers.plots.layout.formatting import value_text
from explainers.results.reasons import is_real
from explainers.stats.partners import partner_scores, strongest

_MAX_VARS = 6
#: The most observations that are read, which is plenty to find a partner.
_MAX_READ = 2000
#: A pair counts beyond this many standard errors, as there are many.
SURE_OF_PAIR = 4


class _Values:
    """One variable's value in each observation, and the ways in which it can colour dots.

    Attributes
    ----------
    ranks : ndarray of shape (n,)
        Among the distinct values, with a missing one last.
    shades : ndarray of shape (n, n_ways)
        From 0 to 1: its rank if it has an order, and indicators of levels and of being missing.
    meanings : list of str
        For each way, the value that is 1; empty for the rank.
    """

    def __init__(self, values: Objects, order: Sequence[Any]) -> None:
        codes, distinct = pd.factorize(values)
        levels = list(map(plain, distinct))
        self.values, self.kind = values, "ordered" if order else _kind(levels)
        if self.kind == "unordered":
            ranked = sorted_positions(levels)
        else:
            keys: Any = list(pd.Index(objects(order)).get_indexer(distinct)) if order else levels
            ranked = sorted(range(len(levels)), key=keys.__getitem__)
        self.ranks = np.append(np.argsort(ranked), len(levels))[codes].astype(np.intp)
        # Each level is compared with itself, and numbers with the next, unless they are missing.
        self.strata = (codes < 0) * 1 if self.kind in ("number", "date") else self.ranks
        if self.kind == "unordered":
            names = [*(value_text(levels[code]) for code in ranked), "missing"]
            frequent = np.argsort(-np.bincount(self.ranks), kind="stable")[:MAX_LEVELS]
            ways = {names[i]: self.ranks == i for i in ([1] if len(frequent) == 2 else frequent)}
        else:
            rank = pd.Series(self.ranks).where(codes >= 0).rank()
            ways = {"": ((rank - rank.min()) / (rank.max() - rank.min() or 1)).to_numpy()}
            ways |= {"missing": codes < 0} if (codes < 0).any() else {}
        self.meanings = list(ways)
        self.shades: Floats = np.column_stack(list(ways.values())).astype(float)


def _kind(levels: Sequence[Any]) -> str:
    if all(isinstance(x, int | float | Decimal) and not isinstance(x, bool) for x in levels):
        return "number" if np.isfinite(np.array(levels, dtype=float)).all() else "unordered"
    times = (datetime.date, datetime.timedelta)
    return "date" if all(isinstance(level, times) for level in levels) else "unordered"


def dependence_dots(
    table: pd.DataFrame, levels: pd.DataFrame | None, style: Style
) -> tuple[list[Dots], list[str]]:
    """Return the dots of each leading variable, model and output, and notes on what is left out.

    ``table`` has no row for "other variables". ``levels`` lists ordered variables' values in order.
    """
    observations = table["observation"].unique()
    table = table[table["observation"].isin(observations[:: -(-len(observations) // _MAX_READ)])]
    is_pair = (table["members"].map(len) == 2).to_numpy()
    singles, pairs = table[~is_pair], table[is_pair]
    if len(pairs):
        singles = _with_half_of_pairs(singles, pairs)
    # A group of continuous columns has a tuple for a value, and so no axis.
    grouped = singles["variable"][[isinstance(v, tuple) for v in singles["value"]]].unique()
    singles = singles[~singles["variable"].isin(grouped)]
    if not len(singles):
        raise ValueError("kind='dependence' needs a variable that is no group of numbers.")
    shown, notes = marks.largest(singles, "contribution", "variable", style.max_vars or _MAX_VARS)
    if len(grouped):
        notes.append(f"A group has no single value to draw: {', '.join(map(style.name, grouped))}.")
    orders = {} if levels is None else _orders(levels)
    chosen = style.color_by
    if chosen is not None:
        chosen = resolve(chosen, list(singles["variable"].unique()), "color_by")
    dots: list[Dots] = []
    for key, rows in marks.split_by(singles, ["label", "output"]):
        own = pairs[(pairs["label"] == key["label"]) & pairs["output"].isin([key["output"]])]
        dots += _dots_of_model(rows, own, shown, orders, chosen)
    return sorted(dots, key=lambda part: shown.index(part.variable)), notes


def _orders(levels: pd.DataFrame) -> dict[str, list[Any]]:
    parts = marks.split_by(levels, ["variable"])
    return {key["variable"]: list(dict.fromkeys(rows["value"])) for key, rows in parts}


def _with_half_of_pairs(singles: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Give each variable back its half of each pair, which makes its Shapley value."""
    keys = ["label", "output", "observation", "variable"]
    halves = [
        pairs[keys].assign(
            variable=[members[side] for members in pairs["members"]],
            contribution=pairs["contribution"] / 2,
        )
        for side in (0, 1)
    ]
    parts = pd.concat([singles[[*keys, "contribution"]], *halves], ignore_index=True)
    totals = parts.groupby(keys, sort=False, dropna=False)["contribution"].transform("sum")
    return singles.assign(contribution=totals.to_numpy()[: len(singles)])


def _dots_of_model(
    table: pd.DataFrame,
    pairs: pd.DataFrame,
    shown: Sequence[str],
    orders: Mapping[Any, Sequence[Any]],
    chosen: str | None,
) -> Iterator[Dots]:
    # Every observation has a row for each variable, so all of these are in the same order.
    rows = {key["variable"]: part for key, part in marks.split_by(table, ["variable"])}
    values = {
        name: _Values(objects(part["value"].tolist()), orders.get(name, ()))
        for name, part in sorted(rows.items())
    }
    real = pairs["contribution"].abs().where(is_real(pairs, SURE_OF_PAIR), 0)
    sizes = real.groupby(pairs["members"]).sum().sort_values(ascending=False, kind="stable")
    for name in filter(rows.__contains__, shown):
        others = [other for other in values if other != name]
        if chosen is not None:
            others = [chosen] * (chosen in values)
        elif len(pairs):
            partners = (m[m[0] == name] for m in sizes.index[sizes > 0] if name in m)
            others = [other for other in partners if other in values][:1]
        is_given = chosen is not None or len(pairs) > 0
        own, contributions = values[name], rows[name]["contribution"].to_numpy()
        part = rows[name].assign(rank=own.ranks)
        ways = [(other, way) for other in others for way in range(len(values[other].meanings))]
        best = None
        if ways:
            shades = np.nan_to_num(np.hstack([values[other].shades for other in others]), nan=0.5)
            scores = partner_scores(own.ranks, own.strata, contributions, shades)
            best = int(np.argmax(scores[0])) if is_given else strongest(*scores)
        if best is None:
            yield Dots(name, own.kind, part)
            continue
        partner, way = ways[best]
        # A number that the user names is shown by its size, even if its gaps explain more.
        way = 0 if chosen is not None and values[partner].kind != "unordered" else way
        part = part.assign(shade=values[partner].shades[:, way])
        part["partner_value"] = pd.Series(values[partner].values, part.index, dtype=object)
        yield Dots(name, own.kind, part, partner, values[partner].meanings[way])
