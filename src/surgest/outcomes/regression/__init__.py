"""The regressions behind every kind of outcome: objectives and links for prediction, and the models of effects."""
