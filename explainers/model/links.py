"""How a model's margin becomes its prediction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from explainers.data.arrays import Floats


@dataclass(frozen=True)
class Link:
    """A link function, given by its inverse.

    Attributes
    ----------
    name : str
        The unit of the margin, as axes show it: ``"log-odds"``, ``"log"``.
    inverse : callable
        Turns margins of shape (..., n_margins) into predictions of shape (..., n_outputs). It
        must be picklable, and must not modify its argument.
    centred : bool
        True if adding a constant to all margins changes nothing. They are then reported centred.
    """

    name: str
    inverse: Callable[[Floats], Floats]
    centred: bool = False


def _logistic(margins: Floats) -> Floats:
    # numpy's vectorized exp is several times faster than scipy's expit, and new arrays are slow.
    odds_against: Floats = margins * -1.0
    np.exp(np.minimum(odds_against, 700.0, out=odds_against), out=odds_against)
    odds_against += 1
    np.reciprocal(odds_against, out=odds_against)
    return odds_against


def _softmax(margins: Floats) -> Floats:
    probabilities: Floats = np.exp(margins - margins.max(axis=-1, keepdims=True))
    probabilities /= probabilities.sum(axis=-1, keepdims=True)
    return probabilities


IDENTITY = Link("identity", np.asarray)
LOG = Link("log", np.exp)
LOGIT = Link("log-odds", _logistic)
SOFTMAX = Link("centred log-odds", _softmax, centred=True)
