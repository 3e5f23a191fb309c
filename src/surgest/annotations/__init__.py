"""Annotation files: what their readers share, and the way from their marks to timelines and tracks."""
