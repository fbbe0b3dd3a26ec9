"""The user's table: its schema, observations, samples, grids and neighbors."""
