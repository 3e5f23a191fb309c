"""The adapter for DVC, which runs the pipeline and versions its data."""
