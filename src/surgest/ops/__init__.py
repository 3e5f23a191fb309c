"""Adapters for the tools that the pipeline runs on."""
