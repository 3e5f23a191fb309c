"""Copies of recordings that show only the inside of the body."""
