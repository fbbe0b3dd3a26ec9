"""Mixtures: rows that take some columns from one row, and the others from a second."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.cells import take


class Mixtures(NamedTuple):
    """Mixture ``i`` is row ``rows[i]``, with the columns ``masks[i]`` from row ``partners[i]``."""

    rows: Ints
    partners: Ints
    masks: Bools

    def of_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Mix raw rows."""
        return picked(frame, np.where(self.masks, self.partners[:, None], self.rows[:, None]))

    def of_encoded(self, encoded: Floats, sources: Ints) -> Floats:
        """Mix encoded rows, whose columns come from the raw ``sources``, or -1 for a constant."""
        is_replaced = self.masks[:, sources] & (sources >= 0)
        return np.where(is_replaced, encoded[self.partners], encoded[self.rows])


def picked(frame: pd.DataFrame, picks: Ints) -> pd.DataFrame:
    """Build rows whose cell in column ``j`` comes from row ``picks[:, j]`` of the frame."""
    return pd.DataFrame({name: take(frame[name], picks[:, j]) for j, name in enumerate(frame)})
