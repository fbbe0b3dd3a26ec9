"""Break-downs and Shapley values, which split one prediction among the variables."""
