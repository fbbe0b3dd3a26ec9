"""How much a loss rises when rows get other rows' values of an input, and the error of that."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.sample import Sample
from explainers.data.widening import widening
from explainers.stats.losses import Loss
from explainers.stats.scores import Score
from explainers.stats.uncertainty import Estimate, row_deviations, scaled_to

#: A loss without influences is called again with each of this many clusters counted twice.
_REWEIGHTINGS = 24
_WIDENING = widening(_REWEIGHTINGS - 1)


class Shuffle(NamedTuple):
    """The row that each row gets its new value from."""

    sources: Ints
    factors: Floats | None = None  #: on the rows' weights, to make up for unequal chances
    #: Where a source only holds a neighbor's adjusted value: that neighbor, which brings the error.
    origins: Ints | None = None


class LossRises:
    """Compares the loss of altered predictions with that of the unaltered ones.

    A row affects the rise twice: by its own loss, and as the source of another row's value.

    Parameters
    ----------
    losses : list of Loss
        One for each output, or one for all classes together.
    observed, predicted : ndarray of shape (n_rows, n_outputs)
    sample : Sample
    with_errors : bool or None
        None for errors only where the losses have influences.
    among_neighbors : bool
        Whether each row's sources are rows like it, and not any rows.
    """

    def __init__(
        self,
        losses: Sequence[Loss],
        observed: Floats,
        predicted: Floats,
        sample: Sample,
        with_errors: bool | None,
        among_neighbors: bool = False,
    ) -> None:
        self._losses, self._observed, self._predicted = losses, observed, predicted
        self._sample, self._among_neighbors = sample, among_neighbors
        self._unaltered = self._scores(predicted, sample.weights)
        self.baseline = np.array([score.value for score in self._unaltered])
        self._has_influences = self._unaltered[0].influences is not None
        self.has_errors = self._has_influences if with_errors is None else with_errors

    def _scores(
        self, predicted: Floats, weights: Floats, rows: Ints | slice = slice(None)
    ) -> list[Score]:
        observed = self._observed[rows]
        if len(self._losses) < observed.shape[1]:
            return [self._losses[0].compute(observed, predicted, weights)]
        outputs = zip(self._losses, observed.T, predicted.T, strict=True)
        return [loss.compute(y, column, weights) for loss, y, column in outputs]

    def of(self, repeats: Iterable[tuple[Shuffle, Floats]]) -> tuple[Estimate, Floats]:
        """Return the mean rise, with shape (1, n_losses), and its spread over the repeats.

        A repeat is a shuffle, and the predictions after it.
        """
        rises, kept, all_sources, n_rows = [], [], [], len(self._sample)
        as_row, as_source = np.zeros((2, n_rows, len(self._losses)))
        squares = np.zeros(len(self._losses))
        for (holders, factors, origins), predicted in repeats:
            sources = holders if origins is None else origins
            weights, before = self._sample.weights, self._unaltered
            if factors is not None:
                weights = weights * factors
                before = self._scores(self._predicted, weights)
            pairs = list(zip(self._scores(predicted, weights), before, strict=True))
            rises.append([new.value - old.value for new, old in pairs])
            if self.has_errors and self._has_influences:
                terms = np.column_stack([_influence_change(*pair) for pair in pairs])
                as_row += terms
                as_source += _sums_by(sources, terms)
                squares += np.square(terms).sum(axis=0)
                all_sources += [sources] * self._among_neighbors
            elif self.has_errors:
                kept.append((sources, predicted, weights))
        mean, count = np.mean(rises, axis=0)[None], len(rises)
        spread = np.std(rises, axis=0, ddof=1) if count > 1 else mean[0] * np.nan
        if not self.has_errors:
            return Estimate(mean), spread
        if kept:
            return Estimate(mean, self._reweighted(kept)[None]), spread
        # Each pair's own noise is in both of its rows' sums, so it is taken out once.
        row_squares, others = np.square(as_row).sum(axis=0), max(count - 1, 1)
        if self._among_neighbors and count > 1:
            # A source only takes the place of a row's other neighbors, so it is set against them.
            usual = sum(_sums_by(sources, as_row) for sources in all_sources)
            as_source = (count * as_source - usual) / others
            noise = (squares - row_squares / count) / others**2
        else:
            in_sums = row_squares + np.square(as_source).sum(axis=0)
            noise = ((count + 1) * squares - in_sums) / others / count**2
        deviations = row_deviations((as_row + as_source) / count, self._sample)
        if count > 1:
            variance = np.square(deviations).sum(axis=-1)
            deviations = scaled_to(deviations, variance - np.clip(noise, 0, variance / 2))
        return Estimate(mean, deviations[None]), spread

    def _reweighted(self, repeats: Sequence[tuple[Ints, Floats, Floats]]) -> Floats:
        """Find the deviations of a user's loss by calling it with other weights."""
        sources, predicted, weights = (np.concatenate(part) for part in zip(*repeats, strict=True))
        rows = np.arange(len(sources)) % len(self._sample)
        clusters = self._sample.clusters(_REWEIGHTINGS).numbers

        def rise(is_doubled: Bools) -> Floats:
            # Whole factors, since a loss without sample_weight gets repeated rows in their place.
            moved = weights * (1.0 + is_doubled[rows] + is_doubled[sources])
            after, before = (
                self._scores(x, moved, rows) for x in (predicted, self._predicted[rows])
            )
            return np.array([new.value - old.value for new, old in zip(after, before, strict=True)])

        rises = np.array([rise(clusters == number) for number in range(_REWEIGHTINGS)])
        # The added weight also dilutes the rest, and the mean uses up one cluster's freedom.
        factor = (1 + 2 / _REWEIGHTINGS) * np.sqrt(_REWEIGHTINGS / (_REWEIGHTINGS - 1)) * _WIDENING
        return np.asarray((rises - rises.mean(axis=0)).T * factor)


def _sums_by(sources: Ints, terms: Floats) -> Floats:
    return np.column_stack([np.bincount(sources, column, len(terms)) for column in terms.T])


def _influence_change(new: Score, old: Score) -> Floats:
    assert new.influences is not None
    assert old.influences is not None
    return new.influences - old.influences
