"""Finding a patient in the files of a cohort, and taking them out."""
