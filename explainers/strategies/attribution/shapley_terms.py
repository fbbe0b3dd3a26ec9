"""What a table of Shapley values needs from one model, and how the terms become its rows."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from explainers.data.arrays import Floats
from explainers.strategies.attribution.game import Game, Step


class Terms:
    """One model's terms: each variable's Shapley value, then the interaction index of some pairs.

    Parameters
    ----------
    game : Game
    steps : sequence of Step
        The variables and pairs that get a row.
    rest : Step
        The variables that share one last row, with all of their pairs.
    with_pairs : bool

    Attributes
    ----------
    anchors : ndarray
        The variables, in the model's order, all of whose pairs are needed.
    pairs : ndarray of shape (n_pairs, 2)
        Those pairs, the lower variable first.
    """

    def __init__(self, game: Game, steps: Sequence[Step], rest: Step, with_pairs: bool) -> None:
        self.n_variables = len(game.positions)
        self.n_rows = len(steps) + bool(rest)
        is_anchor = ~np.isin(game.positions, rest) & with_pairs
        self.anchors, others = np.flatnonzero(is_anchor), np.flatnonzero(~is_anchor)
        pairs = [*combinations(self.anchors, 2), *((i, j) for i in self.anchors for j in others)]
        self.pairs = np.sort(np.array(pairs, dtype=np.intp).reshape(-1, 2), axis=1)
        self._of_anchor = [np.flatnonzero((self.pairs == i).any(axis=1)) for i in self.anchors]
        members = [*game.positions[:, None].tolist(), *np.sort(game.positions[self.pairs]).tolist()]
        rows = {step: row for row, step in enumerate(steps)}
        self._rows = np.array([rows.get(tuple(step), -1) for step in members])
        self._has_rest = bool(rest)

    def __len__(self) -> int:
        return len(self._rows)

    def to_rows(self, terms: Floats) -> Floats:
        """Turn terms into the table's rows, along the first axis; what a model lacks is zero."""
        rows = np.zeros((self.n_rows, *terms.shape[1:]))
        has_row = self._rows >= 0
        rows[self._rows[has_row]] = terms[has_row]
        if self._has_rest:
            rows[-1] = terms[~has_row].sum(axis=0)
        pairs = terms[self.n_variables :]
        for anchor, own in zip(self.anchors, self._of_anchor, strict=True):
            rows[self._rows[anchor]] -= pairs[own].sum(axis=0) / 2
        if self._has_rest:
            # The other half of each pair with an anchor comes off the other variable.
            rows[-1] -= pairs[~has_row[self.n_variables :]].sum(axis=0) / 2
        return rows
