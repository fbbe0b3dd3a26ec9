"""The user's table: its schema, observations, background samples and grids."""
