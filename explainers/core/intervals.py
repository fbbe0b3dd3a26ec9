"""The options that say what an interval covers, and the note that tells the reader."""

from typing import Literal, TypeAlias

from pydantic import Field

from explainers.core.job import Job
from explainers.core.strategy import GroupedStrategy

#: What the option ``intervals`` can ask to cover, besides True and False.
Sources: TypeAlias = Literal["rows", "fit", "both"]

_COVERED = {
    (True, False): "show sampling error only: chance in which rows were observed, not in the fit",
    (False, True): "allow for chance in the model's fit, with the rows held fixed",
    (True, True): "allow for chance both in the model's fit and in which rows were observed",
}
#: With more degrees of freedom than this, a t interval is within 3% of the normal one.
_FEW_DEGREES = 50


class IntervalStrategy(GroupedStrategy):
    """A method whose estimates can have intervals.

    Parameters
    ----------
    level : float
        The confidence level of the intervals.
    """

    level: float = Field(default=0.95, gt=0, lt=1)

    def _note_coverage(self, job: Job, rows: bool, fit: bool) -> None:
        note = f"The {100 * self.level:g}% intervals {_COVERED[rows, fit]}."
        if rows:
            # The fit's own covariance may well allow for clusters.
            note += f" {'The second part takes' if fit else 'They take'} the rows as independent."
        if fit and (freedom := job.model.degrees_of_freedom) < _FEW_DEGREES:
            note += f" Like the fit, they use a t distribution with {freedom:g} degrees of freedom."
        job.notes.append(note)

    def _draws_for(self, job: Job, intervals: bool | Sources | None) -> Job | None:
        """Return the job of the model's draws, if they are asked for and there are any."""
        draws = job.draws if intervals and intervals != "rows" else None
        if draws is None and intervals in ("fit", "both"):
            raise ValueError(
                f"intervals={intervals!r} needs draws of the model, and {job.model.label} has "
                "none. Pass other fits of it as Explainer(draws=...), or use intervals='rows'."
            )
        return draws
