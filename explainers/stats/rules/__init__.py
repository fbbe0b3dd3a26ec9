"""Rules on the raw inputs, which are found on half of the rows and measured on the other half."""
