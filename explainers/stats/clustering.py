"""The tree in which associated variables join, by complete linkage."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from explainers.data.dataset import Dataset
from explainers.stats.association import associations

#: Variables form a group if every two of them are at least this strongly associated.
STRONG = 0.7
#: The most members that a name lists in full.
_SPELT_OUT = 3


class Node(NamedTuple):
    """Some variables, and the weakest association between two of them; for one alone, 1."""

    members: tuple[str, ...]
    association: float


def cluster(
    datasets: Sequence[Dataset], variables: Mapping[str, Iterable[str]], share_rows: bool
) -> list[Node]:
    """Return the nodes of a tree over ``variables``, each given by its columns, leaves first."""
    from scipy.cluster.hierarchy import linkage

    # Sorted, so that the order of the columns never breaks a tie.
    names = sorted(variables)
    nodes = [Node((name,), 1.0) for name in names]
    if len(names) < 2:
        return nodes
    own = [sorted(variables[name]) for name in names]
    listed = np.array([column for part in own for column in part], object)
    columns, places = np.unique(listed, return_inverse=True)
    matrix = associations(datasets, columns.tolist(), share_rows)[np.ix_(places, places)]
    starts = np.cumsum([0, *map(len, own[:-1])])
    weakest = np.minimum.reduceat(np.minimum.reduceat(matrix, starts, axis=0), starts, axis=1)
    distances = 1 - weakest[np.triu_indices(len(names), 1)]
    for first, second, distance, _ in linkage(distances, "complete"):
        members = sorted(nodes[int(first)].members + nodes[int(second)].members)
        nodes.append(Node(tuple(members), round(float(1 - distance), 6)))
    return nodes


def strong_clusters(nodes: Iterable[Node]) -> list[Node]:
    """Cut the tree: return its largest nodes that are strongly associated, lone leaves included."""
    chosen, taken = [], set[str]()
    for node in sorted(nodes, key=lambda node: -len(node.members)):
        if node.association >= STRONG and taken.isdisjoint(node.members):
            chosen.append(node)
            taken.update(node.members)
    return chosen


def cluster_name(members: Sequence[str]) -> str:
    """Name some variables: "a + b", or "a + b + 5 more"."""
    if len(members) > _SPELT_OUT:
        members = [*members[: _SPELT_OUT - 1], f"{len(members) - _SPELT_OUT + 1} more"]
    return " + ".join(members)
