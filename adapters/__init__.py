"""The built-in adapters: the only code that knows a model library.

This folder installs as ``explainers_adapters`` and is found through entry points.
"""
