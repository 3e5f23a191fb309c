"""Training and testing any model: the fold runner, searches, the audits' runs and the gates."""
