"""Counterfactuals: the cheapest changes to a row that change what the model says."""
