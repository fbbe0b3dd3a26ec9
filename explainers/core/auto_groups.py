"""The groups of strongly associated inputs that ``variable_groups="auto"`` stands for."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from explainers.core.bound_model import BoundModel
from explainers.data.dataset import Dataset
from explainers.data.names import distinct
from explainers.stats.clustering import cluster, cluster_name, strong_clusters


def auto_groups(
    datasets: Sequence[Dataset], apart: Collection[str], share_rows: bool
) -> list[dict[str, list[str]]]:
    """Cluster all inputs but those ``apart``, and return each data set's part of the groups."""
    inputs = {name: [name] for data in datasets for name in data.inputs if name not in apart}
    clusters, by_dataset = sorted(strong_clusters(cluster(datasets, inputs, share_rows))), []
    for dataset in datasets:
        columns, own = list(dataset.table), set(dataset.inputs)
        parts = ([name for name in node.members if name in own] for node in clusters)
        groups = [members for members in parts if len(members) > 1]
        names = distinct([*columns, *map(cluster_name, groups)])[len(columns) :]
        by_dataset.append(dict(zip(names, groups, strict=True)))
    return by_dataset


def align_groups(models: Sequence[BoundModel]) -> list[BoundModel]:
    """Find the automatic groups of compared models anew and together, so that they agree."""
    chosen = [model for model in models if model.dataset.has_auto_groups]
    if len(chosen) < 2:
        return list(models)
    apart = {name for model in chosen for name in model.predictor.offsets.columns}
    found = auto_groups([model.dataset for model in chosen], apart, not chosen[0].has_own_rows)
    aligned = {
        model: replace(model, dataset=replace(model.dataset, groups=groups))
        for model, groups in zip(chosen, found, strict=True)
    }
    return [aligned.get(model, model) for model in models]
