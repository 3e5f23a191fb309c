"""One thin module for each stage of dvc.yaml, under the stage's name: read, call, write."""
