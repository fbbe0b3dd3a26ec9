"""The raw inputs behind ICE curves, which stay in the process that holds the data."""

from collections.abc import Sequence
from typing import Any

import pandas as pd


class CurveInputs:
    """Lets a plot colour curves by any input. Only the columns ``kept`` are pickled or saved."""

    def __init__(self, frame: pd.DataFrame, kept: Sequence[str]) -> None:
        self.frame, self.kept = frame, list(kept)

    def kept_frame(self) -> pd.DataFrame:
        """Return the columns that may leave the process."""
        # A category's dtype would bring along levels of other rows.
        columns = {
            name: x.cat.remove_unused_categories()
            if isinstance(x.dtype, pd.CategoricalDtype)
            else x
            for name, x in self.frame[self.kept].items()
        }
        return pd.DataFrame(columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return CurveInputs, (self.kept_frame(), self.kept)

    def __deepcopy__(self, memo: Any) -> "CurveInputs":
        return self
