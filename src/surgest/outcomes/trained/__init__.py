"""The final outcome model as it is stored, with what it needs to give feedback on a case."""
