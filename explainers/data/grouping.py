"""Which group each row of the data is in."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explainers.data.arrays import Ints

#: Joins the levels of crossed columns in a group's label.
SEPARATOR = ", "
#: Joins the names of crossed columns.
NAME_SEPARATOR = " and "
#: With fewer rows, the spread among them says too little about the error of their mean.
MIN_ROWS_TO_TEST = 10


@dataclass(unsafe_hash=True)
class Grouping:
    """The groups of one data set's rows. Two are equal if they split the rows alike.

    Attributes
    ----------
    name : str
        What the rows are grouped by.
    labels : list
        Each group's value, range or combination.
    codes : ndarray of shape (n_rows,)
        Each row's position in ``labels``.
    """

    name: str = field(compare=False)
    labels: list[Any] = field(compare=False)
    codes: Ints = field(compare=False)
    _digest: bytes = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._digest = hashlib.sha256(self.codes.astype(np.int16).tobytes()).digest()

    def split(self, positions: Ints) -> dict[int, Ints]:
        """For each group that has any of these rows, return their places in ``positions``."""
        codes = self.codes[positions]
        return {int(code): np.flatnonzero(codes == code) for code in np.unique(codes)}
