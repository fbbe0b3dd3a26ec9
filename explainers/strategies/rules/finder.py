"""What the methods with rules share: their options, their halves, and a rule's columns."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from explainers.core.job import Job
from explainers.core.named_columns import resolve_names, source_of
from explainers.core.strategy import GroupedStrategy
from explainers.data.arrays import Bools, Floats, objects
from explainers.data.columns import Column, column_for
from explainers.data.options import Names
from explainers.stats.rules.conditions import Condition, Rule, selected
from explainers.stats.rules.halves import Halves
from explainers.stats.rules.inputs import BinnedInput
from explainers.stats.rules.splits import Splitter
from explainers.stats.rules.tree import Limits, tree_rules
from explainers.stats.rules.wording import rule_query, rule_text
from explainers.stats.uncertainty import alpha_per_look

#: The least share of the rows that a rule should hold.
MIN_SHARE = 0.01
Depth: TypeAlias = Annotated[int, Field(ge=1, le=3)]


class SplittingStrategy(GroupedStrategy):
    """A method that splits the rows by rules.

    Parameters
    ----------
    depth : int
        The most splits on the way to a rule, and so the most inputs in it: from 1 to 3.
    """

    depth: Depth = 3


class RuleStrategy(SplittingStrategy):
    """A method that finds rules on half of the rows, and measures them on the other half.

    Parameters
    ----------
    variables : list, optional
        The columns that rules may use, also ones that the model does not take. By default, the
        model's inputs.
    """

    variables: Names | None = None
    n_rows: PositiveInt | None = 100_000


class Leaf(NamedTuple):
    """A rule, and the rows that meet it."""

    rule: Rule
    inside: Bools  #: of the sampled rows
    n: int  #: of all rows of the data
    share: float  #: of their weight


class RuleFinder:
    """Finds rules on the sampled rows that some jobs share, and writes them into tables."""

    def __init__(
        self, jobs: Sequence[Job], names: Iterable[Hashable] | None, option: str = "variables"
    ) -> None:
        self._job, self._columns = jobs[0], _columns(jobs, names, option)
        #: The rows of the data that ``n`` and ``share`` are about.
        self._is_counted = self._job.group_mask()
        self._labels = {name: x for job in jobs for name, x in job.dataset.labels.items()}
        self.halves = Halves.of(self._job.sample, self._job.rng("halves"))
        if self._job.sample.draw.counts.max() > 1:
            for job in jobs:
                job.notes.append("Whole weights count as repeated rows.")

    @cached_property
    def splitter(self) -> Splitter:
        """The columns on the growing half."""
        rows, _, counts = self.halves.growing
        positions = self._job.sample.positions[rows]
        return Splitter([BinnedInput(one, positions, counts) for one in self._columns.values()])

    def tree(self, targets: Floats, limits: Limits) -> list[Leaf]:
        """Return the leaves of a tree for ``targets``, of shape (n_rows, n_targets)."""
        return list(map(self.leaf, tree_rules(self.splitter, self.halves.growing, targets, limits)))

    def leaf(self, rule: Rule) -> Leaf:
        """Apply a rule to the data, just as the result's ``select`` will."""
        dataset, columns = self._job.dataset, {n: c.values for n, c in self._columns.items()}
        inside = selected(rule, columns, len(dataset)) & self._is_counted
        share = float(dataset.weights @ inside / (dataset.weights @ self._is_counted))
        return Leaf(rule, inside[self._job.sample.positions], int(inside.sum()), share)

    def keys(self, leaves: Sequence[Leaf]) -> dict[str, Any]:
        """Return the columns ``rule``, ``n`` and ``share``."""
        return {
            "rule": [rule_text(leaf.rule) for leaf in leaves],
            "n": np.array([leaf.n for leaf in leaves], dtype=np.int64),
            "share": np.array([leaf.share for leaf in leaves], dtype=float),
        }

    def queries(self, leaves: Sequence[Leaf]) -> list[str | None]:
        """Return the column ``query``."""
        # A query would compare decimals with a float, and so put 0.3 above 0.3.
        numbers = (one for one in self._columns.values() if one.kind == "number")
        labels = self._labels | {one.name: None for one in numbers if one.dtype.kind == "O"}
        return [rule_query(leaf.rule, labels) for leaf in leaves]


def alpha_per_test(job: Job, level: float, n_tests: int) -> float:
    """Return the error rate of one test, where each group of rows has ``n_tests`` of them."""
    grouping = job.groupings.get("groups")
    return alpha_per_look(level, n_tests * (1 if grouping is None else len(grouping.labels)))


def conditions_table(job: Job, leaves: Iterable[Leaf]) -> pd.DataFrame:
    """List the conditions of each distinct rule, with their values exactly as they are."""
    rules = {rule_text(leaf.rule): leaf.rule for leaf in leaves}
    rows = [(job.model.label, text, *one) for text, rule in rules.items() for one in rule]
    names = ["label", "rule", *Condition._fields]
    cells = {name: objects(row[i] for row in rows) for i, name in enumerate(names)}
    table = pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in cells.items()})
    return table.astype({"missing": "boolean"})


def _columns(
    jobs: Sequence[Job], given: Iterable[Hashable] | None, option: str
) -> dict[str, Column]:
    """Return the columns that an option names: inputs, groups of them, or any others."""
    datasets = [job.dataset for job in jobs]
    inputs = {name: column for data in datasets for name, column in data.schema.columns.items()}
    if given is None:
        return inputs
    if not given:
        raise ValueError(f"{option} is empty. Name at least one, or leave it out for all.")
    columns: dict[str, Column] = {}
    for name in resolve_names(given, jobs[0].peers):
        # A name that only another compared model's data has is no mistake.
        if (source := source_of(name, datasets)) is None:
            continue
        variable = source.schema.variables.get(name)
        for one in variable.columns if variable else (name,):
            columns[one] = inputs.get(one) or column_for(one, source.table[one])
    return columns
