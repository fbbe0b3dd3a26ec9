"""Hierarchical importance: associated inputs are shuffled together, at every node of their tree."""

from collections.abc import Sequence
from typing import ClassVar

from explainers.core.job import Job
from explainers.core.strategy import JointStrategy, register_strategy
from explainers.data.names import distinct
from explainers.engines import progress
from explainers.results import HierarchyResult, Result
from explainers.stats.clustering import cluster, cluster_name
from explainers.strategies.importance.base import columns_of
from explainers.strategies.importance.permutation import Permuting


@register_strategy
class HierarchicalImportance(JointStrategy, Permuting):
    """The permutation importance of every node of a tree that joins associated variables.

    ``association`` is the weakest between any two of a node's ``members``: their absolute rank
    correlation, or its analogue for levels. Compared models and groups of rows share one tree.

    Examples
    --------
    >>> nodes = explainer.model_parts("hierarchy", variables=["bmi", "s1", "s2"]).result
    >>> round(float(nodes.set_index("variable")["association"]["s1 + s2"]), 2)
    0.88
    """

    type: ClassVar[str] = "hierarchy"

    def compute_together(self, jobs: Sequence[Job]) -> Result:
        by_job = [columns_of(job, job.ranked_variables(self.variables)) for job in jobs]
        variables: dict[str, set[str]] = {}
        for name, own in (item for columns in by_job for item in columns.items()):
            variables.setdefault(name, set()).update(own)
        # From all peers, since a group of rows may be absent from some of them.
        tree = cluster(jobs[0].peers, variables, not jobs[0].model.has_own_rows)
        nodes = dict(zip(distinct(cluster_name(n.members) for n in tree), tree, strict=True))
        members = {name: node.members for name, node in nodes.items()}
        association = {name: node.association for name, node in nodes.items()}
        results = []
        for job, columns in progress.each(zip(jobs, by_job, strict=True)):
            joined = {
                name: list(dict.fromkeys(c for one in node.members for c in columns.get(one, ())))
                for name, node in nodes.items()
            }
            taken = {name: own for name, own in joined.items() if own}
            table = self._table(job, taken, members=members, association=association)
            results.append(job.result(table, HierarchyResult))
        return HierarchyResult.concat(results)
