.DEFAULT_GOAL := run
.PHONY: run review manuscript tune compare ablate audit promote check-gpu linked current ui setup

# Only surgest's own checkout has this file. It installs into .venv, and adds the targets for development.
-include checkout.mk

export DVC_NO_ANALYTICS := 1
export DVC_STUDIO_OFFLINE := true
export MLFLOW_DISABLE_TELEMETRY := true
export DO_NOT_TRACK := true
export MLFLOW_MODEL_CATALOG_URI :=

setup:

## Run the pipeline with `surgest run`. An empty workspace with untouched params first gets a simulated cohort.
run: setup
	@if [ -z "$$(ls -A data/raw 2>/dev/null)" ]; then $(BIN)surgest simulate --into . --if-untouched; fi
	$(BIN)surgest run

## Serve the page on which cases are watched and labelled.
review: setup
	$(BIN)surgest review

## Write the manuscript pack into reports/manuscript.
manuscript: setup
	$(BIN)surgest manuscript

## Search the final models' settings.
tune: linked
	$(BIN)dvc repro labels encode
	$(BIN)surgest stage tune recognisers style
	$(BIN)dvc repro features
	$(BIN)surgest stage tune outcome_model
	$(BIN)dvc repro

## Compare backbones, heads and ways of fine-tuning.
compare: linked
	$(BIN)dvc repro labels
	$(BIN)surgest stage compare
	@echo "The comparison is at $$(pwd)/reports/compare.html"

## Compare the segmenter's variants.
ablate: linked
	$(BIN)dvc repro labels
	$(BIN)surgest stage ablation

# Each audit runs only if it is stale. DVC then puts their answers on the first page, and files them with the models.
## Run the usual audits.
audit: current
	$(BIN)surgest stage audit
	$(BIN)dvc repro --quiet --force --single-item report registry
	@echo "The audits are linked from $$(pwd)/reports/index.html"

## Run one audit, as in `make audit-sites`.
audit-%: current
	$(BIN)surgest stage audit_$*
	$(BIN)dvc repro --quiet --force --single-item report registry
	@echo "The audit is at $$(pwd)/reports/$*.html"

## Make the models champions, where their gates pass.
promote: setup
	$(BIN)surgest promote

## Try every model on the GPU.
check-gpu: setup
	$(BIN)surgest check-gpu

# A stage that make runs itself first upgrades a workspace of an older surgest, which DVC's own stages cannot do.
linked: setup
	$(BIN)surgest stage link

current: linked
	$(BIN)dvc repro

## Serve MLflow's pages of runs and registered models, to you alone.
ui: setup
	$(BIN)surgest ui
