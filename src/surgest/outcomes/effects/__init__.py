"""How each feature goes with an outcome: the exploratory scan, and the primary effects."""
