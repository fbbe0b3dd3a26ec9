"""Putting the inputs in one order, over several models and outputs."""

import numpy as np
import pandas as pd


def relative_sizes(table: pd.DataFrame, column: str) -> pd.Series:
    """Rank variables by a column, with each output on the scale of its own largest."""
    largest = table.groupby("output", sort=False)[column].transform("max")
    shares = table[column] / largest.where(largest > 0, 1)
    return shares.groupby(table["variable"]).sum().sort_values(ascending=False, kind="stable")


def curve_spreads(curves: pd.DataFrame) -> pd.DataFrame:
    """Return the standard deviation of each curve over the data."""
    keys = [curves[name] for name in ("label", "output", "variable")]
    shares = curves["share"] / curves["share"].groupby(keys, sort=False).transform("sum")
    mean = (curves["estimate"] * shares).groupby(keys, sort=False).transform("sum")
    variance = ((curves["estimate"] - mean) ** 2 * shares).groupby(keys, sort=False).sum()
    return np.sqrt(variance).reset_index(name="spread")
