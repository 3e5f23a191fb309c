"""Searching for a model's settings: the spaces, and the record of a search."""
