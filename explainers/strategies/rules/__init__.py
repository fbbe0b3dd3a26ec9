"""Methods that answer with rules: slices, disagreement, the surrogate tree and regions."""
