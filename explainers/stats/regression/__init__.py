"""Regressing one input on the others, with terms that are found in the data."""
