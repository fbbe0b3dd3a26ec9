"""Predictions against ``y``: performance and diagnostics."""
