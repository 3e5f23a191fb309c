"""The cases of a study: their tables, the landmark, and the screening and imputation of their columns."""
