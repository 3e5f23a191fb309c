"""The case table, its validation and splits, and the sources of cohorts."""
