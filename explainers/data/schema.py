"""The inputs of a model: its columns, and the variables that they form."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from explainers.data.columns import Column, column_for
from explainers.data.names import resolve


@dataclass(frozen=True)
class Variable:
    """What an explanation attributes to: one column, or a group of them."""

    name: str
    columns: tuple[str, ...]


class Schema:
    """The model's input columns and variables; every frame sent to the model follows it.

    Attributes
    ----------
    columns : dict of str to Column
        In the order of every frame that the package builds.
    variables : dict of str to Variable
        Each column belongs to exactly one.
    owners : ndarray of shape (n_columns,)
        The position in ``variables`` of each column's variable.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        groups: Mapping[str, Sequence[Hashable]] | None = None,
        codes: Sequence[str] = (),
    ) -> None:
        self.columns: dict[str, Column] = {
            name: column_for(name, frame[name], name in codes) for name in frame
        }
        group_of = self._read_groups(groups or {})
        self.variables: dict[str, Variable] = {}
        for name in self.columns:
            variable = group_of.get(name, Variable(name, (name,)))
            self.variables[variable.name] = variable
        variables = enumerate(self.variables.values())
        owner = {column: i for i, variable in variables for column in variable.columns}
        self.owners = np.array([owner[name] for name in self.columns])

    def _read_groups(self, groups: Mapping[str, Sequence[Hashable]]) -> dict[str, Variable]:
        group_of: dict[str, Variable] = {}
        for name, members in groups.items():
            if isinstance(members, str) or not len(members):
                raise ValueError(f"variable_groups[{name!r}] must be a list of columns.")
            columns = tuple(resolve(member, self.columns, "column") for member in members)
            if name in self.columns and name not in columns:
                raise ValueError(f"The group {name!r} has the name of another column. Rename it.")
            for column in columns:
                if column in group_of:
                    raise ValueError(
                        f"Column {column!r} is in the groups {group_of[column].name!r} and "
                        f"{name!r}. A column can be in only one."
                    )
                group_of[column] = Variable(str(name), columns)
        return group_of
