"""Simple models that stand in for the model near one observation."""
