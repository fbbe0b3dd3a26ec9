"""Average predictive comparisons (APC), overall and along an input."""
