"""The `surgest` command."""
