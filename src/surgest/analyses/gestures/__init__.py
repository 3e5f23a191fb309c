"""The gestures of the cohort: how many, how long, where, and which the recogniser confuses."""
