"""Partial, accumulated, conditional and ceteris paribus profiles."""
