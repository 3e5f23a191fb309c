"""Timelines, taxonomies, the time grid, errors and resampling: what every other layer shares."""
