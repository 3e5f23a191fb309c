"""The adapter for MLflow, which tracks training runs and keeps the model registry."""
