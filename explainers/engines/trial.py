"""Finding by trial the raw column behind each encoded one, and checking that in every call.

A step may read other columns only in rare rows, as an imputer does where a value is missing. So
the trial makes rare values common, and pairs them with each other. Values that it has not met,
such as an observation's, are mixed with the background and checked as they are encoded.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.probe_rows import example_rows
from explainers.data.warning_filters import warnings_ignored
from explainers.engines.mixtures import Mixtures, picked
from explainers.engines.replacements import join
from explainers.model import UnreadableModel

#: Rows in which half of the cells hold an extreme, a missing value or a level drawn evenly.
UNUSUAL_ROWS = 512
#: The most background rows that new values are mixed with, unless they are more themselves.
PARTNERS = 512
_CELLS_AT_ONCE = 2**22


def tried(encode: Callable[[pd.DataFrame], Floats], subject: str, frame: pd.DataFrame) -> Floats:
    """Encode rows that the user did not ask for, so that a failure only rules out an engine."""
    try:
        with warnings_ignored():
            encoded = encode(frame)
    except Exception as error:
        raise UnreadableModel(f"a trial of {subject} raised {error!r}") from error
    if len(encoded) != len(frame):
        raise UnreadableModel(f"{subject} drops rows")
    return encoded


class Trial:
    """The evidence that ``encode`` treats columns one by one, which ``subject`` leaves in doubt.

    Attributes
    ----------
    sources : ndarray of shape (n_encoded_columns,)
        The position of each one's raw column, or -1 if it never changed.
    """

    def __init__(
        self, encode: Callable[[pd.DataFrame], Floats], subject: str, probe: pd.DataFrame
    ) -> None:
        self._tried, self._subject = partial(tried, encode, subject), subject
        self._unusual = _unusual_rows(probe)
        self.sources = self._find_sources(_stacked([probe, self._unusual]))

    def _find_sources(self, frame: pd.DataFrame) -> Ints:
        """Swap the columns whose position has some bit: what changes has it in its source."""
        encoded, rows = self._tried(frame), np.arange(len(frame))
        # In one cycle through all rows, every column that is not constant changes somewhere.
        partners, positions = np.roll(rows, 1), np.arange(frame.shape[1])
        is_varying = ~_equal(encoded, encoded[partners]).all(axis=0)
        sources = np.zeros(encoded.shape[1], dtype=np.intp)
        for bit in range(int(positions[-1]).bit_length()):
            masks = np.broadcast_to(positions >> bit & 1 == 1, frame.shape)
            mixed = self._tried(Mixtures(rows, partners, masks).of_frame(frame))
            is_kept = _equal(mixed, encoded).all(axis=0)
            if not (is_kept | _equal(mixed, encoded[partners]).all(axis=0)).all():
                raise UnreadableModel(f"{self._subject} combines columns")
            sources[~is_kept] += 1 << bit
        if sources.max(initial=0) >= len(positions):
            raise UnreadableModel(f"{self._subject} combines columns")
        return np.where(is_varying, sources, -1)

    def check(self, frame: pd.DataFrame, encoded: Floats, background: pd.DataFrame | None) -> None:
        """Mix each row of a frame with unusual rows and with the background, and compare."""
        rng = np.random.default_rng(0)
        others = [self._unusual]
        if background is not None:
            others.append(background.take(rng.permutation(len(background))[:PARTNERS]))
        width = max(frame.shape[1], encoded.shape[1])
        for chunk in slices(len(frame), _CELLS_AT_ONCE // width):
            self._check(frame.iloc[chunk], encoded[chunk], others, rng)

    def _check(
        self,
        frame: pd.DataFrame,
        encoded: Floats,
        others: list[pd.DataFrame],
        rng: np.random.Generator,
    ) -> None:
        pool = _stacked([frame, *others])
        n_own, n_others = len(frame), len(pool) - len(frame)
        count = max(n_own, n_others)
        rows = np.arange(count) % n_own
        partners = n_own + rng.permutation(count) % n_others
        # With each mask comes its opposite, so that every value meets those of another row.
        masks = rng.random((count, frame.shape[1])) < 0.5
        unmixed, none = np.arange(n_own, len(pool)), np.zeros((n_others, frame.shape[1]), bool)
        mixtures = Mixtures(
            np.concatenate([unmixed, rows, rows]),
            np.concatenate([unmixed, partners, partners]),
            np.vstack([none, masks, ~masks]),
        )
        actual = self._tried(mixtures.of_frame(pool))
        expected = mixtures.of_encoded(np.vstack([encoded, actual[:n_others]]), self.sources)
        differs = ~_equal(actual, expected).all(axis=0)
        if (differs & (self.sources >= 0)).any():
            raise UnreadableModel(f"{self._subject} combines columns in some rows")
        if differs.any():
            raise UnreadableModel(
                f"{self._subject} changes a column that was constant in its trial"
            )


def _stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.DataFrame({name: join([frame[name] for frame in frames]) for name in frames[0]})


def _equal(first: Floats, second: Floats) -> Bools:
    return np.asarray((first == second) | ((first != first) & (second != second)))


def _unusual_rows(probe: pd.DataFrame) -> pd.DataFrame:
    """Draw each cell on its own, so that any two or three unusual values are likely to meet."""
    rng = np.random.default_rng(0)
    examples = [_examples(probe[[name]]) for name in probe]
    count = max(UNUSUAL_ROWS, 2 * max(map(len, examples)))
    picks = rng.integers(len(probe), size=(count, probe.shape[1]))
    for column, own in zip(picks.T, examples, strict=True):
        column[rng.permutation(count)[: count // 2]] = np.resize(own, count // 2)
    return picked(probe, picks)


def _examples(column: pd.DataFrame) -> Ints:
    """Choose a row for each extreme and missing value, and for each level that a step may see."""
    is_whole, every_row = column.dtypes.iloc[0].kind in "iu", np.ones(len(column), dtype=bool)
    as_levels = example_rows(column, every_row, list(column) if is_whole else ())
    return as_levels if len(as_levels) <= UNUSUAL_ROWS // 2 else example_rows(column, every_row)
