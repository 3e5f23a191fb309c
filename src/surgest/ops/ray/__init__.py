"""The adapter for Ray, which spreads training and searches over GPUs and machines."""
