"""Drawing figures, and writing pages and Word files."""
