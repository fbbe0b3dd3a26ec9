"""Wrapping and aligning models, and running a strategy on them."""
