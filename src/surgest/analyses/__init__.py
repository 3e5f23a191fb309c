"""The questions that a study answers. Each has a folder here, and a line in `registry`."""
