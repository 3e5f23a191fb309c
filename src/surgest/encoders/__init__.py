"""Encoders turn the pictures on the time grid into one vector for each sample."""
