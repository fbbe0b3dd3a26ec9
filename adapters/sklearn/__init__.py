"""The adapter for scikit-learn's estimators, pipelines and searches."""

from .pipeline import SklearnAdapter

__all__ = ["SklearnAdapter"]
