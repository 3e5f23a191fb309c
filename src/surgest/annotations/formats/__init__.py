"""The formats of annotation files: a module for each, and their registry."""
