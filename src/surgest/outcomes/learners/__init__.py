"""The families of model that predict an outcome from features."""
