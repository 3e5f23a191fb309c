"""The libraries that only a workspace needs, and not the analysis of videos with a bundle."""

PIPELINE_EXTRA = ("docx", "dvc", "great_expectations", "mlflow", "peft", "psutil", "ray")
