"""A cohort: its tables, the files that they name, its checks and splits, and the sources of cohorts."""
