"""Encoders turn one source of a case, such as its video or its sensors, into one vector for each sample."""
