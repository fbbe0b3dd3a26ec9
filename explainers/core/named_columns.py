"""Names that may stand for any column of the data, also one that no model takes."""

from collections.abc import Hashable, Iterable, Sequence

from explainers.data.dataset import Dataset
from explainers.data.names import resolve


def known_names(datasets: Sequence[Dataset]) -> list[str]:
    """Return the names of all columns and variable groups, each once."""
    return list(dict.fromkeys(n for data in datasets for n in (*data.table, *data.axes.names)))


def resolve_names(
    given: Iterable[Hashable], datasets: Sequence[Dataset], what: str = "variable"
) -> list[str]:
    """Return the `known_names` that a user means, each once."""
    known = known_names(datasets)
    return list(dict.fromkeys(resolve(name, known, what) for name in given))


def source_of(name: str, datasets: Sequence[Dataset]) -> Dataset | None:
    """Return the first data set that has a name as an input or, failing that, as any column."""
    as_input = (data for data in datasets if name in data.axes.names)
    as_column = (data for data in datasets if name in data.table)
    return next(as_input, next(as_column, None))
