"""Readers and writers of annotation files, one module for each format."""
