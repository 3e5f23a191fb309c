"""The statistics of the gates: each compares an interval with a margin."""
