"""Resolving variable names when compared models may take different variables."""

from collections.abc import Hashable, Iterable, Sequence

from explainers.data.axes import Axis
from explainers.data.dataset import Dataset
from explainers.data.names import resolve


class Variables:
    """One model's variables, among those of all compared models (``peers``)."""

    def __init__(self, dataset: Dataset, peers: Sequence[Dataset]) -> None:
        self._dataset, self._peers = dataset, peers
        self._known = list(dict.fromkeys(name for peer in peers for name in peer.axes.names))

    def name(self, given: Hashable) -> str | None:
        """Resolve a variable's name; None if only other compared models take it."""
        name = resolve(given, self._known)
        return name if name in self._dataset.axes.names else None

    def names(self, given: Iterable[Hashable] | None) -> list[str]:
        """Resolve the option ``variables``, which by default means all."""
        if given is None:
            return list(self._dataset.schema.variables)
        if not given:
            raise ValueError("variables is empty. Name at least one, or leave it out for all.")
        return [name for name in dict.fromkeys(map(self.name, given)) if name is not None]

    def shared_axis(self, axis: Axis) -> Axis:
        """Return this axis in the first model that has it, so that all models get one grid."""
        first = next(peer for peer in self._peers if axis.name in peer.axes.names)
        return first.axes.named(axis.name)[0]
