"""Whole studies of an outcome, each with its typed result: prediction, associations and concordance."""
