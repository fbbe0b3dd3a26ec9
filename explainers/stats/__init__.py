"""Statistics that know no engine: the sample, neighbors, intervals and metrics."""
