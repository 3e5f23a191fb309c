"""What each page opens with, and the first page gathers: its answer in plain words, made from its metrics alone."""
