"""Rankings of the variables, by permutation importance and by interaction strength."""
