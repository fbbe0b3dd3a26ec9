"""Estimates that rest on too few rows for the spread among those rows to give their error."""

import numpy as np

from explainers.data.arrays import Floats
from explainers.data.grouping import MIN_ROWS_TO_TEST

FEW_ROWS_NOTE = (
    f"Chance is not judged where an estimate rests on fewer than {MIN_ROWS_TO_TEST} rows."
)


def are_few(weights: Floats, counts: Floats) -> bool:
    """Tell whether a weighted mean is worth too few rows, by Kish's effective number of them."""
    squares = np.square(weights) @ (1 / counts)
    return not weights.sum() ** 2 > (MIN_ROWS_TO_TEST - 0.5) * squares
