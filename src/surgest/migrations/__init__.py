"""Bringing what earlier releases stored up to today's formats. No other package knows of those formats."""
