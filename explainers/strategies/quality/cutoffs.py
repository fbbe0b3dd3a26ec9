"""The cutoff that predicted classes rest on, and the rates at other cutoffs."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.core.scoring import output_table
from explainers.data.arrays import Floats
from explainers.plots.layout.formatting import value_text
from explainers.stats.curves import rates_by_cutoff


def noted_cutoffs(job: Job, predicted: Floats, classes: Floats) -> list[float | None]:
    """Return each output's cutoff, where one decides its class, and tell the reader in a note."""
    target, found = job.model.predictor.target, list[float | None]()
    given, is_probability = dict(target.cutoffs), target.kind.endswith("probability")
    for position, output, own, chosen in zip(
        target.chosen, job.outputs, predicted.T, classes.T, strict=True
    ):
        cutoff = 0.5 if is_probability else 0.0
        if given:
            # A comparison may explain the other class than the one that the cutoff is for.
            cutoff = given.get(position, round(1 - target.cutoffs[0][1], 12))
        # A model may have a rule of its own, such as a tuned threshold or the likeliest of many.
        follows = ((own > cutoff) == (chosen > 0)) | np.isclose(own, cutoff)
        has_cutoff = follows.all() and (target.is_binary or target.are_labels or position in given)
        found.append(cutoff if has_cutoff else None)
        name = "a class" if len(job.outputs) > 1 else value_text(output)
        measure = "probability" if is_probability else "score"
        rule = f"from a {measure} of {cutoff:g}" if has_cutoff else "by the model's own rule"
        note = f"A row is selected, or predicted as {name}, {rule}."
        if len(job.outputs) == 1 and chosen.min() == chosen.max():
            note += f" {'Every' if chosen[0] else 'No'} row is."
            note += " In Python, choose another cutoff with Explainer(cutoff=...)." * is_probability
        job.notes.append(note)
    return found


def cutoff_table(
    job: Job,
    output: Hashable,
    observed: Floats,
    predicted: Floats,
    weights: Floats,
    cutoffs: Floats,
    in_use: float | None,
) -> pd.DataFrame:
    """Return the ``value`` of each ``metric`` at each ``cutoff``, and at the one ``in_use``."""
    cutoffs = cutoffs if in_use is None else np.union1d(cutoffs, [in_use])
    rates = rates_by_cutoff(observed, predicted, weights, cutoffs)
    column = np.tile(cutoffs, len(rates))
    columns = {"metric": np.repeat(list(rates), len(cutoffs)), "cutoff": column}
    columns |= {"value": np.concatenate(list(rates.values())), "in_use": column == in_use}
    return output_table(job, output, columns)
