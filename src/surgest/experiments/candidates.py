"""The workspace's final models, as the registry knows them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.ops.registry import NAMES, Evidence, case_key
from surgest.ops.tracking import Run
from surgest.outcomes.model import OutcomeConfig
from surgest.storage.files import read_json
from surgest.storage.hashing import hash_paths, hash_values
from surgest.training.search_space import Model
from surgest.workspace.best_settings import best_settings
from surgest.workspace.labels import training_table
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import main_studies

SECTIONS = {
    "frame_model": {"rate_hz", "encode", "change_points"},
    "segmenter": {"rate_hz"},
    "style": {"skill"},
    "outcome_model": {"recogniser", "outcomes", "covariates", "features"},
}


@dataclass(frozen=True)
class Candidate:
    run: Run
    folders: list[Path]
    # `identity` tells it from every other version.
    tags: dict[str, str]


def candidates(workspace: Workspace) -> dict[Model, Candidate]:
    found, recognition = {}, read_json(workspace.recognition_metrics)

    def add(
        model: Model, folders: list[Path], data_hash: str, metrics: dict[str, Any], folds: dict[str, Any], **tags: str
    ) -> None:
        params = workspace.params.model_dump(mode="json", include={"seed", "split", model, *SECTIONS[model]})
        children = [Run(f"fold-{fold}", params | {"fold": fold}, figures) for fold, figures in folds.items()]
        # Where the model departs from the params, which the cross-validated figures are of.
        run = Run(NAMES[model], params | {"searched": best_settings(workspace, model).changes}, metrics, children)
        files, labels = hash_paths(*folders), hash_values(sorted(workspace.params.taxonomy.gestures))
        crops = {name: site.crop and site.crop.model_dump() for name, site in workspace.params.sites.items()}
        tags |= {"crops": json.dumps(crops), "data_hash": data_hash, "files_hash": files, "labels_hash": labels}
        found[model] = Candidate(run, folders, tags | {"identity": hash_values(files, data_hash, metrics)})

    if training := read_json(workspace.frame_training):
        fitted = read_json(workspace.fold_change_points)
        folds = {fold: history | {"change_points": fitted[fold]} for fold, history in training["folds"].items()}
        folders = [workspace.frame_model, workspace.change_points]
        add("frame_model", folders, training["data_hash"], training["final"] | recognition["frame_model"], folds)
    if training := read_json(workspace.segmenter_training):
        metrics = training["final"] | recognition["segmenter"]
        add("segmenter", [workspace.segmenter], training["data_hash"], metrics, training["folds"])
    if workspace.style_training.exists():
        training = read_json(workspace.style_training)
        add(
            "style",
            [workspace.style_model],
            training["data_hash"],
            training["final"] | read_json(workspace.style_metrics),
            {},
        )
    if (workspace.outcome_model / "config.json").exists():
        made_by = OutcomeConfig.read(workspace.outcome_model / "config.json").recogniser_hash
        tags = {"recogniser": workspace.params.recogniser, "recogniser_hash": made_by} if made_by else {}
        data_hash = hash_paths(workspace.features, workspace.outcomes, workspace.cases)
        add("outcome_model", [workspace.outcome_model], data_hash, read_json(workspace.outcome_metrics), {}, **tags)
    return found


def evidence_of(workspace: Workspace, model: Model) -> Evidence:
    """Predictions, not scores, where it can: a later comparison then goes by the labels and outcomes of its own day."""
    if model == "outcome_model":
        rows = pd.concat(
            own[["prediction"]].assign(outcome=data.name) for _, data, own in main_studies(workspace)
        ).reset_index()
        trained = rows["case_id"]
    elif model == "style":
        rows = pd.read_parquet(workspace.style_losses)
        trained = rows["case_id"]
    else:
        trained = training_table(workspace).index.to_series()
        rows = pd.read_parquet(workspace.timelines(model) / "timelines.parquet").query("case_id in @trained")
    keys = pd.DataFrame({"case": sorted(map(case_key, trained.unique()))})
    # Predictions of another window or video are of another case, though it has the same id.
    cases = pd.read_parquet(workspace.cases).merge(
        pd.read_parquet(workspace.videos)[["case_id", "content_hash"]], how="left"
    )
    shown = {case.case_id: hash_values(case.window, str(case.content_hash)) for case in cases.itertuples()}
    rows = rows.assign(case=rows["case_id"].map(case_key), shown=rows["case_id"].map(shown))
    return Evidence(keys, rows.drop(columns="case_id"))
