"""Cases, prepared for the kernel that suits them."""

from collections.abc import Iterator
from math import comb
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.engines import progress
from explainers.engines.trees.forest import WORD, Forest
from explainers.engines.trees.kernels import mark_left, sum_cases
from explainers.engines.trees.row_sets import Words
from explainers.engines.trees.small_coalitions import pair_slot, sum_small_coalitions

_CHUNK_CELLS = 2**20
_MAX_PAIRS = 2**13


def going_left(forest: Forest, encoded: Floats) -> Words:
    """Return as bits which rows go left under each condition, as (n_conditions, n_words)."""
    conditions = forest.layout[1]
    table = np.zeros((len(conditions.threshold), -(-len(encoded) // WORD)), dtype=np.uint64)
    mark_left(conditions, np.ascontiguousarray(encoded), table)
    return table


class AnyCases(NamedTuple):
    """Cases that each have their own replacement, for `sum_cases`."""

    left: Words  #: (n_words, n_conditions)
    uses: Words  #: (n_words, n_encoded_columns)
    size: int

    @classmethod
    def of(cls, forest: Forest, replacements: Floats, masks: Bools) -> "AnyCases":
        """Case ``i`` overwrites the encoded columns ``masks[i]`` from ``replacements[i]``."""
        padded = np.zeros((masks.shape[1], -(-len(masks) // WORD) * WORD), dtype=bool)
        padded[:, : len(masks)] = masks.T
        uses = np.packbits(padded, axis=1, bitorder="little").view("<u8")
        return cls(going_left(forest, replacements).T.copy(), uses.T.copy(), len(masks))

    def parts(self) -> list[tuple[slice, "AnyCases"]]:
        """Split the cases as finely as costs no more work."""
        left, uses = self.left[:, None], self.uses[:, None]
        return [
            (slice(at, at + WORD), AnyCases(left[word], uses[word], min(WORD, self.size - at)))
            for word, at in enumerate(range(0, self.size, WORD))
        ]

    def sums(self, walk: Any, n_margins: int, n_rows: int) -> Floats:
        """Run the kernel, whose first arguments are ``walk``, and return its sums."""
        sums = np.zeros((n_margins, self.size, n_rows))
        sum_cases(*walk, self.left, self.uses, sums)  # type: ignore[call-arg]
        return sums


class SmallCoalitions(NamedTuple):
    """One observation's coalitions of at most two columns, for `sum_small_coalitions`."""

    left: Words  #: (n_conditions,)
    players: Ints
    n_players: int
    n_paired: int
    slots: Ints  #: where each coalition is among the kernel's

    @classmethod
    def of(cls, forest: Forest, observation: Floats, coalitions: Bools) -> "SmallCoalitions":
        """Take an encoded observation, and masks over the schema's columns."""
        sizes = np.count_nonzero(coalitions, axis=1)
        is_used, is_paired = coalitions.any(axis=0), coalitions[sizes == 2].any(axis=0)
        n_players, numbers = int(is_used.sum()), np.lexsort((~is_used, ~is_paired)).argsort()
        first = numbers[coalitions.argmax(axis=1)]
        last = numbers[::-1][coalitions[:, ::-1].argmax(axis=1)]
        slots = np.choose(sizes, [0, 1 + first, pair_slot(first, last, n_players)])
        players = np.append(numbers.clip(max=n_players), n_players)[forest.encoder.sources]
        left = going_left(forest, observation[None]).ravel()
        return cls(left, players, n_players, int(is_paired.sum()), slots)

    @property
    def size(self) -> int:
        """The number of coalitions."""
        return len(self.slots)

    def parts(self) -> list[tuple[slice, "SmallCoalitions"]]:
        """Return one part, since the coalitions share their terms."""
        return [(slice(0, self.size), self)]

    def sums(self, walk: Any, n_margins: int, n_rows: int) -> Floats:
        """Do as `AnyCases.sums`."""
        sums = np.zeros((n_margins, 1 + self.n_players + comb(self.n_paired, 2), n_rows))
        sum_small_coalitions(*walk, *self[:4], sums)  # type: ignore[call-arg]
        return sums[:, self.slots]


Cases: TypeAlias = AnyCases | SmallCoalitions


def in_chunks(
    forest: Forest, replacements: Floats, picks: Ints, masks: Bools
) -> Iterator[tuple[Ints, Cases]]:
    """Yield positions of cases, and those cases. ``masks`` is over the schema's columns."""
    small = _runs_of_small_coalitions(picks, masks)
    others = np.delete(np.arange(len(picks)), np.concatenate([picks[:0], *small]))
    width = max(replacements.shape[1], len(forest.layout[1].threshold) // WORD, 256)
    stride = max(1, _CHUNK_CELLS // width // WORD) * WORD
    chunks = [*small, *(others[at : at + stride] for at in range(0, len(others), stride))]
    for number, chunk in progress.each(enumerate(chunks), list(map(len, chunks))):
        if number < len(small):
            yield chunk, SmallCoalitions.of(forest, replacements[picks[chunk[0]]], masks[chunk])
        else:
            encoded_masks = forest.encoder.encoded_masks(masks[chunk])
            yield chunk, AnyCases.of(forest, replacements[picks[chunk]], encoded_masks)


def _runs_of_small_coalitions(picks: Ints, masks: Bools) -> list[Ints]:
    """Find successive small coalitions of one observation that would take several walks."""
    if len(picks) <= WORD:
        return []
    sizes = np.count_nonzero(masks, axis=1)
    small = np.flatnonzero(sizes <= 2)
    starts = np.flatnonzero(np.diff(picks[small], prepend=-1, append=-1))
    runs = [small[starts[i] : starts[i + 1]] for i in np.flatnonzero(np.diff(starts) > WORD)]
    # The kernel works out all pairs of the columns that occur in any.
    n_pairs = (comb(masks[run[sizes[run] == 2]].any(axis=0).sum(), 2) for run in runs)
    return [run for run, n in zip(runs, n_pairs, strict=True) if n <= min(4 * len(run), _MAX_PAIRS)]
