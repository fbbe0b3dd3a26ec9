"""How far compared models are apart on each variable."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def ranked_differences(
    table: pd.DataFrame, column: str, keys: Sequence[str], n_models: int
) -> pd.DataFrame:
    """Take the range of ``column`` over the models at each point, and its size by variable."""
    table = table.assign(share=table.get("share", 1.0))
    is_shared = table.groupby("variable")["label"].transform("nunique") == n_models
    # A model that does not take a variable is not moved by it.
    table = pd.concat([table, table[~is_shared].assign(**{column: 0.0})], ignore_index=True)
    by = [table[key].map(repr) for key in ("variable", "output", *keys) if key in table]
    points = table.groupby(by, sort=False)
    ranges, shares = points[column].max() - points[column].min(), points["share"].mean()
    variables = points["variable"].first().to_numpy()
    squares = (ranges**2 * shares).groupby(variables).sum() / shares.groupby(variables).sum()
    ranked = np.sqrt(squares).sort_values(ascending=False, kind="stable")
    return ranked.rename_axis("variable").reset_index(name="difference")
