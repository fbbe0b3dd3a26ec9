"""Predictions for rows of the data with some variables overwritten."""

from explainers.engines.engine import Assignment, Engine, Swept

__all__ = ["Assignment", "Engine", "Swept"]
