"""Calibrating a sample's weights, so that its means of control variates match the data's."""

import numpy as np

from explainers.data.arrays import Floats
from explainers.data.sample import Draw

#: Each control variate costs a little precision in the estimates that it is unrelated to.
ROWS_PER_CONTROL = 20
_MAX_CHANGE = 0.75


def calibrated(draw: Draw, controls: Floats, means: Floats, total: float) -> Draw:
    """Apply the regression estimator's weights, to the draw and to each of its replicates.

    ``means`` are those of the ``controls`` over all rows, whose weights sum to ``total``.
    """
    weights = draw.weights / total
    # The lower a row's inclusion probability, the more its weight may change.
    freedom = weights**2 * (1 - draw.chances)
    design = np.column_stack([controls - means, np.ones(len(weights))])
    scales = np.sqrt(freedom @ design**2)
    design = design[:, scales > 0] / scales[scales > 0]
    inverse = np.linalg.pinv(design.T @ (design * freedom[:, None]), rcond=1e-9, hermitian=True)

    def correction(imbalance: Floats) -> Floats:
        return np.asarray(-(freedom / weights)[:, None] * (design @ inverse @ imbalance))

    imbalance = weights @ design
    imbalance[-1] -= design[0, -1]
    changes = np.clip(correction(imbalance[:, None])[:, 0], -_MAX_CHANGE, 4 * _MAX_CHANGE)
    replicate_changes = draw.replicate_changes + correction(
        (design.T * weights) @ draw.replicate_changes
    )
    # Fitting the controls takes some of the variation out of the rows that were drawn.
    n_drawn = np.count_nonzero(freedom)
    replicate_changes *= np.sqrt(n_drawn / max(1, n_drawn - design.shape[1]))
    factors = 1 + changes
    return draw._replace(
        weights=draw.weights * factors,
        replicate_changes=replicate_changes / factors[:, None],
        is_calibrated=True,
    )
