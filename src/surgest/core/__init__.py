"""Timelines, taxonomies, the time grid and errors, which every other layer shares."""
