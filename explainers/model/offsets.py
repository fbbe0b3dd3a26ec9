"""Exposures and offsets: known terms that are added to a model's margin."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats


@dataclass(frozen=True)
class Offsets:
    """An exposure, whose log is added, and an offset. Each is a column or a constant."""

    exposure: str | float | None = None
    offset: str | float | None = None

    def __bool__(self) -> bool:
        return self.exposure is not None or self.offset is not None

    @property
    def sources(self) -> list[str | None]:
        """The column behind each of `terms`, or None for a constant."""
        given = [term for term in (self.exposure, self.offset) if term is not None]
        return [term if isinstance(term, str) else None for term in given]

    @property
    def columns(self) -> list[str]:
        """The columns that are read."""
        return [source for source in self.sources if source is not None]

    def terms(self, frame: pd.DataFrame) -> Floats:
        """Return the log exposure and the offset, with shape (n_rows, len(sources))."""
        terms = []
        if self.exposure is not None:
            exposure = _read(self.exposure, frame)
            if not (exposure > 0).all():
                raise ValueError(
                    f"exposure={self.exposure!r} must be positive, but for "
                    f"{(~(exposure > 0)).sum():,} of {len(frame):,} rows it is not. Drop them."
                )
            terms.append(np.log(exposure))
        if self.offset is not None:
            terms.append(_read(self.offset, frame))
        return np.column_stack(terms) if terms else np.empty((len(frame), 0))

    def total(self, frame: pd.DataFrame) -> Floats:
        """Return what is added to each row's margin."""
        return np.asarray(self.terms(frame).sum(axis=1))


def _read(term: str | float, frame: pd.DataFrame) -> Floats:
    if isinstance(term, str):
        return np.asarray(frame[term].to_numpy(dtype=float, na_value=np.nan))
    return np.full(len(frame), float(term))
