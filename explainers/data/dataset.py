"""The data that an explainer holds: inputs, target and weights, checked against each other."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.axes import Axes
from explainers.data.containers import Container, read_table, with_plain_numbers
from explainers.data.names import resolve
from explainers.data.probe_rows import probe_rows
from explainers.data.sample import Draw, Sample
from explainers.data.schema import Schema

#: Larger tables are read in place at each call, since a private copy would double their memory.
SNAPSHOT_BYTES = 200 * 2**20


@dataclass(frozen=True)
class Dataset:
    """The user's table, target and weights.

    Attributes
    ----------
    table : DataFrame
        Every column that was passed, named by text and indexed by position.
    labels : dict
        The user's own label of each column.
    index : pandas.Index
        The user's own label of each row.
    y : DataFrame or None
        One column per target; an unnamed one is labelled by its position.
    weights : ndarray of shape (n_rows,)
    inputs : tuple of str
        The columns that predictions depend on.
    codes : tuple of str
        The inputs that the model treats as categorical, even if they hold numbers.
    has_auto_groups : bool
        Whether ``groups`` were found from the data, and not declared.
    folds : ndarray of shape (n_rows,), optional
        In cross-validation, the fold that held each row out.
    kept : (ndarray of shape (n_rows,), int), optional
        If only some of the user's rows are kept, their positions, and how many there were.
    y_is_mean : bool
        Whether a weight is the amount that a row's ``y`` was averaged over, and so not a count.
    is_snapshot : bool
        Whether ``table`` is a private copy, so that what is derived from it may be cached.
    """

    table: pd.DataFrame
    labels: Mapping[str, Hashable]
    index: pd.Index
    container: Container
    y: pd.DataFrame | None
    weights: Floats
    is_snapshot: bool
    inputs: tuple[str, ...] = ()
    groups: Mapping[str, Sequence[Hashable]] | None = None
    codes: tuple[str, ...] = ()
    folds: Ints | None = None
    has_auto_groups: bool = False
    kept: tuple[Ints, int] | None = None
    y_is_mean: bool = False

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def y_name(self) -> str | None:
        """The name of the one target, if it has one."""
        names = [] if self.y is None else list(self.y.columns)
        return names[0] if len(names) == 1 and isinstance(names[0], str) else None

    @cached_property
    def schema(self) -> Schema:
        """The description of the inputs."""
        return Schema(self._input_frame, self.groups, self.codes)

    @cached_property
    def axes(self) -> Axes:
        """The axes along which profiles and predictive comparisons vary the inputs."""
        return Axes(self.schema, self.weights)

    @cached_property
    def probe_rows(self) -> Ints:
        """The rows that a model is checked on. They cover levels, missing values and extremes."""
        return probe_rows(self._input_frame, self.weights > 0, self.codes)

    @cached_property
    def _input_frame(self) -> pd.DataFrame:
        return pd.DataFrame({name: self.table[name] for name in self.inputs}, copy=False)

    @cached_property
    def has_counts(self) -> bool:
        """Whether the weights count observations, as whole numbers do unless ``y`` is a mean."""
        largest = 1 if self.y_is_mean else np.inf
        return bool((self.weights == np.round(self.weights).clip(max=largest)).all())

    @property
    def has_y(self) -> Bools:
        """Which rows have a target."""
        if self.y is None:
            return np.zeros(len(self), bool)
        return np.asarray(self.y.notna().to_numpy().all(axis=1))

    def sample(self, draw: Draw) -> Sample:
        """Return the inputs of the drawn rows."""
        is_all = np.array_equal(draw.positions, np.arange(len(self)))
        return Sample.of(self._input_frame if is_all else self.rows(draw.positions), draw)

    def rows(self, positions: Ints) -> pd.DataFrame:
        """Return the inputs of some rows."""
        return self._input_frame.take(positions).reset_index(drop=True)

    def renamed(self, names: Mapping[str, str]) -> "Dataset":
        """Give some columns other names."""
        table = self.table.copy(deep=False)
        table.columns = pd.Index([names.get(name, name) for name in table])
        return replace(self, table=table)

    def with_y(self, y: pd.DataFrame) -> "Dataset":
        """Replace the target, and keep what is known about the inputs."""
        dataset = copy.copy(self)
        vars(dataset)["y"] = y
        return dataset

    def take(self, positions: Ints) -> "Dataset":
        """Keep only the given rows."""
        if np.array_equal(positions, np.arange(len(self))):
            return self
        given, n_given = self.kept or (np.arange(len(self)), len(self))
        return replace(
            self,
            kept=(given[positions], n_given),
            table=self.table.take(positions).reset_index(drop=True),
            index=self.index[positions],
            y=None if self.y is None else self.y.take(positions).reset_index(drop=True),
            weights=self.weights[positions],
            is_snapshot=True,
            folds=None if self.folds is None else self.folds[positions],
        )


def read_dataset(data: Any, y: Any, weights: Any) -> tuple[Dataset, list[str]]:
    """Check the user's data; also return the columns that serve as ``y`` or ``weights``."""
    frame, container = read_table(data, "data")
    if frame.empty:
        raise ValueError(
            f"data is empty: it has {len(frame)} rows and {frame.shape[1]} columns. "
            "Pass the rows that the model was fitted or tested on."
        )
    labels = {str(label): label for label in frame.columns}
    is_small = bool(frame.memory_usage(index=False).sum() <= SNAPSHOT_BYTES)
    is_snapshot = is_small or container.kind == "sparse"
    table = frame.copy(deep=is_small and container.kind != "sparse")
    table.index, table.columns = pd.RangeIndex(len(table)), pd.Index(list(labels))
    index = frame.index if container.kind == "pandas" else None
    used: list[str] = []

    def read(given: Any, role: str) -> pd.DataFrame:
        if not pd.api.types.is_list_like(given):
            given = [given]
        elif not _names_columns(given, table):
            return read_per_row(given, role, len(table), index)
        names = [resolve(name, table.columns, f"{role} column") for name in given]
        used.extend(names)
        return with_plain_numbers(table[names].copy())

    target = None if y is None else read(y, "y")
    row_weights = np.ones(len(table)) if weights is None else _as_weights(read(weights, "weights"))
    return Dataset(table, labels, frame.index, container, target, row_weights, is_snapshot), used


def _names_columns(given: Any, table: pd.DataFrame) -> bool:
    """Tell whether a list holds column names rather than one value per row."""
    is_short_list = isinstance(given, list) and 0 < len(given) != len(table)
    return is_short_list and all(isinstance(name, str) and name in table for name in given)


def read_per_row(given: Any, role: str, n_rows: int, index: pd.Index | None) -> pd.DataFrame:
    """Read an array or table that has a value for each row of the data."""
    is_pandas = isinstance(given, pd.Series | pd.DataFrame)
    if is_pandas or isinstance(given, np.ndarray | list | tuple | pd.Index | pd.Categorical):
        values = pd.DataFrame(given)
    elif hasattr(given, "toarray"):
        values = pd.DataFrame(given.toarray())
    elif hasattr(given, "columns"):
        values = read_table(given, role)[0]
    else:
        values = pd.DataFrame({getattr(given, "name", None) or 0: np.asarray(given)})
    if len(values) != n_rows:
        raise ValueError(
            f"{role} has {len(values):,} values but data has {n_rows:,} rows. Pass one per row."
        )
    if is_pandas and index is not None and not values.index.equals(index):
        raise ValueError(
            f"The index of {role} differs from that of data, so their rows may not match. "
            f"Align it with {role}.loc[data.index], or pass {role}.to_numpy() to go by position."
        )
    return with_plain_numbers(values.reset_index(drop=True).copy())


def _as_weights(weights: pd.DataFrame) -> Floats:
    if weights.shape[1] != 1 or not pd.api.types.is_numeric_dtype(weights.dtypes.iloc[0]):
        raise ValueError("weights must be one number per row.")
    values: Floats = weights.iloc[:, 0].to_numpy(dtype=float, na_value=np.nan)
    n_bad = int((~np.isfinite(values) | (values < 0)).sum())
    if n_bad:
        raise ValueError(f"weights must be finite and not negative, but {n_bad:,} are not.")
    if not values.any():
        raise ValueError("weights are all zero. At least one must be positive.")
    return values
