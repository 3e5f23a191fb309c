"""Applying finished models, from a workspace, the registry or a bundle, to new cases."""
