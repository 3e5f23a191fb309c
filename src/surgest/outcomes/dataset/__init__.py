"""The cases of a study: their tables, and the screening and imputation of their columns."""
