"""Frames as plain arrays and back, without pandas' cost for each column and without a copy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Ints


class Block(NamedTuple):
    """Some columns of one dtype."""

    values: Any  #: a numpy array of shape (n_columns, n_rows), or one column as an extension array
    positions: Ints  #: where they stand in the frame


def array_of(values: pd.Series) -> Any:
    """Return a column as a numpy array if it has a numpy dtype, or else as an extension array."""
    return values.values if isinstance(values.dtype, np.dtype) else values.array


def as_blocks(columns: Sequence[Any]) -> list[Block]:
    """Copy the numpy arrays of each dtype into one block; any other is a block as it is."""
    blocks, by_dtype = [], dict[Any, list[int]]()
    for position, values in enumerate(columns):
        if isinstance(values, np.ndarray):
            by_dtype.setdefault(values.dtype, []).append(position)
        else:
            blocks.append(Block(values, np.array([position])))
    stacked = (Block(np.stack([columns[i] for i in at]), np.array(at)) for at in by_dtype.values())
    return [*stacked, *blocks]


def frame_of(blocks: Sequence[Block], names: pd.Index) -> pd.DataFrame:
    """Wrap blocks in a frame. No dtype is inferred, so objects stay the objects that they are."""
    # An index can be renamed in place, so each frame has its own.
    index, names = pd.RangeIndex(blocks[0].values.shape[-1]), names.view()
    if not pd.__version__.startswith("2."):
        from pandas.api.internals import create_dataframe_from_blocks

        return create_dataframe_from_blocks(blocks, index, names)
    # pandas 2 has the same under the names that it keeps for pyarrow.
    from pandas.core.internals import BlockManager, make_block

    manager = BlockManager([make_block(*block, ndim=2) for block in blocks], [names, index])
    return pd.DataFrame._from_mgr(manager, manager.axes)
