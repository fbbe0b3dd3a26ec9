"""Serving a model that costs less than copying its input: rewrite only the columns that change.

The model is lent a private copy of the background, again and again. It may write to that copy or
keep it, so nothing is taken on trust: every cell is compared with what it should hold before it is
overwritten, and at the end, and the copy is used again only once the model has let go of it.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.engines import progress
from explainers.engines.altered_rows import AlteredRows, holds_plain_numbers
from explainers.engines.blocks import Block, frame_of


class Layer(NamedTuple):
    """One altered version of every background row."""

    mask: Bools  #: (n_columns,) the columns that are overwritten
    picks: Ints  #: the replacement for each row, or just one for all rows


class InputNotReturned(Exception):
    """The model wrote to the rows that it was lent, or kept them."""


class _Copies:
    """Copies of a block of numbers side by side, each of which holds one layer at a time."""

    def __init__(self, block: Block, n_rows: int, count: int) -> None:
        self._dtype, self._positions = block.values.dtype, block.positions
        # As integers, NaN equals itself and 0.0 differs from -0.0.
        bits = block.values.view(f"u{self._dtype.itemsize}")
        self._old, self._new = bits[:, :n_rows], bits[:, n_rows:]
        self._cells = np.empty((len(bits), count, n_rows), bits.dtype)
        self._cells[:] = self._old[:, None]
        self._held = [Layer(np.zeros(len(bits), dtype=bool), np.zeros(1, dtype=int))] * count

    def _values(self, column: int, layer: Layer) -> Any:
        return self._new[column].take(layer.picks) if layer.mask[column] else self._old[column]

    def put(self, slot: int, layer: Layer) -> None:
        """Make a copy hold another layer."""
        held, layer = self._held[slot], Layer(layer.mask[self._positions], layer.picks)
        is_same_pick = len(held.picks) == len(layer.picks) == 1 and held.picks[0] == layer.picks[0]
        differs = held.mask ^ layer.mask if is_same_pick else held.mask | layer.mask
        for column in np.flatnonzero(differs).tolist():
            cells = self._cells[column, slot]
            if (cells != self._values(column, held)).any():
                raise InputNotReturned
            cells[:] = self._values(column, layer)
        self._held[slot] = layer

    def lend(self) -> Any:
        """Return the block as an array that lives for as long as any view of it does."""
        # numpy points a view of a view at the memory's owner, unless a foreign buffer is between.
        return np.frombuffer(self._cells.data, self._dtype)

    def check(self) -> None:
        """Raise unless every cell holds what it should."""
        for slot, (mask, picks) in enumerate(self._held):
            cells = self._cells[:, slot]
            is_changed = (cells != self._old).any(axis=1)
            if is_changed[~mask].any() or (cells[mask] != self._new[mask][:, picks]).any():
                raise InputNotReturned


def predict_in_place(
    predict: Callable[[pd.DataFrame], Floats],
    source: AlteredRows,
    layers: Sequence[Layer],
    per_call: int,
) -> Floats:
    """Predict each layer, as (n_layers, n_rows, n_outputs), or raise `InputNotReturned`."""
    n_rows = source.n_rows
    # Each copy gets a run of layers, since neighbors in the list differ in the fewest columns.
    runs = slices(len(layers), -(-len(layers) // max(1, per_call)))
    numbers = [block for block in source.blocks if holds_plain_numbers(block.values)]
    others = [block for block in source.blocks if not holds_plain_numbers(block.values)]
    copies = [_Copies(block, n_rows, len(runs)) for block in numbers]

    def call(chosen: list[Layer]) -> Floats:
        lent = [block.lend() for block in copies]
        watched = list(map(weakref.ref, lent))
        blocks = [
            Block(cells.reshape(len(block.positions), -1), block.positions)
            for cells, block in zip(lent, numbers, strict=True)
        ]
        blocks += [_rebuilt(block, chosen, n_rows) for block in others]
        answer = predict(frame_of(blocks, source.names))
        del lent, blocks
        if any(reference() is not None for reference in watched):
            raise InputNotReturned
        return answer.reshape(len(chosen), n_rows, -1)

    answers = np.empty(0)
    for step in progress.each(range(max(run.stop - run.start for run in runs))):
        at = [min(run.start + step, run.stop - 1) for run in runs]
        for block in copies:
            for slot, number in enumerate(at):
                block.put(slot, layers[number])
        try:
            answer = call([layers[number] for number in at])
        except Exception:
            # The model may have failed on what it wrote itself in an earlier call.
            _check(copies)
            raise
        if step == 0:
            # Most models that write do so at once, and some would undo it in the next call.
            _check(copies)
            answers = np.empty((len(layers), *answer.shape[1:]))
        answers[at] = answer
    _check(copies)
    return answers


def _check(copies: Sequence[_Copies]) -> None:
    for block in copies:
        block.check()


def _rebuilt(block: Block, layers: Sequence[Layer], n_rows: int) -> Block:
    """Build a block of text, categories or dates afresh."""
    is_replaced = np.array([layer.mask[block.positions] for layer in layers]).T[:, :, None]
    picks = np.array([np.broadcast_to(layer.picks, n_rows) for layer in layers])
    cells = np.where(is_replaced, picks + n_rows, np.arange(n_rows)).reshape(len(is_replaced), -1)
    if isinstance(block.values, np.ndarray):
        return block._replace(values=np.take_along_axis(block.values, cells, axis=1))
    return block._replace(values=block.values.take(cells[0]))
