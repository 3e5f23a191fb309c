.DEFAULT_GOAL := run
.PHONY: run ablate ui setup

# Only surgest's own checkout has this file. It installs into .venv, and adds the targets for development.
-include checkout.mk

export DVC_NO_ANALYTICS := 1
export DVC_STUDIO_OFFLINE := true
export MLFLOW_DISABLE_TELEMETRY := true
export DO_NOT_TRACK := true
export MLFLOW_MODEL_CATALOG_URI :=

setup:

run: setup
	@if [ -z "$$(ls -A data/raw 2>/dev/null)" ]; then $(BIN)surgest simulate --into .; fi
	$(BIN)dvc repro
	@echo "The report is at $$(pwd)/reports/index.html"

ablate: setup
	$(BIN)dvc repro labels
	$(BIN)surgest stage ablation

ui: setup
	$(BIN)mlflow ui --backend-store-uri sqlite:///mlflow.db --host 127.0.0.1 --workers 1
