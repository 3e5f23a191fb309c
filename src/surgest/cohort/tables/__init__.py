"""Tables with a row for each case, as people fill them in."""
