"""The kinds of outcome. Whatever differs between them is in their classes."""
