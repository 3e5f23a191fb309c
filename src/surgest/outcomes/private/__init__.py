"""The outcome model with differential privacy for each patient."""
