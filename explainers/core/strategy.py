"""The base of every method of explanation, and the registry behind ``type=``."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

from pydantic import PositiveInt

from explainers.core.job import Job
from explainers.data.names import position_of, unknown
from explainers.data.option_docs import option_entries, with_entries
from explainers.data.options import Options
from explainers.engines import progress
from explainers.results import Result
from explainers.stats.sampler import Request


class Strategy(Options):
    """A method's options, as fields, and its mathematics, as `compute`.

    Parameters
    ----------
    n_rows : int or None
        The most background rows to use: a seeded sample beyond that, and None for all. If it is
        not given, break-downs, Shapley values and partial profiles use all rows wherever the
        model's structure makes that cheap.

    Attributes
    ----------
    type : str
        The name in ``type=`` and in result tables.
    method : str
        The explainer's method that runs it, such as ``"model_profile"``.
    needs_response : bool
        Whether it compares predictions with ``y``. It then works on the response scale, whatever
        the explainer's, and on rows that have a ``y``.
    """

    type: ClassVar[str]
    method: ClassVar[str]
    needs_response: ClassVar[bool] = False

    n_rows: PositiveInt | None = 1000

    @property
    def needs_only_means(self) -> bool:
        """Whether it needs only means over the background, which some engines give cheaply."""
        return False

    def request(self, cheap_rows: int, n_total: int) -> Request | None:
        """Say which rows to draw from ``n_total``, of which ``cheap_rows`` would cost little.

        None asks for an engine on the observations themselves.
        """
        is_cheap = self.needs_only_means and n_total <= cheap_rows
        n_rows = None if is_cheap and "n_rows" not in self.model_fields_set else self.n_rows
        return Request(n_rows, self.needs_response, is_calibrated=not self.needs_response)

    @property
    def grouped_by(self) -> dict[str, Any]:
        """The options that split the rows into groups, which the job then has as groupings."""
        return {}

    @abstractmethod
    def compute(self, job: Job) -> Result:
        """Explain one model."""

    def compute_together(self, jobs: Sequence[Job]) -> Result:
        """Explain compared models. See `JointStrategy` for those that share a decision."""
        results = [self.compute(job) for job in progress.each(jobs)]
        return results[0].concat(results)


class GroupedStrategy(Strategy):
    """A method about the model as a whole, which can be asked within groups of rows.

    Parameters
    ----------
    groups : str, list of str or array, optional
        Answer within each group of rows. A column of the data, also one that the model does not
        take; several columns, which are crossed; or a value for each row. A number with more than
        ten values is cut into quartiles.

    Attributes
    ----------
    splits_groups : bool
        Whether `compute` goes through `Job.groups` itself. If not, it is called on each group.
    """

    splits_groups: ClassVar[bool] = False

    groups: Any = None

    @property
    def grouped_by(self) -> dict[str, Any]:
        return {} if self.groups is None else {"groups": self.groups}

    def compute_by_group(self, jobs: Sequence[Job]) -> Result:
        """Explain compared models within each group, and join the results."""
        if self.groups is None or self.splits_groups:
            return self.compute_together(jobs)
        splits = [job.groupings["groups"].split(job.sample.positions) for job in jobs]
        codes, results = sorted({code for split in splits for code in split}), []
        for code in progress.each(codes):
            having = zip(jobs, splits, strict=True)
            results.append(
                self.compute_together([j.within(s[code]) for j, s in having if code in s])
            )
        labels = [jobs[0].groupings["groups"].labels[code] for code in codes]
        return results[0].of_groups(results, labels, {job.model.label: job.info for job in jobs})


class JointStrategy(Strategy):
    """A method that treats compared models as one, and a single model as a comparison of one."""

    def compute(self, job: Job) -> Result:
        return self.compute_together([job])

    @abstractmethod
    def compute_together(self, jobs: Sequence[Job]) -> Result: ...


StrategyType = TypeVar("StrategyType", bound=type[Strategy])
_registered: dict[str, dict[str, type[Strategy]]] = {}


def register_strategy(strategy: StrategyType) -> StrategyType:
    """Let a strategy be asked for by its ``type``. Works as a class decorator.

    Its docstring gains the options that it inherits, and their defaults.
    """
    strategy.__doc__ = with_entries(strategy.__doc__, "Parameters", option_entries(strategy))
    _registered.setdefault(strategy.method, {})[strategy.type] = strategy
    return strategy


def options_of(method: str) -> dict[str, str]:
    """Return the numpydoc entries of all of a method's types, each with the types that take it."""
    known, takers = _registered[method], defaultdict(list)
    for name, strategy in known.items():
        for entry in option_entries(strategy).values():
            takers[entry].append(f'"{name}"')
    return {
        entry: entry + f"\n    For {', '.join(types)}." * (len(types) < len(known))
        for entry, types in sorted(takers.items())
    }


def strategy_for(method: str, given: Any, options: dict[str, Any]) -> Strategy:
    """Build the strategy that a name, class or instance stands for, with ``options`` applied."""
    if isinstance(given, str):
        known = _registered[method]
        position = position_of(given, list(known))
        if position is not None:
            return list(known.values())[position](**options)
        elsewhere = [types[given] for types in _registered.values() if given in types]
        if not elsewhere:
            raise unknown(f"{method} type", given, list(known))
        given = elsewhere[0]
    kind = given if isinstance(given, type) else type(given)
    if not issubclass(kind, Strategy):
        raise TypeError(f"type must be a name or a Strategy, not {given!r}. Name other options.")
    if getattr(kind, "method", method) != method:
        raise ValueError(f"{kind.type!r} belongs to {kind.method}(), not to {method}().")
    chosen = (
        {} if given is kind else {name: getattr(given, name) for name in given.model_fields_set}
    )
    strategy: Strategy = kind(**chosen | options)
    return strategy
