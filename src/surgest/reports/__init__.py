"""Figures and pages. A page is one file, and opens from disk with no network."""
