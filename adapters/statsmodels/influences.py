"""How the parameters of fits to the same rows covary, from each row's influence on them.

This is the sandwich of the stacked fits (seemingly unrelated estimation). Each fit's influences
are first stretched to the covariance that it reports, so that its own errors stay as they are.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainers.model import Floats, warnings_ignored

_BY_ROW = ("nonrobust", "fixed scale", "hc0", "hc1", "hc2", "hc3")
_BY_CLUSTER = ("cluster", "cluster-crv3", "cluster-jk")
#: An eigenvalue below this share of the largest is rounding error.
_ZERO = 1e-12
#: Influences sum to a step toward the optimum. It may be this many standard errors long.
_MAX_STEP = 0.1


class Influences(NamedTuple):
    """What each independent unit, a row or a cluster, adds to a fit's parameters."""

    rows: pd.Index
    response: Floats
    clusters: Any  #: each row's, or None
    values: pd.DataFrame  #: (n_units, n_parameters), by the units' labels
    covariance: Floats

    def shares_units_with(self, other: "Influences") -> bool:
        """Tell whether the two have rows in common, and equal labels mean the same unit."""
        own, others = _common(self.rows, other.rows)
        if not len(own) or (self.clusters is None) != (other.clusters is None):
            return False
        if self.clusters is not None and (self.clusters[own] != other.clusters[others]).any():
            return False
        # An index may have been reset. Ranks also recognize a response on another scale.
        orders = np.argsort([self.response[own], other.response[others]], kind="stable")
        return np.array_equal(orders[0], orders[1])


def influences_of(fit: Any, covariance: Floats) -> Influences | None:
    """Read a fit's influences; None if it has no scores, or its units are not independent."""
    model, kind = fit.model, str(getattr(fit, "cov_type", "nonrobust")).lower()
    clusters: Any = np.asarray(fit.cov_kwds["groups"]) if kind in _BY_CLUSTER else None
    if kind not in (*_BY_ROW, *_BY_CLUSTER) or np.ndim(clusters) > 1 or np.ndim(model.endog) != 1:
        return None
    try:
        with warnings_ignored():
            values = _by_row(fit)
    except (AttributeError, NotImplementedError, TypeError, ValueError):
        return None
    if values.shape != (len(model.endog), len(covariance)) or not np.isfinite(values).all():
        return None
    if (np.abs(values.sum(axis=0)) > _MAX_STEP * _scales(covariance)).any():
        return None
    labels = model.data.row_labels
    rows = pd.RangeIndex(len(values)) if labels is None else pd.Index(labels).to_flat_index()
    if clusters is None:
        # A row with a frequency stands for that many independent ones.
        counts = np.asarray(getattr(model, "freq_weights", 1), dtype=float).reshape(-1, 1)
        by_unit = pd.DataFrame(values / np.sqrt(np.where(counts > 0, counts, 1)), rows)
    else:
        by_unit = pd.DataFrame(values).groupby(clusters, sort=False).sum()
    stretched = by_unit @ _stretch(by_unit.to_numpy(), covariance)
    return Influences(rows, np.asarray(model.endog), clusters, stretched, covariance)


def joint_covariance(fits: list[Influences]) -> Floats:
    """Return the covariance of the parameters of all fits, one fit after the other."""
    blocks = [[fit.covariance] * len(fits) for fit in fits]
    for i, first in enumerate(fits):
        for j, second in enumerate(fits[:i]):
            own, others = _common(first.values.index, second.values.index)
            blocks[i][j] = first.values.to_numpy()[own].T @ second.values.to_numpy()[others]
            blocks[j][i] = blocks[i][j].T
    return np.block(blocks)


def _by_row(fit: Any) -> Floats:
    model = fit.model
    if type(model).__name__ in ("OLS", "WLS"):
        scores = model.wexog * np.asarray(fit.wresid)[:, None]
        return np.asarray(scores @ np.asarray(fit.normalized_cov_params))
    params = np.array(fit.params, dtype=float).ravel(order="F")
    information = -np.asarray(model.hessian(params))
    scales = np.outer(*[_scales(information)] * 2)
    inverse = np.linalg.pinv(information / scales, _ZERO, hermitian=True) / scales
    return np.asarray(model.score_obs(params) @ inverse)


def _stretch(influences: Floats, covariance: Floats) -> Floats:
    """Return the matrix that gives influences this covariance, whatever the parameters' units."""
    scales = _scales(covariance)
    sizes, directions = _spectrum(covariance / np.outer(scales, scales))
    whitening = directions / np.sqrt(sizes) / scales[:, None]
    whitened = influences @ whitening
    spreads, axes = _spectrum(whitened.T @ whitened)
    root = (directions * np.sqrt(sizes)).T * scales
    return np.asarray(whitening @ (axes / np.sqrt(spreads)) @ axes.T @ root)


def _spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(matrix)
    is_kept = values > _ZERO * values.max(initial=0)
    return values[is_kept], vectors[:, is_kept]


def _scales(matrix: Floats) -> Floats:
    diagonal = np.diag(matrix)
    return np.sqrt(np.where(diagonal > 0, diagonal, 1))


def _common(first: pd.Index, second: pd.Index) -> tuple[Any, Any]:
    """Return the positions of the labels that both have. Repeated labels must agree in order."""
    if first.equals(second):
        return np.arange(len(first)), np.arange(len(first))
    if not (first.is_unique and second.is_unique):
        return np.arange(0), np.arange(0)
    found = second.get_indexer(first)
    return np.flatnonzero(found >= 0), found[found >= 0]
