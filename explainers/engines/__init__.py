"""Predictions for rows of the data with some variables overwritten."""

from explainers.engines.engine import Assignment, Engine, NonFiniteEncodedRows, Swept

__all__ = ["Assignment", "Engine", "NonFiniteEncodedRows", "Swept"]
