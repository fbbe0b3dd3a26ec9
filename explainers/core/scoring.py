"""The rows that have a ``y``, for the methods that compare predictions with it."""

import numpy as np

from explainers.core.job import Job
from explainers.data.arrays import Floats
from explainers.model.observed import observed_outputs

#: The value in the column ``output`` for a metric of all classes together.
ALL_CLASSES = "all classes"


def with_observed(job: Job) -> tuple[Job, Floats]:
    """Return the job on the rows that have a ``y``, and ``y`` with shape (n_rows, n_outputs)."""
    y, target = job.dataset.y, job.model.predictor.target
    if y is None:
        raise ValueError(
            f"{job.name!r} compares predictions with y, and the explainer of {job.model.label} "
            "has none. Pass it: Explainer(model, data, y)."
        )
    observed = observed_outputs(y.take(job.sample.positions), target)[:, list(target.chosen)]
    known = np.flatnonzero(np.isfinite(observed).all(axis=1))
    if not len(known):
        raise ValueError("y is missing in every row.")
    if n_without := np.count_nonzero(~job.dataset.has_y & (job.dataset.weights > 0)):
        job.notes.append(f"{n_without:,} rows without y are left out.")
    return job.within(known), observed[known]
