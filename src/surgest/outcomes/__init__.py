"""From a feature table to an outcome."""
