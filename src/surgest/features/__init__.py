"""From timelines to a table of features."""
