"""Scoring frozen models on cases that they never saw, and pooling such validations."""
