"""Least squares on independent replicates of a design, with errors from their disagreement."""

import numpy as np

from explainers.data.arrays import Floats
from explainers.data.widening import widening

#: Enough for a stable standard error; with more, each would fill the space less evenly.
N_DESIGNS = 16


class ReplicatedFit:
    """One linear fit with an intercept to all replicates' rows, which it does not keep."""

    def __init__(self, n_terms: int, n_outputs: int) -> None:
        self._gram = np.zeros((N_DESIGNS, n_terms + 1, n_terms + 1))
        self._moments = np.zeros((N_DESIGNS, n_terms + 1, n_outputs))
        self._squares = np.zeros(n_outputs)

    def add(self, design: Floats, responses: Floats) -> None:
        """Take in rows, as (N_DESIGNS, n_rows, n_terms) and (N_DESIGNS, n_rows, n_outputs)."""
        design = np.concatenate([np.ones((*design.shape[:2], 1)), design], axis=2)
        self._gram += design.swapaxes(1, 2) @ design
        self._moments += design.swapaxes(1, 2) @ responses
        self._squares += np.square(responses).sum(axis=(0, 1))

    def solve(self, floor: float) -> tuple[Floats, Floats]:
        """Return the terms' coefficients and each output's R².

        The coefficients have shape (n_terms, n_outputs, 1 + N_DESIGNS): the estimate, and then
        each replicate's part of its error. Responses that vary by less than ``floor`` fit fully.
        """
        gram, moments = self._gram.sum(axis=0), self._moments.sum(axis=0)
        inverse = np.linalg.inv(gram)
        coefficients = inverse @ moments
        parts = inverse @ (self._moments - self._gram @ coefficients)
        residual = self._squares - (coefficients * moments).sum(axis=0)
        total = self._squares - moments[0] ** 2 / gram[0, 0]
        varies = total > gram[0, 0] * floor**2
        unexplained = np.divide(residual, total, out=np.zeros_like(total), where=varies)
        stacked = np.dstack([coefficients, np.moveaxis(parts, 0, -1)])
        return stacked[1:], np.clip(1 - unexplained, 0, 1)


def standard_errors(estimates: Floats) -> Floats:
    """Return the errors of any linear combinations of what `ReplicatedFit.solve` returns.

    They are widened for the few replicates, so that 1.96 standard errors cover 95%.
    """
    variance = np.square(estimates[..., 1:]).sum(axis=-1) * N_DESIGNS / (N_DESIGNS - 1)
    return np.asarray(widening(N_DESIGNS - 1) * np.sqrt(variance))
