"""Rankings of the variables, by the rise in loss when they are shuffled, or by interaction."""
