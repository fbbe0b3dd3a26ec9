"""Predictions against ``y``: performance, diagnostics and fairness."""
