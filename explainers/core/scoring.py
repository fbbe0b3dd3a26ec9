"""The rows that have a ``y``, for the methods that compare predictions with it."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.core.result_parts import with_replicates
from explainers.data.arrays import Floats, Ints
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


def exposure_of(job: Job) -> Floats | float:
    """Return the exposure of each sampled row, or 1 if the explainer has no such column."""
    name = job.model.predictor.offsets.exposure
    return job.sample.frame[name].to_numpy(dtype=float) if isinstance(name, str) else 1.0


def folds_of(job: Job) -> Ints | None:
    """Return the fold that held each sampled row out, in a cross-validation."""
    folds = job.dataset.folds
    return None if folds is None else folds[job.sample.positions]


def output_table(job: Job, output: Hashable, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Build the rows of one output, for tables whose rows differ between outputs.

    An `Estimate` among the columns has shape (n, 1).
    """
    plain = with_replicates(job.model, columns)
    cells = {name: x[:, 0] if getattr(x, "ndim", 1) == 2 else x for name, x in plain.items()}
    outputs = pd.Index([output], tupleize_cols=False).repeat(len(next(iter(cells.values()))))
    return pd.DataFrame({"label": job.model.label, "type": job.name, "output": outputs} | cells)
