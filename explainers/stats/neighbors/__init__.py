"""Rows that are similar in all inputs v but one, u. They approximate draws from p(u | v)."""

from explainers.stats.neighbors.check import LOW_OVERLAP, Verdict
from explainers.stats.neighbors.forests import ForestCache, NeighborForests
from explainers.stats.neighbors.mahalanobis import mahalanobis_pairs
from explainers.stats.neighbors.neighbors import Neighbors
from explainers.stats.neighbors.pairs import Leaves, Pairs

__all__ = [
    "LOW_OVERLAP",
    "ForestCache",
    "Leaves",
    "NeighborForests",
    "Neighbors",
    "Pairs",
    "Verdict",
    "mahalanobis_pairs",
]
