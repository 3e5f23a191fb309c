"""A simulated dissection cohort with known truth."""
